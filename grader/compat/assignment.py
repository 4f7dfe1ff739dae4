"""Present an assignment written for nbgrader or Otter as an Assignment."""

import hashlib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from grader.assignment.course_records import CourseRecords
from grader.assignment.folder import Assignment
from grader.assignment.settings import FILE_NAME, Settings
from grader.checks.check import Check, ManualCheck
from grader.checks.given_code import TeachersCode
from grader.checks.work import Needs
from grader.code.solutions import bare
from grader.compat.authoring import SuiteAuthoring
from grader.compat.check import SuiteCheck, WorksheetItem
from grader.compat.folder import COPIED_CONFIG, Suite, TeachersFolder, Tool
from grader.compat.nbgrader import runner as nbgrader
from grader.compat.nbgrader.config import NbgraderConfig
from grader.compat.nbgrader.gradebook import read_records
from grader.compat.otter import folder as otter
from grader.compat.worksheets import TeacherCell
from grader.files.disk import decode
from grader.files.notebooks import code_of
from grader.model.settings import Limits
from grader.model.submission import Submission

# Neither tool limits a value's size, and a test of either is often a whole experiment.
LIMITS = {"check_seconds": 60, "statement_seconds": 120, "submission_seconds": 600, "value_mb": 256}
IMPORT = re.compile(r"(?m)^(?:\s|>>> )*(?:import|from)\s+(\w+)")
PLACEHOLDER = re.compile(r"\.\.\.|\b(?:None|pass|NotImplementedError)\b")
# Kernels have stand-ins for these.
NEVER_NEEDED = {"otter", "nose", "nbgrader", "google", "client", "gofer"}
# These say whose copy of an assignment a folder holds, and not which assignment it is.
COPY_FOLDERS = {"teacher", "instructor", "master", "solution", "solutions", "dist", "autograder", "student"}


