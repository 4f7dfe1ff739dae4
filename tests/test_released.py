"""What was written for version 0.1.0 still works."""

import json
import shutil

import msgspec
import pytest

import grader
from grader.assignment.catalogue import find
from grader.authoring.solution import Solution
from tests.helpers import ROOT, follow_tutorial, graded, losses

RELEASED = ROOT / "tests/fixtures/released"
NAMED_SINCE = ("gradient_of_example", "predicts_all_rows")
SOLUTIONS = {name: Solution(find(name)) for name in ("linear_models", "weather", "explainability")}


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_released_assignment_passes_its_solution_and_names_each_known_mistake(tmp_path, name):
    solution = SOLUTIONS[name]
    assert losses(graded(tmp_path, solution.path.read_bytes(), assignment=RELEASED / name)) == {}
    for mistake in solution.expectations().mistakes:
        if mistake.id not in NAMED_SINCE:
            content = solution.replaced(mistake.old, mistake.new).files[solution.main]
            lost = losses(graded(tmp_path, content, assignment=RELEASED / name))
            assert {check: named for check, (_, named) in lost.items()} == {mistake.check: mistake.id}


def test_the_released_tutorial_works_on_the_released_starter(tmp_path):
    def as_released():
        shutil.copytree(RELEASED / "starter", tmp_path / "exercises", dirs_exist_ok=True)

    # That starter's check has no fixed negative input, which `grade verify` rightly reports.
    shown = follow_tutorial(
        RELEASED / "tutorial.md", tmp_path, after_new=as_released, weakness="uses abs(values)"
    )
    assert "Score: 10/10" in shown


def test_the_released_tutorial_works_on_todays_starter(tmp_path):
    assert "Score: 10/10" in follow_tutorial(RELEASED / "tutorial.md", tmp_path)


def test_every_stored_result_opens_with_its_scores_and_overrides():
    paths = list((RELEASED / "grades/results").iterdir())
    assert len(paths) == 6
    for path in paths:
        stored, result = json.loads(path.read_bytes()), grader.load_result(path)
        for field in ("student", "score", "max_score", "auto_score", "late_penalty", "final", "lms_id"):
            assert getattr(result, field) == stored[field]
        for was, check in zip(stored["checks"], result.checks, strict=True):
            for field in ("id", "status", "score", "auto_score", "message", "cause"):
                assert getattr(check, field) == was[field]
            assert (check.override and msgspec.to_builtins(check.override)) == was["override"]


def test_a_regrade_keeps_every_stored_override(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "course"))
    outcome = grader.grade_class("class", assignment="hw", roster="roster.csv", jobs=1)
    overrides = {
        (result.lms_id, check.id): (check.override.points, check.override.comment)
        for result in outcome
        for check in result.checks
        if check.override
    }
    assert overrides == {
        ("11", "style"): (2, ""),
        ("12", "double"): (1.5, "Right idea"),
        ("12", "style"): (1, ""),
        ("13", "style"): (2, ""),
        ("15", "style"): (1, ""),
    }
    # They are in the journal now.
    (tmp_path / "course/grades/overrides.csv").unlink()
    again = grader.grade_class("class", jobs=1)
    assert (again.changes, len(again.differences)) == ([], len(overrides))
