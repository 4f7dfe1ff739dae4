"""Reads an nbgrader folder, and puts its test cells and locked cells back into a student's notebook."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from grader.compat.folder import Suite, TeachersFolder, content_of, text_of
from grader.compat.matching import CellMatching, Step, TestRun
from grader.compat.nbgrader import autotests
from grader.compat.nbgrader import notebook as nbgrader
from grader.compat.nbgrader.notebook import NbgraderConfig, read_worksheet
from grader.compat.runner import SuiteRunner
from grader.compat.support_files import support_of
from grader.compat.worksheets import Support, Worksheet
from grader.files.notebooks import Cell
from grader.sandbox.host.protocol import SandboxSpec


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


GRADED_CELL = re.compile(rb'"(grade|task)":\s*true')


def graded_notebooks(folder: TeachersFolder) -> list[Path]:
    return [each for each in folder.files(".ipynb") if GRADED_CELL.search(content_of(each))]


def read_suite(folder: TeachersFolder) -> Suite:
    config = nbgrader.read_config(_course_file(folder, nbgrader.CONFIG_NAME) or "")
    sheets = [
        nbgrader.read_worksheet(each.name, folder.take(each), config) for each in graded_notebooks(folder)
    ]
    templates = _course_file(folder, autotests.FILE_NAME) if any(map(autotests.are_in, sheets)) else None
    said = "\n".join(cell.solved for each in sheets for cell in each.cells)
    support = support_of(
        folder.take_all(folder.around(said)),
        sheets,
        lambda source, where: nbgrader.without(source, config.solution, config.code_stub, where),
        config.students_files.get(folder.path.name, ()),
    )
    examiners = [
        NbgraderRunner(each, support, [other for other in sheets if other is not each], config, templates)
        for each in sheets
    ]
    return Suite(examiners, folder.taken, config.cell_seconds)


def _course_file(folder: TeachersFolder, name: str) -> str | None:
    """It lies in the assignment's folder, or in the course's, which holds source/ and release/."""
    places = (each / name for each in (folder.path, *folder.path.parents[1:2]))
    return next((text_of(folder.take(path, name)) for path in places if path.is_file()), None)
