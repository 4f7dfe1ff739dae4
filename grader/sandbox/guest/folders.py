"""Removing a folder that student code has had the run of."""

from __future__ import annotations

import contextlib
import itertools
import os
from pathlib import Path


def remove_tree(root: str | Path) -> None:
    """Like `shutil.rmtree`, which fails on folders that are nested very deep or made with mode 0."""
    fresh_names = (Path(root, f".{os.getpid()}-{os.urandom(6).hex()}") for _ in itertools.count())
    pending = [Path(root)]
    while pending:
        folder = pending.pop()
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)):
                path = Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    path.chmod(0o700)
                    pending.append(path.rename(next(fresh_names)))
                else:
                    path.unlink()
            if folder != Path(root):
                folder.rmdir()
    with contextlib.suppress(OSError):
        Path(root).rmdir()
