"""What Linux says that a process uses. It is asked for often, so each answer is one read of one small file."""

from __future__ import annotations

import contextlib
import mmap
import os


def read_proc(path: str) -> bytes:
    """The start of a file under /proc, such as "self/stat"."""
    descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
    try:
        return os.read(descriptor, 1 << 15)
    finally:
        os.close(descriptor)


def data_bytes() -> int:
    """How much of its RLIMIT_DATA this process has taken."""
    return int(read_proc("self/statm").split()[5]) * mmap.PAGESIZE


def idle_seconds() -> float:
    """For how long the cores that this process may use have had nothing to do, all added up. 0 if it is not known."""
    with contextlib.suppress(OSError):
        own = {b"cpu%d" % core for core in os.sched_getaffinity(0)}
        rows = (line.split() for line in read_proc("stat").split(b"\n")[:-1])
        return sum(int(row[4]) for row in rows if row[0] in own) / os.sysconf("SC_CLK_TCK")
    return 0
