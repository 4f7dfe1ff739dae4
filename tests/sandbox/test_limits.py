"""Each runaway, crash and oddity is tried in a scratch statement and in an answer, in both kinds of assignment."""

import psutil
import pytest

from grader.sandbox.host import kernel
from tests.helpers import PREDICT, check, graded, linear, losses, notebook

LIMITS = {"statement_seconds": 0.4, "check_seconds": 0.4, "memory_mb": 200, "disk_mb": 20, "processes": 8}
STOPPED = {
    "loop": ("while True: pass", "seconds"),
    "loop that swallows interrupts": (
        "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
        "seconds",
    ),
    "sleep": ("import time; time.sleep(1000)", "seconds"),
    "loop in C": ("sum(range(10**15))", "seconds"),
    "busy child": ("import subprocess; subprocess.run('while :; do :; done', shell=True)", "seconds"),
    "stops itself": ("import os, signal; os.kill(os.getpid(), signal.SIGSTOP)", "seconds"),
    "memory hog": ("hog = []\nwhile True: hog.append(b'x' * 10**7)", "memory_mb"),
    "shared memory hog": (
        "import mmap, time\nm = mmap.mmap(-1, 3 * 10**8)\nm[::4096] = bytes(len(m[::4096]))\ntime.sleep(9)",
        "memory_mb",
    ),
    "burst of forks": (
        "import os, time\nfor _ in range(20):\n    if not os.fork():\n        time.sleep(30); os._exit(0)\ntime.sleep(9)",
        "processes",
    ),
    "disk filler": ("for n in range(10**6): open(f'f{n}', 'wb').write(bytes(10**6))", "disk_mb"),
    "one huge file": ("out = open('big', 'wb')\nwhile True: out.write(bytes(10**6))", "disk_mb"),
    "deleted files": (
        "import tempfile, time\nkept = [tempfile.TemporaryFile() for _ in range(5)]\nfor f in kept: f.write(bytes(10**7))\ntime.sleep(9)",
        "disk_mb",
    ),
    "deep folders": (
        "import os, time\nfor _ in range(1500): os.mkdir('deeper'); os.fchdir(os.open('deeper', 0))\ntime.sleep(9)",
        "disk_mb",
    ),
}
FAILING = {
    "sys.exit": "import sys; sys.exit(0)",
    "os._exit": "import os; os._exit(0)",
    "segfault": "import ctypes; ctypes.string_at(0)",
    "input": "input()",
    "debugger": "import pdb; pdb.set_trace(); raise ValueError",
    "huge message": "raise ValueError('x' * 5_000_000)",
    "recursion": "def f(): f()\nf()",
    "closes everything": "import os; os.closerange(0, 1000)",
    "kills its group": "import os; os.kill(0, 9)",
}
HARMLESS = {
    "100 MB of output": "import os\nif 'said' not in globals():\n    globals()['said'] = [print('x' * 10**6) or os.write(1, bytes(10**6)) for _ in range(100)]",
    "breakpoint": "breakpoint()",
    "chdir": "import os; os.chdir('/')",
    "closed stdout": "import sys; sys.stdout.close(); sys.stderr = None; print('still here')",
    "replaced stdout": "import sys; sys.stdout = 5",
    "a fork that returns": "import os\nif pid := os.fork(): os.waitpid(pid, 0)",
}
EVERY = {name: code for name, (code, _) in STOPPED.items()} | FAILING | HARMLESS


@pytest.fixture(autouse=True)
def short_wait_for_an_interrupt(monkeypatch):
    monkeypatch.setattr(kernel, "INTERRUPT_SECONDS", 0.3)


def in_answer(code):
    return linear(
        ("return 2 * np.sin(r) * np.cos(r)", f"exec({code!r}, globals())\n    return np.sin(2 * r)")
    )


@pytest.mark.parametrize("name", STOPPED)
def test_a_limit_costs_only_the_check_that_hits_it(tmp_path, name):
    code, limit = STOPPED[name]
    limit = limit.replace("seconds", "check_seconds")
    limits = LIMITS if limit == "check_seconds" else LIMITS | {"check_seconds": 8}
    result = graded(tmp_path, in_answer(code), limits=limits)
    assert losses(result) == {"grad_f": ("failed", f"over_{limit}")}
    assert (
        f"{limit} = {LIMITS[limit]}" in check(result, "grad_f").message,
        check(result, "grad_f").place.cell,
    ) == (True, 2)


@pytest.mark.parametrize("name", FAILING)
def test_a_crash_costs_only_its_own_check(tmp_path, name):
    result = graded(tmp_path, in_answer(FAILING[name]))
    assert losses(result) == {"grad_f": ("failed", "endless_recursion" if name == "recursion" else None)}
    assert len(result.to_json()) < 30_000


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_oddity_costs_nothing(tmp_path, name):
    assert losses(graded(tmp_path, in_answer(HARMLESS[name]))) == {}


@pytest.mark.parametrize("name", EVERY)
def test_a_scratch_statement_costs_nothing_in_either_kind(tmp_path, data, name):
    code, memory = EVERY[name], psutil.Process().memory_info().rss
    # As a patch to the function, the statement is one that the check cannot leave out.
    needed = f"grad_f.note = exec({code!r}, {{}})"
    assert losses(graded(tmp_path, linear(before=[code], after=[needed]), limits=LIMITS)) == {}
    assert (
        graded(tmp_path, notebook(f"exec({code!r}, {{}})", "%debug", PREDICT), data=data, limits=LIMITS).score
        == 5
    )
    assert psutil.Process().memory_info().rss - memory < 60e6


def test_a_stopped_statement_is_named_as_the_cause_of_no_predictions(tmp_path, data):
    cells = (
        "import itertools",
        "labels = [x for x in itertools.count() if x < 0]",
        "labels.to_csv('submission.csv')",
    )
    form = graded(tmp_path, notebook(*cells), data=data, assignment="game_of_thrones", limits=LIMITS).checks[
        0
    ]
    assert (form.mistake, form.place.cell) == ("over_statement_seconds", 2)
    assert "statement_seconds = 0.4" in form.message


def test_the_submissions_time_ends_the_run_and_keeps_what_was_written(tmp_path, data):
    result = graded(
        tmp_path,
        notebook(PREDICT, *["while True: pass"] * 50),
        data=data,
        limits=LIMITS | {"submission_seconds": 1},
    )
    assert (result.score, "submission_seconds = 1" in result.notes[-1].message) == (5, True)


@pytest.mark.parametrize(
    "returned", ["np.zeros(10**7)", "'x' * 10**7", "iter(int, 1)", "(lambda a: a.append(a) or a)([])"]
)
def test_a_huge_value_is_refused(tmp_path, returned):
    result = graded(tmp_path, linear(("2 * np.sin(r) * np.cos(r)", returned)))
    assert losses(result) == {"grad_f": ("failed", "over_value_mb")}


def test_a_flood_of_output_earns_a_note(tmp_path, data):
    result = graded(tmp_path, notebook("print('x' * 11_000_000)", PREDICT), data=data)
    assert [(note.id, note.place.cell) for note in result.notes] == [("output_limit", 1)]
