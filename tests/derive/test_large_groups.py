"""A class run holds those who fail a derived check that a large group fails, until samples or the teacher clear it."""

import json
import shutil

import pytest

import grader
from grader.assignment.folder import Assignment
from grader.classroom.losses import Crashes, common_faults
from grader.model.result import CheckResult, Override, Result
from tests.helpers import write

CELLS = ["def half(x):\n    ### BEGIN SOLUTION\n    return x / 2\n    ### END SOLUTION", "half(3.0)"]


def failed(code, **fields):
    return CheckResult(id="half", status="failed", source=code, **fields)


PASSED = CheckResult(id="half", status="passed")
THREE = [failed("a"), failed("b"), failed("c")]


def held(folder, checks):
    assignment = Assignment(folder)
    crashes = {
        str(number): Crashes.of(Result(student="", assignment="hw", checks=[check]), assignment)
        for number, check in enumerate(checks)
    }
    return [student for fault in common_faults(crashes, [], is_data_odd=False) for student in fault.students]


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        (THREE + [PASSED] * 6, "012"),
        (THREE + [PASSED] * 7, ""),
        (THREE + [CheckResult(id="half", status="missing")] * 7, "012"),
        (THREE + [CheckResult(id="half", status="unscored", cause="question")] * 7, ""),
        ([failed("a"), failed("b"), failed("b  # copied")], ""),
        ([failed("a"), failed("b"), failed("c", is_rejected=True)], ""),
        ([failed("a"), failed("b"), failed("c", override=Override(0, "", ""))], "01"),
    ],
)
def test_a_third_of_the_attempts_with_three_codes_is_a_large_group(lesson_of, checks, expected):
    assert held(lesson_of(CELLS).folder, checks) == list(expected)


def test_a_calibrated_or_hand_written_check_holds_nobody(lesson_of, tmp_path):
    calibrated, by_hand = (shutil.copytree(lesson_of(CELLS).folder, tmp_path / name) for name in "ab")
    stored = json.loads((calibrated / "cases.json").read_text())
    write(calibrated, {"cases.json": json.dumps(stored | {"samples": 5})})
    own = "from grader import check\n\n@check('half')\ndef half(student):\n    assert student.half(2) == 1\n"
    write(by_hand, {"checks.py": own})
    assert held(calibrated, THREE) == held(by_hand, THREE) == []


def test_the_run_names_the_command_and_confirm_releases_for_good(lesson_of, tmp_path):
    lesson = lesson_of(CELLS)
    work = {f"{name}.ipynb": lesson.work(("x / 2", f"x / {by}")) for by, name in enumerate("abcd", 2)}
    source = write(tmp_path / "my class", work)

    def grade(**options):
        options |= {"assignment": lesson.folder, "jobs": 1, "limits": {"search_seconds": 0}}
        return grader.grade_class(source, tmp_path / "out", **options)

    graded = grade()
    assert [row.final for row in graded.rows] == [True, False, False, False]
    assert f"grade new {lesson.folder} --samples '{source}'" in str(graded.alarm)
    for graded in (grade(confirm=True), grade()):
        assert ([row.score for row in graded.rows if row.final], graded.alarm) == ([1, 0, 0, 0], None)
