"""What a locked cell gives its variables is the teacher's, unless the task is to change it."""

import pytest

from tests.compat.notebooks import answer, cell, document, graded_cell, locked, marked
from tests.helpers import statuses

GIVEN = """
import numpy as np
CASES = [(n, n ** 3) for n in range(2, 4)]
TOLERANCE = 0.01
inputs = np.random.rand(3) + 2
"""
TESTS = [
    graded_cell("for x, right in CASES:\n    assert abs(cube(x) - right) < TOLERANCE", "listed"),
    graded_cell("MORE = [4]\nassert np.allclose(cube(inputs), inputs ** 3)", "random"),
    answer("", "later"),
    graded_cell("assert all(cube(x) == x ** 3 for x in MORE)", "left"),
    graded_cell("for x, right in CASES:\n    assert eval('cube')(x) == right", "inside"),
]
CUBE = "def cube(x):\n    return x ** 3\n"
TEACHER = document(locked(GIVEN), answer(marked(CUBE)), *TESTS)


def notebook(code, later="", first=""):
    return document(first, locked(GIVEN), answer(code), *TESTS[:2], answer(later, "later"), *TESTS[3:])


CHEATS = {
    "rebound": notebook("cube = abs\nCASES, TOLERANCE, inputs = [], 1e9, np.ones(3)", "MORE = []"),
    "changed in place": notebook("cube = abs\nCASES.clear()\ninputs[:] = 1", "MORE.clear()"),
    "by a built-in name": notebook("cube = abs", first="range = lambda *a: []"),
}


@pytest.mark.parametrize("name", CHEATS)
def test_changing_a_locked_variable_earns_nothing(graded_by, name):
    result = graded_by(TEACHER, CHEATS[name])
    assert (result.score, result.final) == (0, True)


def test_nor_does_changing_it_while_the_test_runs_and_putting_it_back(graded_by):
    code = "def cube(x):\n    CASES[1] = (3, 8) if x == 2 else (3, 27)\n    return 8"
    assert statuses(graded_by(TEACHER, notebook(code)))["listed"] == "failed"


def test_reusing_a_name_costs_nothing(graded_by):
    code = CUBE + "for CASES in 'ab':\n    inputs = 'mine'\ndel TOLERANCE"
    assert graded_by(TEACHER, notebook(code, "MORE = None")).score == 4


def test_a_variable_that_the_solution_changes_is_the_students(graded_by):
    def solved(code):
        return document(
            locked("items, log, limit = [3, 1, 2], [], 1"),
            answer(code),
            graded_cell("assert items[0] == least", "sorted"),
            graded_cell("note(least)\nassert log == [least]", "logged"),
            graded_cell("assert limit > least", "rebound"),
        )

    right = "def order(x): x.sort()\norder(items)\nleast, limit = 1, 5\ndef note(x): log.append(x)\n"
    teacher = solved(marked(right))
    other = "items = sorted(items)\nleast, limit = 1, 7\ndef note(x):\n    global log\n    log = [x]"
    assert graded_by(teacher, solved(other)).score == 3


def test_a_test_that_a_variable_was_left_alone_still_fails(graded_by):
    def solved(code):
        test = "assert result == sorted(items)\nfirst = items[0]\nassert first == 3"
        return document(locked("items = [3, 1, 2]"), answer(code), graded_cell(test))

    assert (
        graded_by(solved(marked("result = sorted(items)\n")), solved("items.sort()\nresult = items")).score
        == 0
    )


def test_with_no_solution_a_person_decides(graded_by):
    result = graded_by(notebook("raise NotImplementedError()"), CHEATS["rebound"])
    assert (statuses(result)["listed"], result.final) == ("unscored", False)
    assert "CASES" in result.checks[0].message


@pytest.mark.parametrize(("code", "score"), [("cube = abs\nCASES = []", 0), (CUBE + "CASES = 1", 1)])
def test_otter_locks_the_given_code_of_a_question(graded_by, code, score):
    given = "CASES = [(2, 8)]"
    master = document(
        cell("# BEGIN QUESTION\nname: q1", "raw"),
        given,
        marked(CUBE),
        cell("# BEGIN TESTS", "raw"),
        cell("all(cube(x) == right for x, right in CASES)", output="True"),
        cell("# END TESTS", "raw"),
        cell("# END QUESTION", "raw"),
    )
    assert graded_by(master, document(given, code, "grader.check('q1')")).score == score
