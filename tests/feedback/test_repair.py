"""The search for the line to fix, on checks that name no mistake."""

from contextlib import closing

import pytest

import grader
from grader.assignment.catalogue import find
from grader.feedback.repair.functions import Function
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.submission import Submission
from tests.helpers import assignment, judged, notebook, run, write

SEARCH = {"search_seconds": 4}
CHECKS = """
@check(needs="scaled", points=2)
def scaled(student, rng):
    for rows in (4, 3):
        X = rng.normal(size=(rows, 3))
        answer = student.scaled(X, 0.5)
        expect_same(answer, (X - X.mean(axis=0)) / (X.std(axis=0) + 0.5))
        expect_unchanged(answer)
"""
RIGHT = """
import numpy as np
def spread(X):
    return np.sqrt(np.mean(X ** 2, axis=0))
def scaled(X, eps):
    centre = X.mean(axis=0)
    X = X - centre
    return X / (spread(X) + eps)
"""


def searched(folder, code, checks=CHECKS, **options):
    return judged(folder, checks, code, limits=SEARCH, **options).checks[0]


@pytest.mark.parametrize(
    ("old", "new", "kind", "line"),
    [
        ("X.mean(axis=0)", "X.mean()", "wrong_axis", 5),
        ("X.mean(", "X.sum(", "wrong_function", 5),
        ("X = X - centre", "X -= centre", "not_copied", 6),
        ("X - centre", "X - center", "wrong_variable", 6),
        ("X ** 2", "X * 2", "wrong_operator", 3),
        ("+ eps", "+ 1e-8", "hard_coded", 7),
        ("return X /", "X /", "returns_none", 7),
    ],
)
def test_the_line_and_the_kind_of_change_are_found(tmp_path, old, new, kind, line):
    result = searched(tmp_path, RIGHT.replace(old, new))
    assert (result.repair.kind, result.place.line) == (kind, line)
    assert result.mistake
    assert (result.status, result.score) == ("failed", 0)


def test_an_endless_loop_is_mended_in_a_private_method_of_a_module(tmp_path):
    checks = '@check(needs="Counter.total", points=1)\ndef total(student): expect_same(student.Counter().total(4), 6)'
    module = """
class Counter:
    def total(self, n):
        return self.__add(n)
    def __add(self, n):
        i = total = 0
        while i < n:
            total += i
            i -= 1
        return total
"""
    write(tmp_path, {"a.ipynb": notebook("from own import Counter"), "own.py": module})
    limits = {"check_seconds": 0.2, **SEARCH}
    files = (tmp_path / "a.ipynb", tmp_path / "own.py")
    result = grader.grade(*files, assignment=assignment(tmp_path, checks), limits=limits).checks[0]
    assert (result.place.file, result.place.line, result.repair.after) == ("own.py", 9, "i += 1")


def test_an_edit_that_mends_only_the_failing_call_is_not_shown(tmp_path):
    checks = """
    @check(needs="f", points=1)
    def f(student):
        for x, y in ((2, 4), (3, 27), (4, 100)):
            expect_same(student.f(x), y)
    """
    assert searched(tmp_path, "def f(x):\n    return x - 2", checks).repair is None


def test_code_that_the_failing_call_never_reaches_is_not_edited(tmp_path, monkeypatch):
    tried, patch = [], Function.patch
    monkeypatch.setattr(Function, "patch", lambda *args: tried.append(args[1]) or patch(*args))
    checks = '@check(needs="f", points=1)\ndef f(student): expect_same(student.f(2), 1234.5)'
    searched(tmp_path, "def f(x):\n    if x < 0:\n        return x * 3\n    return x + 1", checks)
    assert {edit.line for edit in tried if edit.kind == "wrong_number"} == {2, 4}


def test_a_variable_is_not_searched_since_that_would_guess_the_answer(tmp_path):
    checks = '@check(needs="answer", points=1)\ndef answer(student): assert student.answer == True'
    assert searched(tmp_path, "answer = False", checks).repair is None


def test_the_student_is_shown_the_scores_and_then_the_line_but_never_the_edit(tmp_path):
    write(tmp_path, {"a.ipynb": notebook(RIGHT.replace("X.mean(", "X.sum("))})
    shown = run(
        "a.ipynb", "--assignment", assignment(tmp_path, CHECKS), "--html", "a.html", cwd=tmp_path
    ).stdout
    assert "centre = X.sum(axis=0)" in shown.partition("Score: 0/2")[2]
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "call another function" in page
    assert "X.mean(" not in shown + page


def test_a_class_has_its_gradebook_before_the_search_and_searches_once(tmp_path, monkeypatch):
    write(
        tmp_path,
        {"class/ann.ipynb": notebook(RIGHT), "class/bob.ipynb": notebook(RIGHT.replace("+ eps", "- eps"))},
    )
    out = tmp_path / "out"

    def grade():
        return grader.grade_class(tmp_path / "class", out, assignment=assignment(tmp_path, CHECKS))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("grader.classroom.class_grading.ClassGrading.search_everyone", interrupt)
        grade()
    gradebook = (out / "gradebook.csv").read_text("utf-8")
    assert "bob,0" in gradebook
    resumed = grade()
    assert (resumed.graded, resumed["bob"].checks[0].mistake) == (0, "wrong_operator")
    assert "spread(X) + eps" in (out / "index.html").read_text("utf-8")
    assert "+ eps" not in (out / "students/bob.html").read_text("utf-8")
    assert (out / "gradebook.csv").read_text("utf-8") == gradebook
    monkeypatch.setattr("grader.classroom.schedule.Scheduler.add", interrupt)
    assert grade()["bob"] == resumed["bob"]


def test_the_same_code_is_searched_once_and_each_student_gets_their_own_line(tmp_path, monkeypatch):
    wrong = RIGHT.replace("+ eps", "- eps")
    with closing(Grader(find(assignment(tmp_path, CHECKS)), Options())) as own:

        def line_in(code):
            submission = Submission("ann", {"a.ipynb": notebook(code)}, "a.ipynb")
            return own.search(submission, own.grade(submission)).checks[0].place.line

        assert line_in(wrong) == 7
        monkeypatch.setattr("grader.feedback.repair.search.QuickTrial", interrupt)
        assert line_in("# A comment" + wrong) == 8


def interrupt(*arguments):
    raise KeyboardInterrupt
