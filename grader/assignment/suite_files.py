"""Recognise an nbgrader or Otter assignment on disk, and read its notebooks, tests and files."""

import io
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from grader.assignment.files import MARKS_OF_OTHER_FOLDERS, files_under, name_in
from grader.checking.suites.examiner import Examiner
from grader.formats.archives import zip_entries
from grader.formats.files import decode, read_file
from grader.formats.notebooks import read_cells
from grader.formats.suites import nbgrader, otter, otter_markers, otter_master
from grader.formats.suites.model import Support, Test, Worksheet
from grader.formats.suites.support import support_of
from grader.kinds.nbgrader import autotests
from grader.kinds.nbgrader.examiner import NbgraderExaminer
from grader.kinds.otter import OtterExaminer
from grader.model.errors import AssignmentError, InputError
from grader.model.limits import NO_FILE_LIMIT

Tool = Literal["nbgrader", "otter"]
GRADED_CELL = re.compile(rb'"(grade|task)":\s*true')
OTTER_NOTEBOOK = re.compile(
    rb'(?i)#\s+BEGIN QUESTION|```\\n",\s*"BEGIN QUESTION|"otter":\s*\{\s*"(OK_FORMAT|assignment_name|tests":\s*\{)'
)
OTTER_TEST = re.compile(rb"""['"]suites['"]|test_case\(""")
# Students' work, solutions and results, which the two tools keep beside an assignment.
OTHER_FOLDERS = (
    "submissions",
    "submitted",
    "autograded",
    "feedback",
    "handout",
    "dist",
    "autograder",
    "student",
)
EXPORTED_FILES = re.compile(r"\.export\(.*files\s*=\s*\[(.*?)\]")


@dataclass
class Suite:
    tool: Tool
    examiners: list[Examiner]
    # Every file that was read, by its path in a copy of the assignment.
    paths: dict[str, Path] = field(default_factory=dict)
    cell_seconds: float = 0
    # The total that the tests' points are scaled to.
    total: float | None = None


def tool_of(path: Path) -> Tool | None:
    """`path` is a folder, a notebook or a zip."""
    if path.suffix.lower() == ".zip" and path.is_file():
        return "otter" if _is_autograder(path) else None
    if not (path.is_dir() or (path.suffix == ".ipynb" and path.is_file())):
        return None
    folder = path if path.is_dir() else path.parent
    notebooks = [_read(each) for each in _notebooks(path)]
    has_tests = any(OTTER_TEST.search(_read(each)) for each in folder.glob("tests/*.py"))
    if has_tests or any(map(OTTER_NOTEBOOK.search, notebooks)):
        return "otter"
    if any(map(GRADED_CELL.search, notebooks)):
        return "nbgrader"
    return "otter" if path.is_dir() and any(map(_is_autograder, path.glob("*.zip"))) else None


def read_suite(path: Path, left_out: Collection[Path]) -> Suite:
    """`left_out` are students' work and results, which may lie inside the folder."""
    reader = _Reader(path, left_out)
    return reader.nbgrader() if tool_of(path) == "nbgrader" else reader.otter()


