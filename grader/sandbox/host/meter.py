"""Measure a kernel from outside, with everything that it started, and say which limit it has passed."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil

from grader.model.limits import MEGABYTE, Limits
from grader.sandbox.host.folder import files_in

TICK_SECONDS = 0.05
# However busy the machine, this many seconds on the clock count as at least one.
WALL_CLOCK_BACKSTOP = 30
THREADS_PER_PROCESS = 16


class OverLimit(Exception):
    def __init__(self, limit: str) -> None:
        super().__init__(limit)
        self.limit = limit


class Meter:
    def __init__(self, pid: int, folder: Path, limits: Limits) -> None:
        self._kernel = psutil.Process(pid)
        self._folder = folder
        self._limits = limits
        self._read_at = time.monotonic()
        self._cpu = _cpu_seconds(self._kernel)
        self._own_threads = self._kernel.num_threads()
        self._memory_at_start = self._kernel.memory_info().rss
        self._disk_at_start = _folder_bytes(folder)
        # CPU time, plus time spent asleep.
        self.seconds = 0.0
        self.has_strays = False

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._read_at >= TICK_SECONDS

    def read(self) -> None:
        """Bring `seconds` up to date. Raises OverLimit, or EOFError if the kernel is dead."""
        try:
            status = self._kernel.status()
            processes = [self._kernel, *self._children()]
        except psutil.NoSuchProcess:
            raise EOFError from None
        if status == psutil.STATUS_ZOMBIE:
            raise EOFError
        cpu, memory, threads, unlinked = 0.0, 0, 0, 0
        for process in processes[: int(self._limits.processes) + 1]:
            with contextlib.suppress(psutil.Error):
                cpu += _cpu_seconds(process)
                threads += process.num_threads()
                memory += _memory(process, is_kernel=process is self._kernel)
                unlinked += _unlinked_bytes(process.pid)
        self._count_time(cpu, is_running=status == psutil.STATUS_RUNNING)
        self.has_strays = len(processes) > 1 or threads > self._own_threads
        limits = self._limits
        for name, is_over in {
            "processes": len(processes) > limits.processes
            or threads > limits.processes * THREADS_PER_PROCESS,
            "memory_mb": memory - self._memory_at_start > limits.memory_mb * MEGABYTE,
            "disk_mb": _folder_bytes(self._folder) + unlinked - self._disk_at_start
            > limits.disk_mb * MEGABYTE,
        }.items():
            if is_over:
                raise OverLimit(name)

    def _count_time(self, cpu: float, *, is_running: bool) -> None:
        now = time.monotonic()
        # A longer gap means that the grader itself was held up.
        elapsed = min(now - self._read_at, 4 * TICK_SECONDS)
        used = max(0.0, cpu - self._cpu)
        is_asleep = not used and not is_running
        self.seconds += elapsed if is_asleep else max(used, elapsed / WALL_CLOCK_BACKSTOP)
        self._read_at, self._cpu = now, cpu

    def _children(self) -> list[psutil.Process]:
        if sys.platform == "win32":
            return self._kernel.children(recursive=True)
        # Confined code cannot leave its process group, and this is far quicker than reading every parent id.
        children = []
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if pid != self._kernel.pid and os.getpgid(pid) == self._kernel.pid:
                    children.append(psutil.Process(pid))
        return children


def _cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])


def _memory(process: psutil.Process, *, is_kernel: bool) -> int:
    if is_kernel:
        return process.memory_info().rss
    # A fork shares most of its pages with the kernel.
    info = process.memory_full_info()
    return int(getattr(info, "pss", info.uss))


def _unlinked_bytes(pid: int) -> int:
    """Files that were deleted but are still open take up the disk too."""
    total = 0
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                status = descriptor.stat()
                total += status.st_size if status.st_nlink == 0 else 0
    return total


def _folder_bytes(folder: Path) -> float:
    """Infinite for a folder that cannot be measured, since it could hide any amount."""
    try:
        return sum(status.st_size for _, status in files_in(folder))
    except OSError:
        return float("inf")
