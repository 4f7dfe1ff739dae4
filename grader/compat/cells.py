"""A notebook's cells as the statements that run."""

from collections import defaultdict
from collections.abc import Sequence

from grader.code.program import SourceFile
from grader.code.statements import Statement, split_statements
from grader.compat.matching import Step, TestRun
from grader.files.notebooks import Cell


def with_statements(source: SourceFile, steps: Sequence[Step]) -> list[list[Statement] | TestRun]:
    """Replace each cell by its statements. A script has no cells, so each of its statements is one."""
    by_cell, own = _by_cell(source), set(source.cells)
    found: list[list[Statement] | TestRun] = []
    for step in steps:
        if isinstance(step, TestRun):
            found.append(step)
        elif step in own and step.number is None:
            found += [[each] for each in by_cell[step]]
        elif statements := by_cell[step] if step in own else split_statements([step]):
            found.append(statements)
    return found


def _by_cell(source: SourceFile) -> dict[Cell, list[Statement]]:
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
