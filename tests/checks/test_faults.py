"""An error in the teacher's code costs the student nothing, and a student cannot bring one about."""

import pytest

from tests.helpers import ids, judged, notebook

CALLS_BACK = "def apply(f, x): return f(x)"


def outcome(tmp_path, body, code, reference=None):
    checks = f"@check(needs='apply', points=1)\ndef apply(student):\n    {body}"
    files = {"reference.ipynb": notebook(reference)} if reference else {}
    result = judged(tmp_path, checks, code, files=files, limits={"check_seconds": 1})
    return result.checks[0].status, result.checks[0].cause, ids(result.flags)


@pytest.mark.parametrize("reference", [None, CALLS_BACK])
@pytest.mark.parametrize(
    "callback", ["np.sqaure(x)", "misspelt", "1 / 0", "{}['key']", "x.no_such()", "x + 'a'"]
)
def test_an_error_in_a_callback_is_the_assignments(tmp_path, callback, reference):
    body = f"expect_same(student.apply(lambda x: {callback}, 3), 9)"
    assert outcome(tmp_path, body, CALLS_BACK, reference) == ("unscored", "assignment", [])


@pytest.mark.parametrize("reference", [None, CALLS_BACK])
@pytest.mark.parametrize(
    "call", ["f()", "f(x, x)", "f('text')", "f(None)", "f(f)", "f(x[:1])", "f(x) + f(0)"]
)
def test_a_callback_that_the_student_misuses_fails_them(tmp_path, call, reference):
    body = "expect_same(student.apply(lambda x: x[0] * x[1], [3, 3]), 9)"
    assert outcome(tmp_path, body, f"def apply(f, x): return {call}", reference) == ("failed", None, [])


@pytest.mark.parametrize(
    ("callback", "argument"), [("sum(1 for _ in range(n))", "10**15"), ("np.ones(n).sum()", "10**9")]
)
def test_a_callback_cannot_be_made_to_hang_or_fill_the_grader(tmp_path, callback, argument):
    import threading

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("the guard needs the main thread")
    body = f"expect_same(student.apply(lambda n: {callback}, 3), 3)"
    assert outcome(tmp_path, body, f"def apply(f, x): return f({argument})") == ("failed", None, [])


@pytest.mark.parametrize("credit", ["50", "-1", "float('nan')", "'half'"])
def test_a_credit_outside_0_to_1_is_the_assignments(tmp_path, credit):
    body = f"raise Mistake('x', 'Wrong.', credit={credit})"
    assert outcome(tmp_path, body, CALLS_BACK) == ("unscored", "assignment", [])


@pytest.mark.parametrize(
    ("reference", "verdict"),
    [
        ("def apply(): return {'loss': 1}", ("failed", None, ["check_raised"])),
        ("def apply(): return {'cost': 1}", ("unscored", "assignment", [])),
        (None, ("failed", None, ["check_raised"])),
    ],
)
def test_the_reference_tells_whose_fault_an_unusable_answer_is(tmp_path, reference, verdict):
    body = "assert read(student.apply())['loss'] == 1"
    assert outcome(tmp_path, body, "def apply(): return {'cost': 1}", reference) == verdict