@dataclass(frozen=True, eq=False)
class SuiteAssignment(Assignment):
    """An assignment whose checks, files and solution all come from nbgrader's or Otter's notebooks."""

    tool: Tool = "nbgrader"
    # The notebook or zip within the folder, if the teacher named one.
    file_name: str = ""
    runs_hidden_cases: bool = True

    @property
    def path(self) -> Path:
        return self.folder / self.file_name

    @property
    def name(self) -> str:
        """The name of the folder or file: "hw1" for `source/hw1`, `hw1/teacher` or `hw1/dist/autograder`.

        Otter's zips lose the time in theirs, so a new zip regrades the same class.
        """
        if self.file_name:
            return re.sub(r"-autograder_[\dT_]+$", "", self.path.stem)
        if self.folder.parent.name in ("source", "release"):
            return self.folder.name
        names = (each.name for each in (self.folder, *self.folder.parents))
        return next(name for name in names if name.lower() not in COPY_FOLDERS) or self.folder.name

    @cached_property
    def suite(self) -> Suite:
        folder = TeachersFolder(self.path, [path.resolve() for path in self.left_out])
        return nbgrader.read_suite(folder) if self.tool == "nbgrader" else otter.read_suite(folder)

    @cached_property
    def settings(self) -> Settings:
        """Those of an assignment.toml beside the notebooks, if any, with higher limits and the imported packages."""
        own, suite = self._own_settings, self.suite
        usual = Limits()
        cells = sum(each.role != "text" for runner in suite.runners for each in runner.worksheet.cells)
        least = dict.fromkeys(("check_seconds", "statement_seconds"), suite.cell_seconds)
        # nbgrader limits each cell, and no notebook as a whole.
        least["submission_seconds"] = min(suite.cell_seconds * cells, 1e6)
        raised = {
            name: max(value, least.get(name, 0))
            for name, value in LIMITS.items()
            if getattr(own.limits, name) == getattr(usual, name)
        }
        limits = msgspec.structs.replace(own.limits, **raised)
        packages, late = [*own.packages, *self._imported_packages()], own.late or self.course_records.late
        return msgspec.structs.replace(own, limits=limits, packages=packages, late=late)

    @cached_property
    def _own_settings(self) -> Settings:
        return TeachersFolder(self.path).settings

    @cached_property
    def course_records(self) -> CourseRecords:
        # A copy that was made for another machine has left its course behind.
        if self.tool != "nbgrader" or (self.folder / COPIED_CONFIG).is_file():
            return CourseRecords()
        config = msgspec.json.decode(self.suite.made[COPIED_CONFIG], type=NbgraderConfig)
        has_late = bool(self._own_settings.late)
        return read_records(
            self.folder, config, self.nbgrader_notebooks, self.points, has_own_late_rule=has_late
        )

    @cached_property
    def checks(self) -> list[Check]:
        """A check for each graded test, then the manual items.

        An id that notebooks share gets the notebook's name.
        """
        runners, total = self.suite.runners, self.suite.total
        graded = {each: [test for test in each.worksheet.tests if test.is_graded] for each in runners}
        uses = Counter(
            item
            for each, tests in graded.items()
            for item in {*(test.id for test in tests), *each.worksheet.manual}
        )
        worth = sum(each.worksheet.points_of(test) for each, tests in graded.items() for test in tests)
        scale = total / worth if total is not None and worth else 1
        checks, manual = list[Check](), dict[str, ManualCheck]()
        for runner, tests in graded.items():
            name = runner.worksheet.name
            ids = {each: each if count == 1 else f"{Path(name).stem}/{each}" for each, count in uses.items()}
            checks += [
                SuiteCheck(
                    id=ids[test.id] + ("/tests" if test.id in runner.worksheet.manual else ""),
                    points=runner.worksheet.points_of(test) * scale,
                    needs=Needs(file=name if runner.others else "", open_files=tuple(runner.support.answers)),
                    runner=runner,
                    test=test,
                    runs_hidden_cases=self.runs_hidden_cases,
                )
                for test in tests
            ]
            for item, points in runner.worksheet.manual.items():
                cells = runner.worksheet.manual_cells[item]
                manual[ids[item]] = WorksheetItem(id=ids[item], points=points, runner=runner, cells=cells)
        for item, points in self._own_settings.manual.items():
            manual[item] = replace(manual.get(item, ManualCheck(id=item, points=0)), points=points)
        return [*checks, *manual.values()]

    @property
    def wanted_files(self) -> set[str]:
        runners = self.suite.runners
        return {*(each.worksheet.name for each in runners if each.others), *self.suite.support.answers}

    @property
    def nbgrader_notebooks(self) -> list[str]:
        return [each.worksheet.name for each in self.suite.runners if self.tool == "nbgrader"]

    @property
    def format_authoring(self) -> SuiteAuthoring:
        return SuiteAuthoring(self.name, self.suite, self.other_reference)

    @property
    def without_hidden_cases(self) -> "SuiteAssignment | None":
        tests = (test for each in self.suite.runners for test in each.worksheet.tests)
        return None if all(test.is_public for test in tests) else replace(self, runs_hidden_cases=False)

    def whole_copy(self) -> dict[str, bytes]:
        paths = self.check_files | {path.name: path for path in self.folder.glob(FILE_NAME)}
        return {name: path.read_bytes() for name, path in paths.items()} | dict(self.suite.made)

    @cached_property
    def digests(self) -> dict[str, str]:
        made = {name: hashlib.sha256(content).hexdigest() for name, content in self.suite.made.items()}
        return super().digests | made

    @cached_property
    def check_files(self) -> dict[str, Path]:
        return dict(sorted(self.suite.paths.items()))

    @cached_property
    def given(self) -> dict[str, bytes]:
        return dict(self.suite.support.files)

    @property
    def data_folder(self) -> Path | None:
        return None

    @property
    def reference_path(self) -> Path | None:
        return None

    @cached_property
    def solution(self) -> Submission | None:
        """The teacher's solution.

        None unless it covers every notebook with tests, and every module to fill in.
        """
        runners = self.suite.runners
        solved = [each.solution() for each in runners if each.worksheet.tests]
        if not solved or None in solved or None in self.suite.support.answers.values():
            return None
        parts = list(filter(None, solved))
        files = self._other_notebooks | {path: each for part in parts for path, each in part.files.items()}
        return replace(parts[0], files=files)

    @property
    def notebooks(self) -> list[str]:
        return sorted({*(each.worksheet.name for each in self.suite.runners), *self._other_notebooks})

    @cached_property
    def _other_notebooks(self) -> dict[str, bytes]:
        """Every notebook of an nbgrader folder.

        One with no tests is run too, and may write what another reads.
        """
        paths = self.folder.glob("[!.]*.ipynb") if self.tool == "nbgrader" and not self.file_name else ()
        return {path.name: path.read_bytes() for path in paths}

    @property
    def teachers_code(self) -> TeachersCode:
        sheets = [each.worksheet for each in self.suite.runners]
        cells = [[each for each in sheet.cells if each.role not in ("text", "test")] for sheet in sheets]
        cases = [case for sheet in sheets for test in sheet.tests for case in test.cases]
        return TeachersCode(
            [[None if self._is_answer(each) else each.cell.source for each in own] for own in cells],
            [case.code for case in cases],
            "\n".join(sheet.text for sheet in sheets),
        )

    def _is_answer(self, cell: TeacherCell) -> bool:
        """Return whether students write in this cell.

        Otter's releases do not say, so there it needs a placeholder.
        """
        source = cell.cell.source
        is_open = self.tool == "nbgrader" or not bare(source) or PLACEHOLDER.search(source)
        return cell.role == "answer" and bool(is_open)

    @cached_property
    def _handout_codes(self) -> set[str]:
        return {bare(code_of(each.cell for each in runner.worksheet.cells)) for runner in self.suite.runners}

    def _imported_packages(self) -> Iterator[str]:
        """Yield the third-party packages that the teacher's code imports.

        A module that the notebook mentions as a file, such as `layers.py`, is the student's to hand in.
        """
        worksheets = [each.worksheet for each in self.suite.runners]
        notebook_text = "\n".join(each.text for each in worksheets)
        code = [each.solved for sheet in worksheets for each in sheet.cells if each.role != "text"]
        code += [case.code for sheet in worksheets for test in sheet.tests for case in test.cases]
        code += [decode(content) or "" for path, content in self.given.items() if path.endswith(".py")]
        own = {
            part.removesuffix(".py") for path in (*self.given, *self.wanted_files) for part in path.split("/")
        }
        for name in sorted(
            set(IMPORT.findall("\n".join(code))) - own - NEVER_NEEDED - sys.stdlib_module_names
        ):
            if f"{name}.py" not in notebook_text:
                yield name


def suite_at(path: Path) -> SuiteAssignment | None:
    """Return the nbgrader or Otter assignment at `path`, or None.

    The path is absolute: a folder, a notebook or a zip.
    """
    folder = TeachersFolder(path)
    tool: Tool
    # Otter's tests come first, since a notebook that has moved to Otter may keep nbgrader's metadata.
    if otter.has_tests(folder):
        tool = "otter"
    elif nbgrader.graded_notebooks(folder):
        tool = "nbgrader"
    elif otter.autograder_in(folder):
        tool = "otter"
    else:
        return None
    return SuiteAssignment(folder.path, tool=tool, file_name="" if path.is_dir() else path.name)
