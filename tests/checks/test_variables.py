"""Variables as they stand after the notebook ran, and the rule that skipping a statement costs no point."""

import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.code.program import Program
from grader.code.skipping import Skipping
from grader.model.settings import Limits
from tests.helpers import check, judged, losses, notebook, statuses

ANSWER_IS_TWO = "@check(needs='answer', points=1)\ndef choice(student):\n    expect_same(student.answer, 2)"


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        (["answer = 1", "answer = 2"], "passed"),
        (["answer = 1", "answer = 2", "answer = 3"], "failed"),
        (["answer = []", "for _ in 'ab': answer.append(1)", "answer = len(answer)"], "passed"),
        (["def pick():\n    global answer\n    answer = 2", "(lambda: pick())()"], "passed"),
        (["exec('answer = 2')"], "passed"),
        (["def two(): return 2", "def two(:", "answer = two()"], "passed"),
        (["@(lambda f: 2)\ndef answer(): return 0", "@(lambda f: 3)\ndef answer(): return 0"], "failed"),
        (
            [
                "from os import R_OK as answer",
                "from os import W_OK as answer",
                "from os import X_OK as answer",
            ],
            "failed",
        ),
        (["answer = # your answer"], "missing"),
        (["raise NotImplementedError", "print(answer)"], "missing"),
    ],
)
def test_a_variable_has_one_value_its_last(tmp_path, cells, status):
    assert statuses(judged(tmp_path, ANSWER_IS_TWO, *cells)) == {"choice": status}


@pytest.mark.parametrize(
    "thread", ["", "import threading; threading.Thread(target=threading.Event().wait).start()"]
)
def test_each_check_gets_the_state_that_the_notebook_left(tmp_path, thread):
    checks = """
    @check(needs="model", points=1)
    def first(student):
        expect_same(student.model.predict([[3.0]]), [6.0])
        student.model.fit([[0], [1]], [0, 0])

    @check(points=1)
    def second(student):
        expect_same(student.model.coef_, [2.0])
        expect_same(student.table.shape, (1, 1))
    """
    cells = (
        "import pandas as pd\nfrom sklearn.linear_model import LinearRegression\nmodel = LinearRegression()",
        "model.fit([[0], [1]], [0, 2])\ntable = pd.DataFrame({'a': [1, None]})\ntable.dropna(inplace=True)",
    )
    assert losses(judged(tmp_path, checks, *cells, thread)) == {}


def test_the_error_that_spoiled_a_variable_is_named(tmp_path):
    result = judged(tmp_path, ANSWER_IS_TWO, "answer = 0", "step = 1 / 0", "answer = answer + step")
    assert "cell 2, line 1: ZeroDivisionError" in check(result, "choice").message


def test_a_variable_that_an_absent_package_spoiled_is_unscored(tmp_path):
    cells = ("import boosted", "answer = [0]", "answer.append(boosted.two())")
    assert statuses(judged(tmp_path, ANSWER_IS_TWO, *cells, settings="packages = ['boosted']")) == {
        "choice": "unscored"
    }


def test_variables_outlive_a_notebook_that_runs_out_of_time(tmp_path):
    result = judged(
        tmp_path, ANSWER_IS_TWO, "answer = 2", *["while True: pass"] * 9, limits={"submission_seconds": 0.5}
    )
    assert losses(result) == {}


@pytest.mark.parametrize(
    "cells",
    [
        ["T = {}", "def fill(t): t['k'] = 7", "def f(): return T['k']", "fill(T)"],
        ["def f(seen=[]):\n    seen.append(1)\n    return len(seen)", "for _ in range(6): f()"],
        ["class A: k = 0", "def f(): return A.k", "alias = A", "alias.k = 7"],
        ["def f(): return int(open('k.txt').read())", "print(7, file=open('k.txt', 'w'), flush=True)"],
        [
            "import numpy as np",
            "def f(): return int(np.random.randint(10**9) == 209652396) * 7",
            "np.random.seed(0)",
        ],
        ["import decimal", "def f(): return decimal.getcontext().prec", "decimal.getcontext().prec = 7"],
        ["def f(): pass", "globals()['f'] = lambda: 7"],
        ["def make(): return lambda: 7", "f = make()"],
    ],
)
def test_a_function_that_is_right_only_after_other_statements_passes(tmp_path, cells):
    checks = "@check(needs='f', points=1)\ndef f(student):\n    expect_same(student.f(), 7)"
    assert losses(judged(tmp_path, checks, *cells)) == {}


