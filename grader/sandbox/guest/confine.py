"""Take away, for good, everything that student code has no need of. Call it before any thread starts.

Landlock is called through libc and seccomp through the system's libseccomp. Their Python bindings are
young or abandoned, and would hide less than they take to audit.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import socket
from pathlib import Path
from typing import Any

from grader.sandbox.guest import landlock, platforms, processes, root, seccomp
from grader.sandbox.guest.channel import MEGABYTE
from grader.sandbox.guest.system import call, data_bytes

PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
PROBE_SECONDS = 1


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent dies, so as to reap it."""
    call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    call("prctl", seccomp.PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def prepare() -> None:
    """Do once, in the fork server, what is the same for every kernel."""
    root.is_possible()
    with contextlib.suppress(OSError):
        _filter_for(landlock.abi())


def confine(home: Path, limits: dict[str, float], confinement: dict[str, Any] | None) -> Path:
    """Set the limits and, unless `confinement` is None, confine this process.

    Returns the path of the run's folder, which changes if the kernel gets a root of its own.
    """
    if platforms.IS_POSIX:
        _limit_resources(limits)
    # On a Mac, this process was started confined.
    if confinement is None or "seatbelt" in confinement:
        return home
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if "user" in confinement:
        _become(confinement["user"], home)
        return home
    abi = confinement["abi"]
    ruleset = landlock.rules(
        abi, home, [*confinement["readable"], *confinement["data"]], confinement["hidden"]
    )
    # Its library is loaded while no path can lead to a student's file.
    system_calls = _filter_for(abi)
    if confinement["own_root"] and root.is_possible():
        home = root.enter(home, [*confinement["readable"], *confinement["libraries"]])
    landlock.restrict(ruleset)
    # Root keeps its user id and loses every capability. No-new-privileges stops exec from restoring them.
    call("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())
    seccomp.restrict(system_calls)
    processes.do_without_system_shm(home)
    return home


def escapes(file: str, port: int | None) -> list[str]:
    """Try to read the grader's `file`, to write beside it and to reach its `port`. Return what succeeded."""
    done = []
    for name, path, flags in (
        ("read", file, os.O_RDONLY),
        ("write", f"{file}.{os.getpid()}", os.O_CREAT | os.O_WRONLY),
    ):
        with contextlib.suppress(OSError):
            os.close(os.open(path, flags))
            done.append(name)
    if port:
        with contextlib.suppress(OSError), socket.socket() as connection:
            connection.settimeout(PROBE_SECONDS)
            # A listener that nobody serves leaves late callers waiting, and they have got through too.
            with contextlib.suppress(socket.timeout):
                connection.connect(("127.0.0.1", port))
            done.append("connect")
    return done


def _filter_for(abi: int) -> bytes:
    """Return the seccomp filter that denies whatever this version of Landlock does not confine."""
    return seccomp.compiled(
        only_signalled=None if abi >= landlock.SCOPES_SINCE else os.getpid(),
        may_connect=abi >= landlock.OWN_SOCKETS_SINCE,
    )


def _become(user: str, home: Path) -> None:
    """Switch to another user, who is given `home`. This is the fallback where there is no Landlock."""
    import pwd

    account = pwd.getpwnam(user)
    home.parent.chmod(0o711)
    for path in (home, *home.rglob("*")):
        os.chown(path, account.pw_uid, account.pw_gid)
    os.setgroups([])
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    # Another user's processes cannot be signalled in any case. Some sandboxes have no seccomp to offer.
    with contextlib.suppress(OSError):
        seccomp.restrict(seccomp.compiled(only_signalled=None, may_connect=False))


def _limit_resources(limits: dict[str, float]) -> None:
    import resource

    # The grader must win the processor even against a fork bomb.
    os.nice(5)
    sizes = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: int(limits["disk_mb"] * MEGABYTE) + 1}
    if platforms.IS_LINUX:
        # On top of what the libraries already take, so that it does not matter which were warm.
        inherited = data_bytes()
        sizes[resource.RLIMIT_DATA] = inherited + int(limits["memory_mb"] * MEGABYTE)
    sizes[resource.RLIMIT_NOFILE] = 1024
    for kind, size in sizes.items():
        ceiling = resource.getrlimit(kind)[1]
        lowered = size if ceiling == resource.RLIM_INFINITY else min(size, ceiling)
        resource.setrlimit(kind, (lowered, lowered))
