"""An error in the teacher's code costs the student nothing, and a student cannot bring one about."""

import threading

import pytest

from tests.helpers import ids, judged, notebook

CALLS_BACK = "def apply(f, x): return f(x)"
MULTIPLIES = "expect_same(student.apply(lambda x: x[0] * x[1], [3, 3]), 9)"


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


def test_the_reference_shows_that_a_callback_is_broken_on_computed_arguments(tmp_path):
    code = "def apply(f, x): return f(x + 1)"
    body = "expect_same(student.apply(lambda x: x.no_such(), 3), 16)"
    assert outcome(tmp_path, body, code, code) == ("unscored", "assignment", [])


def test_the_reference_shows_that_a_callback_was_given_the_wrong_value(tmp_path):
    body = "expect_same(student.apply(lambda x: x**2, [3]), 9)"
    reference = "def apply(f, x): return f(x[0])"
    assert outcome(tmp_path, body, CALLS_BACK, reference) == ("failed", None, [])


@pytest.mark.parametrize("reference", [None, CALLS_BACK])
@pytest.mark.parametrize("call", ["f()", "f(x, x)", "f(x) + f(0)"])
def test_a_callback_that_the_student_plainly_misuses_fails_them(tmp_path, call, reference):
    assert outcome(tmp_path, MULTIPLIES, f"def apply(f, x): return {call}", reference) == ("failed", None, [])


@pytest.mark.parametrize(("reference", "flags"), [(None, ["check_raised"]), (CALLS_BACK, [])])
@pytest.mark.parametrize("call", ["f('text')", "f(None)", "f(f)", "f(x[:1])"])
def test_bad_arguments_fail_and_are_flagged_if_no_reference_confirms_it(tmp_path, call, reference, flags):
    assert outcome(tmp_path, MULTIPLIES, f"def apply(f, x): return {call}", reference) == (
        "failed",
        None,
        flags,
    )


@pytest.mark.parametrize(("helper", "status"), [("x[0]", "failed"), ("2 * x", "passed")])
def test_a_working_helper_that_raises_leaves_the_verdict_to_the_students_own(tmp_path, helper, status):
    checks = """
    @check(needs="f", points=1, working={"double": lambda x: x[0]})
    def f(student):
        expect_same(student.f(3), 6)
    """
    result = judged(tmp_path, checks, f"def double(x): return {helper}", "def f(x): return double(x)")
    assert result.checks[0].status == status


@pytest.mark.parametrize(
    ("callback", "argument"), [("sum(1 for _ in range(n))", "10**15"), ("np.ones(n).sum()", "10**9")]
)
def test_a_callback_cannot_be_made_to_hang_or_fill_the_grader(tmp_path, callback, argument):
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
