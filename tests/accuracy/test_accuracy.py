"""Derived checks pass every right answer and fail every wrong one, in four courses of different styles."""

import os
from dataclasses import replace
from importlib.util import find_spec

import pytest
from filelock import FileLock

import grader
from grader.assignment.catalogue import find
from grader.cli import main
from grader.derive.checks.cases import decoded
from grader.derive.variations import identity
from tests.accuracy import classes, modules, networks, tables
from tests.accuracy.course import right, wrong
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
def folder_of(tmp_path_factory):
    """Return a course's folder. Each course is derived and graded once, even when several workers share the tests."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder_of(course):
        if not find_spec(course.needs):
            pytest.skip(f"needs {course.needs}")
        folder = shared / f"accuracy_{course.name}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                derive_and_grade(course, folder)
        return folder

    return folder_of


@pytest.fixture(scope="session")
def result_of(folder_of):
    return lambda course, student: grader.load_result(
        folder_of(course) / "grades" / "results" / f"{student}.json"
    )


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
    # This network has other layers than the solution's, so a person must look at its method.
    assert list(lost) == ([("dan", "Classifier.forward")] if course is networks.COURSE else []), lost


@pytest.mark.parametrize("course", COURSES, ids=lambda course: course.name)
def test_each_task_that_takes_inputs_is_asked_some_that_are_in_no_handout(folder_of, course):
    for name, task in find(str(folder_of(course) / "hw")).derived.stored.tasks.items():
        public = {identity(decoded(case)) for case in task.public_cases}
        secret = [
            case for case in map(decoded, task.cases) if case.held_back and identity(case) not in public
        ]
        assert secret or not public, name


def test_a_network_with_other_layers_loses_points_only_where_they_are_made(result_of):
    layers = "self.hidden, self.output = nn.Linear(n_in, 11), nn.Linear(11, n_out)"
    wider = [
        right("Classifier.__init__", "wider", layers),
        right(
            "Classifier.forward",
            "",
            "return self.output(F.dropout(self.hidden(x).tanh(), 0.5, self.training))",
        ),
    ]
    misfit = [
        wrong("Classifier.forward", "a layer on the wrong input", "return self.output(x.repeat(1, 13))")
    ]
    course = replace(networks.COURSE, name="other_layers", students={"ann": wider, "bob": misfit})
    made, run = (check(result_of(course, "ann"), f"Classifier.{name}") for name in ("__init__", "forward"))
    assert (made.mistake, run.status) == ("other_layers", "unscored")
    crashed = check(result_of(course, "bob"), "Classifier.forward")
    assert crashed.status == "failed"
    assert "is_paired" not in crashed.snippet
