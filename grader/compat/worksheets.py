"""The model that nbgrader and Otter assignments are both read into, and helpers for a teacher's notebook."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from grader.code.solutions import bare
from grader.files.notebooks import Cell
from grader.model.errors import AssignmentError

# A cell runs among the notebook's names, a doctest in a copy of them, and a function in a module of its own.
Style = Literal["cell", "doctest", "function"]
# Students may edit a "given" cell, and are meant to edit an "answer". A "locked" one is put back as it was.
Role = Literal["text", "given", "locked", "answer", "test"]


@dataclass(frozen=True, eq=False)
class TestPart:
    """A *case*: the smallest part of a test that passes or fails."""

    style: Style
    code: str
    # What students may see of it: all of it, some of it, or None.
    public_code: str | None
    points: float
    failure_message: str = ""
    # A pattern for what it may write to standard error and still pass.
    harmless_output: str = ""

    @property
    def is_public(self) -> bool:
        return self.code == self.public_code


@dataclass(frozen=True, eq=False)
class Test:
    """An nbgrader test cell or an Otter question. It becomes one check."""

    id: str
    cases: Sequence[TestPart]
    all_or_nothing: bool = False
    # A locked cell may hold hidden code and earn nothing.
    is_graded: bool = True

    @property
    def points(self) -> float:
        return sum(case.points for case in self.cases)

    @property
    def is_public(self) -> bool:
        return all(case.is_public for case in self.cases)


@dataclass(frozen=True, eq=False)
class TeacherCell:
    """One cell of the teacher's notebook."""

    # As students get it.
    cell: Cell
    role: Role
    # With its solution, where the teacher's copy has one.
    solved: str
    grade_id: str = ""
    # The tests that run in its place, or after it.
    tests: Sequence[Test] = ()


@dataclass(frozen=True, eq=False)
class Worksheet:
    """One notebook of the teacher's. An autograder zip has tests and no cells."""

    name: str
    cells: Sequence[TeacherCell]
    tests: Sequence[Test]
    # The points of each item that is graded by hand.
    manual: Mapping[str, float] = field(default_factory=dict)
    # What students get, by path, and a notebook that should earn full marks.
    handout: Mapping[str, bytes] = field(default_factory=dict)
    solution: bytes | None = None
    # For each item that is graded by hand, the positions in `cells` of its prompt and its answer.
    manual_cells: Mapping[str, Sequence[int]] = field(default_factory=dict)
    # In a handout, the tests that had hidden cases, each with its full points.
    had_hidden: Mapping[str, float] = field(default_factory=dict)
    # Otter's tests, by the name that `grader.check` is given.
    called_as: Mapping[str, Test] = field(default_factory=dict)
    # The environment variables that its own tool sets while it grades.
    variables: Mapping[str, str] = field(default_factory=dict)

    def points_of(self, test: Test) -> float:
        """Return what the test is worth, with any cases that were cut out. A person gives a manual item's points."""
        if test.id in self.manual:
            return 0
        return self.had_hidden.get(test.id, test.points) if self.lacks_cases(test) else test.points

    def lacks_cases(self, test: Test) -> bool:
        """Return whether this is a release, from which hidden cases of the test were cut out.

        nbgrader's own releases do not say so, but there a test that was all hidden is empty.
        """
        if self.solution or not test.is_public:
            return False
        return test.id in self.had_hidden or any(
            case.style == "cell" and not bare(case.code) for case in test.cases
        )

    @property
    def text(self) -> str:
        """The source of all its cells except the tests, with their solutions."""
        return "\n".join(each.solved for each in self.cells if each.role != "test")


@dataclass(frozen=True)
class Support:
    """The files around the notebooks, by path."""

    files: Mapping[str, bytes]
    # The modules that students fill in. Each has the teacher's solution, or None.
    answers: Mapping[str, bytes | None] = field(default_factory=dict)
    # Those that the teacher has kept back for the tests.
    for_tests: frozenset[str] = frozenset()
    # The text of any list of required packages.
    requirements: str = ""
    # The files that an Otter master lists for students. nbgrader has no such list.
    listed: Sequence[str] | None = None


def metadata_of(content: bytes) -> dict[str, Any]:
    """Return the metadata of a notebook that `read_cells` has accepted."""
    metadata = json.loads(content, strict=False).get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def require_python(name: str, content: bytes) -> None:
    match metadata_of(content):
        case {"kernelspec": {"language": str(language)}} if language and "python" not in language.lower():
            raise AssignmentError(f"{name} is a notebook in {language}. Only Python can be graded.")


def note_of_hidden(tests: Iterable[Test]) -> dict[str, Any]:
    """Return the metadata by which a handout tells which of its tests are incomplete."""
    points = {test.id: test.points for test in tests if not test.is_public}
    return {"grader": {"had_hidden": points}} if points else {}


def had_hidden_in(content: bytes) -> dict[str, float]:
    """Read what `note_of_hidden` put in a notebook."""
    match metadata_of(content):
        case {"grader": {"had_hidden": dict(points)}}:
            return {name: each for name, each in points.items() if isinstance(each, int | float)}
    return {}


def cell_metadata(cell: Cell) -> dict[str, Any]:
    metadata = cell.saved.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def cell_with(source: str, kind: str, metadata: Mapping[str, Any], like: Cell | None = None) -> Cell:
    """Make a cell.

    It keeps the number and id of `like`, and those of its attachments that `source` still shows.
    """
    saved: dict[str, Any] = {"metadata": dict(metadata)}
    if like and "id" in like.saved:
        saved["id"] = like.saved["id"]
    attachments = (like.saved.get("attachments") if like else None) or {}
    if shown := {name: file for name, file in attachments.items() if name in source}:
        saved["attachments"] = shown
    return Cell(like.number if like else None, source, kind=kind, saved=saved)


def document_of(cells: Iterable[Cell], metadata: Mapping[str, Any]) -> bytes:
    """Write a notebook with no outputs.

    Most of `metadata` is dropped, since widgets and editors save outputs there.
    """
    saved: list[dict[str, Any]] = [
        {
            "id": f"added-{number}",
            **cell.saved,
            "cell_type": cell.kind,
            "source": cell.source.splitlines(True),
        }
        | ({"outputs": [], "execution_count": None} if cell.kind == "code" else {})
        for number, cell in enumerate(cells, 1)
    ]
    kept = {
        name: metadata[name]
        for name in ("kernelspec", "language_info", "otter", "grader")
        if name in metadata
    }
    document = {"cells": saved, "metadata": kept, "nbformat": 4, "nbformat_minor": 5}
    return f"{json.dumps(document, indent=1, ensure_ascii=False, sort_keys=True)}\n".encode()


def read_yaml(source: str, where: str) -> dict[str, Any]:
    """Parse a YAML mapping. `where` names it in errors."""
    import yaml

    try:
        settings = yaml.safe_load(source) or {}
    except yaml.YAMLError as error:
        raise AssignmentError(f"{where}: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise AssignmentError(f"{where}: expected lines such as `name: q1`.")
    return settings