def test_a_wrong_function_that_nothing_else_bears_on_runs_alone(tmp_path):
    checks = "@check(needs='f', points=1)\ndef f(student):\n    expect_same(student.f(), 7)"
    result = judged(
        tmp_path, checks, "import numpy as np", "K = 2", "np.ones(3).sum()", "def f(): return np.abs(K)"
    )
    assert (result.score, result.cells_run) == (0, [1, 2, 4])


DEFINITIONS = [
    *(
        f"def f(): return {body}"
        for body in ("K", "len(L)", "g()", "C.n", "C().get()", "D.get('k')", "o.n", "math.tau", "f.n")
    ),
    "def f(seen=[]):\n    seen.append(1)\n    return len(seen)",
    "f = lambda: K + 1",
]
START = [
    "import math",
    "K = 1",
    "L = []",
    "D = {}",
    "def g(): return K",
    "class C:\n    n = 1\n    def get(self): return self.n",
    "o = C()",
]
OTHERS = [
    *START,
    *(
        "K = 2",
        "K += 1",
        "for K in range(5): pass",
        "del K",
        "(K := 9)",
        "def g(): return 5",
        "g = lambda: len(L)",
    ),
    *("L.append(1)", "M = L", "M.append(2)", "(lambda a: a.append(3))(L)", "D['k'] = 4", "D.update(k=5)"),
    *(
        "def bump():\n    global K\n    K = 7",
        "bump()",
        "h = bump",
        "h()",
        "exec('K = 8')",
        "globals().update(K=6)",
    ),
    *(
        "C.n = 2",
        "E = C",
        "E.n = 3",
        "setattr(C, 'n', 4)",
        "o.n = 5",
        "type(o).n = 6",
        "C.get = lambda self: 7",
    ),
    *(
        "def change(c):\n    c.n = 8",
        "change(C)",
        "change(o)",
        "change(f)",
        "f.n = 9",
        "f()",
        "1 / 0",
        "unused = 3",
    ),
    *("m = math", "m.tau = 1", "f = (lambda old: lambda: [old()])(f)"),
]
NOTEBOOKS = st.builds(
    lambda before, definition, after: [*START, *before, definition, *after],
    st.lists(st.sampled_from(OTHERS), max_size=3),
    st.sampled_from(DEFINITIONS),
    st.lists(st.sampled_from(OTHERS), max_size=4),
)


def answer_after(cells):
    """What `f()` gives in plain Python, or None."""
    import math

    namespace, tau = {}, math.tau
    try:
        for cell in cells:
            with contextlib.suppress(Exception):
                exec(cell, namespace)
        return namespace["f"]()
    except Exception:
        return None
    finally:
        math.tau = tau


@settings(max_examples=1500)
@given(NOTEBOOKS)
def test_where_skipping_is_said_not_to_matter_it_does_not(cells):
    source = Program({"a.ipynb": notebook(*cells)}, "a.ipynb", Limits()).main
    plan = source.planner.plans("f")[-1]
    if not Skipping(source.statements).may_matter(plan) and answer_after(cells) is not None:
        assert answer_after([statement.code for statement in plan.statements]) == answer_after(cells)


@pytest.mark.parametrize("seed", range(25))
def test_whatever_a_run_in_order_earns_is_given(tmp_path, seed):
    chance, cells = random.Random(seed), []
    while answer_after(cells) is None:
        cells = [*START, *chance.sample(OTHERS, 3), chance.choice(DEFINITIONS), *chance.sample(OTHERS, 8)]
    checks = (
        f"@check(needs='f', points=1)\ndef f(student):\n    expect_same(student.f(), {answer_after(cells)!r})"
    )
    assert losses(judged(tmp_path, checks, *cells)) == {}