class _Reader:
    def __init__(self, path: Path, left_out: Collection[Path]) -> None:
        self._path = path
        self._folder = path if path.is_dir() else path.parent
        self._left_out = left_out
        self._paths: dict[str, Path] = {}

    def nbgrader(self) -> Suite:
        config = nbgrader.read_config(self._course_file(nbgrader.CONFIG_NAME) or "")
        graded = [each for each in _notebooks(self._path) if GRADED_CELL.search(_read(each))]
        worksheets = [nbgrader.read_worksheet(each.name, self._take(each), config) for each in graded]
        templates = self._course_file(autotests.FILE_NAME) if any(map(autotests.are_in, worksheets)) else None
        said = "\n".join(each.text for each in worksheets)
        support = support_of(
            self._take_all(self._around(said)),
            worksheets,
            lambda source, where: nbgrader.without(source, config.solution, config.code_stub, where),
            config.students_files.get(self._folder.name, ()),
        )
        examiners: list[Examiner] = [
            NbgraderExaminer(
                each, support, [other for other in worksheets if other is not each], config, templates
            )
            for each in worksheets
        ]
        return Suite("nbgrader", examiners, self._paths, config.cell_seconds)

    def otter(self) -> Suite:
        notebooks = _notebooks(self._path)
        masters = [
            each
            for each in notebooks
            if otter_master.is_master(read_cells(each.name, _read(each), NO_FILE_LIMIT))
        ]
        if masters:
            examiner = self._master(_only(masters))
        else:
            zips = self._folder.glob("*.zip") if self._path.is_dir() else [self._path]
            # Their names end in the time at which they were made.
            autograder = max(
                (each for each in zips if each.suffix != ".ipynb" and _is_autograder(each)), default=None
            )
            examiner = self._released(notebooks, autograder)
        if not (examiner.worksheet.tests or examiner.worksheet.manual):
            raise AssignmentError(
                f"{self._path} has no tests, in the notebook or in a tests folder beside it."
            )
        return Suite("otter", [examiner], self._paths, total=examiner.config.points_possible)

    def _master(self, path: Path) -> OtterExaminer:
        master = otter_master.read_master(
            path.name, self._take(path), lambda name: _text(self._take(self._folder / name))
        )
        worksheet = master.worksheet
        given, for_tests, answers = (
            self._listed(master.settings.get(key) or (), must_exist=key != "student_files")
            for key in ("files", "autograder_files", "student_files")
        )
        everything = "\n".join(
            [worksheet.text, *(case.code for test in worksheet.tests for case in test.cases)]
        )
        # A master's folder is the teacher's own, so a file that nothing names is not for students.
        named = {name: each for name, each in self._around(everything).items() if _is_named(name, everything)}
        files = self._take_all(named | given | for_tests | answers)
        support = _otter_support(files, worksheet, answers.keys(), for_tests.keys() - given.keys())
        return OtterExaminer(worksheet, support, master.config, {test.id: test for test in worksheet.tests})

    def _released(self, notebooks: list[Path], autograder: Path | None) -> OtterExaminer:
        packed = _unzipped(self._take(autograder), autograder.name) if autograder else {}
        loose = [*self._folder.glob("tests/*.py"), *self._folder.glob(otter.CONFIG_NAME)]
        own = packed or {name_in(self._folder, path): self._take(path) for path in loose}
        in_files = {
            Path(name).stem: _text(each)
            for name, each in own.items()
            if re.fullmatch(r"tests/[^/]+\.py", name)
        }
        tests = otter.read_tests(in_files)
        notebook = _notebook_of(notebooks, tests)
        content = self._take(notebook) if notebook else None
        tests = tests or otter.read_tests(otter.tests_in_metadata(content) if content else {})
        worksheet = otter.read_released(notebook.name if notebook else "notebook.ipynb", content, tests)
        try:
            config = otter.read_config(json.loads(own.get(otter.CONFIG_NAME, "{}")), otter.CONFIG_NAME)
        except ValueError as error:
            raise AssignmentError(f"{otter.CONFIG_NAME}: {error}") from None
        files = {
            name.removeprefix("files/"): each for name, each in packed.items() if name.startswith("files/")
        }
        files |= {name: packed[name] for name in ("environment.yml", "requirements.txt") if name in packed}
        if not packed:
            around = self._around(worksheet.text)
            files = self._take_all(
                {
                    name: each
                    for name, each in around.items()
                    if each.stem not in tests or each.parent.name != "tests"
                }
            )
        answers = re.findall(r"[^\s,'\"]+", "".join(EXPORTED_FILES.findall(worksheet.text)))
        return OtterExaminer(worksheet, _otter_support(files, worksheet, answers, ()), config, tests)

    def _around(self, notebook_text: str) -> dict[str, Path]:
        """The folder's other files. Another notebook is one of them only if it is named, and holds no solution."""
        folders = [path for path in self._folder.iterdir() if path.is_dir()]
        others = [
            path
            for path in folders
            if (path.name in OTHER_FOLDERS and f"{path.name}/" not in notebook_text)
            or any((path / mark).exists() for mark in MARKS_OF_OTHER_FOLDERS)
        ]
        settings = (
            "assignment.toml",
            nbgrader.CONFIG_NAME,
            autotests.FILE_NAME,
            otter.CONFIG_NAME,
            "gradebook.db",
        )
        found = {}
        for path in files_under(self._folder, {*others, *filter(Path.is_dir, self._left_out)}):
            is_named = path.name in notebook_text
            if path.suffix == ".ipynb":
                is_given = is_named and path not in self._paths.values() and b"SOLUTION" not in _read(path)
                is_given = is_given and not GRADED_CELL.search(_read(path))
            else:
                is_given = path.name not in settings and (
                    is_named or path.suffix not in (".zip", ".pdf", ".html")
                )
            if is_given and (path.suffix == ".py" or is_named or path not in self._left_out):
                found[name_in(self._folder, path)] = path
        return found

    def _listed(self, names: Collection[str], *, must_exist: bool) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for name in map(str, [names] if isinstance(names, str) else names):
            path = self._folder / name
            if path.is_dir():
                found |= {f"{path.name}/{name_in(path, each)}": each for each in files_under(path)}
            elif path.is_file():
                found[name_in(self._folder, path)] = path
            elif must_exist:
                raise AssignmentError(
                    f"The notebook's ASSIGNMENT CONFIG lists {name}, which is not in {self._folder}."
                )
        return found

    def _course_file(self, name: str) -> str | None:
        """It lies in the assignment's folder, or in the course's, which holds source/ and release/."""
        places = [folder / name for folder in (self._folder, *self._folder.parents[1:2])]
        if path := next(filter(Path.is_file, places), None):
            self._paths[name] = path
        return _text(_read(path)) if path else None

    def _take(self, path: Path) -> bytes:
        self._paths[name_in(self._folder, path)] = path
        return _read(path)

    def _take_all(self, paths: Mapping[str, Path]) -> dict[str, bytes]:
        self._paths |= paths
        return {name: _read(path) for name, path in paths.items()}


