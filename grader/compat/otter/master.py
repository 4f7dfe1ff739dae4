"""Read an Otter master notebook: its questions, solutions and tests, and the notebook that students get."""

import json
import pprint
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from grader.code.markers import LABELS, MarkedCell, refuse_false_markers
from grader.compat.otter import released
from grader.compat.otter.questions import TestCell, read_test_cell, spec_of
from grader.compat.otter.released import without_ignored, without_solutions
from grader.compat.otter.tests import read_tests
from grader.compat.worksheets import (
    Role,
    TeacherCell,
    Worksheet,
    cell_metadata,
    cell_with,
    document_of,
    metadata_of,
    note_of_hidden,
    read_yaml,
    require_python,
)
from grader.files.notebooks import Cell, read_cells
from grader.model.errors import AssignmentError
from grader.model.settings import NO_FILE_LIMIT
from grader.sandbox.host.python import own_python

BOUNDARY = re.compile(r"\s*#\s+(BEGIN|END)\s+(QUESTION|PROMPT|SOLUTION|TESTS)", re.IGNORECASE)
ASSIGNMENT_CONFIG = re.compile(r"\s*#\s+ASSIGNMENT\s+CONFIG", re.IGNORECASE)
IGNORED_CELL = re.compile(r"##[ \t]*ignore[ \t]*##|#[ \t]*ignore", re.IGNORECASE)
PLUGIN_MARKER = re.compile(r"(?m)# BEGIN PLUGIN( EXPORT)?\s*$")
# Colab has no raw cells, so a text cell may hold one.
FENCED_CELL = re.compile(r"^[ \t]*```otter[ \t]*\n(.*?)^[ \t]*```[ \t]*$", re.DOTALL | re.MULTILINE)
LOCKED = {"editable": False, "deletable": False}
ANSWER_HERE = "_Type your answer here, replacing this text._"


@dataclass
class MasterQuestion:
    settings: dict[str, Any]
    tests: list[TestCell] = field(default_factory=list)
    has_prompt: bool = False

    @property
    def name(self) -> str:
        return str(self.settings["name"])


@dataclass(frozen=True)
class Master:
    worksheet: Worksheet
    # What its ASSIGNMENT CONFIG says.
    settings: Mapping[str, Any]

    @property
    def config(self) -> released.OtterConfig:
        """The settings that `otter assign` would write for the autograder."""
        generate, seed = self.settings.get("generate"), self.settings.get("seed")
        settings = dict(generate) if isinstance(generate, dict) else {}
        if isinstance(seed, dict) and seed.get("variable"):
            settings |= {"seed": seed.get("autograder_value"), "seed_variable": seed["variable"]}
        return released.read_config(settings, self.worksheet.name)

    @property
    def not_followed(self) -> list[str]:
        """Its plugins, and the settings that work through Otter's log."""
        names = [*self.config.not_followed, *released.plugin_names(self.settings.get("plugins") or ())]
        names += ["save_environment"] if self.settings.get("save_environment") else []
        return names + (["BEGIN PLUGIN"] if PLUGIN_MARKER.search(self.worksheet.text) else [])


def is_master(cells: Sequence[Cell]) -> bool:
    return any(cell.kind == "raw" and BOUNDARY.match(cell.source) for cell in _unfenced(cells))


def read_master(name: str, content: bytes, read_beside: Callable[[str], str]) -> Master:
    """Read a master. `read_beside` returns the text of a file that the master names."""
    reader = _MasterReader(name, read_beside)
    for cell in _unfenced(read_cells(name, content, NO_FILE_LIMIT)):
        reader.take(cell)
    require_python(name, content)
    if reader.blocks:
        raise AssignmentError(f"{name}: the last BEGIN {reader.blocks[-1]} has no END.")
    return Master(reader.worksheet(metadata_of(content)), reader.settings)


