"""A snippet is run where the student would paste it, and must show the failure beside the expected value."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from grader.checks.comparison import Comparison
from grader.feedback import literals
from tests.helpers import assignment, check, graded, linear, notebook, run, shown_by, write


def shown(folder, checks, *cells, files=()):
    own = assignment(folder, checks, files=files)
    result = graded(folder, notebook(*cells), assignment=own).checks[0]
    assert max(map(len, result.snippet.splitlines())) <= 120
    return " ".join(shown_by(result.snippet, notebook(*cells), own).split())


def one_check(body, settings=""):
    lines = "".join(f"\n    {line}" for line in body)
    return f'@check(needs="f", points=1, {settings})\ndef f(student, reference):{lines}'


@pytest.mark.parametrize(
    ("body", "code", "output"),
    [
        (["expect_same(student.f(3), [0, 1, 2])"], "def f(n): yield from range(1, n)", "Expected: [0, 1, 2] Yours: [1, 2]"),
        (["expect_unchanged(student.f([2, 1]))"], "def f(xs): xs.sort()", "Expected: [2, 1] Yours: [1, 2]"),
        (["expect_same(student.f(0), 7)"], "def f(x): return 1 / x", "Expected: 7 ZeroDivisionError: division by zero"),
        (["expect_same(student.f(x=2), 4)"], "def f(renamed): return renamed", "Expected: 4 Yours: 2"),
        (["k = 2", "answer = student.f(lambda x: k * x)", "k = 5", "expect_same(answer, 6)"], "def f(g): return g(1)", "Expected: 6 Yours: 2"),
        (["def secret(x): return x + 10", "expect_same(student.f(secret), 0)"], "def f(g): return g(1) + g(2)", "Expected: 0 Yours: 23"),
        (["expect_same(student.f(iter([1, 2])), 0)"], "def f(xs): return sum(xs)", "Expected: 0 Yours: 3"),
        (["stack = student.f()", "stack.append(1)", "student.f().append(9)", "expect_same(stack.count(1), 2)"], "def f(): return []", "Expected: 2 Yours: 1"),
        (["a, b = student.f(1)", "expect_same(b.get(5), 0)"], "class B:\n    def get(self, x): return x\ndef f(x): return x, B()", "Expected: 0 Yours: 5"),
        (["with expecting([2, 1], example=True):", "    assert len(student.f([1, 2])) == 2"], "def f(xs): return xs[1:]", "Expected, for example: [2, 1] Yours: [2]"),
    ],
    ids=["generator", "changed argument", "crash", "renamed parameter", "lambda", "function", "iterator", "state", "inner object", "property"],
)  # fmt: skip
def test_a_snippet_shows_the_failure(tmp_path, body, code, output):
    assert shown(tmp_path, one_check(body), code) == output


def test_the_snippet_on_a_russian_page_prints_russian_in_jupyter(tmp_path):
    code = "def f(x): return x"
    assignment(tmp_path, one_check(["expect_same(student.f(3), 7)"]))
    write(tmp_path, {"a.ipynb": notebook(code)})
    run("a.ipynb", "--assignment", "hw", "--lang", "ru", "--html", "a.html", cwd=tmp_path)
    snippet = BeautifulSoup((tmp_path / "a.html").read_bytes(), "html.parser").select("details pre")[-1].text
    ran = NotebookClient(new_notebook(cells=[new_code_cell(code), new_code_cell(snippet)])).execute()
    printed = "".join(each.text for each in ran.cells[1].outputs)
    assert re.fullmatch(r"[А-я ]+:\s+7\s+[А-я ]+:\s+3\s+", printed)


def test_a_snippet_repeats_what_a_working_helper_answered_and_holds_none_of_its_code(tmp_path):
    checks = one_check(["expect_same(student.f(3), 7)"], 'working={"double": lambda x: x + x}')
    cells = ("def double(x): return 0", "def f(x): return double(x) - 1")
    assert shown(tmp_path, checks, *cells) == "Expected: 7 Yours: 5"
    assert "x + x" not in graded(tmp_path, notebook(*cells), assignment=tmp_path / "hw").checks[0].snippet


def test_a_snippet_uses_the_students_own_helpers_where_they_are_right(tmp_path):
    result = graded(tmp_path, linear(("self.w - lr", "self.w + lr")))
    assert "model.fit(" in check(result, "logreg_fit").snippet
    assert "Mock" not in check(result, "logreg_fit").snippet


def test_a_snippet_does_not_give_away_the_value_of_a_variable(tmp_path):
    checks = '@check(needs="ranks", points=1)\ndef ranks(student): expect_same(student.ranks, [31, 41, 59])'
    assert shown(tmp_path, checks, "ranks = [0, 0, 0]") == "Yours: [0, 0, 0]"


SINGLE = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=200) | st.dates()
ARRAYS = st.lists(st.floats(width=32), max_size=60).map(
    lambda each: np.array(each, np.float32).reshape(-1, 1)
)
TABLES = st.lists(st.integers(-9, 9), min_size=1, max_size=40).map(
    lambda each: pd.DataFrame(
        {"n": each, "day": pd.to_datetime(each, unit="D"), "kind": pd.Categorical(map(str, each))},
        index=[f"row {number}" for number in range(len(each))],
    )
)


@given(
    st.recursive(
        SINGLE | ARRAYS | TABLES,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text("ab", max_size=9), inner),
        max_leaves=8,
    )
)
def test_a_value_is_written_in_short_lines_that_give_it_again(value):
    lines = list(literals.laid_out(literals.literal(value)))
    assert max(map(len, lines)) <= literals.WIDTH
    again = eval("\n".join(lines), {"np": np, "pd": pd, "datetime": datetime})
    assert Comparison(tolerance=1e-12).is_same(again, value)
