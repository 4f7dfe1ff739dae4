"""Read files from the teacher's folder, and keep a list of those that the assignment consists of."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from grader.assignment.files import MARKS_OF_OTHER_FOLDERS, files_under, name_in
from grader.assignment.settings import FILE_NAME, Settings, read_settings
from grader.compat.runner import SuiteRunner
from grader.compat.worksheets import Support
from grader.files.disk import decode, read_file
from grader.model.errors import AssignmentError
from grader.model.settings import NO_FILE_LIMIT

Tool = Literal["nbgrader", "otter"]
# Students' work, solutions and results, which the two tools keep beside an assignment.
OTHER_FOLDERS = "submissions submitted autograded feedback handout dist autograder student".split()  # noqa: SIM905
# nbgrader's settings, in a copy of the assignment. Its config files stay behind, as they may hold passwords.
COPIED_CONFIG = "nbgrader_settings.json"
SETTINGS = (
    "assignment.toml",
    "nbgrader_config.py",
    "nbgrader_config.json",
    COPIED_CONFIG,
    "autotests.yml",
    "otter_config.json",
    "gradebook.db",
)
# These are often copies of a solution, so student code gets them only if the notebook names them.
COPY_SUFFIXES = (".ipynb", ".zip", ".pdf", ".html")


@dataclass(frozen=True)
class Suite:
    """An nbgrader or Otter assignment as it was read: a runner for each notebook, and their common settings."""

    runners: Sequence[SuiteRunner]
    # Every file that was read, by its path in a copy of the assignment.
    paths: Mapping[str, Path]
    cell_seconds: float = 0
    # The total that the tests' points are scaled to.
    total: float | None = None
    # The files that a copy needs besides, which are on no disk here.
    made: Mapping[str, bytes] = field(default_factory=dict)
    # Makes the files that a handout has besides, and that no run needs.
    reading: Callable[[], dict[str, bytes]] = dict

    @property
    def support(self) -> Support:
        """The files around the notebooks, which all the runners share."""
        return self.runners[0].support


class TeachersFolder:
    """The folder that holds an assignment.

    `named` is what the teacher named: the folder, or a notebook or zip in it. `left_out` are students' work and
    results.
    """

    def __init__(self, named: Path, left_out: Collection[Path] = ()) -> None:
        self.named = named
        self.path = named if named.is_dir() else named.parent
        self.taken: dict[str, Path] = {}
        self._left_out = left_out

    @cached_property
    def settings(self) -> Settings:
        """Those of an assignment.toml beside the notebooks, if there is one."""
        return read_settings(self.path) if (self.path / FILE_NAME).is_file() else Settings()

    def refuse(self, not_followed: Iterable[str]) -> None:
        """Raise AssignmentError for settings that the grader does not follow, unless the teacher has waived them."""
        if names := [
            each for each in dict.fromkeys(not_followed) if each not in self.settings.ignored_settings
        ]:
            raise AssignmentError(
                f"{self.named.name} has a setting or plugin that can change a score or a handout, and that the "
                f"grader does not follow. To go on without it, put this line in {self.path / FILE_NAME}:\n"
                f"ignored_settings = {json.dumps([*self.settings.ignored_settings, *names])}"
            )

    def files(self, suffix: str) -> list[Path]:
        """Return the files with this suffix at the top of the folder, or only the one that was named."""
        paths = sorted(self.path.glob("[!.]*")) if self.named.is_dir() else [self.named]
        return [each for each in paths if each.suffix.lower() == suffix and each.is_file()]

    def take(self, path: Path, name: str = "") -> bytes:
        """Read a file, and note it as part of the assignment under `name`, or else under its relative path."""
        self.taken[name or name_in(self.path, path)] = path
        return content_of(path)

    def take_all(self, paths: Mapping[str, Path]) -> dict[str, bytes]:
        return {name: self.take(path, name) for name, path in paths.items()}

    def around(self, notebook_text: str) -> dict[str, Path]:
        """Return the data and modules that go with the notebooks, by relative path."""
        paths = self.all_files(notebook_text)
        return {name: path for name, path in paths.items() if self._goes_with(path, notebook_text)}

    def all_files(self, notebook_text: str) -> dict[str, Path]:
        """Return the files in the folder by relative path, apart from those in folders of work and results."""
        others = [
            path
            for path in self.path.iterdir()
            if (path.name in OTHER_FOLDERS and f"{path.name}/" not in notebook_text)
            or any((path / mark).exists() for mark in MARKS_OF_OTHER_FOLDERS)
        ]
        paths = files_under(self.path, {*others, *filter(Path.is_dir, self._left_out)})
        return {name_in(self.path, path): path for path in paths}

    def _goes_with(self, path: Path, notebook_text: str) -> bool:
        """Return whether student code may have this file.

        It never gets settings, or a notebook with a solution.
        """
        if path.name in SETTINGS or path in self.taken.values():
            return False
        if path.name not in notebook_text:
            return path.suffix not in COPY_SUFFIXES and (path.suffix == ".py" or path not in self._left_out)
        return path.suffix != ".ipynb" or not any(
            word in content_of(path) for word in (b"SOLUTION", b"grade_id")
        )


def content_of(path: Path) -> bytes:
    return read_file(path, NO_FILE_LIMIT)


def text_of(content: bytes) -> str:
    return decode(content) or ""
