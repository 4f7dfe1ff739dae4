"""Derived checks pass every right answer and fail every wrong one, in four courses of different styles."""

import os
from importlib.util import find_spec

import pytest
from filelock import FileLock

import grader
from grader.cli import main
from tests.accuracy import classes, modules, networks, tables
from tests.derive.conftest import no_mutants  # noqa: F401 (a fixture that every test here uses)
from tests.helpers import check, write

COURSES = [modules.COURSE, classes.COURSE, tables.COURSE, networks.COURSE]


def derive_and_grade(course, folder):
    solution = write(folder / "solution", course.files())
    for student, answers in course.students.items():
        write(folder / "class" / student, course.files(answers))
    main(["new", str(folder / "hw"), "--from", str(solution)])
    grader.grade_class(
        folder / "class", folder / "grades", assignment=folder / "hw", jobs=1, limits={"search_seconds": 0}
    )


@pytest.fixture(scope="session")
def result_of(tmp_path_factory):
    """Return a student's result. Each course is derived and graded once, even when several workers share the tests."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def result(course, student):
        if not find_spec(course.needs):
            pytest.skip(f"needs {course.needs}")
        folder = shared / f"accuracy_{course.name}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                derive_and_grade(course, folder)
        return grader.load_result(folder / "grades" / "results" / f"{student}.json")

    return result


def rows(course):
    for student, answers in course.students.items():
        for answer in answers:
            marks = [pytest.mark.xfail(reason=answer.misjudged, strict=True, raises=AssertionError)]
            label = "right" if answer.is_right else "wrong"
            yield pytest.param(
                course,
                student,
                answer,
                id=f"{course.name}-{student}-{answer.task}-{label}: {answer.about}",
                marks=marks if answer.misjudged else (),
            )


@pytest.mark.parametrize(("course", "student", "answer"), [row for each in COURSES for row in rows(each)])
def test_a_right_answer_passes_and_a_wrong_one_fails(result_of, course, student, answer):
    verdict = check(result_of(course, student), answer.task)
    if answer.task in course.by_hand:
        assert verdict.cause == "manual", verdict.message
    elif answer.is_right:
        assert (verdict.status, verdict.score) == ("passed", verdict.max_score), verdict.message
    else:
        assert (verdict.status, verdict.score) == ("failed", 0), verdict.message


@pytest.mark.parametrize("course", COURSES, ids=lambda course: course.name)
def test_the_solutions_own_code_passes_beside_any_mistake(result_of, course):
    lost = {}
    for student, answers in course.students.items():
        result = result_of(course, student)
        assert {each.id for each in result.checks} == set(course.tasks)
        answered = {answer.task for answer in answers}
        for each in result.checks:
            if each.id not in answered and each.status != "passed" and each.cause != "manual":
                lost[student, each.id] = each.message
    assert lost == {}
