"""Removing a folder that student code has had the run of."""

from __future__ import annotations

import contextlib
import itertools
import os
from pathlib import Path


def remove_tree(root: str | Path) -> None:
    """Like `shutil.rmtree`, which fails on folders that are nested very deep or made with mode 0."""
    remove_empty(emptied(root))


def emptied(root: str | Path) -> list[Path]:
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
