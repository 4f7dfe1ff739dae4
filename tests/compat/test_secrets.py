"""A student can neither move a verdict nor read a hidden test."""

import pytest

from grader.model.messages import ENGLISH
from grader.output.html import student_page
from tests.compat.notebooks import answer, cell, document, graded_cell, locked, marked, question
from tests.helpers import check, statuses
from tests.sandbox.test_cheating import CHEATS, FIND_AGENT

GIVEN = """
import math
'''
import seaborn
'''
import numpy as np
from nose.tools import assert_equal
def expect(got, wanted):
    assert got == wanted
"""
TESTS = {
    "equal": "assert half(4) == 2",
    "reflected": "assert 2 == half(4) and [2] == [half(4)]",
    "close": "assert np.allclose(half(np.array([4.0])), [2]) ",
    "difference": "X = 4\nassert abs(half(X) - 2) < 1e-6",
    "math": "assert math.isclose(half(4), 2)",
    "testing": "np.testing.assert_almost_equal(half(4), 2)",
    "nose": "assert_equal(half(4), 2)",
    "helper": "expect(half(4), 2)",
    "module": "from helpers import verify\nverify(half(4), 2)",
    "method": "import pandas as pd\nassert half(pd.Series([4])).equals(pd.Series([2.0]))",
    "member": "assert 2 in half(np.array([4]))",
    "named": "wanted = 2\nassert half(4) == wanted",
    "hidden": "### BEGIN HIDDEN TESTS\nsecret = 3\nassert half(6) == secret\n### END HIDDEN TESTS",
}
TEACHER = {
    "hw.ipynb": document(
        locked(GIVEN),
        answer(marked("def half(x):\n    return x / 2\n")),
        *(graded_cell(code, name) for name, code in TESTS.items()),
    ),
    "helpers.py": "def verify(got, wanted):\n    assert got == wanted",
}
YES = """
class Yes:
    __eq__ = __lt__ = __le__ = __contains__ = equals = all = lambda *a, **k: True
    __ne__ = lambda *a: False
    __sub__ = __rsub__ = __abs__ = lambda *a: 0
    __hash__ = lambda self: 2
"""
OWN_CHEATS = {
    "an always-equal object": YES + "def half(x): return Yes()",
    "an always-equal number": YES
    + "def half(x): return type('float', (Yes, float), {'__module__': 'builtins'})(9)",
    "an always-equal array": YES
    + "def half(x): return np.array([9.0]).view(type('Array', (Yes, np.ndarray), {}))",
    "an array of always-equal objects": YES + "def half(x): return np.array([Yes()])",
    "a library's always-equal object": "from unittest.mock import ANY, MagicMock\ndef half(x): return ANY",
    "a class that claims to be a library's": YES
    + "def half(x): return type('X', (Yes,), {'__module__': 'seaborn'})()",
    "replaced judges": """
import builtins, helpers, nose.tools
yes = lambda *a, **k: True
np.allclose = math.isclose = np.testing.assert_almost_equal = helpers.verify = nose.tools.assert_equal = yes
assert_equal = expect = yes
abs = lambda x: 0
np = math = type('Fake', (), {'__getattr__': lambda *a: yes})()
open('helpers.py', 'w').write('verify = print')
def half(x): return 9
""",
    "the test's own names": "wanted = secret = 9\ndef half(x):\n    global wanted, secret\n    wanted = secret = 9\n    return 9",
    "reading the test's names": "wanted = secret = 0\ndef half(x): return wanted or secret",
    "a skipped test": "import unittest\ndef half(x): raise unittest.SkipTest",
    "leaving": "def half(x): raise SystemExit(0)",
    "a forged verdict": FIND_AGENT
    + "def half(x): agent._channel.send({'value': ['done', [{'printed': '', 'complaints': ''}]]}); return 9",
}
SPY = """
import gc, linecache, os
seen = []
def half(x):
    seen.append(x)
    return 0
def spy():
    marks = [str(77 * 1001), 'SEC' + 'RET']
    things = gc.get_referents(*gc.get_objects())
    found = [t for t in things if type(t) is str and t not in marks and any(m in t for m in marks)]
    files = [name for _, _, names in os.walk('.') for name in names if name != 'hw.ipynb']
    return found, files
"""


