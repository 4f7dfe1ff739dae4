"""Links to data that all runs share and none can change. Unpacking a shared archive makes such links too.

Before a run changes something in a linked folder, the link gives way to a real folder of links.
"""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from grader.sandbox.guest.patches import replace, when_imported
from grader.sandbox.guest.root import SYSTEM_ROOT, is_own_root

# Before paths.py patches them.
_symlink, _readlink, _access, _unlink, _mkdir = os.symlink, os.readlink, os.access, os.unlink, os.mkdir


def link(target: Path, place: Path) -> None:
    """Make `place` a link to `target`, unless something is there. It does not count as the notebook's output."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if not _access(place, os.F_OK):
        _symlink(os.path.realpath(target), place)


class SharedData:
    """`files` are the course files of the kernel's setup, and `originals` are where each is to be found."""

    def __init__(self, home: Path, files: list[dict[str, Any]], originals: list[Path]) -> None:
        system = SYSTEM_ROOT if is_own_root(home) else ""
        shared = [(file, original) for file, original in zip(files, originals) if file["shared"]]
        self._unpacked = {
            system + file["shared"]: system + file["unpacked"] for file, _ in shared if file["unpacked"]
        }
        self.real_paths = [*(system + file["shared"] for file, _ in shared), *self._unpacked.values()]
        self._links = [
            (Path(system + file["shared"]), place)
            for file, original in shared
            for place in (original, home / "content" / original.name)
        ]

    def install(self, for_reading: Callable[[Any], Any], inside: Callable[[Any], Any]) -> None:
        """Make the links, and patch Python so that they pass for the real thing. The arguments are those of `Paths`."""
        self._for_reading, self._inside = for_reading, inside
        for target, place in self._links:
            link(target, place)
        if not self._links:
            return
        real_scandir, real_islink, real_rmtree = os.scandir, os.path.islink, shutil.rmtree

        def scandir(path: Any = ".") -> Any:
            return real_scandir(path) if isinstance(path, int) else _Listing(real_scandir(path), self)

        @functools.wraps(real_rmtree)
        def rmtree(path: Any, *args: Any, **kwargs: Any) -> None:
            if not kwargs.get("dir_fd"):
                found = self.opened(for_reading(path))
                if self.is_link(found):
                    # One that only seems to be at `path` stays.
                    return os.unlink(found) if _access(inside(path), os.F_OK) else None  # noqa: PTH108
            return real_rmtree(path, *args, **kwargs)

        vars(shutil)["rmtree"] = rmtree
        # A walk through a folder follows no link.
        replace(os, "scandir", scandir)
        replace(os.path, "islink", lambda path: real_islink(path) and not self.is_link(path))
        self._patch(shutil, "unpack_archive", "extract_dir")
        when_imported("zipfile", lambda module: self._patch(module.ZipFile, "extractall", "path"))
        when_imported("tarfile", lambda module: self._patch(module.TarFile, "extractall", "path"))

    def is_link(self, path: Any) -> bool:
        """Return whether `path` is one of the links to shared data."""
        try:
            target = os.fsdecode(_readlink(self._inside(path))) if self._links else ""
            return any(f"{target}/".startswith(f"{real}/") for real in self.real_paths)
        except (OSError, TypeError, ValueError):
            return False

    def opened(self, path: Any) -> Any:
        """Make the folders above `path` the run's own, so that it can be made, replaced or removed. Return `path`."""
        if self._links and isinstance(path, (str, os.PathLike)):
            self.open_folder(Path(os.fsdecode(path)).absolute().parent)
        return path

    def open_folder(self, folder: Path) -> None:
        """Replace each link to a shared folder on the way to `folder` with a folder of links to its entries."""
        for each in (*reversed(folder.parents), folder):
            if self.is_link(each) and each.is_dir():
                source = _readlink(each)
                _unlink(each)
                _mkdir(each)
                for name in os.listdir(source):  # noqa: PTH208
                    _symlink(f"{source}/{name}", each / name)

    def release(self, path: Path, *, keeps_content: bool) -> None:
        """Make `path` one that the run can write to, by removing the link or by putting a copy in its place."""
        if self._links:
            self.open_folder(path)
        if self.is_link(path):
            source = _readlink(path)
            _unlink(path)
            if keeps_content:
                shutil.copyfile(source, path)

    def unpack(self, archive: Any, target: Any) -> bool:
        """If `archive` is a shared one, link its files into the folder `target`, and return True."""
        is_path = self._unpacked and isinstance(archive, (str, os.PathLike))
        folder = self._unpacked.get(os.path.realpath(self._for_reading(archive))) if is_path else None
        if folder:
            self._merge(Path(folder), self.opened(Path(self._inside(target or ".")).absolute()))
        return bool(folder)

    def _patch(self, owner: Any, name: str, keyword: str) -> None:
        real = getattr(owner, name)

        def extract(*args: Any, **kwargs: Any) -> Any:
            archive = args[0] if args else kwargs.get("filename")
            path = (
                archive
                if owner is shutil
                else getattr(archive, "filename", None) or getattr(archive, "name", None)
            )
            target = args[1] if len(args) > 1 else kwargs.get(keyword)
            return None if self.unpack(path, target) else real(*args, **kwargs)

        setattr(owner, name, extract)

    def _merge(self, source: Path, target: Path) -> None:
        """Link `source` at `target` or, if a folder is there already, link its entries in that."""
        if source.is_dir() and _access(target, os.F_OK) and target.is_dir():
            if os.path.realpath(target) != str(source):
                self.open_folder(target)
                for entry in source.iterdir():
                    self._merge(entry, target / entry.name)
        else:
            link(source, target)


class _Listing:
    """What `os.scandir` returns, in which a link to shared data is shown as what it leads to."""

    def __init__(self, entries: Any, shared: SharedData) -> None:
        self._entries, self._shared, self.close = entries, shared, entries.close

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> Any:
        entry = next(self._entries)
        return _Followed(entry) if entry.is_symlink() and self._shared.is_link(entry.path) else entry

    __enter__ = __iter__

    def __exit__(self, *error: object) -> None:
        self.close()


class _Followed:
    def __init__(self, entry: os.DirEntry[str]) -> None:
        self.name, self.path, self.inode = entry.name, entry.path, entry.inode
        self.is_symlink = self.is_junction = lambda: False
        self.is_dir = lambda **options: entry.is_dir()
        self.is_file = lambda **options: entry.is_file()
        self.stat = lambda **options: entry.stat()

    def __fspath__(self) -> str:
        return self.path
