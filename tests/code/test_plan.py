import pytest

from grader.code.index import NameIndex
from grader.code.plan import Planner
from grader.code.statements import split_statements
from grader.files.notebooks import Cell


def plans(*cells):
    statements = split_statements([Cell(number, source) for number, source in enumerate(cells, 1)])
    found = Planner(NameIndex(statements)).plans("g")
    return [[statement.cell.number for statement in plan.statements] for plan in found]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["import a", "import b", "plot()", "def g(): return a.x", "g()"], [[1, 4]]),
        (["k = 1", "k = 2", "def g(): return k", "k = 3"], [[2, 3]]),
        (["def g(): return h() + m.pi + EPS", "def h(): pass", "import m", "EPS = 1e-9"], [[1, 2, 3, 4]]),
        (["def g(): return w", "model = g()", "w = model.w"], [[1]]),
        (["d = {}", "d['a'] = 1", "d.update(b=2)", "def g(): return d"], [[1, 2, 3, 4]]),
        (["import p", "p.plot()", "def g(): return p"], [[1, 3]]),
        (["class g: pass", "def m(self): pass", "g.m = m"], [[1, 2, 3]]),
        (["from math import *", "def g(): return sin(1)"], [[1, 2]]),
        (["def s():\n    global K\n    K = 1", "s()", "def g(): return K"], [[1, 2, 3]]),
        (["%%writefile lib.py\nK = 1", "import lib", "def g(): return lib.K"], [[1, 2, 3]]),
        (["def h(): pass", "def h(:", "def g(): return h()"], [[1, 3]]),
        (["def h(): return 1", "def g(): return h()", "def h(): return 2"], [[1, 2], [1, 2, 3]]),
        (["x = 1"], []),
    ],
)
def test_a_plan_holds_only_what_the_definition_needs(cells, expected):
    assert plans(*cells) == expected


def test_only_the_first_and_the_last_two_distinct_definitions_are_judged():
    assert plans(*(f"def g(): return {n}" for n in (1, 2, 3, 4, 5, 5))) == [[1], [4], [6]]


def test_scratch_lines_do_not_crowd_out_a_definition():
    assert [2] in plans("g = None", "def g(): pass", "g = 1", "g = 2", "g = 3")
