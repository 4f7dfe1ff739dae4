"""Read an assignment's reference solution and its mistakes.toml, and make edited copies of the solution."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from grader.assignment.files import CASES_NAME, TEMPLATE_FOLDER, read_solution, read_tree
from grader.assignment.folder import PACKAGE, Assignment
from grader.code.solutions import regions
from grader.files.disk import decode
from grader.files.notebooks import CODE_SUFFIXES, Cell, notebook_of, read_cells
from grader.model.errors import AssignmentError
from grader.model.settings import Limits, Section
from grader.model.submission import Submission


class KnownMistake(Section, frozen=True):
    """Replacing `old` with `new` in the reference must fail `check`, with the mistake `id`."""

    check: str
    id: str
    old: str
    new: str


class Expectations(Section, frozen=True):
    """The content of mistakes.toml."""

    mistakes: list[KnownMistake] = []
    # Lines that a mutation produces and that mean the same as the reference's.
    equivalent: list[str] = []


def solution_path(assignment: Assignment) -> Path:
    """Return where the reference solution should be. It may not exist."""
    if assignment.is_built_in and not assignment.other_reference:
        # A wheel holds none, but the working folder may be a checkout. Grading never looks there.
        in_checkout = Path("reference_solutions", f"{assignment.name}.ipynb")
        return PACKAGE.parent / in_checkout if (PACKAGE.parent / in_checkout).is_file() else in_checkout
    return assignment.reference_path or assignment.folder / "reference.ipynb"


class Solution:
    """The reference solution. `files` holds the cells of each of its notebooks and modules, by path."""

    def __init__(self, assignment: Assignment) -> None:
        self.path = solution_path(assignment)
        if assignment.is_built_in and not self.path.exists():
            raise AssignmentError(
                "Reference solutions are not installed. Pass --reference with one from a checkout."
            )
        self.submission = submission = read_solution(self.path)
        assert submission.main
        self.main = submission.main
        # The teacher's own blank files, if the assignment was derived with `--template`.
        is_derived = CASES_NAME in assignment.check_files
        self.template = read_tree(assignment.folder / TEMPLATE_FOLDER) if is_derived else {}
        self.files = {
            path: read_cells(path, content, Limits(), is_main=path == self.main)
            for path, content in submission.files.items()
            if path == self.main or path.endswith(CODE_SUFFIXES)
        }

    @property
    def code_cells(self) -> list[Cell]:
        return [cell for cells in self.files.values() for cell in cells if cell.kind == "code"]

    def has_markers(self, path: str) -> bool:
        return any(region.is_solution for cell in self.files[path] for region in regions(cell))

    def edited(self, sources: Mapping[Cell, str]) -> Submission:
        """Return the solution as a submission, with new source for the cells in `sources`."""
        files = dict(self.submission.files)
        for path, cells in self.files.items():
            if sources.keys() & cells:
                changed = [replace(cell, source=sources.get(cell, cell.source)) for cell in cells]
                files[path] = changed[0].source.encode() if path.endswith(".py") else notebook_of(changed)
        return replace(self.submission, files=files)

    def replaced(self, old: str, new: str) -> Submission:
        """Return the solution as a submission, with `new` in place of `old`, which must occur exactly once."""
        places = [cell for cell in self.code_cells for _ in range(cell.source.count(old))]
        if len(places) != 1:
            raise AssignmentError(
                f"{old!r} must occur once in the code of {self.path.name}, not {len(places)} times."
            )
        return self.edited({places[0]: places[0].source.replace(old, new)})

    def expectations(self) -> Expectations:
        name = "mistakes.toml" if self.path.stem == "reference" else f"{self.path.stem}.mistakes.toml"
        path = self.path.with_name(name)
        if not path.is_file():
            return Expectations()
        try:
            return msgspec.convert(tomllib.loads(decode(path.read_bytes()) or ""), Expectations)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise AssignmentError(f"{path}: {error}") from None
