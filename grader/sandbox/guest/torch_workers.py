"""Lets a DataLoader's workers run confined.

torch hands tensors between processes in /dev/shm, over a socket. Both are shared with other programs, and so
denied. Here the tensors go through the workers' own pipes.
"""

from __future__ import annotations

from multiprocessing.reduction import ForkingPickler
from typing import Any

from grader.sandbox.guest.patches import when_imported


def install() -> None:
    when_imported("torch", _send_tensors_by_value)


def _send_tensors_by_value(torch: Any) -> None:
    reducers = vars(ForkingPickler)["_extra_reducers"]
    for kind in [kind for kind in reducers if kind.__module__.startswith("torch")]:
        del reducers[kind]
    # Where a worker builds each batch.
    torch.UntypedStorage._new_shared = classmethod(lambda storage, size, **options: storage(size))
