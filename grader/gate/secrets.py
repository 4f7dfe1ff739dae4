"""Collect what students must not see of an assignment, and what they are told anyway."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from grader.assignment.files import CASES_NAME, TEMPLATE_FOLDER, read_tree
from grader.assignment.folder import Assignment
from grader.assignment.modules import HIDDEN_MODULE
from grader.code.markers import MarkedCell, comments_in, where
from grader.code.solutions import regions, without_regions
from grader.code.statements import HEADER, split_statements
from grader.files.notebooks import CODE_SUFFIXES, Cell, read_cells
from grader.files.tables import Scalar
from grader.gate.texts import numbers_in, roundings_of, squeezed, with_arrays_spelled
from grader.model.errors import GraderError, InputError
from grader.model.settings import NO_FILE_LIMIT
from grader.predictions.expected import cells_of

HIDDEN_FILE = f"{HIDDEN_MODULE}.py"
MARKER_NAMES = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
# Any code has these, and they solve nothing.
ROUTINE_LINE = re.compile(r"\s*(import|from|def|class|@)\b|.*\b(BEGIN|END) [A-Z]{4}")
SHORTEST_LINE, SHORTEST_TEXT = 8, 8
# A larger value is mostly the data that it was made from.
MOST_NUMBERS_IN_A_VALUE = 12
# A shorter array of labels turns up among the training labels by chance.
FEWEST_ITEMS = 50


@dataclass(frozen=True)
class Passage:
    """The secret lines of one function or cell, squeezed."""

    what: str
    lines: frozenset[bytes]
    is_test: bool = False


@dataclass(frozen=True)
class SecretValue:
    what: str
    # The spellings of a number, or else a text, squeezed.
    numbers: frozenset[str] = frozenset()
    text: bytes = b""
    # The check whose right answer it is.
    check: str = ""


@dataclass(frozen=True)
class Secrets:
    """An assignment's secrets. Each kind is read when it is first needed."""

    assignment: Assignment

    @cached_property
    def template(self) -> list[Cell]:
        """The teacher's own blank files. With those, markers in the solution are only comments."""
        is_derived = CASES_NAME in self.assignment.check_files
        return _cells(read_tree(self.assignment.folder / TEMPLATE_FOLDER).items()) if is_derived else []

    @cached_property
    def marked(self) -> list[MarkedCell]:
        """The cells of the teacher's files from which handouts are made."""
        if authoring := self.assignment.format_authoring:
            return authoring.marked_cells()
        reference, marked = self.assignment.reference, []
        for path, content in reference.files.items() if reference else ():
            with suppress(GraderError):
                marked += marked_cells(_cells([(path, content)]))
        return marked

    @cached_property
    def modules(self) -> dict[str, MarkedCell]:
        """The given modules, except those that the solution has a version of."""
        given, solved = self.assignment.given, {each.cell.file for each in self.marked}
        cells = _cells((path, given[path]) for path in given if path.endswith(".py") and path not in solved)
        return {cell.file: MarkedCell(cell, _blank(cell)) for cell in cells}

    @cached_property
    def told(self) -> str:
        """The code and text that students get, with the given modules that it names."""
        blank = [_blank(cell) for cell in self.template] or [each.public for each in self.marked]
        told = "\n".join([*blank, *self.assignment.settings.not_secret])
        modules = dict(self.modules)
        while named := [path for path in modules if _is_imported(path, told) or self.template]:
            told = "\n".join([told, *(modules.pop(path).public for path in named)])
        return told

    @cached_property
    def passages(self) -> list[Passage]:
        passages = [passage for each in self.marked for passage in _passages(each, is_test=_is_test(each))]
        for cell in self._hidden_checks:
            passages += _passages(MarkedCell(cell, self._other_checks), is_test=True)
        # A backup of an earlier solution has other lines, and the same markers.
        for name in () if self.template else MARKER_NAMES:
            pair = frozenset(squeezed(f"{edge} {name}") for edge in ("BEGIN", "END"))
            passages.append(Passage(f"what is marked BEGIN {name}", pair, is_test=True))
        return passages

    @cached_property
    def values(self) -> list[SecretValue]:
        """The right values of derived variables, and the inputs of a derived assignment's hidden tests."""
        derived = self.assignment.derived
        tasks = derived.stored.tasks if derived and self.assignment.reference else {}
        values = list(self._hidden_inputs({task.name.rpartition(".")[2] for task in tasks.values()}))
        for check_id, task in tasks.items():
            steps = (step for case in task.cases for step in case["steps"]) if task.is_variable else ()
            for answer in (step.get("answer", {}).get("result") for step in steps if step["action"] == "get"):
                own = _values(f"the right value of {task.name}", answer)
                values += [replace(each, check=check_id) for each in own]
        return values

    @cached_property
    def key(self) -> dict[Scalar, Sequence[Scalar]]:
        """The answers of a prediction task, by the id of their row."""
        with suppress(GraderError):
            if (task := self.assignment.prediction_task) and task.key and not task.settings.model_input:
                return dict(zip(task.key_form.ids, map(cells_of, task.key.answers), strict=True))
        return {}

    @cached_property
    def arrays(self) -> list[str]:
        """The hidden inputs and answers of a task that takes a model, as `texts_in` would read their bytes."""
        with suppress(GraderError):
            if task := self.assignment.prediction_task:
                arrays = task.arrays.values()
                return [
                    each.tobytes().decode(errors="ignore") for each in arrays if each.size >= FEWEST_ITEMS
                ]
        return []

    @cached_property
    def _hidden_checks(self) -> list[Cell]:
        path = self.assignment.check_files.get(HIDDEN_FILE)
        return _cells([(HIDDEN_FILE, path.read_bytes())]) if path else []

    @cached_property
    def _other_checks(self) -> str:
        paths = self.assignment.check_files
        others = ((name, paths[name].read_bytes()) for name in paths if name.endswith(".py"))
        return "\n".join(cell.source for cell in _cells(others) if cell.file != HIDDEN_FILE)

    def _hidden_inputs(self, tasks: set[str]) -> Iterator[SecretValue]:
        """Yield the constants that hidden tests pass to these functions."""
        for cell in (each.cell for each in self.marked if tasks):
            hidden = [region for region in regions(cell) if not region.is_solution]
            statements = split_statements([cell]) if hidden else []
            for call in (node for each in statements for node in each.walk() if isinstance(node, ast.Call)):
                is_hidden = any(region.begin < call.lineno - 1 < region.end for region in hidden)
                if is_hidden and ast.unparse(call.func).rpartition(".")[2] in tasks:
                    what = f"an input of a hidden test ({where(cell, call.lineno - 1)})"
                    for node in ast.walk(call):
                        if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float):
                            yield from _values(what, node.value)


