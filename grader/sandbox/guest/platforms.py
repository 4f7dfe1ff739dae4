"""All that differs between Linux, macOS and Windows. Other code asks here, and never looks at the system's name."""

from __future__ import annotations

import contextlib
import os
import signal
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType

IS_LINUX, IS_MAC, IS_WINDOWS = (sys.platform == each for each in ("linux", "darwin", "win32"))
# macOS has fork too, but its system libraries do not survive one.
CAN_FORK = IS_LINUX
# Process groups, signals, resource limits, links, and paths that start with a slash.
IS_POSIX = not IS_WINDOWS


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if IS_LINUX else os.cpu_count() or 1


def kill_group(pid: int) -> None:
    """Kill a process that leads a session, and all that it started. On Windows, only the process itself ends."""
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL) if IS_POSIX else os.kill(pid, signal.SIGTERM)


def set_processor_timer(
    handler: Callable[[int, FrameType | None], None], seconds: float, then_every: float = 0
) -> None:
    """Call `handler` after this much processor time, or with 0 never. Windows has no such timer."""
    if IS_POSIX:
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, then_every)


def free_inodes(folder: Path) -> float:
    """Return how many more files the folder's disk can hold."""
    return status.f_favail if IS_POSIX and (status := os.statvfs(folder)).f_files else float("inf")


def open_within(folder: Path, name: str) -> int:
    """Open a file for reading. Raise OSError if any part of its path is a link."""
    if not hasattr(os, "O_NOFOLLOW"):
        # Code is never confined on Windows, so it could read whatever a link leads to anyway.
        if stat.S_ISLNK((folder / name).lstat().st_mode):
            raise OSError(f"{name} is a link")
        return os.open(folder / name, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    descriptor = None
    for part in (str(folder), *name.split("/")):
        parent = descriptor
        try:
            descriptor = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        finally:
            if parent is not None:
                os.close(parent)
    assert descriptor is not None
    return descriptor
