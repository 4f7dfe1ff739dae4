"""What version 0.2 wrote still opens whole. The README of its fixtures says what they are."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import requests

import grader
from grader.cli import main
from tests.helpers import ROOT, check, graded, ids, statuses
from tests.review.app import running

RELEASED = ROOT / "tests/fixtures/released_0_2"
SCORES = {"ann": 6, "bob": 4.5, "cat": 2, "dan": 2}
MARKS = {
    ("ann", "why_scale"): (3, "Well put"),
    ("bob", "centre"): (0.5, "Right idea"),
    ("bob", "why_scale"): (2, "Gives no reason (−1)"),
    ("cat", "why_scale"): (1, "Names the wrong cause (−2)"),
    ("dan", "why_scale"): (1, "Names the wrong cause (−2)"),
}
RUBRIC = {"vague": ("Gives no reason", 1), "wrong": ("Names the wrong cause", 2)}
# The latest first. The first is the undo of the second.
HISTORY = [
    "cat · spread · no points",
    "cat · spread · 2",
    "bob · centre · 0.5 “Right idea”",
    "cat; dan · why_scale · 1 “Names the wrong cause (−2)”",
    "bob · why_scale · 2 “Gives no reason (−1)”",
    "ann · why_scale · 3 “Well put”",
    "why_scale · Rubric item: Names the wrong cause (−2)",
    "why_scale · Rubric item: Gives no reason (−1)",
]
# The checks that each student fails. `bob` has a right `spread`, which calls a wrong `centre`.
FAILED = {"ann": [], "bob": ["centre"], "cat": ["spread"], "dan": ["spread"]}
# class.json knows the submissions by their times of last change, in nanoseconds, which Git does not keep.
CHANGED_AT = {
    "ann": 1799097039255285809,
    "bob": 1799097039255420600,
    "cat": 1799097039255607068,
    "dan": 1799097039255676482,
}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "course"))
    for student, time in CHANGED_AT.items():
        os.utime(f"class/{student}.ipynb", ns=(time, time))


def stored_results():
    return [grader.load_result(f"grades/results/{student}.json") for student in SCORES]


def scores(results):
    return {result.student: result.score for result in results if result.final}


def marks(results):
    return {
        (result.student, each.id): (each.override.points, each.override.comment)
        for result in results
        for each in result.checks
        if each.override
    }


def failed(result):
    return [each.id for each in result.checks if each.status != "passed" and each.cause != "manual"]


def ask(app, path, body=None, **query):
    with requests.Session() as session:
        # The app is on this machine, whatever proxy the environment names.
        session.trust_env = False
        reply = session.request("POST" if body else "GET", app.address(path, **query), json=body, timeout=60)
    assert reply.status_code == 200, reply.text
    return reply


def history(app):
    return re.findall(r"</span> (.*?)</p>", ask(app, "history").text)


def rubric(app):
    rows = ask(app, "groups", check="why_scale").json()["rubric"]
    return {row["id"]: (row["item"]["text"], row["item"]["cost"]) for row in rows}


def test_the_results_keep_their_scores_marks_and_evidence():
    results = stored_results()
    assert (scores(results), marks(results)) == (SCORES, MARKS)
    assert {result.student: failed(result) for result in results} == FAILED
    assert [ids(result.flags) for result in results] == [[], [], ["shared_work"], ["shared_work"]]
    assert check(results[1], "centre").repair


def test_the_grades_export_as_they_are():
    columns = "Name=student,Points=score,Feedback=comment"
    assert main(["export", "csv", "grades", "--columns", columns, "--out", "export.csv"]) == 0
    rows = {
        row["Name"]: row for row in csv.DictReader(Path("export.csv").read_text("utf-8-sig").splitlines(True))
    }
    assert {student: float(row["Points"]) for student, row in rows.items()} == SCORES
    for (student, _), (_, comment) in MARKS.items():
        assert comment in rows[student]["Feedback"]


def test_the_review_shows_the_rubric_the_history_and_the_shared_work():
    with running("grades") as app:
        assert (rubric(app), history(app)) == (RUBRIC, HISTORY)
        assert "undoes 7" in ask(app, "history").text
        groups = ask(app, "groups", check="why_scale").json()["groups"]
        items = {
            member["student"]: group["mark"].get("items") for group in groups for member in group["members"]
        }
        assert items == {"ann": None, "bob": ["vague"], "cat": ["wrong"], "dan": ["wrong"]}
        assert "Large numbers overflow." in ask(app, "shared").text
        assert "It is faster." in ask(app, "answer", check="why_scale", student="bob").text
        assert "Right idea" in ask(app, "student", student="bob").text
        assert "Has rare things in common with the work of dan." in ask(app, "").text


def test_stored_decisions_can_be_undone_and_a_stored_rubric_changed():
    with running("grades") as app:
        ask(app, "undo", {"number": 8})
        ask(app, "undo", {"number": 6})
        shown = {"text": "Names the wrong cause", "cost": 2}
        ask(app, "item", {"check": "why_scale", "id": "wrong", "shown": shown, "text": "Wrong", "cost": "3"})
        app.stop()
    assert scores(stored_results()) == {"ann": 6, "bob": 4, "cat": 3, "dan": 1}


def test_a_regrade_keeps_the_teachers_decisions():
    # Another limit makes every stored verdict stale.
    outcome = grader.grade_class(
        "class", assignment="scaling", jobs=1, limits={"check_seconds": 29, "search_seconds": 0}
    )
    assert (outcome.graded, outcome.changes) == (4, [])
    assert (scores(outcome), marks(outcome)) == (SCORES, MARKS)
    assert {result.student: failed(result) for result in outcome} == FAILED
    assert ids(outcome["cat"].flags) == ["shared_work"]
    with running("grades") as app:
        assert (rubric(app), history(app)) == (RUBRIC, HISTORY)


def regraded():
    return grader.grade_class("class", jobs=1, limits={"search_seconds": 0})


def test_a_sheet_that_was_edited_since_is_imported_and_undoes_nothing():
    rows = "ann,why_scale,2,Too long\nbob,why_scale,2,Gives no reason (−1)\ncat,spread,2,\n"
    Path("grades/overrides.csv").write_text("student,check,points,comment\n" + rows, "utf-8")
    outcome = regraded()
    assert marks(outcome) == MARKS | {("ann", "why_scale"): (2, "Too long")}
    asked = {("cat", "spread"), ("cat", "why_scale"), ("dan", "why_scale"), ("bob", "centre")}
    assert {each.key for each in outcome.differences} == asked


def test_stored_marks_know_what_they_were_given_out_of():
    settings = Path("scaling/assignment.toml")
    settings.write_text(settings.read_text("utf-8").replace("why_scale = 3", "why_scale = 6"), "utf-8")
    outcome = regraded()
    assert (scores(outcome), outcome.differences) == ({"ann": 9}, [])


@pytest.mark.parametrize("student", ["ann", "bob", "cat"])
def test_the_public_copy_grades_from_its_recording(student):
    result = grader.grade(
        f"class/{student}.ipynb", assignment="handout/scaling", limits={"search_seconds": 0}
    )
    assert failed(result) == FAILED[student]
    assert {check(result, each).status for each in FAILED[student]} <= {"failed"}


def test_deriving_again_keeps_the_teachers_edits():
    edited = {name: Path("scaling", name).read_text("utf-8") for name in ("assignment.toml", "tasks.toml")}
    Path("scaling/examples.py").write_text("centre(np.array([[1.0, -2.0], [4.0, 0.5]]))\n")
    main(["new", "scaling"])
    for name, content in edited.items():
        assert Path("scaling", name).read_text("utf-8").startswith(content)
    assert (
        "examples.py"
        in json.loads(Path("scaling/cases.json").read_text("utf-8"))["tasks"]["centre"]["cases"][0]["origin"]
    )
    outcome = grader.grade_class("class", assignment="scaling", jobs=1, limits={"search_seconds": 0})
    assert (outcome.graded, scores(outcome), marks(outcome)) == (4, SCORES, MARKS)


@pytest.mark.parametrize(
    ("folder", "old", "new", "expected"),
    [
        ("training", "torch.tanh", "torch.relu", {"Net.forward": "failed", "mean_output": "passed"}),
        ("training", ".mean()", ".sum()", {"Net.forward": "passed", "mean_output": "failed"}),
        ("handout/training", "torch.tanh", "torch.relu", {"Net.forward": "failed", "mean_output": "passed"}),
        ("handout/training", ".mean()", ".sum()", {"Net.forward": "passed", "mean_output": "failed"}),
    ],
)
def test_cases_that_name_a_moved_module_still_grade(tmp_path, folder, old, new, expected):
    pytest.importorskip("torch")
    assert "grader.sandbox.guest.deriving.replay" in Path(folder, "cases.json").read_text("utf-8")
    work = Path("training/reference.ipynb").read_text("utf-8").replace(old, new)
    assert statuses(graded(tmp_path, work, assignment=folder)) == expected
