"""Which files a kernel may touch. The constants are those of linux/landlock.h."""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from pathlib import Path

from grader.sandbox.guest import platforms
from grader.sandbox.guest.system import call

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = 1
RULE_PATH_BENEATH = 1

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
MAKE_CHAR, MAKE_BLOCK, TRUNCATE = 1 << 6, 1 << 11, 1 << 14
EVERY_RIGHT = (1 << 15) - 1
RESOLVE_UNIX = 1 << 16
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
READ = EXECUTE | READ_FILE | READ_DIR
ABSTRACT_SOCKETS_AND_SIGNALS = 3

# Before ABI 3, any file could be truncated.
OLDEST_ABI = 3
SCOPES_SINCE = 6
# Before ABI 9, `connect` could reach any program's socket file.
OWN_SOCKETS_SINCE = 9


def abi() -> int:
    """Return the Landlock version of this system, or 0 if it has none."""
    if platforms.IS_LINUX:
        with contextlib.suppress(OSError):
            return call("syscall", CREATE_RULESET, None, 0, ASK_VERSION)
    return 0


def rules(version: int, home: Path, readable: list[str], hidden: list[str]) -> int:
    """Make a ruleset for `restrict`. It holds the files themselves, whatever paths lead to them later."""
    # Network rights are left to seccomp, which denies every kind of network socket at every version.
    # RESOLVE_UNIX is granted nowhere, which leaves only the sockets that the run itself has made.
    attributes = struct.pack("=Q", EVERY_RIGHT | (RESOLVE_UNIX if version >= OWN_SOCKETS_SINCE else 0))
    if version >= SCOPES_SINCE:
        attributes += struct.pack("=QQ", 0, ABSTRACT_SOCKETS_AND_SIGNALS)
    ruleset = call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    _allow(ruleset, str(home), EVERY_RIGHT & ~(MAKE_CHAR | MAKE_BLOCK))
    _allow(ruleset, os.devnull, READ_FILE | WRITE_FILE | TRUNCATE)
    _allow(ruleset, f"/proc/{os.getpid()}", READ)
    for path, rights in _rights_around(readable, hidden).items():
        _allow(ruleset, path, rights)
    return ruleset


def restrict(ruleset: int) -> None:
    call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _rights_around(readable: list[str], hidden: list[str]) -> dict[str, int]:
    """Return the rights, by path, that open up `readable` and leave out `hidden`.

    Landlock can only allow, so a folder that holds something hidden is allowed entry by entry.
    """
    holders = {secret[:end] for secret in hidden for end in range(len(secret)) if secret[end] == "/"}
    rights: dict[str, int] = {}
    pending = list(readable)
    while pending:
        path = pending.pop()
        if path in rights or path in hidden:
            continue
        rights[path] = READ_DIR if path in holders else READ
        if path in holders:
            pending += [entry.path for entry in os.scandir(path) if not entry.is_symlink()]
    return rights


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= FILE_RIGHTS
    call("syscall", ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