def _otter_support(
    files: Mapping[str, bytes], worksheet: Worksheet, answers: Collection[str], for_tests: Collection[str]
) -> Support:
    return support_of(files, [worksheet], otter_markers.without_solutions, answers, for_tests)


def _notebooks(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(each for each in path.glob("[!.]*.ipynb") if each.is_file())
    return [path] if path.suffix == ".ipynb" else []


def _notebook_of(notebooks: list[Path], tests: Mapping[str, Test]) -> Path | None:
    """The one that the tests belong to. Of a notebook and its solved copies, the release is the shortest."""
    if not tests:
        with_tests = [each for each in notebooks if b'"otter"' in _read(each)]
        specs = {
            json.dumps(spec): each for each in with_tests if (spec := otter.tests_in_metadata(_read(each)))
        }
        _only(list(specs.values()) or notebooks[:1] or [Path()])
        notebooks = with_tests
    calling = [each for each in notebooks if b".check(" in _read(each)]
    return min(calling or notebooks, key=lambda each: each.stat().st_size, default=None)


def _only(notebooks: list[Path]) -> Path:
    if len(notebooks) > 1:
        names = ", ".join(each.name for each in notebooks)
        raise AssignmentError(f"Each of these is an Otter assignment of its own, so name one: {names}.")
    return notebooks[0]


def _is_named(path: str, content: str) -> bool:
    top = path.partition("/")[0]
    return top in content or bool(
        re.search(rf"\b(import|from)\s+{re.escape(top.removesuffix('.py'))}\b", content)
    )


def _is_autograder(path: Path) -> bool:
    with suppress(InputError, OSError), path.open("rb") as file:
        return any(
            each.name == otter.CONFIG_NAME or each.name == "run_otter.py"
            for each in zip_entries(file, path.name, NO_FILE_LIMIT)
        )
    return False


def _unzipped(content: bytes, name: str) -> dict[str, bytes]:
    return {
        each.path: each.read() for each in zip_entries(io.BytesIO(content), name, NO_FILE_LIMIT) if each.read
    }


def _read(path: Path) -> bytes:
    return read_file(path, NO_FILE_LIMIT)


def _text(content: bytes) -> str:
    return decode(content) or ""
