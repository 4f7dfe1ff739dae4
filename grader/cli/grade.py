"""`grade PATH`: one submission, a stored result, or a class."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grader.files.disk import write_files
from grader.files.notebooks import CODE_SUFFIXES
from grader.model.errors import InputError
from grader.model.messages import Translator

if TYPE_CHECKING:
    from grader.classroom.class_result import ClassResult
    from grader.grading.options import Options
    from grader.model.result import Result

FOR_ONE = ("html", "min_score")
FOR_A_CLASS = (
    "out",
    "jobs",
    "scheduler",
    "practice",
    "manifest",
    "attempt",
    "roster",
    "overrides",
    "extensions",
    "matches",
    "leaderboard",
    "earlier",
    "forget",
    "confirm",
    "accept_sheets",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a notebook (.ipynb, .py) with its modules, a CSV, or both; a stored result (.json); or a class's folder or zip",
    )
    add(
        "--assignment",
        metavar="NAME|PATH",
        help="also one for nbgrader or Otter (default: recognised from the content)",
    )
    add_running_arguments(parser)
    add("--full", action="store_true", help="also run the whole notebook, and note the cells that fail")
    add("--csv-only", action="store_true", help="score the CSVs, and run no code")
    add("--json", action="store_true", help="print the result record (for a class, a list of them)")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add = parser.add_argument_group("one submission").add_argument
    add("--html", type=Path, metavar="FILE", help="also write the feedback page")
    add("--min-score", type=_finite, metavar="N", help="exit with 1 only if the score is below N")
    add("--one", action="store_true", help="the folder or zip is one student's: choose its files by content")
    add = parser.add_argument_group("a class").add_argument
    add("--out", type=Path, metavar="DIR", help="where results and pages go (default: grades)")
    add("--jobs", type=positive, metavar="N", help="default: one for each core")
    add("--scheduler", metavar="ADDRESS", help="grade on this Dask cluster")
    add("--practice", action="store_true", default=None, help="allow made-up data where there is no --data")
    add("--manifest", type=Path, metavar="FILE", help="a table of student, file and time")
    add("--attempt", choices=("last", "best"), help="which of a manifest's attempts counts (default: last)")
    add("--roster", type=Path, metavar="FILE", help="a table of everyone who should have sent something")
    for name in ("overrides", "extensions", "matches"):
        add(f"--{name}", type=Path, metavar="FILE", help=f"read along with {name}.csv in --out")
    add("--leaderboard", choices=("open", "closed"), help="closed shows the private part too (default: open)")
    add(
        "--earlier",
        type=Path,
        action="append",
        metavar="DIR|ZIP",
        help="an earlier year's work, to compare with",
    )
    add("--forget", action="append", metavar="OPTION", help="drop an option that an earlier run was given")
    add(
        "--confirm", action="store_true", default=None, help="release scores that are held for a common fault"
    )
    add(
        "--accept-sheets",
        action="store_true",
        default=None,
        help="confirm rows that you removed or changed back",
    )


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the real data files and, optionally, answers.csv")
    add(
        "--python",
        type=Path,
        metavar="PATH",
        help="run student code on this Python (3.9 or later) or environment",
    )
    add(
        "--limit",
        type=_limit,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override one of the limits",
    )
    add(
        "--trust", action="store_true", help="run code with no confinement: only for notebooks that you trust"
    )


def options_of(arguments: argparse.Namespace) -> "Options":
    from grader.grading.options import Options

    switches: dict[str, Any] = {
        name: getattr(arguments, name, False) for name in ("trust", "full", "csv_only")
    }
    return Options(
        assignment=arguments.assignment,
        data=arguments.data,
        python=arguments.python,
        limits=dict(arguments.limit),
        **switches,
    )


def positive(spelled: str) -> int:
    if not spelled.isdecimal() or int(spelled) < 1:
        raise argparse.ArgumentTypeError("it must be a whole number, 1 or more")
    return int(spelled)


def _finite(spelled: str) -> float:
    try:
        if math.isfinite(number := float(spelled.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{spelled!r} is not a number")


def _limit(setting: str) -> tuple[str, float]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as, for example, statement_seconds=30")
    return name.replace("-", "_"), _finite(value)


def run(arguments: argparse.Namespace) -> int:
    first, *others = arguments.paths
    is_class = not (others or arguments.one) and _holds_a_class(first, arguments)
    for name in FOR_ONE if is_class else FOR_A_CLASS:
        if getattr(arguments, name) is not None:
            meant_for = "one submission" if is_class else "a class's folder or zip"
            raise InputError(f"--{name.replace('_', '-')} is for {meant_for}, which {first} is not.")
    if not (arguments.csv_only or arguments.python) and any(
        path.name.endswith(CODE_SUFFIXES) for path in arguments.paths
    ):
        from grader.sandbox.host.launcher import launcher
        from grader.sandbox.host.python import own_python

        # It warms up on another core while the rest of the grader is imported.
        launcher(own_python())
    return _run_class(arguments) if is_class else _run_one(arguments)


def _holds_a_class(path: Path, arguments: argparse.Namespace) -> bool:
    if path.is_dir() or path.suffix.lower() != ".zip":
        return path.is_dir()
    if any(getattr(arguments, name) is not None for name in FOR_A_CLASS):
        return True
    from grader.classroom.one_student import is_one_students_zip

    return not is_one_students_zip(path)


def _run_one(arguments: argparse.Namespace) -> int:
    def show_scores(result: "Result", folders: list[Path]) -> None:
        if not arguments.json:
            from grader.output.terminal import print_report

            print_report(result, Translator(arguments.lang, folders))

    result, folders = _result_of(arguments, show_scores)
    translator = Translator(arguments.lang, folders)
    if arguments.json:
        sys.stdout.write(result.to_json().decode())
    else:
        from grader.checks.check import STAFF_CAUSE
        from grader.output.terminal import print_lines_to_fix
        from grader.output.view import log_safe

        print_lines_to_fix(result, translator)
        for cause in dict.fromkeys(translator(flag.text) for flag in result.flags if flag.id == STAFF_CAUSE):
            print(log_safe(cause), file=sys.stderr)
    if arguments.html:
        from grader.output.html import student_page

        write_files(arguments.html.parent, {arguments.html.name: student_page(result, translator).encode()})
    _write_junit(arguments.junit, [result], translator)
    if _is_github():
        from grader.output.ci import report_submission

        report_submission(result, translator)
    return _exit_status(result, arguments.min_score)


def _result_of(
    arguments: argparse.Namespace, on_scored: Callable[["Result", list[Path]], None]
) -> tuple["Result", list[Path]]:
    """Grade the files or read the stored result. Return it with the folders whose catalogs translate it."""
    first = arguments.paths[0]
    if first.suffix == ".json" and not first.name.lower().endswith(CODE_SUFFIXES):
        from grader.assignment.catalogue import catalog_folders
        from grader.classroom.store import read_result

        result = read_result(first)
        on_scored(result, folders := catalog_folders(result.assignment, arguments.assignment))
        return result, folders
    from grader.classroom.one_student import grade_one

    result, assignment = grade_one(
        arguments.paths, options_of(arguments), lambda scored, own: on_scored(scored, [own.folder])
    )
    return result, [assignment.folder]


def _run_class(arguments: argparse.Namespace) -> int:
    from grader.classroom.options import ClassOptions
    from grader.classroom.run import run_class
    from grader.output.class_files import ClassFiles
    from grader.output.progress import ProgressDisplay
    from grader.output.terminal import print_summary

    given = {name: value for name in FOR_A_CLASS if (value := getattr(arguments, name)) is not None}
    options = ClassOptions(**vars(options_of(arguments)), **given, lang=arguments.named_lang)
    with ExitStack() as bars:

        def on_scored(graded: "ClassResult") -> Callable[[int, int], None]:
            bars.close()
            if not arguments.json:
                print_summary(graded)
            return bars.enter_context(closing(ProgressDisplay("searched for the line to fix"))).update

        display = bars.enter_context(closing(ProgressDisplay("done")))
        graded = run_class(
            arguments.paths[0],
            options,
            ClassFiles(arguments.lang),
            display.update,
            on_scored,
            display.running,
        )
    if arguments.json:
        for number, result in enumerate(graded):
            sys.stdout.write(("," if number else "[") + result.to_json().decode())
        print("]")
    _write_junit(arguments.junit, graded, Translator(arguments.lang, [graded.assignment.folder]))
    if _is_github():
        from grader.output.ci import report_class

        report_class(graded)
    return 0


def _write_junit(path: Path | None, results: Iterable["Result"], translator: Translator) -> None:
    if path:
        from grader.output.ci import junit_xml

        write_files(path.parent, {path.name: junit_xml(results, translator)})


def _is_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true" or bool(os.environ.get("GITHUB_STEP_SUMMARY"))


def _exit_status(result: "Result", min_score: float | None) -> int:
    if result.has_fault:
        return 2
    if min_score is None:
        return int(any(check.status in ("failed", "missing") for check in result.checks))
    if result.score >= min_score:
        return 0
    return (
        2
        if result.score + sum(check.max_score for check in result.checks if check.is_pending) >= min_score
        else 1
    )
