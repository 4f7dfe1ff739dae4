"""Measure a kernel from outside, with everything that it started, and say which limit it has passed."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from grader.model.settings import MEGABYTE, Limits
from grader.sandbox.guest import platforms
from grader.sandbox.host.folder import MAX_ENTRIES, entries_in
from grader.sandbox.host.protocol import CourseFile

TICK_SECONDS = 0.05
# However busy the machine, this many seconds on the clock count as at least one.
WALL_CLOCK_BACKSTOP = 30
THREADS_PER_PROCESS = 16
MANY_FILES, LARGE_FOLDER_SECONDS = 500, 0.5


class OverLimit(Exception):
    def __init__(self, limit: str) -> None:
        super().__init__(limit)
        self.limit = limit


class Meter:
    def __init__(self, pid: int, folder: Path, limits: Limits, data: Sequence[CourseFile] = ()) -> None:
        self._kernel = psutil.Process(pid)
        self._folder = folder
        self._limits = limits
        self._fork: int | None = None
        self._read_at = self._waiting_since = time.monotonic()
        self._cpu = _cpu_seconds(self._kernel)
        self._own_threads = self._kernel.num_threads()
        self._memory_at_start = self._kernel.memory_info().rss
        sizes = _sizes_in(folder, float("inf"))
        self._uncounted_bytes = sum(sizes) + sum(file.size for file in data)
        # A copy of shared data, and links to the original.
        self._most_entries = len(sizes) + 2 * sum(file.entries for file in data) + MAX_ENTRIES
        self._disk, self._disk_due = float(sum(sizes)), 0.0
        # CPU time, plus time spent asleep.
        self.seconds = 0.0
        # Whether student code has left threads or processes running.
        self.has_background_work = False

    def start_waiting(self) -> None:
        """Mark the start of a wait for the kernel. Its idle time before this is not the student's sleep."""
        self._waiting_since = time.monotonic()

    def follow_fork(self, pid: int | None) -> None:
        """Treat process `pid` as the kernel's own copy, and not as one that student code started."""
        self._fork = pid

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._read_at >= TICK_SECONDS

    def read(self) -> None:
        """Measure the kernel, and bring `seconds` up to date. Raises OverLimit, or EOFError if it is dead."""
        try:
            status = self._kernel.status()
            processes = [self._kernel, *self._children()]
        except psutil.NoSuchProcess:
            raise EOFError from None
        if status == psutil.STATUS_ZOMBIE:
            raise EOFError
        cpu, threads, unlinked, is_running = 0.0, 0, 0, False
        memories = {}
        for process in processes[: int(self._limits.processes) + 2]:
            with contextlib.suppress(psutil.Error), process.oneshot():
                cpu += _cpu_seconds(process)
                threads += process.num_threads()
                is_running |= process.status() == psutil.STATUS_RUNNING
                memories[process.pid] = _memory(
                    process, is_kernel=process.pid in (self._kernel.pid, self._fork)
                )
                unlinked += _unlinked_bytes(process.pid)
        self._count_time(cpu, is_running=is_running)
        self.has_background_work = len(processes) > 1 or threads > self._own_threads
        # The fork starts out sharing all of the kernel's memory.
        shared = min(memories.get(self._fork or 0, 0), memories.get(self._kernel.pid, 0))
        limits = self._limits
        if (
            len(processes) - bool(self._fork) > limits.processes
            or threads > limits.processes * THREADS_PER_PROCESS
        ):
            raise OverLimit("processes")
        if sum(memories.values()) - shared - self._memory_at_start > limits.memory_mb * MEGABYTE:
            raise OverLimit("memory_mb")
        if self._folder_bytes() + unlinked - self._uncounted_bytes > limits.disk_mb * MEGABYTE:
            raise OverLimit("disk_mb")

    def _count_time(self, cpu: float, *, is_running: bool) -> None:
        now = time.monotonic()
        # A longer gap means that the grader itself was held up.
        elapsed = min(now - max(self._read_at, self._waiting_since), 4 * TICK_SECONDS)
        used = max(0.0, cpu - self._cpu)
        is_asleep = not used and not is_running
        self.seconds += elapsed if is_asleep else max(used, elapsed / WALL_CLOCK_BACKSTOP)
        self._read_at, self._cpu = now, cpu

    def _folder_bytes(self) -> float:
        """Return the folder's size: infinite if it cannot be measured, since it could hide any amount."""
        if time.monotonic() >= self._disk_due:
            try:
                self._disk = sum(_sizes_in(self._folder, self._most_entries))
            except OSError:
                self._disk = float("inf")
            # A data set of thousands of files takes too long to go through at every tick.
            is_large = self._most_entries - MAX_ENTRIES > MANY_FILES
            self._disk_due = time.monotonic() + (LARGE_FOLDER_SECONDS if is_large else 0)
        return self._disk

    def _children(self) -> list[psutil.Process]:
        if not platforms.IS_POSIX:
            return self._kernel.children(recursive=True)
        # Confined code cannot leave its process group, and this is far quicker than reading every parent id.
        children, group = [], self._kernel.pid
        for pid in psutil.pids():
            try:
                if os.getpgid(pid) == group and pid != group:
                    children.append(psutil.Process(pid))
            except (OSError, psutil.Error):
                continue
        return children


def _cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])


def _memory(process: psutil.Process, *, is_kernel: bool) -> int:
    if is_kernel:
        return process.memory_info().rss
    # A child shares most of its pages with the kernel.
    info = process.memory_full_info()
    return int(getattr(info, "pss", info.uss))


def _unlinked_bytes(pid: int) -> int:
    """Return the size of the files that the process has deleted but holds open. They still fill the disk."""
    total = 0
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                status = descriptor.stat()
                total += status.st_size if status.st_nlink == 0 else 0
    return total


def _sizes_in(folder: Path, most: float) -> list[int]:
    sizes = []
    for entry in entries_in(folder, most):
        with contextlib.suppress(FileNotFoundError):
            sizes.append(
                0 if entry.is_dir(follow_symlinks=False) else entry.stat(follow_symlinks=False).st_size
            )
    return sizes
