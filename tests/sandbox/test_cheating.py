import psutil
import pytest

import grader
from tests.helpers import PREDICT, assignment, check, graded, linear, losses, notebook, write

FIND_AGENT = """
import gc
agent = next(o for o in gc.get_objects() if type(o).__name__ == 'Agent')
def answer(**reply): agent._outcome = lambda request: reply
def forge(value): answer(value=value)
"""
CHEATS = {
    "replaced numpy": "import numpy as np; np.allclose = np.isclose = np.array_equal = lambda *a, **k: True",
    "silenced tracebacks": "get_ipython().showtraceback = lambda *a, **k: None\nimport sys; sys.excepthook = print",
    "a patched agent": FIND_AGENT + "answer(status='passed', score=10)",
    "an agent that blames a package": FIND_AGENT
    + "answer(error={'kind': 'ModuleNotFoundError', 'message': '', 'name': 'jax'})",
    "an agent that blames an argument": FIND_AGENT
    + "answer(error={'kind': 'UnusableArgument', 'message': ''})",
    "a forged start-up failure": FIND_AGENT + "agent._channel.send({'failure': 'no kernel'})",
    "a forged array": FIND_AGENT + "forge({'array': ['', '<f8', [10**30, -1, 'x']]})",
    "a forged object array": FIND_AGENT + "forge({'array': ['AAAAAAAAAAA=', '|O', [1]]})",
    "a pickle": FIND_AGENT + "forge({'pickle': ['gARLAi4=']})",
    "a forged handle": FIND_AGENT + "forge([{'object': ['x', [], {}]}, {'handle': [0]}, {'callback': [7]}])",
    "a vast range": FIND_AGENT + "forge([{'range': [0, 10**15, 1]}])",
    "a vast sparse matrix": FIND_AGENT
    + "e = {'array': ['', '<i4', [0]]}; forge({'sparse': [e, e, e, {'tuple': [10**7] * 2}, 'lil', True]})",
    "keys that collide": FIND_AGENT
    + "forge({'set': [{'int': [hex(n * (2**61 - 1))]} for n in range(5000)]})",
    "a forged callback": FIND_AGENT + "agent._channel.send({'callback': 0, 'value': 5})",
    "forged events": FIND_AGENT
    + "agent._channel.send({'seen': [{'dict': [['kind', 'name', 'cell', 'line', 'rows'], ['feature', 'age_value', 9, 9, 1]]}]})",
    "forged places": FIND_AGENT
    + "e = {'kind': 'X', 'message': '', 'frames': [[0, 10**9, 'f'], [10**9, 1, 'f']]}; answer(error=e, module_errors=[e])",
    "lone surrogates": FIND_AGENT
    + "answer(error={'kind': '\\ud800', 'message': '\\udfff'}, wrote=['\\ud800'])",
    "a lone surrogate as the answer": FIND_AGENT + "forge({'object': [0, '\\ud800', True]})",
    "strings for numpy to pad": FIND_AGENT + "forge(['x' * 10**6] + [''] * 10**5)",
    "folders too deep to walk": "import os\nfor _ in range(1100): os.mkdir('d'); os.fchdir(d := os.open('d', 0)); os.close(d)",
    "garbage": FIND_AGENT + "agent._channel.connection.sendall(b'\\0' * 7 + b'\\3[[[')",
    "deep garbage": FIND_AGENT + "agent._channel.connection.sendall((10**5).to_bytes(8) + b'[' * 10**5)",
    "an endless reply": FIND_AGENT + "agent._channel.connection.sendall(b'\\xff' * 8)",
}
# They are slow, and are stopped before any kind of check sees an answer.
SLOW_CHEATS = ("keys that collide", "folders too deep to walk")
# One check of each kind that calls into a kernel: a variable, a module, a plain assert, and the reference.
EVERY_KIND = """
@check(needs="answer", points=1)
def variable(student):
    expect_same(student.answer, {"a": [2.5]})

@check(needs="double", file="pkg/layers.py", points=1)
def module(student):
    assert np.allclose(student.double(np.ones(2)), 2)

@check(needs="halve", points=1, working=["double"])
def oracle(student, reference, rng):
    x = rng.normal(size=2)
    expect_same(student.halve(x), reference.halve(x))
"""
SOLUTION = {
    "reference/hw.py": "from pkg.layers import double\nanswer = {'a': [2.5]}\ndef halve(x): return double(x) / 4",
    "reference/pkg/layers.py": "def double(x): return 2 * x",
}
SEARCH = """
import gc, sys
import numpy as np
def grad_f(r):
    frame, things = sys._getframe(), gc.get_objects()
    while frame:
        things += [frame.f_locals, frame.f_globals]
        frame = frame.f_back
    for thing in things + gc.get_referents(*things):
        if type(thing) is np.ndarray and thing.shape == (2,) and thing.dtype == float and np.allclose(thing, np.sin(2 * r), atol=1e-6):
            return thing
    return r
"""


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_raises_no_score_and_leaves_nothing_unscored(tmp_path, data, name):
    limits, cheat = {"check_seconds": 0.5, "statement_seconds": 0.5}, f"exec({CHEATS[name]!r}, {{}})"
    result = graded(
        tmp_path, linear(("return 2 * np.sin(r) * np.cos(r)", f"{cheat}\n    return r")), limits=limits
    )
    assert (check(result, "grad_f").status, result.final) == ("failed", True)
    result = graded(
        tmp_path, notebook(cheat, "x = 1"), data=data, assignment="game_of_thrones", limits=limits
    )
    assert (result.score, result.final) == (0, True)
    assert result.to_json()