def marked_cells(cells: Sequence[Cell]) -> list[MarkedCell]:
    """Apply the grader's own markers to a file. If it has no solution marker it is never handed out: return none."""
    if not any(region.is_solution for cell in cells for region in regions(cell)):
        return []
    return [MarkedCell(cell, without_regions(cell, lambda margin: [])) for cell in cells]


def _blank(cell: Cell) -> str:
    with suppress(GraderError):
        return without_regions(cell, lambda margin: [])
    return cell.source


def _is_test(marked: MarkedCell) -> bool:
    """Return whether all that is taken out of the cell is a hidden test."""
    with suppress(GraderError):
        return not any(region.is_solution for region in regions(marked.cell))
    return False


def _passages(marked: MarkedCell, *, is_test: bool) -> Iterator[Passage]:
    """Yield the cell's removed lines, split where a function or a class begins."""
    comments = comments_in(marked.cell.source) if marked.cell.kind == "code" else {}
    groups: list[dict[bytes, int]] = [{}]
    for index, line in enumerate(marked.lines):
        if HEADER.match(line):
            groups.append({})
        code = squeezed(line.removesuffix(comments.get(index, "")).removeprefix(">>> "))
        if index in marked.removed and len(code) >= SHORTEST_LINE and not ROUTINE_LINE.match(line):
            groups[-1].setdefault(code, index)
    for group in filter(None, groups):
        yield Passage(
            f"the secret lines from {where(marked.cell, min(group.values()))}", frozenset(group), is_test
        )


def _values(what: str, stored: object) -> list[SecretValue]:
    """Return the parts of a stored value that could not turn up by chance."""
    if isinstance(stored, str):
        return [SecretValue(what, text=squeezed(json.dumps(stored, ensure_ascii=False)))] * (
            len(stored) >= SHORTEST_TEXT
        )
    numbers = {number for number, _ in numbers_in(with_arrays_spelled(json.dumps(stored)))}
    if len(numbers) > MOST_NUMBERS_IN_A_VALUE:
        return []
    return [SecretValue(what, frozenset(roundings_of(number))) for number in sorted(numbers)]


def _is_imported(path: str, code: str) -> bool:
    name = PurePosixPath(path.removesuffix("/__init__.py")).stem
    return bool(re.search(rf"(?m)^\W*(import|from|run)\b.*\b{re.escape(name)}\b", code))


def _cells(files: Iterable[tuple[str, bytes]]) -> list[Cell]:
    cells = []
    for path, content in files:
        with suppress(InputError):
            cells += (
                read_cells(path, content, NO_FILE_LIMIT, is_main=False)
                if path.endswith(CODE_SUFFIXES)
                else []
            )
    return cells
