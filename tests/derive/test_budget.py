"""Deriving stops what is slow, and says so."""

from grader.derive.budget import Budget
from grader.derive.run import derive
from grader.grading.options import Options
from tests.derive.test_finding import marked
from tests.helpers import notebook, write

CELLS = [
    "def fib(n):\n    #<\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n    #>",
    "def spin(x):\n    #<\n    while x:\n        pass\n    #>",
    "fib(5)",
    "weights = [0.5]\nwhile True:\n    weights[0] += 1",
    "spin(True)",
    "#<\ntrained = weights[0] * 2\napart = sum(range(30))\n#>\nprint(trained, apart)",
]


def test_endless_code_is_stopped_and_costs_only_the_tasks_that_need_it(tmp_path):
    solution = write(tmp_path, {"s.ipynb": notebook(*map(marked, CELLS))}) / "s.ipynb"
    chosen = derive(tmp_path / "hw", solution, None, Options(), lambda doing: None, minutes=0.1).chosen
    assert [name for name in chosen if chosen[name].cases] == ["fib", "apart"]
    assert "takes too long" in chosen["trained"].obstacle


def test_a_task_whose_time_is_up_is_noted_and_the_next_gets_its_own(monkeypatch):
    budget = Budget()
    monkeypatch.setattr(Budget, "_now", budget._now)
    budget.begin_stage(10)
    has_time = {}
    for task in budget.shared_among(["quick", "slow", "last"]):
        Budget._now += 30 if task == "slow" else 0.1
        has_time[task] = budget.has_time()
    assert has_time == {"quick": True, "slow": False, "last": True}
    assert budget.cut_short == {"slow"}


def test_a_task_gets_all_of_its_cases_or_none(tmp_path, monkeypatch):
    cells = [marked("def double(x):\n    #<\n    return 2 * x\n    #>"), "double(1.5)"]
    solution = write(tmp_path, {"s.ipynb": notebook(*cells)}) / "s.ipynb"
    trials = iter([True, True])
    monkeypatch.setattr(Budget, "has_time", lambda budget: next(trials, False))
    chosen = derive(tmp_path / "hw", solution, None, Options(), lambda doing: None).chosen["double"]
    assert not chosen.cases
    assert "no time" in chosen.obstacle


def test_a_notebook_may_hold_more_memory_than_a_check_may(tmp_path):
    cells = [marked("def size(x):\n    #<\n    return len(x)\n    #>"), "big = bytearray(300_000_000)"]
    solution = write(tmp_path, {"s.ipynb": notebook(*cells, "size([big[0], 1, 2])")}) / "s.ipynb"
    options = Options(limits={"memory_mb": 200})
    assert derive(tmp_path / "hw", solution, None, options, lambda doing: None).chosen["size"].cases
