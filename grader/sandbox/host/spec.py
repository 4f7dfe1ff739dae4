"""What a sandbox holds, and what it allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grader.code.program import SourceFile
from grader.model.limits import Limits
from grader.sandbox.host.python import Python


@dataclass(frozen=True)
class CourseFile:
    """A data file that a notebook finds under any of its names, or downloads by its Google Drive id."""

    names: Sequence[str]
    drive_id: str
    content: bytes


@dataclass(frozen=True)
class SandboxSpec:
    python: Python
    limits: Limits
    seed: int
    trust: bool = False
    # Paths that stay unreadable even if they lie among the libraries.
    secrets: Sequence[Path] = ()
    # The teacher's files, which no file of the student's replaces.
    course_files: Sequence[CourseFile] = ()
    given: Mapping[str, bytes] = field(default_factory=dict)
    # The student's files, and those of them that may be imported.
    files: Mapping[str, bytes] = field(default_factory=dict)
    modules: Sequence[SourceFile] = ()
    # What the student's earlier notebooks have written. It replaces any of the above.
    written: Mapping[str, bytes] = field(default_factory=dict)
    # Imported ahead of time, where they are among the well-known ones.
    libraries: Sequence[str] = ()
    # Packages that the code may count on, and that this Python lacks. Importing one fails only once it is used.
    owed_packages: Sequence[str] = ()
    # What the watcher is to look out for, if it is to run.
    watch: dict[str, Any] | None = None
    # Whether code is run by nbclient in an IPython kernel.
    in_jupyter: bool = False
