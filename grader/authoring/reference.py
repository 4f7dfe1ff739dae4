"""An assignment's reference solution: the notebook, its solution regions, and its known mistakes."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from grader.assignment.load import PACKAGE, Assignment
from grader.assignment.settings import Section
from grader.formats.files import decode, read_file
from grader.formats.notebooks import read_cells
from grader.model.errors import AssignmentError
from grader.model.limits import Limits

# nbgrader's markers.
MARKER = re.compile(r"^[ \t]*(?:#+|=+|<!--)?[ \t]*(BEGIN|END) (SOLUTION|HIDDEN TESTS)\b")


class KnownMistake(Section):
    check: str
    id: str
    old: str
    new: str


class Expectations(msgspec.Struct, forbid_unknown_fields=True):
    mistakes: list[KnownMistake] = []
    # Lines that a mutation produces and that mean the same as the reference's.
    equivalent: list[str] = []


@dataclass(frozen=True)
class Region:
    # Indexes of the lines that hold its two markers.
    begin: int
    end: int
    is_solution: bool


def regions(source: str, cell_number: int) -> list[Region]:
    markers = [
        (index, found) for index, line in enumerate(source.split("\n")) if (found := MARKER.match(line))
    ]
    pairs = list(zip(markers[::2], markers[1::2], strict=False))
    if len(markers) % 2 or any((a[1], b[1], a[2]) != ("BEGIN", "END", b[2]) for (_, a), (_, b) in pairs):
        raise AssignmentError(
            f"In cell {cell_number} of the reference, the BEGIN and END markers do not pair up."
        )
    return [Region(begin, end, marker[2] == "SOLUTION") for (begin, marker), (end, _) in pairs]


def reference_path(assignment: Assignment) -> Path:
    if assignment.is_built_in:
        # A wheel holds none, but the working folder may be a checkout.
        in_checkout = Path("reference_solutions", f"{assignment.name}.ipynb")
        return PACKAGE.parent / in_checkout if (PACKAGE.parent / in_checkout).is_file() else in_checkout
    return assignment.folder / "reference.ipynb"


class Reference:
    def __init__(self, assignment: Assignment, path: Path | None = None) -> None:
        self.path = path or reference_path(assignment)
        if assignment.is_built_in and not self.path.is_file():
            raise AssignmentError(
                "Reference solutions are not installed. Pass --reference with one from a checkout."
            )
        content = read_file(self.path, Limits())
        read_cells(self.path.name, content, Limits())
        self.cells: list[dict[str, Any]] = json.loads(content).get("cells", [])
        self.sources = ["".join(cell.get("source") or "") for cell in self.cells]

    @property
    def code_indexes(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell.get("cell_type") == "code"]

    def notebook(self, changed: dict[int, str]) -> bytes:
        """The reference, with other source in some cells."""
        cells: list[dict[str, Any]] = [
            {
                "cell_type": cell["cell_type"],
                "metadata": {},
                "source": changed.get(index, self.sources[index]),
            }
            | ({"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {})
            for index, cell in enumerate(self.cells)
        ]
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()

    def replaced(self, old: str, new: str) -> bytes:
        places = [index for index in self.code_indexes for _ in range(self.sources[index].count(old))]
        if len(places) != 1:
            raise AssignmentError(
                f"{old!r} must occur once in the code of {self.path.name}, not {len(places)} times."
            )
        return self.notebook({places[0]: self.sources[places[0]].replace(old, new)})

    def expectations(self) -> Expectations:
        name = "mistakes.toml" if self.path.stem == "reference" else f"{self.path.stem}.mistakes.toml"
        path = self.path.with_name(name)
        if not path.is_file():
            return Expectations()
        try:
            return msgspec.convert(tomllib.loads(decode(path.read_bytes()) or ""), Expectations)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise AssignmentError(f"{path}: {error}") from None
