"""What is graded, and under which terms."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

import grader
from grader.assignment.data import Data
from grader.assignment.load import PACKAGE, Assignment
from grader.model.limits import Limits

if TYPE_CHECKING:
    from grader.sandbox.host.kernel import Setup

LIBRARIES = (
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "matplotlib",
    "seaborn",
    "ipykernel",
    "ipython",
    "nbclient",
)


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Submission:
    student: str
    code: File | None = None
    table: File | None = None

    @property
    def files(self) -> list[File]:
        return [file for file in (self.code, self.table) if file]

    @cached_property
    def digest(self) -> str:
        digests = [hashlib.sha256(file.content).hexdigest() for file in self.files]
        return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@dataclass(frozen=True)
class Terms:
    """All that a result depends on apart from the submission. One serves a whole class."""

    assignment: Assignment
    data: Data
    limits: Limits
    trust: bool = False
    full: bool = False
    run_code: bool = True
    secrets: list[Path] = field(default_factory=list)

    @cached_property
    def fingerprint(self) -> str:
        """Leaves out points, the scale and late rules, which apply to stored results without running code."""
        config = self.assignment.config
        table = config.predictions and msgspec.structs.replace(
            config.predictions, scale=[], zero_at_chance=False
        )
        settings = (
            config.seed,
            config.packages,
            list(config.checks),
            list(config.hidden_checks),
            config.files,
            table,
        )
        data = {role: hashlib.sha256(content).digest() for role, content in sorted(self.data.files.items())}
        parts = (
            self.assignment.code,
            settings,
            data,
            self.data.key,
            self.limits,
            self.trust,
            self.full,
            self.run_code,
        )
        return hashlib.sha256(
            repr((self.assignment.name, parts, self.versions, _own_code())).encode()
        ).hexdigest()

    @cached_property
    def versions(self) -> dict[str, str]:
        return _versions((*LIBRARIES, *self.assignment.config.packages) if self.run_code else ())

    def setup(self, modules: list[str]) -> "Setup":
        from grader.sandbox.host.kernel import CourseFile, Setup

        config = self.assignment.config
        files = [
            CourseFile(file.names, file.drive_id, self.data.given_files[role])
            for role, file in config.files.items()
        ]
        return Setup(
            self.limits, config.seed, self.trust, files, [self.assignment.folder, *self.secrets], modules
        )


def _versions(packages: tuple[str, ...]) -> dict[str, str]:
    import importlib.metadata
    import platform

    versions = {"grader": grader.__version__, "python": platform.python_version()}
    for package in packages:
        for distribution in importlib.metadata.distributions(name=package):
            # Parsing the whole of each METADATA file would take longer than grading a light notebook.
            lines = (distribution.read_text("METADATA") or "")[:2000].splitlines()
            versions.setdefault(
                package, next((line[9:] for line in lines if line.startswith("Version: ")), "")
            )
    return versions


@cache
def _own_code() -> str:
    """An install from a repository changes without its version changing."""
    sources = (path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()
