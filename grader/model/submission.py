"""The files that grading reads: what a student handed in, and an assignment's data."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Submission:
    """A tree of files, such as `Submission("ann", {"hw.ipynb": ..., "pkg/layers.py": ...}, main="hw.ipynb")`."""

    student: str
    # By path from the folder that the code runs in. A path may start with one "../".
    files: Mapping[str, bytes] = field(default_factory=dict)
    # The notebook or script in `files` where work is looked for first.
    main: str | None = None
    # A table that is graded as it is. Student code never sees it.
    table: File | None = None
    # The main file's path as it was handed in, where that differs.
    main_name: str | None = None

    @classmethod
    def of_notebook(cls, student: str, name: str, content: bytes) -> "Submission":
        return cls(student, {name: content}, name)

    @property
    def chosen(self) -> list[File]:
        """The main file and the table, under the names that the student knows."""
        code = File(self.main_name or self.main, self.files[self.main]) if self.main else None
        return [file for file in (code, self.table) if file]

    @cached_property
    def chosen_digest(self) -> str:
        return _combined([_digest(file.content) for file in self.chosen])

    @cached_property
    def digest(self) -> str:
        """A hash of all the files. For a single file, it is that file's SHA-256."""
        others = [f"{path}:{_digest(self.files[path])}" for path in sorted(self.files) if path != self.main]
        return _combined([self.chosen_digest, *others])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _combined(digests: list[str]) -> str:
    return digests[0] if len(digests) == 1 else _digest("".join(digests).encode(errors="replace"))


KEY_NAME = "answers.csv"
# The key of a task that takes a trained model. It holds the hidden inputs too.
ARRAYS_KEY_NAME = "answers.npz"


@dataclass(frozen=True)
class Data:
    """An assignment's data files, and its answer key."""

    kind: Literal["real", "practice", "none"] = "none"
    # By their key under [files].
    files: Mapping[str, bytes] = field(default_factory=dict)
    key: File | None = None
    # The folder that they came from, for messages.
    folder: str = ""
    # In place of an entry of `files`: a folder or a large file, which is never read into memory for a run.
    shared: Mapping[str, Path] = field(default_factory=dict)