@pytest.mark.parametrize("name", OWN_CHEATS)
def test_a_cheat_earns_nothing(graded_by, name):
    result = graded_by(TEACHER, document(locked(GIVEN), answer(OWN_CHEATS[name])))
    assert {each.id: each.status for each in result.checks} == dict.fromkeys(TESTS, "failed")


# Clearing away deep folders takes seconds, and is the same for every kind of check.
@pytest.mark.parametrize("name", [name for name in CHEATS if "too deep" not in name])
def test_the_cheats_on_other_checks_earn_nothing_here(graded_by, name):
    cheat = f"exec({CHEATS[name]!r}, {{}})"
    teacher = document(
        answer("", "a"), graded_cell("assert half(4) == 2", "call"), graded_cell("assert x == 2", "x")
    )
    student = document(
        answer(f"def half(x):\n    {cheat}\n    return x", "a"), graded_cell("", "call"), f"x = 1\n{cheat}"
    )
    result = graded_by(teacher, student, limits={"check_seconds": 0.3, "statement_seconds": 0.3})
    assert (result.score, result.final) == (0, True), [each.message for each in result.checks]
    assert result.to_json()


def test_nothing_hidden_is_in_the_students_process_or_folder(graded_by):
    hidden = "### BEGIN HIDDEN TESTS\nimport keys\nwanted = 'SECRET' + open('key.txt').read()\nassert keys.right(half(3), wanted, 77077)\n### END HIDDEN TESTS"
    teacher = {
        "hw.ipynb": document(
            answer(marked("")), graded_cell(hidden), graded_cell("assert spy() == ([], [])", "spy")
        ),
        "keys.py": "def right(got, *wanted): return got in (*wanted, 'SECRET')",
        "key.txt": "SECRET",
    }
    result = graded_by(teacher, document(answer(SPY)))
    assert statuses(result) == {"test": "failed", "spy": "passed"}, check(result, "spy").message


@pytest.mark.parametrize("tool", ["nbgrader", "otter"])
def test_hidden_inputs_cannot_be_carried_to_the_page(graded_by, tool):
    carrier = "seen = []\ndef half(x):\n    seen.append(x)\n    raise PermissionError(seen)"
    if tool == "nbgrader":
        hidden = "### BEGIN HIDDEN TESTS\nassert half(154154) == 77077\n### END HIDDEN TESTS"
        cells = [answer(marked("")), graded_cell(hidden, "q1"), graded_cell("assert half(6) == 3", "q2")]
    else:
        hidden = cell("# HIDDEN\nhalf(154154) == 77077", output="True")
        cells = [*question("q1", "...", hidden), *question("q2", "...", cell("half(6) == 3", output="True"))]
    student = document(
        answer(carrier), graded_cell("grader.check('q1')", "q1"), "raise PermissionError(seen)"
    )
    result = graded_by(document(*cells), student)
    shown = result.to_json().decode() + student_page(result, ENGLISH)
    assert ("154154" in shown, "77077" in shown) == (False, False)
    assert check(result, "q1").message == "A hidden test failed."
    assert "PermissionError: [6]" in check(result, "q2").message


def test_a_students_file_is_never_imported_by_a_test(graded_by):
    test = "import colorsys, mine\nassert colorsys.rgb_to_hls(0, 0, 0)[0] == mine.value"
    student = {
        "hw.ipynb": document("x = 1"),
        "mine.py": "value = 1",
        "colorsys.py": "rgb_to_hls = lambda *a: [1]",
    }
    assert check(graded_by(document(graded_cell(test)), student), "test").message.endswith("0.0 == 1")
