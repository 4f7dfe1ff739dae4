"""Find the markers around a reference solution's answers, and take those answers out of its code."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from grader.code.markers import where
from grader.code.statements import Statement, split_statements
from grader.files.notebooks import Cell
from grader.model.errors import AssignmentError

# nbgrader's markers.
MARKER = re.compile(r"^[ \t]*(?:#+|=+|<!--)?[ \t]*(BEGIN|END) (SOLUTION|HIDDEN TESTS|MARK SCHEME)\b")
STUB = "raise NotImplementedError"


@dataclass(frozen=True)
class Region:
    """A part of a cell that students do not get: a solution, hidden tests or a mark scheme."""

    # Indexes of the lines that hold its two markers. For a whole cell, they lie just outside it.
    begin: int
    end: int
    is_solution: bool


def regions(cell: Cell) -> list[Region]:
    """Return the cell's marked regions. Raises AssignmentError if its markers do not pair up."""
    lines = enumerate(cell.source.split("\n"))
    markers = [(index, found) for index, line in lines if (found := MARKER.match(line))]
    marked = []
    for (begin, marker), (end, partner) in zip_longest(markers[::2], markers[1::2], fillvalue=(0, None)):
        if not (marker and partner and (marker[1], partner[1], marker[2]) == ("BEGIN", "END", partner[2])):
            raise AssignmentError(f"{where(cell, begin)}: the BEGIN and END markers do not pair up.")
        marked.append(Region(begin, end, marker[2] == "SOLUTION"))
    if nbgrader_metadata(cell).get("solution") and not any(region.is_solution for region in marked):
        # In nbgrader, a solution cell with no markers is a solution as a whole.
        return [Region(-1, cell.source.count("\n") + 1, is_solution=True)]
    return marked


def nbgrader_metadata(cell: Cell) -> Mapping[str, Any]:
    match cell.saved:
        case {"metadata": {"nbgrader": dict(metadata)}}:
            return metadata
    return {}


def without_regions(cell: Cell, stub: Callable[[str], list[str]]) -> str:
    """Return the cell's source without its regions. `stub(margin)` gives the lines that replace a solution."""
    lines = cell.source.split("\n")
    for region in reversed(regions(cell)):
        marker = lines[region.begin] if region.begin >= 0 else ""
        margin = marker.removesuffix(marker.lstrip())
        lines[max(region.begin, 0) : region.end + 1] = stub(margin) if region.is_solution else []
    return "\n".join(lines)


def stubbed(cell: Cell, comment: str) -> str:
    """Return the cell's source as students get it, with `comment` and STUB in place of each solution."""
    code = without_regions(cell, lambda margin: [f"{margin}# {comment}", margin + STUB])
    lines = code.split("\n")
    for statement in split_statements([Cell(cell.number, code)]) if code != cell.source else ():
        if statement.bad_syntax or statement.bad_methods:
            require_compiles(split_statements([cell]))
            raise AssignmentError(
                f"Without its solution, the code at {where(cell, statement.line - 1)} does not compile. "
                "Put the markers around whole statements."
            )
        # Raising in a class body would take the given methods with it.
        for node in (node for top in statement.tree if isinstance(top, ast.ClassDef) for node in top.body):
            if isinstance(node, ast.Raise):
                lines[node.lineno - 1] = lines[node.lineno - 1].replace(STUB, "pass")
    return "\n".join(lines)


def require_compiles(statements: Iterable[Statement]) -> None:
    """Raise AssignmentError at the first syntax error."""
    for statement in statements:
        for bad in filter(None, [statement.bad_syntax, *statement.bad_methods.values()]):
            raise AssignmentError(
                f"The code at {where(statement.cell, bad.line - 1)} does not compile: {bad.reason}."
            )


def bare(code: str) -> str:
    """Return the code without comments, spaces and the self-check, which may differ between copies of a handout."""
    return re.sub(r"#.*|%pip install -q grader-.*|import grader\b|grader\.check\(.*|\s", "", code)
