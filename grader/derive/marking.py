"""Put solution markers around the statements that a blank template lacks, so that later steps need only markers."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from grader.code.lines import TOKEN, logical_lines
from grader.code.solutions import MARKER
from grader.code.statements import HEADER, first_line, split_statements
from grader.files.notebooks import Cell

# The markers of other courses, such as `### START CODE HERE ###` and `# YOUR CODE ENDS HERE`.
OTHER_BEGIN = re.compile(r"^([ \t]*)#.*(?:(?:START|BEGIN)\b.*\bCODE\b|CODE STARTS HERE).*$", re.MULTILINE)
OTHER_END = re.compile(r"^([ \t]*)#.*(?:\bEND\b.*\bCODE\b|CODE ENDS HERE).*$", re.MULTILINE)
BEGIN, END = "### BEGIN SOLUTION", "### END SOLUTION"
HIDDEN_TESTS = re.compile(
    r"(?m)(^#+ *BEGIN HIDDEN TESTS\b.*\n(?:(?!.*\b(?:BEGIN|END) [A-Z]).*\n)*#+ *END HIDDEN TESTS\b.*)"
)
Span = tuple[int, int]


def with_usual_markers(source: str) -> str:
    """Replace other courses' markers by ours. One with no partner, as in a repeated banner, stays a comment."""
    lines, opened = source.split("\n"), None
    for index, line in enumerate(lines):
        if OTHER_BEGIN.match(line):
            opened = index
        elif opened is not None and OTHER_END.match(line):
            lines[opened] = OTHER_BEGIN.sub(rf"\1{BEGIN}", lines[opened])
            lines[index], opened = OTHER_END.sub(rf"\1{END}", line), None
    return "\n".join(lines)


def without_markers(source: str) -> str:
    return "\n".join(line for line in source.split("\n") if not MARKER.match(line))


class BlankFile:
    """The lines of one blank file, by the function or class that holds them. It need not compile."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._lines: dict[str, Counter[str]] = defaultdict(Counter)
        for cell in cells:
            scopes: list[tuple[int, str]] = []
            for line in logical_lines(cell.source) if cell.kind == "code" else ():
                if not line.is_blank:
                    scopes = [scope for scope in scopes if scope[0] < len(line.margin.expandtabs())]
                    self._lines[".".join(name for _, name in scopes)][_normalised(line.code)] += 1
                    if header := HEADER.match(line.code):
                        scopes.append((len(line.margin.expandtabs()), header[2]))

    def marked(self, cell: Cell) -> str:
        """Return the source of a solved cell, with markers around what this file lacks.

        The teacher's own markers are dropped, except those of hidden tests at the top level.
        """
        parts = HIDDEN_TESTS.split(cell.source)
        parts[::2] = [self._marked(Cell(cell.number, without_markers(each))) for each in parts[::2]]
        return "".join(parts)

    def _marked(self, cell: Cell) -> str:
        lines = cell.source.split("\n")
        normalised = {line.number: _normalised(line.code) for line in logical_lines(cell.source)}
        sound = [each for each in split_statements([cell]) if not (each.bad_syntax or each.bad_methods)]
        spans = list(self._spans([node for each in sound for node in each.tree], "", normalised))
        for first, last in reversed(spans):
            margin = lines[first - 1].removesuffix(lines[first - 1].lstrip())
            lines[first - 1 : last] = [margin + BEGIN, *lines[first - 1 : last], margin + END]
        return "\n".join(lines)

    def _spans(self, body: Sequence[ast.stmt], scope: str, normalised: dict[int, str]) -> Iterator[Span]:
        """Yield the first and last line of each run of statements that this file lacks."""
        span = None
        for node in body:
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
            inner_scope = f"{scope}.{getattr(node, 'name', '')}".lstrip(".") if is_definition else scope
            is_given = is_text or self._lines[scope][normalised.get(node.lineno, "")] > 0
            if not is_given and not (span and span[1] >= node.lineno):
                span = (span[0] if span else first_line(node), node.end_lineno or node.lineno)
            elif is_given:
                if span:
                    yield span
                span = None
                for block in _blocks(node):
                    # What shares a line with its header goes with that header.
                    yield from self._spans(
                        [each for each in block if each.lineno in normalised and each.lineno > node.lineno],
                        inner_scope,
                        normalised,
                    )
        if span:
            yield span


def _blocks(node: ast.stmt) -> Iterator[list[ast.stmt]]:
    """Yield the blocks of a compound statement. An `elif` counts as a part of its `if`."""
    for holder in (node, *getattr(node, "handlers", ())):
        yield getattr(holder, "body", [])
    others = getattr(node, "orelse", [])
    is_elif = len(others) == 1 and isinstance(others[0], ast.If) and others[0].col_offset == node.col_offset
    yield from _blocks(others[0]) if is_elif else [others]
    yield getattr(node, "finalbody", [])


def _normalised(code: str) -> str:
    """Return the code without comments, spaces and the other things that a formatter changes."""
    without_comments = TOKEN.sub(lambda token: "" if token[0].startswith("#") else token[0], code)
    return re.sub(r"[\s\\;]|,(?=\s*[])}])|(?<=\d)\.0*(?!\d)", "", without_comments).replace("'", '"')
