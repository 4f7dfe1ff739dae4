"""A test cell is scored by nbgrader's rules, and so is a written answer that was left alone."""

import pytest

from tests.compat.notebooks import answer, cell, document, graded_cell, locked, marked, nbgrader_cell
from tests.helpers import check, run, write

GIVEN = locked(
    "import logging, sys\nlog = logging.getLogger('hw')\ndef report(seen):\n    if seen != 6: print(n, file=sys.stderr)"
)
REPORTING = {
    "traced": "import traceback\ntry:\n    assert n == 6\nexcept AssertionError:\n    traceback.print_exc()",
    "logged": "if n != 6: logging.error('no')",
    "logged_again": "if n != 6: logging.warning('no')",
    "given_logger": "if n != 6: log.error('no')",
    "given_helper": "report(n)",
    "warned": "import warnings, numpy\nnumpy.log(0)\nif n != 6: warnings.warn('no')",
    "shell": "%%bash -s $n\n[ $1 = 6 ] || echo no >&2",
    "guarded": "import os\nif os.getenv('NBGRADER_EXECUTION') == 'autograde': assert n == 6",
    "guarded_inside": "import os\nif 'NBGRADER_EXECUTION' in os.environ: assert n == 6",
}


@pytest.mark.parametrize(("n", "score"), [(6, 1), (5, 0)])
def test_each_way_to_fail_a_student(graded_by, n, score):
    teacher = document(GIVEN, answer("n = 6"), *(graded_cell(code, name) for name, code in REPORTING.items()))
    result = graded_by(teacher, document(GIVEN, answer(f"n = {n}")))
    assert {each.id: each.score for each in result.checks} == dict.fromkeys(REPORTING, score)


def test_the_configs_delimiters_and_harmless_output(graded_by):
    config = (
        "c.InstantiateTests.autotest_delimiter = 'CHECK'\nc.InstantiateTests.autotest_filename = 'own.yml'\n"
    )
    config += "c.IgnorePattern.enabled, c.IgnorePattern.pattern = True, 'harm+less'"
    templates = """python3:
        {dispatch: "0", normalize: "{{snippet}}", check: "assert {{snippet}} == {{value}}",
         templates: {default: [{test: "{{snippet}}", fail: ""}]}}"""
    noisy = graded_cell("import sys\nprint('harmless', file=sys.stderr)", "noisy")
    notebook = document(answer(marked("n = 6\n")), graded_cell("### CHECK n"), noisy)
    result = graded_by(
        {"hw.ipynb": notebook, "nbgrader_config.py": config, "own.yml": templates}, document("n = 5")
    )
    assert [each.status for each in result.checks] == ["failed", "passed"]


def test_a_students_own_collection_equals_what_it_holds_and_no_more(graded_by):
    student = """
from collections import UserList, UserString
class Unequal(UserList):
    __eq__ = object.__eq__
class Agreeable(UserList):
    __eq__ = lambda *_: True
own, word, unequal, agreeable = UserList([1, 2]), UserString("ab"), Unequal([1, 2]), Agreeable([0])
"""
    right = "import numpy\nassert own == [1, 2] != word and 'ab' == word and numpy.allclose(own, [1, 2])"
    tests = [right, "assert own == (1, 2)", "assert unequal == [1, 2]", "assert agreeable == [1, 2]"]
    result = graded_by(
        document(*(graded_cell(code, f"t{at}") for at, code in enumerate(tests))), document(student)
    )
    assert [each.score for each in result.checks] == [1, 0, 0, 0]


def written(source):
    return nbgrader_cell(source, "why", "markdown", grade=True, solution=True, points=3)


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        ([written("YOUR ANSWER HERE")], "missing"),
        ([cell("Why?", "markdown"), cell("YOUR ANSWER HERE", "markdown")], "missing"),
        ([written("YOUR ANSWER HERE\nIt is even.")], "unscored"),
        ([written("YOUR ANSWER HERE"), cell("It is even.", "markdown")], "unscored"),
        ([written("It is even."), written("YOUR ANSWER HERE")], "unscored"),
        ([], "unscored"),
    ],
)
def test_only_an_untouched_answer_gets_zero_with_no_person(graded_by, cells, status):
    result = graded_by(document(cell("Why?", "markdown"), written("Because.")), document("n = 6", *cells))
    assert (check(result, "why").status, result.final) == (status, status == "missing")


def test_verify_names_a_test_with_no_points_whatever_the_schema(tmp_path):
    free = nbgrader_cell("assert n == 6", "free", grade=True, schema_version="3")
    done = run("verify", write(tmp_path, {"hw.ipynb": document(answer(marked("n = 6\n")), free)}))
    assert "worth nothing in hw.ipynb: free." in done.stdout
