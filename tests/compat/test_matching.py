import random

import pytest

from grader.compat import matching
from grader.compat.nbgrader.config import NbgraderConfig
from grader.compat.nbgrader.notebook import read_worksheet
from grader.compat.nbgrader.runner import NbgraderRunner
from grader.compat.worksheets import Support
from grader.files.notebooks import read_cells
from grader.model.settings import Limits
from tests.compat.notebooks import answer, cell, document, graded_cell, marked


def task(number, solution):
    return [
        cell(f"Task {number}", "markdown"),
        answer(f"def task_{number}(x):\n{solution}", f"answer_{number}"),
        graded_cell(f"assert task_{number}(1) == {number}", f"test_{number}"),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_each_test_runs_after_its_answer_however_the_cells_were_handled(seed):
    rng = random.Random(seed)
    source = document(*(each for number in range(6) for each in task(number, marked("    return 0\n"))))
    worksheet = read_worksheet("hw.ipynb", source.encode(), NbgraderConfig())
    cells = [each for number in range(6) for each in task(number, f"    return x * {number}")]
    cells = [each for each in cells if "def " in each["source"] or rng.random() < 0.7]
    for _ in range(3):
        cells.insert(rng.randrange(len(cells)), cells.pop(rng.randrange(len(cells))))
    cells.insert(rng.randrange(len(cells)), rng.choice(cells))
    cells = [each | {"metadata": {}} if rng.random() < 0.5 else each for each in cells]
    runner = NbgraderRunner(worksheet, Support({}), [], NbgraderConfig(), None)
    steps = runner.steps(worksheet, read_cells("hw.ipynb", document(*cells).encode(), Limits()))
    order = [
        each.test.id if isinstance(each, matching.TestRun) else each.source.split("(")[0] for each in steps
    ]
    assert [n for n in range(6) if f"test_{n}" not in order[order.index(f"def task_{n}") :]] == []
