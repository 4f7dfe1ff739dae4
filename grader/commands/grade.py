"""`grade PATH`: one submission, or a class."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from grader.messages import Translator

if TYPE_CHECKING:
    from grader.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a notebook (.ipynb, .py), a CSV, or both")
    add("--assignment", metavar="NAME|DIR", help="default: recognised from the content")
    add("--data", type=Path, metavar="DIR", help="the real data files and, optionally, answers.csv")
    add("--json", action="store_true", help="print the result record in place of the report")
    add("--min-score", type=float, metavar="N", help="exit with 1 if the score is below N")
    add("--full", action="store_true", help="also run the whole notebook, and note the cells that fail")
    add("--limit", type=_limit, action="append", default=[], metavar="NAME=VALUE", help="override a limit")
    add("--trust", action="store_true", help="run code with no confinement: only for notebooks you trust")


def _limit(setting: str) -> tuple[str, float]:
    name, _, value = setting.partition("=")
    try:
        return name.replace("-", "_"), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError("write it as, for example, statement_seconds=30") from None


def run(arguments: argparse.Namespace) -> int:
    from grader.grading.request import Options, grade_paths

    options = Options(
        arguments.assignment, arguments.data, dict(arguments.limit), arguments.trust, arguments.full
    )
    result, assignment = grade_paths(arguments.paths, options)
    if arguments.json:
        sys.stdout.write(result.to_json().decode())
    else:
        from grader.reports.terminal import print_report

        print_report(result, Translator(arguments.lang, [assignment.folder]))
    return exit_status(result, arguments.min_score)


def exit_status(result: "Result", min_score: float | None) -> int:
    unscored = [check for check in result.checks if check.status == "unscored"]
    if any(check.cause in ("environment", "assignment") for check in unscored):
        return 2
    if min_score is None:
        return int(any(check.status in ("failed", "missing") for check in result.checks))
    if result.score >= min_score:
        return 0
    return 2 if result.score + sum(check.max_score for check in unscored) >= min_score else 1