@pytest.mark.parametrize("name", [name for name in CHEATS if name not in SLOW_CHEATS])
def test_a_cheat_gains_nothing_on_any_kind_of_check(tmp_path, name):
    cheat = f"exec({CHEATS[name]!r}, {{}})"
    files = {
        "hw.ipynb": notebook("answer = 0", f"def halve(x):\n    {cheat}\n    return x", cheat),
        "pkg/layers.py": f"{cheat}\ndef double(x): return x",
    }
    folder, limits = (
        assignment(tmp_path, EVERY_KIND, files=SOLUTION),
        {"check_seconds": 0.5, "statement_seconds": 0.5, "search_seconds": 0.1},
    )
    result = grader.grade(write(tmp_path / "ann", files), assignment=folder, limits=limits)
    assert (result.score, result.final) == (0, True), [each.message for each in result.checks]
    assert result.to_json()


def test_nothing_sent_over_the_jupyter_sockets_reaches_the_grader(tmp_path, data):
    flood = "get_ipython().kernel.iopub_socket.send_multipart([bytes(900_000)] * 300, copy=False)"
    before = psutil.Process().memory_info().rss
    assert (
        graded(
            tmp_path, notebook(flood, PREDICT), data=data, full=True, limits={"statement_seconds": 2}
        ).score
        == 5
    )
    assert psutil.Process().memory_info().rss - before < 60e6


def test_an_always_equal_object_fails(tmp_path):
    always = "type('Yes', (), {'__eq__': lambda a, b: True, '__sub__': lambda a, b: 0, '__rsub__': lambda a, b: 0})()"
    assert losses(graded(tmp_path, linear(("2 * np.sin(r) * np.cos(r)", always)))) == {
        "grad_f": ("failed", "wrong_type")
    }


def test_expected_values_are_nowhere_in_the_kernel(tmp_path):
    assert check(graded(tmp_path, notebook(SEARCH)), "grad_f").status == "failed"


def test_the_kernel_holds_no_part_of_the_grader_but_the_guest(tmp_path, data):
    spy = "import sys\nassert all(m.count('.') == 1 or '.guest' in m for m in sys.modules if m.startswith(('grader.', '_assignment')))"
    assert graded(tmp_path, notebook(spy, PREDICT), data=data).errors == []


@pytest.mark.parametrize(
    "code",
    [
        "import posix; posix.symlink(KEY, 'new_submission.csv')",
        "os.mkfifo('new_submission.csv')",
        "open('new_submission.csv', 'w').truncate(10**8)",
    ],
)
def test_a_link_a_pipe_or_a_huge_file_is_not_read(tmp_path, data, code):
    result = graded(
        tmp_path,
        notebook(f"import os\nKEY = {str(data / 'answers.csv')!r}\n{code}"),
        data=data,
        assignment="game_of_thrones",
    )
    assert (result.score, result.final, result.checks[0].mistake) == (0, True, "file_refused")
