import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import nbformat
import psutil
import pytest

import grader
from grader.assignment.catalogue import find
from grader.authoring.solution import Solution
from grader.checks.connection import KernelConnection
from grader.checks.session import Session
from grader.code.statements import given_statements
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.submission import Submission

ROOT = Path(__file__).parent.parent
WITH_TORCH = ("autoencoders", "conv_nets", "segmentation")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the [torch] extra")
TEST_IDS = range(1558, 1947)
GRADE = [sys.executable, "-m", "grader"]
LINEAR = Solution(find("linear_models"))
LINEAR_CELLS = [cell.source for cell in LINEAR.code_cells]
RIGHT_GRAD_F = "import numpy as np\ndef grad_f(r):\n    return np.sin(2 * r)"
WRONG_GRAD_F = "import numpy as np\ndef grad_f(r):\n    return np.cos(r) + 1"
# Quick, with no pandas, and right for about three rows in four of the practice data.
PREDICT = """
import csv
with open("/content/test.csv") as source, open("new_submission.csv", "w") as out:
    out.write("S.No,isAlive\\n")
    for row in csv.DictReader(source):
        out.write(f"{row['S.No']},{row['book4']}\\n")
"""


def notebook(*sources):
    cells = [
        {
            "cell_type": "code",
            "metadata": {},
            "outputs": [],
            "execution_count": None,
            "source": dedent(source).strip("\n"),
        }
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1).encode()


def linear(*replacements, before=(), after=()):
    """The reference's code, with (old, new) pairs replaced and cells added around it."""
    cells = LINEAR_CELLS
    for old, new in replacements:
        assert any(old in cell for cell in cells), old
        cells = [cell.replace(old, new) for cell in cells]
    return notebook(*before, *cells, *after)


def real_path(path):
    """Code for where a file really is. A kernel with a root of its own has its own /tmp too."""
    return f"'/.system' * posix.access('/.system', 0) + {str(path)!r}"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def graded(folder, content, name="student.ipynb", **options):
    """With no search for the line to fix, unless `limits` asks for one: it takes seconds."""
    options["limits"] = {"search_seconds": 0, **options.get("limits", {})}
    return grader.grade(write(folder, {name: content}) / name, **options)


def assignment(folder, checks, settings="", files=()):
    """A folder whose checks.py starts with the usual imports."""
    start = "import numpy as np\nfrom grader import *\n"
    return write(
        folder / "hw", {"assignment.toml": settings, "checks.py": start + dedent(checks), **dict(files)}
    )


def judged(folder, checks, *cells, settings="", files=(), **options):
    """The result of a notebook under checks written for the test."""
    return graded(folder, notebook(*cells), assignment=assignment(folder, checks, settings, files), **options)


SHOW = """
import contextlib, io, traceback
with contextlib.redirect_stdout(io.StringIO()) as printed_by_snippet:
    try:
        exec({snippet!r}, globals())
    except Exception as error:
        print(f"{{type(error).__name__}}: {{error}}")
printed_by_snippet = printed_by_snippet.getvalue()
"""


def shown_by(snippet, content, assignment, name="student.ipynb"):
    """What a snippet prints, and the error that ends it, at the end of a notebook. It runs confined."""
    with closing(Grader(find(assignment), Options())) as own:
        work = own.work_on(Submission("student", {name: content}, name), None)
        statements = [*work.program.main.statements, *given_statements(SHOW.format(snippet=snippet))]
        with (
            closing(work),
            (sandbox := work.new_sandbox(work.program.main.libraries, statements)).copy() as ran,
        ):
            session = Session(lambda: KernelConnection(sandbox, ran, ["__main__"]), None)
            return grader.read(session.ask("lookup", "printed_by_snippet"))


def statuses(result):
    return {each.id: each.status for each in result.checks}


def check(result, check_id):
    return next(each for each in result.checks if each.id == check_id)


def losses(result):
    return {each.id: (each.status, each.mistake) for each in result.checks if each.status != "passed"}


def ids(notes):
    return [note.id for note in notes]


def table(rows, header="S.No,isAlive", separator=","):
    return "\n".join([header, *(separator.join(map(str, row)) for row in rows)]) + "\n"


def with_errors(labels, count):
    return [1 - label if index < count else label for index, label in enumerate(labels)]


def environment(**variables):
    return os.environ | {"PYTHONPATH": str(ROOT)} | {name: str(value) for name, value in variables.items()}


def run(*arguments, cwd=None, **variables):
    command = [*GRADE, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, encoding="utf-8", timeout=300
    )


def append(path, more):
    path.write_text(path.read_text("utf-8") + "\n" + more, "utf-8")


def follow_tutorial(page, folder, after_new=lambda: None, weakness=None):
    """Run its commands, and add each other block to the file that it names. Returns the last output."""
    for language, file, body in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "sh":
            for command in body.splitlines():
                # Two seeds prove as much here as twenty.
                done = run(
                    *shlex.split(command)[1:], *(["--seeds", 2] if " verify " in command else []), cwd=folder
                )
                is_expected = weakness and weakness in done.stdout and done.stdout.count("✗") == 1
                assert done.returncode == 0 or is_expected, done.stdout + done.stderr
                if " new " in command:
                    after_new()
        elif file.endswith(".ipynb"):
            reference = nbformat.read(folder / "exercises" / file, 4)
            reference.cells.append(nbformat.v4.new_code_cell(body))
            nbformat.write(reference, folder / "exercises" / file)
        elif file == "lesson.py":
            write(folder, {file: body})
        elif file:
            append(folder / "exercises" / file, body)
    return done.stdout


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return outcome


def processes_in(folder):
    """Those whose working folder is inside `folder`, as that of every kernel is inside TMPDIR."""
    return [p for p in psutil.process_iter(["cwd"]) if str(folder) in (p.info["cwd"] or "")]
