"""Run a submission's code, for either kind of assignment, and record what happened in the kernel."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from grader.checking.packages import imported_modules
from grader.formats.code.statements import Statement, split_statements
from grader.formats.notebooks import Cell
from grader.grading.job import Terms
from grader.kinds.definitions.check import GIVEN_CELL, DefinitionGrader
from grader.kinds.predictions.advice import watch_request
from grader.kinds.predictions.form import Judgement
from grader.kinds.predictions.written import grade_output
from grader.model.messages import text
from grader.model.result import Note, Result, note
from grader.sandbox.host.runner import Runner, syntax_fault

MOST_ERRORS = 100


def grade_code(cells: Sequence[Cell], terms: Terms, result: Result, handed_in: Judgement | None) -> None:
    statements = split_statements(cells)
    result.seed = int.from_bytes(
        hashlib.sha256("\0".join(cell.source for cell in cells).encode()).digest()[:6]
    )
    config = terms.assignment.config
    if config.predictions:
        setup = replace(terms.setup(imported_modules(statements)), watch=watch_request(terms))
        with _recorded(Runner(setup, statements), result) as runner:
            grade_output(statements, terms, runner, result, handed_in)
            if terms.full:
                _note_failing_cells(statements, runner, result)
        return
    grader = DefinitionGrader(statements, terms, result)
    needed = grader.needed_statements()
    with _recorded(Runner(terms.setup(imported_modules(needed)), needed), result) as runner:
        for check_id in config.points:
            result.checks.append(grader.grade(check_id, runner))
    if all(check.status == "missing" for check in result.checks):
        result.flags.append(
            note("nothing_attempted", text("No task is attempted. It may be the wrong file."))
        )
    if terms.full:
        with closing(Runner(terms.setup(imported_modules(statements)), statements)) as runner:
            runner.run(statements)
            _note_failing_cells(statements, runner, result)


@contextmanager
def _recorded(runner: Runner, result: Result) -> Iterator[Runner]:
    with closing(runner):
        yield runner
    result.cells_run = sorted({statement.cell.number or 0 for statement in runner.ran} - {0, GIVEN_CELL})
    faults = list(runner.faults.values())
    result.errors = [note("error", fault.message, fault.place) for fault in faults[:MOST_ERRORS]]
    stops = {fault.place: fault for fault in faults if fault.limit}
    result.notes += [
        note("limit", fault.message, fault.place) for fault in list(stops.values())[:MOST_ERRORS]
    ]
    result.notes += list(runner.notes.values())[:MOST_ERRORS]


def _note_failing_cells(statements: Sequence[Statement], runner: Runner, result: Result) -> None:
    failing: dict[int, Note] = {}
    for statement in statements:
        faults = [
            runner.faults.get(statement),
            *(syntax_fault(statement, bad) for bad in statement.bad_methods.values()),
        ]
        if fault := next(filter(None, faults), None):
            message = text("Fails when the whole notebook runs: {error}", error=fault.message)
            failing.setdefault(
                statement.cell.number or statement.line, note("cell_fails", message, fault.place)
            )
    result.notes += list(failing.values())[:MOST_ERRORS]
