"""Keep the working folders of two kernels the same, for a test that reads or writes files."""

from __future__ import annotations

import base64
import contextlib
import os
import stat
import time
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

FOLDER = "folder"
LARGEST_FILE, SMALL_FILE = 64 << 20, 1 << 16
# A file's time is too coarse to show two quick writes, so a small file this young is also read.
RECENT_NANOSECONDS = 2 * 10**9


class SharedFiles:
    """One kernel's working folder. The other kernel cannot change its `protected` files."""

    def __init__(self, protected: Collection[str]) -> None:
        self._root = Path.cwd()
        self._protected = protected
        self._stamps = self._scan({})
        self._working_folder = "."

    def offer(self, name: str) -> None:
        """Have the next message carry the protected file `name`, or those in the folder `name`, even if unchanged."""
        path = os.path.relpath(name, self._root)
        for each in self._protected:
            if each == path or each.startswith(f"{path}/"):
                self._stamps.pop(each, None)

    def take_changes(self) -> dict[str, Any]:
        """Return the files that have changed since the last call, and the current folder if that has."""
        before = self._stamps
        self._stamps = self._scan(before)
        # In reverse, so that a folder is removed after its files.
        files: dict[str, str | bool] = dict.fromkeys(sorted(before.keys() - self._stamps.keys())[::-1], False)
        for name, stamp in self._stamps.items():
            if stamp != before.get(name):
                with contextlib.suppress(OSError):
                    files[name] = (
                        stamp == FOLDER or base64.b64encode((self._root / name).read_bytes()).decode()
                    )
        was_in, self._working_folder = self._working_folder, os.path.relpath(Path.cwd(), self._root)
        return {"files": files, "folder": self._working_folder if self._working_folder != was_in else ""}

    def adopt(self, changes: dict[str, Any]) -> None:
        """Apply the other kernel's changes.

        A file is its base64 content, a folder is True, and a removal is False.
        """
        for name, content in changes["files"].items():
            if name not in self._protected and _is_within_root(name):
                with contextlib.suppress(OSError):
                    _write(self._root / name, content)
        if changes["folder"] and _is_within_root(changes["folder"]):
            self._working_folder = changes["folder"]
            os.chdir(self._root / self._working_folder)
        if changes["files"]:
            self._stamps = self._scan({})

    def _scan(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """Return a stamp for each file and folder, which differs from the earlier one if the file has changed."""
        stamps: dict[str, Any] = {}
        for top, folders, names in os.walk(self._root):
            for path in (Path(top, name) for name in (*folders, *names)):
                name = path.relative_to(self._root).as_posix()
                with contextlib.suppress(OSError):
                    status = path.lstat()
                    if stat.S_ISDIR(status.st_mode):
                        stamps[name] = FOLDER
                    elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                        stamps[name] = _stamp(path, status, earlier.get(name))
        return stamps


def _stamp(path: Path, status: os.stat_result, earlier: Any) -> Any:
    stamp = (status.st_size, status.st_mtime_ns)
    if earlier and earlier[:2] == stamp and time.time_ns() - status.st_mtime_ns > RECENT_NANOSECONDS:
        return earlier
    return (*stamp, zlib.crc32(path.read_bytes()) if status.st_size <= SMALL_FILE else 0)


def _is_within_root(name: str) -> bool:
    return (
        not name.startswith(("/", "../")) and name != ".." and Path(os.path.normpath(name)).as_posix() == name
    )


def _write(path: Path, content: str | bool) -> None:
    if content is True:
        path.mkdir(parents=True, exist_ok=True)
    elif content is False:
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(content))
