import json

import pytest

from tests.helpers import (
    RIGHT_GRAD_F,
    WRONG_GRAD_F,
    check,
    graded,
    ids,
    judged,
    linear,
    losses,
    notebook,
    run,
    write,
)


@pytest.mark.parametrize(
    ("cells", "counted"), [((RIGHT_GRAD_F, WRONG_GRAD_F), 1), ((WRONG_GRAD_F, RIGHT_GRAD_F), 2)]
)
def test_the_best_definition_counts_and_a_disagreement_is_flagged(tmp_path, cells, counted):
    result = graded(tmp_path, notebook(*cells))
    assert (check(result, "grad_f").status, check(result, "grad_f").place.cell) == ("passed", counted)
    assert ids(result.flags) == ["definitions_disagree"]
    assert f"cell {counted}" in result.notes[0].message


def test_an_error_is_shown_with_its_cell_and_with_what_caused_it(tmp_path):
    result = check(graded(tmp_path, notebook("K = 1 / 0", "def grad_f(r):\n    return K * r")), "grad_f")
    assert (result.status, result.place.cell, result.place.line) == ("failed", 2, 2)
    assert "NameError" in result.message
    assert "cell 1, line 1: ZeroDivisionError" in result.message


def test_no_check_sees_what_another_left(tmp_path):
    vandal = "np.dot = np.exp = None; np.seterr(all='raise'); __import__('operator').index = None; __import__('builtins').range = None; return np.sin(2 * r)"
    victim = (
        "    for number in",
        "    batch_size = __import__('operator').index(batch_size)\n    for number in",
    )
    assert losses(graded(tmp_path, linear(("return 2 * np.sin(r) * np.cos(r)", vandal), victim))) == {}


def test_the_same_code_gets_the_same_result_and_other_code_other_inputs(tmp_path):
    first, again, other = (
        graded(tmp_path, linear(("2 * self.l2", "self.l2"), after=[note])) for note in ("# a", "# a", "# b")
    )
    assert first == again
    assert check(first, "elastic_get_grad").snippet != check(other, "elastic_get_grad").snippet


def test_full_lists_failing_cells_as_notes_and_changes_no_score(tmp_path):
    cells = (RIGHT_GRAD_F, "!pip install nothing\nopen('absent.csv')", "x = ", "y = 1")
    result = graded(tmp_path, notebook(*cells), full=True)
    assert [(note.id, note.place.cell) for note in result.notes] == [("cell_fails", 2), ("cell_fails", 3)]
    assert result.score == 1


def test_full_runs_cells_as_jupyter_does(tmp_path):
    cells = (
        RIGHT_GRAD_F,
        "%matplotlib inline\n1 + 1",
        "assert _ == 2\n1 / 0\nlater = 1",
        "later",
        "while True: pass",
        "1",
    )
    notes = graded(tmp_path, notebook(*cells), full=True, limits={"statement_seconds": 3}).notes
    assert [(note.place.cell, note.place.line) for note in notes] == [(3, 2), (4, 1), (5, 1)]


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("import absent_one\ndef grad_f(r):\n    return absent_one.grad(r)", "unscored"),
        ("def grad_f(r):\n    from absent_one import grad\n    return grad(r)", "unscored"),
        ("import absent_one\ndef grad_f(r):\n    return r", "failed"),
        ("import absent_one, math\ndef grad_f(r):\n    return math.sqrt(r)", "failed"),
        ("def grad_f(r):\n    import absent_one\n    return r", "failed"),
        ("def grad_f(r):\n    import absent_one\n    return 2", "passed"),
        (
            "try:\n    from absent_one import two\nexcept ImportError:\n    two = 2\ndef grad_f(r):\n    return two",
            "passed",
        ),
        ("from absent_one import *\ndef grad_f(r):\n    return grad(r)", "unscored"),
        ("import not_allowed\ndef grad_f(r):\n    return not_allowed.grad(r)", "failed"),
        ("def grad_f(r):\n    raise ModuleNotFoundError('No module', name='absent_one')", "failed"),
        ("import sys\ndef grad_f(r):\n    sys.modules['scipy'] = None\n    import scipy", "failed"),
    ],
)
def test_only_a_confirmed_absent_package_leaves_a_check_unscored(tmp_path, code, status):
    checks = "from grader import check, expect_close\n@check(needs='grad_f')\ndef grad_f(student, rng):\n    expect_close(student.grad_f(1), 2)"
    folder = write(
        tmp_path / "hw",
        {"assignment.toml": 'packages = ["absent_one", "scipy"]\n[checks]\ngrad_f = 1', "checks.py": checks},
    )
    result = graded(tmp_path, notebook(code), assignment=folder)
    assert (result.checks[0].status, "it needs absent_one" in result.checks[0].message) == (
        status,
        status == "unscored",
    )


@pytest.mark.parametrize(
    ("call", "status"),
    [("pd.DataFrame().to_hdf('a.h5', key='a')", "unscored"), ("__import__('tables')", "failed")],
)
def test_so_does_one_that_a_library_loads(tmp_path, call, status):
    checks = "@check(needs='f', points=1)\ndef f(student): student.f()"
    assert judged(tmp_path, checks, f"import pandas as pd\ndef f(): {call}").checks[0].status == status


def test_a_cold_kernel_gives_the_same_record_as_a_forked_one(tmp_path):
    path = write(tmp_path, {"s.ipynb": linear(("2 * self.l2", "self.l2"))}) / "s.ipynb"
    forked, cold = (
        json.loads(run(path, "--json", GRADER_KERNEL_START=how).stdout) for how in ("fork", "cold")
    )
    assert (cold, cold["score"]) == (forked, 8)
