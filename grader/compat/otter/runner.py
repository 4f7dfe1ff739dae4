"""Place Otter's questions in a student's notebook: at their `grader.check` calls, or else at the end."""

from collections import defaultdict
from collections.abc import Sequence

from grader.compat.matching import CellMatching, NotebookStep, TestRun
from grader.compat.otter.released import OtterConfig, checks_in, is_ignored
from grader.compat.runner import SuiteRunner, WorksheetResult
from grader.compat.worksheets import Support, Worksheet
from grader.files.notebooks import Cell

SEED_GENERATORS = "__import__('numpy').random.seed({seed}); __import__('random').seed({seed})"


class OtterRunner(SuiteRunner):
    def __init__(self, worksheet: Worksheet, support: Support, config: OtterConfig) -> None:
        super().__init__(worksheet, support)
        self.config = config

    def steps(self, worksheet: Worksheet, cells: Sequence[Cell]) -> list[NotebookStep]:
        cells = [cell for cell in cells if not is_ignored(cell)]
        tests = worksheet.called_as
        # Of several calls, Otter counts the last. One that is not spelled out is found as the notebook runs.
        places = {tests[key]: at for at, cell in enumerate(cells) for key in checks_in(cell) if key in tests}
        after: dict[int, list[NotebookStep]] = defaultdict(list)
        for test, place in places.items():
            after[place].append(TestRun(test))
        at_end = {test: TestRun(test, is_second_try=True) for test in tests.values() if test not in places}
        matching = CellMatching(worksheet.cells, cells)
        for index, each in enumerate(worksheet.cells):
            for test in each.tests:
                # Its call was deleted, or moved above the answer.
                if test not in places:
                    after[matching.before_later(index) - 1].append(at_end[test])
                elif (last := matching.after_answers(index) - 1) > places[test]:
                    after[last].append(TestRun(test, is_second_try=True))
        steps = list(after[-1])
        for place, cell in enumerate(cells):
            is_seeded = (cell.kind == "code" and not cell.source.startswith("%%")) or after[place]
            steps += [*(self._seeding() if is_seeded else ()), cell, *after[place]]
        return [*steps, *at_end.values()]

    def counted(self, fraction: float, results: WorksheetResult) -> float:
        """Apply any `score_threshold`, with which the whole assignment is passed or failed."""
        if self.config.score_threshold is None:
            return fraction
        tests = results.scripts.worksheet.tests
        earned = sum(test.points * results.fraction_of(test) for test in tests)
        return float(earned >= self.config.score_threshold * sum(test.points for test in tests) - 1e-9)

    def _seeding(self) -> list[Cell]:
        """Return the cell that Otter runs before each of the student's, if a seed is set."""
        seed, variable = self.config.seed, self.config.seed_variable
        code = f"{variable} = {seed}" if variable else SEED_GENERATORS.format(seed=seed)
        return [] if seed is None else [Cell(None, code, kind="given")]
