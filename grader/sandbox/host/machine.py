"""Signs that the machine, and not the student's code, is why a run failed."""

import contextlib
import errno
import os
import shutil
from pathlib import Path

from grader.model.settings import MEGABYTE, Limits
from grader.sandbox.guest import platforms
from grader.sandbox.host.folder import MAX_ENTRIES, entries_in

NEARLY_FULL_BYTES = 64 << 10


class Machine:
    """Watches the disk and the memory around one kernel, whose folder has just been filled."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder = folder
        self._allowed_bytes = limits.disk_mb * MEGABYTE
        self._used_at_start = self._used()
        self._memory_kills = _memory_kills()

    def ran_out_of_memory(self) -> bool:
        return _memory_kills() > self._memory_kills

    def seems_full(self, error: str) -> bool:
        """Whether the disk is full, or was when student code raised `error`.

        A write that failed may have been cleaned up since.
        """
        size, count = self._free()
        if os.strerror(errno.ENOSPC) in error:
            return size < self._allowed_bytes or count < MAX_ENTRIES
        return size < NEARLY_FULL_BYTES or not count

    def lacked_room(self) -> bool:
        """Whether the disk would have less room than the limits promise, even without what the run wrote.

        The kernel must be dead by now.
        """
        size, count = (
            free + used - at_start
            for free, used, at_start in zip(self._free(), self._used(), self._used_at_start, strict=True)
        )
        return size < self._allowed_bytes or count < MAX_ENTRIES

    def _free(self) -> tuple[float, float]:
        """Return the free room on the disk, in bytes and in files."""
        return shutil.disk_usage(self._folder.parent).free, platforms.free_inodes(self._folder.parent)

    def _used(self) -> tuple[float, float]:
        """Return the folder's size in bytes and in files.

        Both are infinite if it cannot be measured, since it could hide any amount.
        """
        try:
            sizes = [
                each.stat(follow_symlinks=False).st_size for each in entries_in(self._folder, float("inf"))
            ]
        except OSError:
            return float("inf"), float("inf")
        return sum(sizes), len(sizes)


def _memory_kills() -> int:
    """Count the processes that Linux has killed for want of memory. `memory_mb` never works that way."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/vmstat").read_text().partition("\noom_kill ")[2].split()[0])
    return 0
