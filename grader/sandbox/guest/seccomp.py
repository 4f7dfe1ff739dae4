"""Which system calls a kernel may make. Any call that is not listed here fails with EPERM."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from functools import cache

from grader.sandbox.guest.system import call

ALLOW = 0x7FFF0000
FAIL_WITH = 0x00050000
EQUAL, MASKED_EQUAL = 4, 7
PR_SET_PDEATHSIG, PR_SET_SECCOMP = 1, 22
FILTER_MODE, BYTES_PER_INSTRUCTION = 2, 8

# Harmless, or governed by Landlock.
ALLOWED = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile copy_file_range splice
    open openat openat2 creat close close_range dup dup2 dup3 pipe pipe2 fsync fdatasync fadvise64
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    link linkat symlink symlinkat mknod mknodat truncate ftruncate flock umask
    brk mmap munmap mremap mprotect madvise msync mincore membarrier mbind get_mempolicy set_mempolicy
    futex futex_waitv set_robust_list set_tid_address rseq arch_prctl restart_syscall
    fork vfork execve execveat exit exit_group wait4 waitid
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending rt_sigtimedwait sigaltstack pause
    alarm setitimer getitimer timer_create timer_settime timer_gettime timer_delete
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    eventfd eventfd2 timerfd_create timerfd_settime timerfd_gettime
    bind listen accept accept4 shutdown sendto recvfrom recvmsg getsockname getpeername getsockopt setsockopt
    getpid getppid gettid getpgrp getpgid getsid getuid geteuid getgid getegid getresuid getresgid getgroups
    getrlimit setrlimit getrusage getpriority getcpu getrandom sysinfo uname capget
    sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min
"""
# Landlock does not govern these. They report success and do nothing, so that copying a file and starting a
# thread still work.
IGNORED = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat
    setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr
    setpriority sched_setaffinity sched_setscheduler sched_setparam
"""
SIGNALLING = ("kill", "tgkill", "tkill")
# F_DUPFD to F_SETLKW, and F_DUPFD_CLOEXEC. F_SETOWN would aim signals at another process.
FCNTL_COMMANDS = (*range(8), 1030)
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX.
IOCTL_REQUESTS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# PR_SET_NAME, PR_GET_NAME, PR_CAPBSET_READ.
PRCTL_OPTIONS = (15, 16, 23)
# CLONE_PARENT and every CLONE_NEW*.
FORBIDDEN_CLONE_FLAGS = 0x8000 | 0x7E020000


class ArgumentRule(ctypes.Structure):
    _fields_ = (
        ("index", ctypes.c_uint),
        ("op", ctypes.c_int),
        ("a", ctypes.c_uint64),
        ("b", ctypes.c_uint64),
    )


@cache
def library() -> ctypes.CDLL:
    """Load libseccomp. Raises OSError where it is not installed."""
    loaded = ctypes.CDLL("libseccomp.so.2")
    loaded.seccomp_init.restype = ctypes.c_void_p
    return loaded


def restrict(program: bytes) -> None:
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // BYTES_PER_INSTRUCTION, ctypes.addressof(instructions))
    call("prctl", PR_SET_SECCOMP, FILTER_MODE, header, 0, 0)


@cache
def compiled(*, only_signalled: int | None, may_connect: bool) -> bytes:
    """Compile the filter for `restrict`. With `only_signalled`, signals may go to no other process than that."""
    seccomp = library()
    context = ctypes.c_void_p(seccomp.seccomp_init(FAIL_WITH | errno.EPERM))

    def rule(name: str, *comparisons: tuple[int, ...], action: int = ALLOW) -> None:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        # Not every architecture has every call.
        if number >= 0:
            array = (ArgumentRule * len(comparisons))(*(ArgumentRule(*each) for each in comparisons))
            _check(
                seccomp.seccomp_rule_add_array(context, ctypes.c_uint32(action), number, len(array), array)
            )

    for name in ALLOWED.split():
        rule(name)
    for name in IGNORED.split():
        rule(name, action=FAIL_WITH | 0)
    # Its flags are out of a filter's sight. On ENOSYS the C library falls back to `clone`.
    rule("clone3", action=FAIL_WITH | errno.ENOSYS)
    rule("clone", (0, MASKED_EQUAL, FORBIDDEN_CLONE_FLAGS, 0))
    if may_connect:
        rule("connect")
    # A stream socket reaches others only through `connect`. A datagram one could send anywhere.
    for name in ("socket", "socketpair"):
        rule(name, (0, EQUAL, socket.AF_UNIX), (1, MASKED_EQUAL, 0xF, socket.SOCK_STREAM))
    for name, index, values in (
        ("fcntl", 1, FCNTL_COMMANDS),
        ("ioctl", 1, IOCTL_REQUESTS),
        ("prctl", 0, PRCTL_OPTIONS),
        ("prlimit64", 0, (0,)),
    ):
        for value in values:
            rule(name, (index, EQUAL, value))
    for name in SIGNALLING:
        rule(name, *([] if only_signalled is None else [(0, EQUAL, only_signalled)]))
    # A filter is a few kilobytes, which a pipe holds.
    readable, writable = os.pipe()
    with os.fdopen(readable, "rb") as program:
        with os.fdopen(writable, "wb"):
            _check(seccomp.seccomp_export_bpf(context, writable))
        return program.read()


def _check(outcome: int) -> None:
    if outcome < 0:
        raise OSError(-outcome, f"seccomp: {os.strerror(-outcome)}")
