"""Split cells into top-level statements, so that a fault in one does not take its neighbours with it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from grader.code import magics
from grader.code.lines import Line, logical_lines
from grader.code.names import Names, names_in, quiet_parser
from grader.files.notebooks import Cell
from grader.model.result import Place

HEADER = re.compile(r"^[ \t]*(?:async[ \t]+)?(def|class)[ \t]+(\w+)", re.MULTILINE)
CHANGES_ITS_OBJECT = re.compile(r"\.(?:fit|append|update|optimize|insert)\b|inplace\s*=\s*True")
ASSIGNED_IN_BROKEN_LINE = re.compile(r"\s*([\w\s,]+?)\s*(?:[\[.].*?)?=(?!=)")
CONTINUES = re.compile(r"(?:else|elif|except|finally)\b")
# Colab's Python lets an f-string reuse its own quote inside braces. Triple quotes say the same to 3.11.
F_STRING = re.compile(
    r"""\b([rR]?[fF][rR]?)(["'])(?!\2)((?:(?!\2)[^{\\\n]|\\.|\{\{|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})*+)\2"""
)


@dataclass(frozen=True)
class BadSyntax:
    reason: str
    line: int


@dataclass(frozen=True, eq=False)
class CellInput:
    """A cell as IPython records it in `In`. A script has one for each cell that it was exported from."""

    count: int
    source: str


@dataclass(eq=False)
class Statement:
    """A top-level statement of a cell, or several that share a line."""

    cell: Cell
    line: int
    # Python that compiles. A definition that did not is replaced by one that raises.
    code: str
    tree: list[ast.stmt]
    bad_syntax: BadSyntax | None = None
    bad_methods: dict[str, BadSyntax] = field(default_factory=dict)
    # None for code that the grader or a check supplies.
    cell_input: CellInput | None = None
    ends_cell: bool = False

    @cached_property
    def names(self) -> Names:
        return names_in(self.tree, self.code)

    @cached_property
    def changed_names(self) -> set[str]:
        """The names that it binds, or whose objects it changes. For a broken line, those that it was meant to."""
        if self.bad_syntax and (assigned := ASSIGNED_IN_BROKEN_LINE.match(self.place().code)):
            return set(re.findall(r"\w+", assigned[1]))
        changed = self.names.binds | self.names.patches
        return changed | self.names.calls_on if CHANGES_ITS_OBJECT.search(self.code) else changed

    @property
    def last_line(self) -> int:
        return self.line + self.code.rstrip("\n").count("\n")

    def walk(self) -> Iterator[ast.AST]:
        """Yield every node of the statement, including those inside its functions."""
        for top in self.tree:
            yield from ast.walk(top)

    def place(self, line: int | None = None) -> Place:
        return self.cell.place(line or self.line)


def split_statements(cells: Iterable[Cell]) -> list[Statement]:
    """Return the statements that running these cells from top to bottom would run."""
    parts = ((cell, *part) for cell in cells if cell.is_run for part in cell.parts() if part[1].strip())
    statements: list[Statement] = []
    bound: set[str] = set()
    with quiet_parser():
        for count, (cell, start, source) in enumerate(parts, 1):
            own = [each for each in _split_with_automagics(cell, source, bound) if each.tree]
            cell_input = CellInput(count, source) if cell.kind == "code" else None
            for statement in own:
                statement.cell_input, statement.ends_cell = cell_input, statement is own[-1]
                statements.append(_moved_down(statement, start - 1))
    return statements


def _split_with_automagics(cell: Cell, source: str, bound: set[str]) -> Iterator[Statement]:
    """Take `cd data` for `%cd data` where IPython would. `bound` collects the names that are bound so far."""
    lines = source.split("\n")
    # A script no longer shows which of its lines were cells of their own.
    allows_automagic = cell.number is None or "\n" not in source.strip()
    for statement in _split_cell(cell, source):
        is_one_line = allows_automagic and statement.line == statement.last_line
        command = magics.AUTOMAGIC.fullmatch(lines[statement.line - 1].strip()) if is_one_line else None
        # Supplied code uses the notebook's variables, which are not known here.
        if command and command[1] not in bound and (cell.kind == "code" or statement.bad_syntax):
            statement = _statement(cell, [Line(statement.line, magics.as_python(f"%{command[0]}\n"))])
        bound |= statement.names.binds
        yield statement


def given_statements(code: str) -> list[Statement]:
    """Split code that the grader or a check supplies. No error is ever placed in it."""
    return split_statements([Cell(None, code, kind="given")]) if code else []


def _moved_down(statement: Statement, lines: int) -> Statement:
    def moved(fault: BadSyntax) -> BadSyntax:
        return BadSyntax(fault.reason, fault.line + lines)

    if lines:
        statement.line += lines
        statement.bad_syntax = statement.bad_syntax and moved(statement.bad_syntax)
        statement.bad_methods = {name: moved(fault) for name, fault in statement.bad_methods.items()}
        for node in statement.tree:
            ast.increment_lineno(node, lines)
    return statement


def _split_cell(cell: Cell, source: str) -> Iterator[Statement]:
    source = magics.whole_cell(source) or source
    if isinstance(tree := _parse(source), list):
        yield from _by_node(cell, source, tree)
        return
    lines = logical_lines(magics.without_prompts(source))
    # IPython ignores a margin that the cell's first line has.
    margin = next((line.margin for line in lines if not line.is_blank), "")
    lines = [Line(line.number, magics.as_python(line.code.removeprefix(margin))) for line in lines]
    for chunk in _top_level_chunks(lines):
        yield _statement(cell, chunk)


def _parse(code: str, first_line: int = 1) -> list[ast.stmt] | BadSyntax:
    try:
        tree = ast.parse(code)
        # Some errors, such as `yield` in the wrong place, show only in the compiler.
        if HEADER.search(code):
            compile(code, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        line = min(error.lineno or 1, code.rstrip().count("\n") + 1)
        return BadSyntax(re.sub(r" (on|\(detected at) line \d+\)?", "", error.msg), first_line + line - 1)
    except (ValueError, RecursionError, MemoryError) as error:
        return BadSyntax(str(error) or "too deeply nested", first_line)
    return tree.body


def _by_node(cell: Cell, source: str, tree: list[ast.stmt]) -> Iterator[Statement]:
    """Split a cell that parses. Nodes that share a line stay together."""
    lines = source.split("\n")
    groups: list[list[ast.stmt]] = []
    for node in tree:
        if groups and groups[-1][-1].end_lineno == node.lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    for nodes in groups:
        first = first_line(nodes[0])
        yield Statement(cell, first, "\n".join(lines[first - 1 : nodes[-1].end_lineno]) + "\n", nodes)


def first_line(node: ast.stmt) -> int:
    """Return the line where a statement starts, counting its decorators."""
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _grouped(lines: list[Line], starts_group: Callable[[Line], bool]) -> list[list[Line]]:
    """Group the lines, keeping each decorator with what it decorates."""
    groups: list[list[Line]] = []
    after_decorator = False
    for line in lines:
        if not line.is_blank:
            if not groups or (starts_group(line) and not after_decorator):
                groups.append([])
            after_decorator = line.code.lstrip().startswith("@")
        if groups:
            groups[-1].append(line)
    return groups


def _top_level_chunks(lines: list[Line]) -> list[list[Line]]:
    chunks: list[list[Line]] = []
    in_class = False
    for chunk in _grouped(lines, lambda line: not line.margin and not CONTINUES.match(line.code)):
        # A line that slipped to the margin inside a class must not cut off the methods below it.
        if in_class and not HEADER.match(chunk[0].code) and _holds_stray_methods(chunk):
            chunks[-1] += chunk
        else:
            chunks.append(chunk)
            in_class = chunk[0].code.startswith("class")
    return chunks


def _holds_stray_methods(chunk: list[Line]) -> bool:
    return bool(HEADER.search(_code(chunk))) and isinstance(_parse(_code(chunk)), BadSyntax)


def _code(lines: list[Line]) -> str:
    return "".join(line.code for line in lines).removesuffix("\n") + "\n"


def _repaired(code: str, line: int) -> tuple[str, list[ast.stmt] | BadSyntax]:
    """Parse the code, with its f-strings requoted if that mends it. Return the code that was used, and its tree."""
    tree = _parse(code, line)
    if isinstance(tree, BadSyntax):
        requoted = F_STRING.sub(r"\1\2\2\2\3\2\2\2", code)
        if requoted != code and isinstance(retried := _parse(requoted), list):
            return requoted, retried
    return code, tree


def _statement(cell: Cell, chunk: list[Line]) -> Statement:
    line = chunk[0].number
    code, tree = _repaired(_code(chunk), line)
    bad_syntax, bad_methods = None, dict[str, BadSyntax]()
    if isinstance(tree, BadSyntax) and chunk[0].code.startswith("class"):
        mended, bad_methods = _with_methods_mended(chunk)
        if isinstance(mended_tree := _parse(mended), list):
            code, tree = mended, mended_tree
    if isinstance(tree, BadSyntax):
        bad_syntax, code = tree, _raising_stub(chunk, tree, "")
        tree = ast.parse(code).body
    for node in tree:
        ast.increment_lineno(node, line - 1)
    return Statement(cell, line, code, tree, bad_syntax, bad_methods)


def _with_methods_mended(chunk: list[Line]) -> tuple[str, dict[str, BadSyntax]]:
    """Return a class's code with each broken method replaced by one that raises, and those methods' errors."""
    header, *body = chunk
    filled = [line for line in body if not line.is_blank]
    margin = (filled[0].margin if filled else "") or "    "

    def starts_member(line: Line) -> bool:
        return line.margin == margin or (len(line.margin) < len(margin) and bool(HEADER.match(line.code)))

    code = header.code + "\n" * (filled[0].number - header.number - header.code.count("\n") if filled else 0)
    bad_methods = {}
    for member in _grouped(body, starts_member):
        wrapped, tree = _repaired("class _:\n" + _code(member), member[0].number - 1)
        method = _defined_name(member)
        if isinstance(tree, BadSyntax) or member[0].margin != margin:
            fault = tree if isinstance(tree, BadSyntax) else BadSyntax("unexpected indent", member[0].number)
            code += _raising_stub(member, fault, margin)
            if method:
                bad_methods[method] = fault
        else:
            code += wrapped.partition("\n")[2]
            bad_methods.pop(method or "", None)
    return code, bad_methods


def _defined_name(lines: list[Line]) -> str | None:
    header = next((HEADER.match(line.code) for line in lines if not line.code.lstrip().startswith("@")), None)
    return header[2] if header and isinstance(_parse(f"{header[2]} = 0"), list) else None


def _raising_stub(lines: list[Line], fault: BadSyntax, margin: str) -> str:
    """Return code of the same length that raises the syntax error, from the line where it is, when called."""
    length = _code(lines).count("\n")
    name = _defined_name(lines)
    if name is None:
        return f"{margin}pass" + "\n" * length
    gap = max(0, min(fault.line - lines[0].number, length - 1))
    body = "\n" * gap + f"{margin} raise SyntaxError({fault.reason!r})"
    return f"{margin}def {name}(*args, **kwargs):{body}" + "\n" * (length - gap)