class _MasterReader:
    """Takes a master's cells in order, and builds the released notebook as `otter assign` does."""

    def __init__(self, name: str, read_beside: Callable[[str], str]) -> None:
        self._name = name
        self._read_beside = read_beside
        self.settings: dict[str, Any] = {}
        # The blocks that are open, outermost first, such as QUESTION and TESTS.
        self.blocks: list[str] = []
        self._questions: list[MasterQuestion] = []
        self._cells: list[TeacherCell] = []
        # Where each question starts and ends in `_cells`.
        self._bounds: dict[str, list[int]] = defaultdict(list)

    def take(self, cell: Cell) -> None:
        where = f"{self._name}, cell {cell.number}"
        if IGNORED_CELL.match(cell.source):
            return
        if cell.kind == "raw" and ASSIGNMENT_CONFIG.match(cell.source):
            own = read_yaml(cell.source, where)
            if file := own.get("config_file"):
                self.settings |= read_yaml(self._read_beside(str(file)), str(file))
            self.settings |= own
        elif cell.kind == "raw" and (boundary := BOUNDARY.match(cell.source)):
            if boundary[1].upper() == "BEGIN":
                self._begin(boundary[2].upper(), cell, where)
            else:
                self._end(boundary[2].upper(), where)
        elif self.blocks[-1:] != ["TESTS"]:
            self._add(cell, where)
        elif cell.kind == "code" and cell.source.strip():
            test = read_test_cell(cell, where)
            if not test.settings["hidden"]:
                refuse_false_markers(
                    MarkedCell(replace(cell, file=self._name), cell.source), (*LABELS, "HIDDEN")
                )
            self._questions[-1].tests.append(test)

    def worksheet(self, metadata: dict[str, Any]) -> Worksheet:
        tests = read_tests(self._specs(with_hidden=True), {}, own_python())
        manual = {
            each.name: released.manual_points(each.settings, tests)
            for each in self._questions
            if each.settings.get("manual")
        }
        for name, (start, _) in self._bounds.items():
            self._write_points(name, manual.get(name, tests[name].points if name in tests else None))
            if name in manual:
                # By this, the handout still knows its manual questions when it serves as an assignment.
                settings = json.dumps({"name": name, "manual": True, "points": manual[name]})
                self._cells[start - 1] = _locked(
                    f"{released.BEGIN_EXPORT}\n<!--\nBEGIN QUESTION\n{settings}\n-->", "markdown"
                )
        opening = self._opening()
        cells = [*opening, *self._cells, *self._closing()]
        cells = [
            replace(each, tests=[tests[key] for key in released.checks_in(each.cell) if key in tests])
            for each in cells
        ]
        return Worksheet(
            self._name,
            cells,
            [tests[each.name] for each in self._questions if each.tests],
            manual,
            self._handout([each.cell for each in cells], metadata | note_of_hidden(tests.values())),
            document_of((replace(each.cell, source=each.solved) for each in cells), metadata),
            {name: range(*(len(opening) + at for at in self._bounds[name])) for name in manual},
            called_as=tests,
        )

    def _write_points(self, name: str, points: float | None) -> None:
        """With `show_question_points`, add them to the last text that asks the question."""
        asking = [
            at
            for at in range(*self._bounds[name])
            if self._cells[at].role == "text" and cell_metadata(self._cells[at].cell).get("editable") is False
        ]
        if self.settings.get("show_question_points") and asking and points is not None:
            last = self._cells[asking[-1]]
            source = f"{last.solved}\n\n_Points:_ {points:g}"
            self._cells[asking[-1]] = replace(last, cell=replace(last.cell, source=source), solved=source)

    def _begin(self, block: str, cell: Cell, where: str) -> None:
        if self.blocks != ([] if block == "QUESTION" else ["QUESTION"]):
            raise AssignmentError(
                f"{where}: BEGIN {block} is out of place. A BEGIN or an END before it is missing."
            )
        self.blocks.append(block)
        if block == "QUESTION":
            settings = read_yaml(cell.source, where)
            if "name" not in settings or any(each.name == str(settings["name"]) for each in self._questions):
                raise AssignmentError(f"{where}: each question needs a `name` of its own.")
            self._questions.append(MasterQuestion(settings))
            self._mark_for_export("BEGIN")
            self._bounds[self._questions[-1].name].append(len(self._cells))
        self._questions[-1].has_prompt |= block == "PROMPT"

    def _end(self, block: str, where: str) -> None:
        if self.blocks[-1:] != [block]:
            raise AssignmentError(f"{where}: END {block} has no BEGIN {block} just before it.")
        self.blocks.pop()
        question = self._questions[-1]
        if block == "QUESTION":
            self._bounds[question.name].append(len(self._cells))
            self._add_check(question)
            self._mark_for_export("END")

    def _mark_for_export(self, boundary: str) -> None:
        """Add a comment around a manual question.

        Otter puts only what lies between these in a student's PDF.
        """
        if any(map(self._questions[-1].settings.get, ("manual", "export"))):
            self._cells.append(_locked(f"<!-- {boundary} QUESTION -->", "markdown"))

    def _add_check(self, question: MasterQuestion) -> None:
        """Add a cell that calls `grader.check` or, where Otter would not, name the test in the last cell's metadata."""
        if not question.tests:
            return
        is_public = any(not each.settings["hidden"] for each in question.tests)
        has_check_cell = (is_public or question.has_prompt) and question.settings.get("check_cell", True)
        if self._cells and not has_check_cell:
            last = self._cells[-1]
            metadata = cell_metadata(last.cell) | {
                "otter": {"tests": [*released.checks_in(last.cell), question.name]}
            }
            self._cells[-1] = replace(
                last, cell=cell_with(last.cell.source, last.cell.kind, metadata, last.cell)
            )
        else:
            self._cells.append(_locked(f'grader.check("{question.name}")'))

    def _add(self, cell: Cell, where: str) -> None:
        """Add an ordinary cell, with its solution taken out."""
        block, metadata = self.blocks[-1] if self.blocks else "", cell_metadata(cell)
        solved = public = without_ignored(cell.source, where)
        role: Role = "text"
        if cell.kind == "code":
            public = self._with_students_seed(without_solutions(solved, where))
            role = "answer" if block in ("SOLUTION", "PROMPT") or public != solved else "given"
        elif block == "SOLUTION" and "otter_include" not in metadata.get("tags", ()):
            question = self._questions[-1]
            if question.has_prompt or not question.settings.get("manual"):
                return
            question.has_prompt, public = True, ANSWER_HERE
        metadata = metadata | (LOCKED if block == "QUESTION" and role != "answer" else {})
        self._cells.append(TeacherCell(cell_with(public, cell.kind, metadata, cell), role, solved))

    def _with_students_seed(self, source: str) -> str:
        match self.settings.get("seed"):
            case {"variable": str(variable), "student_value": value}:
                return re.sub(rf"(?m)^(\s*{re.escape(variable)})\s*=(?!=).*", rf"\1 = {value}", source)
        return source

    def _setting(self, section: str, name: str, default: Any = None) -> Any:
        settings = self.settings.get(section)
        return settings.get(name, default) if isinstance(settings, dict) else default

    def _specs(self, *, with_hidden: bool) -> dict[str, Any]:
        """Return the test of each question that has one, as Otter stores it."""
        as_doctest = bool(self._setting("tests", "ok_format", True))
        return {
            each.name: spec_of(each.settings, each.tests, as_doctest=as_doctest, with_hidden=with_hidden)
            for each in self._questions
            if each.tests
        }

    def _opening(self) -> list[TeacherCell]:
        """Return the cells that Otter adds at the top."""
        is_on_colab = self.settings.get("runs_on") == "colab"
        arguments = [f'"{self._name}"'] if self.settings.get("runs_on", "default") == "default" else []
        arguments += [f'tests_url_prefix="{url}"'] if (url := self._setting("tests", "url_prefix")) else []
        cells = [
            _locked(f"# Initialize Otter\nimport otter\ngrader = otter.Notebook({', '.join(arguments)})")
        ]
        installing = [_locked("%pip install -q otter-grader")] if is_on_colab else []
        return [*installing, *cells] if self.settings.get("init_cell", True) else []

    def _closing(self) -> Iterator[TeacherCell]:
        """Yield the cells that Otter adds at the end."""
        if self.settings.get("check_all_cell"):
            yield _locked("grader.check_all()")
        if (export := self.settings.get("export_cell", True)) is not False:
            wanted = export if isinstance(export, dict) else {}
            files = [*wanted.get("files", ()), *self.settings.get("student_files", ())]
            options = {
                name: wanted[name]
                for name in ("filtering", "pdf", "force_save", "ignore_log")
                if name in wanted
            }
            options |= {"run_tests": wanted.get("run_tests", True)} | ({"files": files} if files else {})
            advice = "Run all the cells and save the notebook. The cell below then makes the zip to hand in."
            yield _locked(
                f"## Submission\n\n{advice}\n\n{wanted.get('instructions', '')}".strip(), "markdown"
            )
            yield _locked(
                f"grader.export({', '.join(f'{name}={value!r}' for name, value in options.items())})"
            )

    def _handout(self, cells: list[Cell], metadata: dict[str, Any]) -> dict[str, bytes]:
        """Return the released notebook. The public tests are in its metadata, or in files beside it."""
        specs, files = self._specs(with_hidden=False), {}
        own = {"assignment_name": self.settings["name"]} if self.settings.get("name") else {}
        if wish := self._setting("export_cell", "require_no_pdf_ack"):
            own["require_no_pdf_confirmation"] = True
            own |= {"export_pdf_failure_message": wish.get("message")} if isinstance(wish, dict) else {}
        if self._setting("tests", "files") or self._setting("tests", "url_prefix"):
            for name, spec in specs.items():
                source = (
                    spec if isinstance(spec, str) else f"OK_FORMAT = True\n\ntest = {pprint.pformat(spec)}\n"
                )
                files[f"tests/{name}.py"] = source.encode()
        else:
            own |= {"OK_FORMAT": self._setting("tests", "ok_format", True), "tests": specs}
        return {self._name: document_of(cells, metadata | {"otter": own}), **files}


def _locked(source: str, kind: str = "code") -> TeacherCell:
    return TeacherCell(cell_with(source, kind, LOCKED), "given" if kind == "code" else "text", source)


def _unfenced(cells: Sequence[Cell]) -> Iterator[Cell]:
    """Yield the cells, with each fenced `otter` block of a text cell split off as a raw cell."""
    for cell in cells:
        parts = FENCED_CELL.split(cell.source)
        if len(parts) == 1:
            yield cell
            continue
        saved = {name: each for name, each in cell.saved.items() if name != "id"}
        for index, part in enumerate(parts):
            if part.strip():
                yield Cell(
                    cell.number, part.strip("\n"), kind="raw" if index % 2 else "markdown", saved=saved
                )
