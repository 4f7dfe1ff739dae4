"""Read an nbgrader folder, and put its test cells and locked cells back into a student's notebook."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from grader.compat.folder import COPIED_CONFIG, COPY_SUFFIXES, Suite, TeachersFolder, content_of, text_of
from grader.compat.matching import CellMatching, NotebookStep, TestRun
from grader.compat.nbgrader import autotests
from grader.compat.nbgrader.config import NbgraderConfig, config_for
from grader.compat.nbgrader.notebook import read_worksheet, with_header_and_footer, without_marked
from grader.compat.runner import SuiteRunner
from grader.compat.support_files import support_of
from grader.compat.worksheets import Support, Worksheet
from grader.files.notebooks import Cell
from grader.sandbox.host.protocol import SandboxSpec

GRADED_CELL = re.compile(rb'"(grade|task)":\s*true')


class NbgraderRunner(SuiteRunner):
    """Runs an nbgrader notebook. `templates` is the text of autotests.yml, if there is one."""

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
        if not (solution and autotests.are_in(self.worksheet, self._config)):
            return self.worksheet
        given = {path: content for path, content in self.support.files.items() if path not in solution.files}
        spec = replace(spec, given=given, files=solution.files, modules=())
        sources = autotests.written_out(self.worksheet, self._templates, self._config, spec)
        return read_worksheet(self.worksheet.name, solution.files[self.worksheet.name], self._config, sources)

    def steps(self, worksheet: Worksheet, cells: Sequence[Cell]) -> list[NotebookStep]:
        """Return the student's cells, with the teacher's put back.

        A test or a locked cell is missing        it is inserted where it belongs
        An answer is no longer a code cell        it runs as code
        A locked cell is edited                   the teacher's runs in its place
        A test cell is there                      the teacher's runs in its place
        A test cell is above its answers          it gets a second try below them
        """
        matching = CellMatching(worksheet.cells, cells)
        # What runs in place of each of the student's cells, and what runs before it.
        instead: list[list[NotebookStep]] = [[cell] for cell in cells]
        before: dict[int, list[NotebookStep]] = defaultdict(list)
        earliest = 0
        for index, each in enumerate(worksheet.cells):
            place = matching.places.get(index)
            own: list[NotebookStep] = [TestRun(test) for test in each.tests]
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


def graded_notebooks(folder: TeachersFolder) -> list[Path]:
    """Return the notebooks that have a cell with points."""
    return [each for each in folder.files(".ipynb") if GRADED_CELL.search(content_of(each))]


def read_suite(folder: TeachersFolder) -> Suite:
    config = config_for(folder.path)
    folder.refuse(config.not_followed)
    notebooks = {
        each: with_header_and_footer(each.name, content_of(each), config) for each in folder.files(".ipynb")
    }
    graded = {path: content for path, content in notebooks.items() if GRADED_CELL.search(content)}
    folder.take_all({path.name: path for path in graded})
    sheets = [read_worksheet(path.name, content, config) for path, content in graded.items()]
    has_autotests = any(autotests.are_in(each, config) for each in sheets)
    templates = _course_file(folder, config.autotest_filename) if has_autotests else None
    notebook_text = "\n".join(cell.solved for each in sheets for cell in each.cells)

    def not_ignored(paths: Mapping[str, Path]) -> dict[str, Path]:
        return {
            name: path
            for name, path in paths.items()
            if not any(fnmatch(part, pattern) for part in name.split("/") for pattern in config.ignore)
        }

    def reading() -> dict[str, bytes]:
        """Return the documents, and the notebooks with no points. An export of a notebook may show its solution."""
        stems = {each.stem for each in notebooks}
        paths = not_ignored(folder.all_files(notebook_text)) if folder.named.is_dir() else {}
        files = {
            name: content_of(path)
            for name, path in paths.items()
            if path.suffix in COPY_SUFFIXES and path.suffix != ".ipynb" and path.stem not in stems
        }
        for path in notebooks.keys() - graded.keys():
            files |= read_worksheet(path.name, notebooks[path], config).handout
        return files

    support = support_of(
        folder.take_all(not_ignored(folder.around(notebook_text))),
        sheets,
        lambda source, where: without_marked(source, config.solution, config.code_stub, where),
        config.students_files.get(folder.path.name, ()),
    )
    runners = [
        NbgraderRunner(each, support, [other for other in sheets if other is not each], config, templates)
        for each in sheets
    ]
    made = {COPIED_CONFIG: msgspec.json.encode(config)}
    return Suite(runners, folder.taken, config.cell_seconds, made=made, reading=reading)


def _course_file(folder: TeachersFolder, name: str) -> str | None:
    """Read a file from the assignment's folder, or else from the course's, which holds source/ and release/."""
    places = (each / name for each in (folder.path, *folder.path.parents[1:2]))
    return next((text_of(folder.take(path, name)) for path in places if path.is_file()), None)
