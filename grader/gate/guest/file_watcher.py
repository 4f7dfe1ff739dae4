"""Note which statement reads each of the teacher's files, and which of them the run changes."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

READING_EVENTS = ("open", "sqlite3.connect")
LISTING_EVENTS = ("os.listdir", "os.scandir")


class FileWatcher:
    """Watches the files at `paths`, which lead from the working folder."""

    def __init__(self, paths: list[str]) -> None:
        self._folder = Path.cwd()
        self._names = {self._folder / path: path for path in paths}
        self._before = {path: path.stat() for path in self._names}
        self._statement = 0
        # Each is a file, the number of a statement, and whether one of the teacher's functions was running.
        self._reads: set[tuple[str, int, bool]] = set()
        sys.addaudithook(self._on_event)

    def before_statement(self, number: int) -> None:
        self._statement = number

    def report(self) -> str:
        """Return the reads and the changes as JSON. Only its time of access shows that compiled code read a file."""
        now = {path: path.stat() for path in self._names if os.path.lexists(path)}
        accessed = [path for path in now if now[path].st_atime_ns != self._before[path].st_atime_ns]
        return json.dumps(
            {
                "reads": sorted(self._reads),
                "accessed": [self._names[path] for path in accessed],
                "written": [self._names[path] for path in now if self._has_changed(path)],
            }
        )

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in READING_EVENTS + LISTING_EVENTS or not isinstance(arguments[0], (str, os.PathLike)):
            return
        path = Path(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100
        if event in LISTING_EVENTS:
            # An import lists its package, and a notebook may list its own folder only to show it.
            is_idle = path == self._folder or "importlib" in sys._getframe(1).f_code.co_filename
            read = [] if is_idle else [each for each in self._names if each.parent == path]
        else:
            is_replacing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC)
            read = [path] if path in self._names and not is_replacing else []
        for each in read:
            if not self._has_changed(each):
                self._reads.add((self._names[each], self._statement, self._is_in_teachers_function()))

    def _has_changed(self, path: Path) -> bool:
        return not os.path.lexists(path) or path.stat().st_mtime_ns != self._before[path].st_mtime_ns

    def _is_in_teachers_function(self) -> bool:
        frame: Any = sys._getframe()
        while frame:
            space = frame.f_globals
            is_module = str(space.get("__file__")).startswith(f"{self._folder}{os.sep}")
            if frame.f_code.co_name != "<module>" and (is_module or space is vars(sys.modules["__main__"])):
                return True
            frame = frame.f_back
        return False


_watchers: list[FileWatcher] = []


def start(paths: list[str]) -> Callable[[int], None]:
    """Start watching, and return the function to call before each statement."""
    _watchers.append(FileWatcher([path for path in paths if os.path.lexists(path)]))
    return _watchers[-1].before_statement


def report() -> str:
    return _watchers[-1].report()
