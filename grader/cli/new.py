"""`grade new NAME`: make an assignment from the starter, or derive one from a solution."""

import argparse
import shlex
import sys
import time
from pathlib import Path

from grader.cli.grade import add_running_arguments, options_of
from grader.model.errors import InputError
from grader.output.view import log_safe

STARTER = Path(__file__).parent.parent / "authoring" / "starter"
# Away from a terminal, progress is one line at most this often.
PROGRESS_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("assignment", type=Path, metavar="NAME", help="the folder to make, or a derived one to derive again")
    add("--from", dest="solution", type=Path, metavar="FILE|DIR", help="derive the checks from this solution")
    add(
        "--template",
        type=Path,
        metavar="FILE|DIR",
        help="its blank version, where it has no solution markers",
    )
    add("--samples", type=Path, metavar="DIR|ZIP", help="real submissions, which show which inputs are fair")
    add("--online", action="store_true", help="fetch what the solution downloads, and keep it for grading")
    add("--minutes", type=float, default=2, help="the processor time that deriving may take (default: 2)")
    add_running_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from grader.assignment.files import CASES_NAME
    from grader.assignment.folder import BUILT_IN

    folder: Path = arguments.assignment
    is_derived = (folder / CASES_NAME).is_file() and (folder / "tasks.toml").is_file()
    # Settings may be written first, to say which libraries the solution needs.
    allowed = {"assignment.toml", "data"} if arguments.solution else set()
    is_free = not folder.exists() or (folder.is_dir() and {each.name for each in folder.iterdir()} <= allowed)
    if not (is_free or is_derived):
        raise InputError(f"{folder} already exists. Choose another name.")
    if str(folder).isidentifier() and (BUILT_IN / folder).is_dir():
        raise InputError(f"{folder} is the name of a built-in assignment. Choose another name.")
    if arguments.template and not arguments.solution:
        raise InputError("--template needs --from, with the solution.")
    for option in ("samples", "online"):
        if getattr(arguments, option) and not (arguments.solution or is_derived):
            raise InputError(f"--{option} needs --from, or a folder that was derived before.")
    if not 0 < arguments.minutes < 10_000:
        raise InputError("--minutes must be a number above 0, and under 10000.")
    if arguments.solution or is_derived:
        _derive(folder, arguments)
    else:
        _copy_starter(folder)
    return 0


def _derive(folder: Path, arguments: argparse.Namespace) -> None:
    from grader.derive.run import REPORT_NAME, derive

    shown_at = time.monotonic()

    def progress(doing: str) -> None:
        nonlocal shown_at
        if sys.stderr.isatty():
            print(f"\r\033[K{log_safe(doing)}", end="", file=sys.stderr, flush=True)
        elif doing and time.monotonic() > shown_at + PROGRESS_SECONDS:
            print(log_safe(doing), file=sys.stderr, flush=True)
            shown_at = time.monotonic()

    try:
        report = derive(
            folder.resolve(),
            arguments.solution,
            arguments.template,
            options_of(arguments),
            progress,
            arguments.samples,
            arguments.minutes,
            is_online=arguments.online,
        )
    finally:
        progress("")
    for line in report.summary():
        print(log_safe(line))
    name = shlex.quote(str(folder))
    python = f" --python {shlex.quote(str(arguments.python))}" if arguments.python else ""
    print(f"\nWrote {folder}. Every case is listed in {folder / REPORT_NAME}. Next:")
    print(f"  grade handout {name}{python}\n  grade submissions --assignment {name}{python}")


def _copy_starter(folder: Path) -> None:
    """Write the starter assignment, with one right submission and one for each of its known mistakes."""
    from grader.assignment.folder import Assignment
    from grader.authoring.solution import Solution
    from grader.files.disk import write_files

    write_files(folder, {path.name: path.read_bytes() for path in STARTER.iterdir() if path.is_file()})
    solution = Solution(Assignment(folder.resolve()))
    samples = {
        f"wrong_{each.id}.ipynb": solution.replaced(each.old, each.new).files[solution.main]
        for each in solution.expectations().mistakes
    }
    write_files(folder / "submissions", {"right.ipynb": solution.submission.files[solution.main], **samples})
    name = shlex.quote(str(folder))
    print(f"Made {folder}. Next:\n  grade verify {name}\n  grade {name}/submissions --assignment {name}")
