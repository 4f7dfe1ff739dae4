"""A key with a private part, and prediction checks beside checks of code."""

import json
import random

import pytest

import grader
from grader.assignment.catalogue import find
from grader.authoring.public_copy import public_copy
from grader.authoring.verify import verify
from grader.files.disk import write_files
from grader.grading.options import Options
from grader.model.messages import ENGLISH
from grader.output import view
from grader.output.export import bundles, platforms
from grader.predictions.found_files import found_files
from grader.sandbox.host.sandbox import Sandbox
from tests.helpers import graded, ids, notebook, statuses, write
from tests.predictions.prediction_tasks import numbered, scored, task

LABELS = random.Random(0).choices([0, 1], k=90)
PARTS = ["Public", "private", "Ignored"] * 30
SPLIT = "[checks]\nform = 1\nquality = 0\n[hidden_checks]\nprivate = 4"
WRONG_IN_PRIVATE = [
    1 - label if part == "private" else label for label, part in zip(LABELS, PARTS, strict=True)
]


def split_task(folder, labels=LABELS, **settings):
    key = list(zip(labels, PARTS, strict=True))
    return task(folder, key, "id,y,Usage", checks=SPLIT, private_check="private", allowed=[0, 1], **settings)


def test_each_part_is_scored_on_its_own_rows(tmp_path):
    result = scored(split_task(tmp_path), numbered(WRONG_IN_PRIVATE))
    assert (result.metrics["accuracy"], result.metrics["private_accuracy"], result.score) == (1, 0, 1)


def test_what_a_student_sees_is_the_same_whatever_the_private_answers(tmp_path):
    def seen(name, labels):
        assignment = split_task(tmp_path / name, labels, scale=[[0, 1]], implausible=0.9)
        result = scored(assignment, numbered(LABELS))
        return (
            view.items(result, ENGLISH),
            result.notes,
            platforms.gradescope_results(result, None, ENGLISH, lower_is_better=False),
        )

    assert seen("right", LABELS) == seen("wrong", WRONG_IN_PRIVATE)


def test_a_hidden_check_of_quality_leaves_no_note(tmp_path):
    assignment = task(
        tmp_path, LABELS, checks="[checks]\nform = 1\n[hidden_checks]\nquality = 4", allowed=[0, 1]
    )
    result = scored(assignment, numbered([1 - label for label in LABELS]))
    assert (result.notes, ids(result.flags)) == ([], ["inverted"])


def test_without_the_setting_a_usage_column_is_not_read(tmp_path):
    assignment = task(tmp_path, list(zip(LABELS, PARTS, strict=True)), "id,y,Usage")
    assert scored(assignment, numbered(WRONG_IN_PRIVATE)).metrics == {"accuracy": 2 / 3}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Usage", "part", "no column called Usage"),
        ("private", "Public", "is private"),
        ("Ignored", "", "line 4"),
    ],
)
def test_a_key_that_is_not_properly_split_is_refused(tmp_path, old, new, cause):
    key = split_task(tmp_path) / "data/answers.csv"
    key.write_text(key.read_text().replace(old, new))
    with pytest.raises(grader.GraderError, match=cause):
        scored(tmp_path / "hw", numbered(LABELS))


def test_public_copies_are_the_same_whatever_the_key(tmp_path):
    def copies(name, labels):
        assignment = find(split_task(tmp_path / name, labels))
        return public_copy(assignment, Options()), bundles.classroom50(
            assignment, Options(), "en", public_only=True
        )

    assert copies("one", LABELS) == copies("other", [1 - label for label in LABELS])


def test_a_gradescope_bundle_keeps_the_parts_and_ranks_by_the_public_one(tmp_path, monkeypatch):
    assignment = find(split_task(tmp_path, metric="mse", scale=[[0.5, 1]]))
    write_files(tmp_path / "bundle", bundles.gradescope(assignment, Options(), "en"))
    write(tmp_path, {"work/submission.csv": numbered(WRONG_IN_PRIVATE)})
    monkeypatch.chdir(tmp_path / "bundle")
    platforms.main("gradescope", tmp_path / "work", tmp_path / "results.json")
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["score"], results["leaderboard"]) == (
        1,
        [{"name": "quality", "value": 0, "order": "asc"}],
    )


def test_a_new_scale_rescores_both_parts_of_a_class_without_grading_again(tmp_path):
    write(tmp_path, {"class/anna.csv": numbered(WRONG_IN_PRIVATE)})

    def graded_class(scale):
        assignment = split_task(tmp_path, scale=scale)
        return grader.grade_class(tmp_path / "class", tmp_path / "out", assignment=assignment, jobs=1)

    graded_class([[0.5, 2]])
    again = graded_class([[0.5, 2], [0, 1]])
    assert (again.graded, again.table()[0]["score"], again.table()[0]["private_accuracy"]) == (0, 3, 0)


CODE_CHECKS = """
from grader import check

@check(needs="answer")
def answer(student):
    student.save([1, 0])
    assert student.answer == 42
"""
SAVING = """
def save(labels):
    with open("out.csv", "w") as file:
        print("y", *labels, sep="\\n", file=file)
answer = 6 * 7
save([0, 1])
"""


@pytest.fixture
def mixed(tmp_path):
    checks = "[checks]\nanswer = 2\nform = 1\nquality = 4"
    return task(tmp_path, [0, 1], checks=checks, files={"checks.py": CODE_CHECKS})


def test_one_run_serves_the_file_and_the_variables_and_no_check_rewrites_the_file(
    tmp_path, mixed, monkeypatch
):
    starts, start = [], Sandbox._start_kernel
    monkeypatch.setattr(Sandbox, "_start_kernel", lambda sandbox: starts.append(start(sandbox)))
    result = graded(tmp_path, notebook(SAVING), assignment=mixed)
    assert (result.score, len(starts)) == (7, 1)


def test_a_csv_alone_earns_only_the_prediction_checks(mixed):
    assert statuses(scored(mixed, numbered([0, 1]))) == {
        "answer": "missing",
        "form": "passed",
        "quality": "passed",
    }


def test_verify_mutates_the_judged_code_and_not_the_model(mixed):
    cells = [
        "answer = 42",
        SAVING.split("answer")[0].replace("def save(labels):", "if labels := [0, 1 + 0]:"),
    ]
    write(
        mixed,
        {
            "reference.ipynb": notebook(*(f"### BEGIN SOLUTION\n{cell}\n### END SOLUTION" for cell in cells)),
            "checks.py": CODE_CHECKS.replace("student.save([1, 0])", "pass"),
        },
    )
    assert [problem for finding in verify(find(mixed), Options(), 1) for problem in finding.problems] == []


@pytest.mark.parametrize("swapped", ["out", "out/older.csv"])
def test_a_path_that_becomes_a_link_while_files_are_read_is_not_followed(tmp_path, swapped):
    write(tmp_path, {"run/out/older.csv": "mine", "run/latest.csv": "mine", "secret/out/older.csv": "key"})
    files = found_files(tmp_path / "run", ["out/older.csv", "latest.csv"], [], 100)
    assert next(files).name == "latest.csv"
    (tmp_path / "run" / swapped).rename(tmp_path / "moved")
    (tmp_path / "run" / swapped).symlink_to(tmp_path / "secret" / swapped)
    assert list(files) == []
