"""What a task's text says decides which differences are mistakes, and the report says what it cannot check."""

import pytest

from grader.code.statements import given_statements
from grader.derive.checks.bans import LOOPS, first_breach
from tests.helpers import check, write


def task(header, docstring, answer, *calls):
    return (
        f'{header}\n    """{docstring}"""\n    ### BEGIN SOLUTION\n    {answer}\n    ### END SOLUTION\n'
        + "\n".join(calls)
    )


X = "np.array([1.5, -2.0, 4.0, 0.25], 'float32')"
CELLS = [
    "import numpy as np",
    task(
        "def spread(x):",
        "Return the variance. Do not use np.var or any loops.",
        "return ((x - x.mean()) ** 2).mean()",
        f"spread({X})",
    ),
    task(
        "def halved(x):",
        "Half of x, in the same dtype as x. Do not modify the input.",
        "return x / 2",
        f"halved({X})",
    ),
    task("def doubled(x):", "Twice x. Use only one operator.", "return x * 2", f"doubled({X})"),
    task("def positives(x):", "Count them, as a Python int.", "return int((x > 0).sum())", f"positives({X})"),
    task("def powers(x):", "The first three powers.", "return np.stack([x, x**2, x**3])", f"powers({X})"),
    task("def waves(x):", "Returns shape (2, N).", "return np.stack([np.sin(x), np.cos(x)])", f"waves({X})"),
    task("def top(x):", "Returns the largest, a single number.", "return x.max(), x.sum()", f"top({X})"),
    task("def added(x):", "The sum. Never call `sum`.", "return np.sum(x)", f"added({X})"),
    "raw = np.arange(9000) % 7\n### BEGIN SOLUTION\nmarks = raw * 1.5\n### END SOLUTION\nprint(marks)",
]
VARIANCE = "return ((x - x.mean()) ** 2).mean()"
LOOP = (VARIANCE, "return np.mean([(each - x.mean()) ** 2 for each in x])")


def verdicts(result):
    return {each.id: (each.status, each.mistake) for each in result.checks if each.status != "passed"}


def test_a_difference_is_judged_by_what_the_text_says(lesson_of):
    result = lesson_of(CELLS).grade(
        (VARIANCE, "return x.var()"),
        ("x / 2", "x.astype('float32') / 2"),
        ("x * 2", "x.astype(float) * 2"),
        ("int((x > 0).sum())", "np.array((x > 0).sum())"),
        ("x**3])", "x**3]).T"),
        ("np.cos(x)])", "np.cos(x)]).T"),
        ("x.max(), x.sum()", "x.max()"),
        ("raw * 1.5", "(raw * 1.5).reshape(-1, 1)"),
    )
    assert verdicts(result) == {
        "spread": ("unscored", "banned_call"),
        "halved": ("failed", "other_dtype"),
        "positives": ("failed", "array_for_number"),
        "powers": ("unscored", "other_layout"),
        "waves": ("failed", "wrong_shape"),
        "top": ("unscored", "other_parts"),
    }
    assert str(check(result, "spread").title) == "Return the variance."


def test_a_hint_about_return_is_given_only_where_one_may_be_missing(lesson_of):
    result = lesson_of(CELLS).grade(
        ("return x / 2", "y = x / 2"),
        ("return x * 2", "y = print(x * 2)\n    return y"),
        ("raw * 1.5", "print(raw * 1.5)"),
        (VARIANCE, "var = ((x - x.mean()) ** 2).mean()\n    return var"),
    )
    assert {each.id for each in result.checks if each.mistake == "returns_none"} == {
        "halved",
        "doubled",
        "marks",
    }
    assert {each.id for each in result.checks if each.hint} == {"halved"}
    assert check(result, "spread").status == "passed"


@pytest.mark.parametrize(
    ("answer", "lost"),
    [
        ("", {"spread": ("unscored", "uses_loop")}),
        ("accept", {}),
        ("reject", {"spread": ("failed", "uses_loop")}),
    ],
)
def test_a_broken_ban_waits_for_the_teachers_answer(lesson_of, answer, lost):
    lesson = lesson_of(CELLS)
    rules = (lesson.folder / "tasks.toml").read_text()
    write(lesson.folder, {"tasks.toml": rules + f'\n[all.answers]\nuses_loop = "{answer}"\n' * bool(answer)})
    try:
        assert verdicts(lesson.grade(LOOP)) == lost
    finally:
        write(lesson.folder, {"tasks.toml": rules})


@pytest.mark.parametrize(
    ("ban", "code", "is_broken"),
    [
        ("np.var", "from numpy import var\ndef f(x): return var(x)", True),
        ("np.var", "def var(x): return 0\ndef f(x): return var(x)", False),
        ("sklearn", "from sklearn.metrics import r2_score as r\ndef f(x): return r(x, x)", True),
        ("sklearn", "def f(x):\n import sklearn.metrics as m\n return m.r2_score(x, x)", True),
        ("sklearn", "import sklearn\ndef f(x): return x", False),
        (LOOPS, "def own(x): return [y for y in x]\ndef f(x): return own(x)", True),
        (LOOPS, "def other_task(x): return [y for y in x]\ndef f(x): return other_task(x)", False),
    ],
)
def test_a_ban_is_followed_into_imports_and_helpers(ban, code, is_broken):
    assert bool(first_breach([ban], "f", given_statements(code), ["other_task"])) == is_broken


def test_the_report_marks_a_task_whose_cases_prove_little(lesson_of):
    summary = lesson_of(
        [task("def is_text(x):", "Tell.", "return isinstance(x, str)", "is_text(None)")]
    ).summary
    assert summary.startswith("! is_text")
    assert "So few cases prove little" in summary


def test_the_report_names_each_rule_that_is_not_checked(lesson_of):
    summary = lesson_of(CELLS).summary
    assert [line.split()[1] for line in summary.split("\n") if line[0] == "!"] == ["doubled", "top", "added"]
    assert 'not checked: "Use only one operator."' in summary
    assert 'not checked: "Never call `sum`."' in summary
    assert 'something else than the text says: "Returns the largest, a single number."' in summary
