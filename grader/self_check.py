"""`grader.check()`: collect the open notebook's cells, and grade them by the normal path."""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from grader.api import outside_event_loop
from grader.assignment import load
from grader.assignment.data import TEMPLATE
from grader.assignment.load import Assignment
from grader.formats.code.statements import split_statements
from grader.formats.notebooks import Cell, read_cells
from grader.grading.job import File, Submission
from grader.grading.request import Options, assignment_for, grade_read
from grader.model.errors import GraderError, InputError
from grader.model.limits import Limits
from grader.model.messages import Translator, language_of_locale, text
from grader.reports.terminal import print_report

NAME = "notebook.ipynb"
COLAB_SECONDS = 60


def check_open_notebook(named: str | Path | None, data: Path | None, language: str | None) -> None:
    language = language or language_of_locale()
    try:
        cells = _colab_cells() or _history_cells()
        assignment = load.find(named) if named else assignment_for(cells, load.built_in())
        if assignment is None:
            raise InputError(text('Cannot tell which assignment this is. Name it: grader.check("NAME").'))
        options = Options(data=data or _own_data(assignment), trust=True)
        submission = Submission("you", File(NAME, "\n".join(cell.source for cell in cells).encode()))
        result, _ = outside_event_loop(lambda: grade_read(submission, cells, assignment, options))
    except GraderError as error:
        print(Translator(language)(error.message), file=sys.stderr)
        return
    translator = Translator(language, [assignment.folder])
    console = Console(
        force_jupyter=False, force_terminal=True, color_system="standard", width=100, highlight=False
    )
    with console.capture() as report:
        console.print(
            translator("Unofficial self-check. Your grade comes from your teacher's own run."), style="bold"
        )
        print_report(result, translator, console)
    print(report.get(), end="")


def _colab_cells() -> list[Cell]:
    """In Colab the notebook is not a file, so the browser is asked for it."""
    try:
        from google.colab import _message
    except ImportError:
        return []
    reply = _message.blocking_request("get_ipynb", request="", timeout_sec=COLAB_SECONDS)
    return read_cells(NAME, json.dumps(reply["ipynb"]).encode(), Limits()) if reply else []


def _history_cells() -> list[Cell]:
    """What has been run, numbered as In[n]. A definition that was run again replaces the one before it."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        raise InputError(text("grader.check() works in a notebook. To grade a file, use grader.grade(path)."))
    history = [Cell(number, source) for number, source in enumerate(shell.history_manager.input_hist_raw)]
    latest: dict[object, Cell] = {}
    for statement in split_statements(history):
        first = statement.tree[0]
        is_definition = isinstance(first, ast.FunctionDef | ast.ClassDef)
        source = statement.cell.excerpt(statement.line, statement.last_line)
        is_as_written = statement.bad_syntax or statement.bad_methods
        code = "\n" * (statement.line - 1) + (source if is_as_written else statement.code)
        latest[getattr(first, "name", None) if is_definition else statement] = Cell(
            statement.cell.number, code
        )
    return list(latest.values())


def _own_data(assignment: Assignment) -> Path | None:
    needed = [file.names for role, file in assignment.config.files.items() if role != TEMPLATE]
    holders = (
        folder
        for folder in _nearby_folders()
        if all(any((folder / name).is_file() for name in names) for names in needed)
    )
    return next(holders, None) if needed else None


def _nearby_folders() -> Iterator[Path]:
    for root in (Path.cwd(), Path("/content/drive/MyDrive")):
        if root.is_dir():
            yield root
            yield from filter(Path.is_dir, sorted(root.glob("[!.]*")))
