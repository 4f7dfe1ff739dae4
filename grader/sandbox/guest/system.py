"""What the guest asks of the operating system: C calls, a process's usage, and removing a folder."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import mmap
import os
from functools import cache
from pathlib import Path


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call(function: str, *args: object) -> int:
    """Call a function of the C library. Raise OSError if it fails."""
    # These functions are variadic, so an integer must fill its whole register.
    outcome: int = getattr(libc(), function)(*[ctypes.c_long(a) if isinstance(a, int) else a for a in args])
    if outcome < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return outcome


def data_bytes() -> int:
    """Return how much of its RLIMIT_DATA this process has taken."""
    descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    try:
        return int(os.read(descriptor, 1 << 15).split()[5]) * mmap.PAGESIZE
    finally:
        os.close(descriptor)


def remove_tree(root: str | Path) -> None:
    """Remove a folder, even where `shutil.rmtree` would fail: on folders nested very deep or of mode 0."""
    remove_empty(remove_files(root))


def remove_files(root: str | Path) -> list[Path]:
    """Remove every file. Returns the folders that are left, side by side within `root`, and then `root`."""
    fresh_names = (Path(root, f".{os.getpid()}-{os.urandom(6).hex()}") for _ in itertools.count())
    folders = [Path(root)]
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)):
                path = Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    path.chmod(0o700)
                    folders.append(path.rename(next(fresh_names)))
                else:
                    path.unlink()
    return folders[::-1]


def remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
