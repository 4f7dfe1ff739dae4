"""`pytest --assignment NAME --submission FILE` has one test for each check.

pytest loads this in every run, so the rest of the grader is imported only once one of the options is given.
"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from grader.model.result import Result
    from grader.output.view import Item


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("grader", "grading, with one test for each check").addoption
    option("--assignment", metavar="NAME|DIR", help="without --submission, its reference is tested")
    option("--submission", metavar="PATH", type=Path, action="append", help="repeat it for more files")
    option("--course-data", metavar="DIR", type=Path, help="as --data of `grade`")
    option("--trust-submission", action="store_true", help="as --trust of `grade`")


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    """If asked to grade, collect the checks and no file: a student's file must not be imported here."""
    asked = collector.config.option
    if not isinstance(collector, pytest.Session) or not (asked.assignment or asked.submission):
        return None
    from grader.model.errors import GraderError
    from grader.model.messages import ENGLISH
    from grader.output.view import items

    try:
        result = _grade(asked)
    except GraderError as error:
        raise pytest.UsageError(str(error)) from None
    # A student is not to blame for a check that the reference fails, but the reference is.
    broken = [each.id for each in result.checks if each.cause == "assignment" and not asked.submission]
    tests: list[pytest.Item | pytest.Collector] = [
        CheckTest.from_parent(
            collector,
            name=each.id,
            nodeid=f"{result.assignment}::{each.id}",
            check=replace(each, status="failed") if each.id in broken else each,
        )
        for each in items(result, ENGLISH)
    ]
    return pytest.CollectReport(collector.nodeid, "passed", None, tests)


def _grade(asked: Any) -> "Result":
    from grader.assignment.catalogue import find
    from grader.authoring.solution import Solution
    from grader.classroom.one_student import grade_one
    from grader.grading.grader import Grader
    from grader.grading.options import Options

    options = Options(
        assignment=asked.assignment,
        data=asked.course_data,
        trust=asked.trust_submission,
        # The control run would turn the reference's own failures into skips.
        has_control=bool(asked.submission),
    )
    if asked.submission:
        return grade_one(asked.submission, options)[0]
    assignment = find(asked.assignment)
    with closing(Grader(assignment, options).require_confinement()) as grader:
        return grader.grade(assignment.solution or Solution(assignment).submission)


class CheckTest(pytest.Item):
    """Reports the verdict of one check. Anything short of full points fails, and `unscored` is a skip."""

    def __init__(self, *, check: "Item", **arguments: Any) -> None:
        super().__init__(**arguments)
        self._check = check

    def runtest(self) -> None:
        from grader.output.view import log_safe

        explanation = log_safe(self._check.explanation)
        if self._check.status == "unscored":
            pytest.skip(explanation)
        if self._check.status != "passed":
            pytest.fail(f"{self._check.points}: {explanation}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
