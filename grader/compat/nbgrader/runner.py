"""Puts the teacher's test cells and locked cells back into a student's notebook."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from grader.compat.matching import CellMatching, Step, TestRun
from grader.compat.nbgrader import autotests
from grader.compat.nbgrader.notebook import NbgraderConfig, read_worksheet
from grader.compat.runner import SuiteRunner
from grader.compat.worksheets import Support, Worksheet
from grader.files.notebooks import Cell
from grader.sandbox.host.spec import SandboxSpec


class NbgraderRunner(SuiteRunner):
    """`templates` is the text of autotests.yml, if there is one."""

    def __init__(
        self,
        worksheet: Worksheet,
        support: Support,
        others: Sequence[Worksheet],
        config: NbgraderConfig,
        templates: str | None,
    ) -> None:
        super().__init__(worksheet, support, others)
        self._config = config
        self._templates = templates

    def completed(self, spec: SandboxSpec) -> Worksheet:
        solution = self.solution()
        if not (solution and autotests.are_in(self.worksheet)):
            return self.worksheet
        given = {path: content for path, content in self.support.files.items() if path not in solution.files}
        spec = replace(spec, given=given, files=solution.files, modules=())
        sources = autotests.written_out(self.worksheet, self._templates, spec)
        return read_worksheet(self.worksheet.name, solution.files[self.worksheet.name], self._config, sources)

    def steps(self, worksheet: Worksheet, cells: Sequence[Cell]) -> list[Step]:
        matching = CellMatching(worksheet.cells, cells)
        # What runs in place of each of the student's cells, and what runs before it.
        instead: list[list[Step]] = [[cell] for cell in cells]
        before: dict[int, list[Step]] = defaultdict(list)
        earliest = 0
        for index, each in enumerate(worksheet.cells):
            place = matching.places.get(index)
            own: list[Step] = [TestRun(test) for test in each.tests]
            if each.role == "locked":
                own = [Cell(None, each.cell.source, kind="given")]
            if place is None:
                if own:
                    usual = matching.before_later(index) if each.tests else matching.after_earlier(index)
                    earliest = max(earliest, usual)
                    before[earliest if matching.places or each.tests else 0] += own
                continue
            if each.role == "answer" and index in matching.by_id and cells[place].kind != "code":
                instead[place] = [replace(cells[place], kind="code")]
            elif (
                each.role == "locked" and index in matching.by_id and cells[place].source != each.cell.source
            ):
                instead[place] = own
            elif each.tests:
                # A cell that only resembles the test may hold the answer too.
                instead[place] = (
                    own if index in matching.by_id or matching.is_unchanged(index) else [cells[place], *own]
                )
                if (after := matching.after_answers(index)) > place:
                    before[after] += [TestRun(test, is_second_try=True) for test in each.tests]
        return [step for place, steps in enumerate([*instead, []]) for step in (*before[place], *steps)]
