"""`grader.check()`: collect the open notebook's cells, and grade them by the normal path."""

import ast
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from grader.assignment import catalogue
from grader.assignment.folder import Assignment
from grader.code.statements import split_statements
from grader.files.archives import FileEntry, folder_entries
from grader.files.notebooks import Cell, code_of, notebook_of, read_cells
from grader.files.trees import lay_out
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import GraderError, InputError
from grader.model.messages import Translator, language_of_locale, text
from grader.model.settings import Limits
from grader.model.submission import Submission
from grader.output.terminal import print_lines_to_fix, print_report
from grader.predictions.settings import TEMPLATE

NAME = "notebook.ipynb"
COLAB_SECONDS = 60
# Colab mounts all of the student's Google Drive under this name.
DRIVE = "drive"


def check_open_notebook(named: str | Path | None, data: Path | None, language: str | None) -> None:
    language = language or language_of_locale()
    try:
        content = _colab_notebook() or _history_notebook()
        code = code_of(read_cells(NAME, content, Limits()))
        assignment = catalogue.find(named) if named else catalogue.recognise(code, catalogue.built_in())
        if assignment is None:
            raise InputError(text('Cannot tell which assignment this is. Name it: grader.check("NAME").'))
        translator = Translator(language, [assignment.folder])
        with closing(Grader(assignment, Options(data=data or _own_data(assignment), trust=True))) as grader:
            submission = _with_own_files(content, code, grader)
            result = grader.grade(submission)
            with _output() as console:
                warning = translator("Unofficial self-check. Your grade comes from your teacher's own run.")
                console.print(warning, style="bold")
                print_report(result, translator, console)
            with _output() as console:
                print_lines_to_fix(grader.search(submission, result), translator, console)
    except GraderError as error:
        print(Translator(language)(error.message), file=sys.stderr)


@contextmanager
def _output() -> Iterator[Console]:
    """Collect coloured text, and print it at once so that a notebook shows it as one piece."""
    console = Console(
        force_jupyter=False, force_terminal=True, color_system="standard", width=100, highlight=False
    )
    with console.capture() as captured:
        yield console
    print(captured.get(), end="", flush=True)


def _colab_notebook() -> bytes | None:
    """Ask the browser for the notebook, which in Colab is not a file. Return None elsewhere."""
    try:
        from google.colab import _message
    except ImportError:
        return None
    reply = _message.blocking_request("get_ipynb", request="", timeout_sec=COLAB_SECONDS)
    return json.dumps(reply["ipynb"]).encode() if reply else None


def _history_notebook() -> bytes:
    """Make a notebook of what has been run, with cell n for In[n]. Only the last of each definition stays."""
    shell: Any = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        raise InputError(text("grader.check() works in a notebook. To grade a file, use grader.grade(path)."))
    history = [
        Cell(number, source) for number, source in enumerate(shell.history_manager.input_hist_raw[1:], 1)
    ]
    lines = {cell: cell.source.split("\n") for cell in history}
    later: set[str] = set()
    for statement in reversed(split_statements(history)):
        definition = statement.tree[0]
        if isinstance(definition, ast.FunctionDef | ast.ClassDef):
            if definition.name in later:
                span = slice(statement.line - 1, statement.last_line)
                lines[statement.cell][span] = [""] * len(lines[statement.cell][span])
            later.add(definition.name)
    return notebook_of([Cell(cell.number, "\n".join(lines[cell])) for cell in history])


def _with_own_files(content: bytes, code: str, grader: Grader) -> Submission:
    """Add the working folder's modules, and the files and folders that the notebook or the checks name."""
    wanted = grader.assignment.wanted_files
    words = {*re.findall(r"[\w-]+", code), *(path.partition("/")[0].partition(".")[0] for path in wanted)}
    words.discard(DRIVE)
    unnamed = [p for p in Path.cwd().iterdir() if p.suffix != ".py" and p.name.partition(".")[0] not in words]
    left_out = {*unnamed, grader.assignment.folder}
    main = FileEntry((NAME,), None)
    entries = [
        each
        for each in folder_entries(Path.cwd(), grader.limits, left_out)
        if each.read and each.path != NAME
    ]
    tree = lay_out(main, content, entries, wanted, grader.limits)
    return Submission("you", tree.files, tree.main)


def _own_data(assignment: Assignment) -> Path | None:
    needed = [file.names for role, file in assignment.settings.files.items() if role != TEMPLATE]
    holders = (
        folder
        for folder in _nearby_folders()
        if all(any((folder / name).exists() for name in names) for names in needed)
    )
    return next(holders, None) if needed else None


def _nearby_folders() -> Iterator[Path]:
    for root in (Path.cwd(), Path("/content/drive/MyDrive")):
        if root.is_dir():
            yield root
            yield from filter(Path.is_dir, sorted(root.glob("[!.]*")))
