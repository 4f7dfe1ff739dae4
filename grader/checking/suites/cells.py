"""A notebook's cells as the statements that run, with what IPython would leave behind for a test to read."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from grader.checking.suites.matching import Step, TestRun
from grader.formats.code.program import Source
from grader.formats.code.statements import Statement, split_statements
from grader.formats.notebooks import Cell

CAPTURE = re.compile(r"\s*%%capture(?: +--[\w-]+)* +(\w+)")


def with_statements(
    source: Source, steps: Sequence[Step], *, keeps_values: bool
) -> list[list[Statement] | TestRun]:
    """A script has no cells, so each of its statements is one. With `keeps_values`, a cell's value is left in `_`."""
    by_cell, own = _by_cell(source), set(source.cells)
    found: list[list[Statement] | TestRun] = []
    for step in steps:
        if isinstance(step, TestRun):
            found.append(step)
        elif step in own and step.number is None:
            found += [[each] for each in by_cell[step]]
        elif statements := by_cell[step] if step in own else split_statements([step]):
            *others, last = statements
            if capturing := with_capture(step.source, statements):
                others, last = [], Statement(step, 1, capturing, ast.parse(capturing).body)
            elif keeps_values and isinstance(last.tree[0], ast.Expr):
                last = replace(last, code=f"_ = {last.code}")
            found.append([*others, last])
    return found


def with_capture(source: str, statements: Sequence[Statement]) -> str:
    """Python for a cell that starts with `%%capture NAME`. Empty for any other."""
    capture = CAPTURE.match(source)
    if not capture or any(each.bad_syntax or each.bad_methods for each in statements):
        return ""
    tree = ast.parse(
        f"import IPython.utils.capture\nwith IPython.utils.capture.capture_output() as {capture[1]}: pass"
    )
    assert isinstance(tree.body[1], ast.With)
    tree.body[1].body += [node for each in statements for node in each.tree]
    return ast.unparse(tree)


def _by_cell(source: Source) -> dict[Cell, list[Statement]]:
    """A file that `%run` names is part of that cell."""
    by_cell: dict[Cell, list[Statement]] = defaultdict(list)
    own, running, place = set(source.cells), [cell for cell in source.cells if "%run" in cell.source], 0
    for statement in source.statements:
        cell = statement.cell
        if cell in own:
            place = cell.number or 0
        else:
            cell = next((each for each in running if (each.number or 0) >= place), source.cells[0])
        by_cell[cell].append(statement)
    return by_cell
