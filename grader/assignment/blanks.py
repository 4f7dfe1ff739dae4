"""Tell whether a student has left a function or a variable just as it was handed out."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from grader.code.inspection import INVITES_CODE, judged_node
from grader.code.solutions import bare, stubbed
from grader.code.statements import Statement, split_statements
from grader.files.notebooks import CODE_SUFFIXES, Cell, code_of, read_cells
from grader.model.errors import GraderError
from grader.model.settings import NO_FILE_LIMIT

# Students delete these without writing anything in their place.
FILLER = re.compile(r"^ *(pass|\.\.\.|raise NotImplementedError\b.*)\n", re.MULTILINE)


class Blanks:
    """An assignment's blank files: its `handouts`, its `template`, or else its `solution` without the answers."""

    def __init__(
        self, handouts: Sequence[list[Cell]], template: Mapping[str, bytes], solution: Mapping[str, bytes]
    ) -> None:
        solved = _cells_of(solution)
        blank = [*handouts, *_cells_of(template)] or list(_without_answers(solved))
        # The code of each whole file.
        self.codes = {bare(code_of(cells)) for cells in blank}
        self._blank_cells, self._solved_cells = blank, solved

    @cached_property
    def _handed_out(self) -> list[list[Statement]]:
        return list(map(split_statements, self._blank_cells))

    @cached_property
    def _solved(self) -> list[list[Statement]]:
        return list(map(split_statements, self._solved_cells))

    def is_untouched(self, name: str, statements: Sequence[Statement]) -> bool:
        """Return whether `statements` make `name` as a blank file does, and students were meant to change that."""
        code = _code_of(name, statements)
        blanks = [each for each in self._handed_out if code and _code_of(name, each) == code]
        if blanks and self._solved:
            return all(_code_of(name, each) != code for each in self._solved)
        return any(
            INVITES_CODE.search(statement.cell.excerpt(node.lineno, node.end_lineno or 0))
            for blank in blanks
            for statement, node in _parts_of(name, blank)
        )


def _cells_of(files: Mapping[str, bytes]) -> list[list[Cell]]:
    found = []
    for path in (each for each in files if each.endswith(CODE_SUFFIXES)):
        with suppress(GraderError):
            found.append(read_cells(path, files[path], NO_FILE_LIMIT))
    return found


def _without_answers(solved: Iterable[list[Cell]]) -> Iterator[list[Cell]]:
    """Yield each file that has answers, with stubs in their place."""
    for cells in solved:
        with suppress(GraderError):
            blank = [Cell(each.number, stubbed(each, "")) for each in cells if each.kind == "code"]
            if code_of(blank) != code_of(cells):
                yield blank


def _code_of(name: str, statements: Sequence[Statement]) -> list[str]:
    return [FILLER.sub("", f"{ast.unparse(node)}\n") for _, node in _parts_of(name, statements)]


def _parts_of(name: str, statements: Sequence[Statement]) -> list[tuple[Statement, ast.stmt]]:
    """Return the last definition of `name` and what changes it or, for a variable, all that changes it."""
    top = name.partition(".")[0]
    parts: list[tuple[Statement, ast.stmt]] = []
    for statement in statements:
        if definition := judged_node(statement, name):
            parts = [(statement, definition)]
        elif top in statement.changed_names - statement.names.imports.keys():
            parts += [(statement, node) for node in statement.tree]
    return parts
