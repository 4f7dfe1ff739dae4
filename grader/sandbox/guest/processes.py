"""Lets `multiprocessing` and a DataLoader's workers run in a confined kernel."""

from __future__ import annotations

import ctypes
import mmap
import os
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any

from grader.sandbox.guest.patches import when_imported
from grader.sandbox.guest.root import is_own_root
from grader.sandbox.guest.system import libc


def do_without_system_shm(home: Path) -> None:
    """Keep semaphores and shared memory out of the system's /dev/shm, which other programs share."""
    _keep_semaphores_in_memory()
    if not is_own_root(home):
        when_imported("_posixshmem", lambda module: _share_memory_in(home / "tmp", module))


def _keep_semaphores_in_memory() -> None:
    import _multiprocessing
    import multiprocessing.synchronize

    named: Any = _multiprocessing.SemLock
    pages: list[mmap.mmap] = []

    def unnamed(kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
        pages.append(mmap.mmap(-1, mmap.PAGESIZE))
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages[-1]))
        libc().sem_init(ctypes.c_void_p(address), 1, value)
        return named._rebuild(address, kind, maxvalue, None)

    vars(unnamed)["SEM_VALUE_MAX"] = vars(multiprocessing.synchronize)["SEM_VALUE_MAX"]
    vars(_multiprocessing)["SemLock"] = unnamed


def always_fork() -> None:
    """Make every start method fork. A spawned Python would lack the notebook's functions and the stand-ins."""
    from multiprocessing import context

    for kind in (context.SpawnProcess, context.ForkServerProcess):
        kind._Popen = vars(context.ForkProcess)["_Popen"]  # type: ignore[method-assign]


def _share_memory_in(folder: Path, module: Any) -> None:
    def file_of(name: str) -> Path:
        return folder / name.lstrip("/")

    module.shm_open = lambda name, flags, mode=0o777: os.open(file_of(name), flags, mode)
    module.shm_unlink = lambda name: file_of(name).unlink()


def let_torch_workers_run() -> None:
    """Send tensors through the workers' own pipes. torch would use /dev/shm and a socket, which are denied."""
    when_imported("torch", _send_tensors_by_value)


def _send_tensors_by_value(torch: Any) -> None:
    reducers = vars(ForkingPickler)["_extra_reducers"]
    for kind in [kind for kind in reducers if kind.__module__.startswith("torch")]:
        del reducers[kind]
    # Where a worker builds each batch.
    torch.UntypedStorage._new_shared = classmethod(lambda storage, size, **options: storage(size))
