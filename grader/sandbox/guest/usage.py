"""What Linux says that a process uses. It is asked for often, so each answer is one read of one small file."""

from __future__ import annotations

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
