"""Work out, from the teacher's notebook, which variables of locked cells each test relies on.

A tester keeps a copy of each, and reports if the student's no longer equals it.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from grader.code.statements import Statement, given_statements
from grader.compat.matching import CellMatching, KeepValues, NotebookStep, TestRun
from grader.compat.ownership import BUILT_IN, hinted
from grader.compat.scripts import Script, Scripts
from grader.compat.worksheets import TeacherCell, TestPart, cell_metadata
from grader.files.notebooks import Cell

# These can reach any of the notebook's names.
INDIRECT = {"eval", "exec", "globals", "locals", "vars", "dir", "get_ipython"}
# Code that uses no other names gives the same values in any process.
REPEATABLE = BUILT_IN - INDIRECT - {"open", "input", "id", "hash", "__import__"}


@dataclass(frozen=True)
class LockedNames:
    """The variables of locked cells that one case reads."""

    read: frozenset[str] = frozenset()
    # Those that it tests for themselves, as in `assert items == [3, 1, 2]`. That is a test of the student's copy.
    tested: frozenset[str] = frozenset()
    # Those that its own cell binds, and a later test reads.
    left: frozenset[str] = frozenset()


class LockedValues:
    """A variable is locked from the locked cell or test cell that sets it, until an editable cell sets it again."""

    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        self.names: dict[TestPart, LockedNames] = {}
        # What to keep after each locked cell, by its index.
        self._keep: dict[int, KeepValues] = {}
        # For each locked variable, the statements that compute it from built-in names alone, if there are such.
        self._recipes: dict[str, set[Statement]] = {}
        self._statements: list[Statement] = []
        cells = scripts.worksheet.cells
        for index, each in enumerate(cells):
            later = (case for cell in cells[index:] for test in cell.tests for case in test.cases)
            wanted = {name for case in later for name in scripts.whole[case].names}
            if _is_locked(each):
                if recipes := self._after_locked_cell(each, wanted):
                    self._keep[index] = KeepValues(recipes)
            elif each.role in ("given", "answer"):
                self._after_editable_cell(each)
            for case in (case for test in each.tests for case in test.cases):
                self._after_case(case, wanted)

    def placed(self, steps: Sequence[NotebookStep], cells: Sequence[Cell]) -> list[NotebookStep]:
        """Return `steps`, and a step that keeps each locked cell's values.

        It comes after the student's copy of that cell, or before the first test that needs it, if that is earlier.
        """
        teachers, placed = self._scripts.worksheet.cells, list(steps)
        places = CellMatching(teachers, cells).places if self._keep else {}
        for index, keep in self._keep.items():
            copy = cells[places[index]] if index in places else None
            later = {test for each in teachers[index:] for test in each.tests}
            for at, step in enumerate(placed):
                is_restored = isinstance(step, Cell) and (step.kind, step.source) == (
                    "given",
                    teachers[index].cell.source,
                )
                if step is copy or is_restored or (isinstance(step, TestRun) and step.test in later):
                    placed.insert(at if isinstance(step, TestRun) else at + 1, keep)
                    break
        return placed

    def _after_locked_cell(self, cell: TeacherCell, wanted: set[str]) -> dict[str, str]:
        """Return the `wanted` variables that the cell sets, each with the code that computes it, or ""."""
        assigned = set[str]()
        for statement in given_statements(cell.cell.source):
            self._statements.append(statement)
            names = statement.names
            changed = names.binds | ((names.patches | names.calls_on) & self._recipes.keys())
            sources = (names.reads | changed) & self._recipes.keys()
            is_repeatable = (
                not names.imports
                and names.reads - names.binds - sources <= REPEATABLE
                and all(self._recipes[name] for name in sources & names.reads)
            )
            recipe = {statement}.union(*(self._recipes[name] for name in sources)) if is_repeatable else set()
            self._recipes |= dict.fromkeys(changed - names.imports.keys(), recipe)
            assigned |= changed - names.defines
        return {
            name: "\n".join(each.code for each in self._statements if each in self._recipes[name])
            for name in assigned & wanted
        }

    def _after_editable_cell(self, cell: TeacherCell) -> None:
        """Unlock what the cell sets, or has a comment say to set. Running the solution shows any other change."""
        comments = "\n".join(line for line in cell.solved.split("\n") if line.lstrip().startswith("#"))
        changed = hinted(comments)
        for each in given_statements(cell.solved):
            changed |= each.names.binds | each.names.patches
        self._recipes = {name: each for name, each in self._recipes.items() if name not in changed}

    def _after_case(self, case: TestPart, wanted: set[str]) -> None:
        script = self._scripts.whole[case]
        read = frozenset(script.names & self._recipes.keys())
        statements = given_statements(script.pieces[0]) if script.style == "cell" else []
        bound = {name for each in statements for name in each.names.binds - each.names.defines}
        self._recipes = {name: each for name, each in self._recipes.items() if name not in bound}
        # With no solution to go by, a later task may have the student define a name that a test has used.
        left = bound & wanted if self._scripts.worksheet.solution and not script.why_inside else set()
        self._recipes |= {name: set() for name in left}
        self.names[case] = LockedNames(read, _tested_alone(script, read), frozenset(left))


def _is_locked(cell: TeacherCell) -> bool:
    """Return whether the cell is locked. In an Otter master, so is the given code inside a question."""
    return cell.role == "locked" or (
        cell.role == "given" and cell_metadata(cell.cell).get("editable") is False
    )


def _tested_alone(script: Script, locked: frozenset[str]) -> frozenset[str]:
    """Return the `locked` names that some assertion depends on, while it depends on nothing of the student's."""
    body = script.tree.body
    if script.style == "function":
        body = [
            each for node in body for each in (node.body if isinstance(node, ast.FunctionDef) else [node])
        ]
    # The notebook's names that each of the test's own variables was computed from.
    origins: dict[str, set[str]] = {}
    tested = set[str]()
    neutral = (BUILT_IN - INDIRECT).union(script.owners.scope)
    for statement in body:
        nodes = list(ast.walk(statement))
        used = [node for node in nodes if isinstance(node, ast.Name)]
        bound = {node.id for node in used if isinstance(node.ctx, ast.Store)}
        read = {node.id for node in used} - (bound - locked)
        sources = {origin for name in read for origin in origins.get(name, {name})} - neutral
        origins |= dict.fromkeys(bound, sources)
        if sources <= locked and any(_may_assert(node, script) for node in nodes):
            tested |= sources
    return frozenset(tested)


def _may_assert(node: ast.AST, script: Script) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print"))):
            return script.style == "doctest"
    return isinstance(node, ast.Assert | ast.Raise | ast.Expr)
