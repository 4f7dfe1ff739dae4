"""Undo what exporting a notebook to a .py file did: find its cells again, and bring their magics back.

nbconvert wraps a magic in a call. Colab, Jupytext and Databricks comment it out, each in its own way.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from grader.code import magics
from grader.code.lines import logical_lines
from grader.code.names import quiet_parser

# Far more than any notebook has. Restoring a longer file would take seconds.
MOST_LINES = 30_000
DATABRICKS_HEADER = "# Databricks notebook source"
DATABRICKS_MARKER = re.compile(r"# (COMMAND -+$|DBTITLE |Databricks notebook source)")
DATABRICKS_LANGUAGE = re.compile(r"%(python|sh|md|md-sandbox|sql|scala|r|fs)(?:\s+|$)")
NBCONVERT_HEADER = "#!/usr/bin/env python\n# coding: utf-8\n"
NBCONVERT_MARKER = re.compile(r"# In\[[\d *]*\]:\s*$")
JUPYTEXT_HEADER = re.compile(r"\A(?:#.*\n){0,2}# ---\n(?:#.*\n)*?# jupyter:")
PERCENT_MARKER = re.compile(r"# ?%%(\s|$)")
LIGHT_START, LIGHT_END = re.compile(r"# \+(\s|$)"), re.compile(r"# -\s*$")
# A text cell, or one in another language.
JUPYTEXT_NOT_CODE = re.compile(r"\[(markdown|md|raw)\]")
JUPYTEXT_SHELL = re.compile(r'language="(bash|sh)"')
COLAB_MARKER = re.compile(r"# Commented out IPython magic")
COMMENTED_CELL = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*%%\w")
COMMENTED_MAGIC = re.compile(r"\s*# (?:(?:\w+ *= *)?(?:%%?[a-zA-Z]|! *[\w.~$/{])|(?:cd|mkdir) [^=,])")
WRAPPED_MAGIC = re.compile(
    r"(\s*(?:\w+ = )?)get_ipython\(\)\.(run_cell_magic|run_line_magic|magic)(\(.*\))\s*"
)


@dataclass(frozen=True)
class FileLine:
    """A line of a cell, and the number of the file's line that it came from."""

    number: int
    text: str

    def changed(self, text: str) -> "FileLine":
        return FileLine(self.number, text)


Lines = list[FileLine]


def exported_cells(source: str) -> list[Lines]:
    """Return the cells of an exported notebook. Any other script is one cell.

    >>> [[line.text for line in cell] for cell in exported_cells("# %%\\n# %cd data\\n# %%\\nx = 1")]
    [['%cd data'], ['x = 1']]
    """
    lines = [FileLine(number, text) for number, text in enumerate(source.split("\n"), 1)]
    if len(lines) > MOST_LINES:
        return [lines]
    if source.startswith(DATABRICKS_HEADER):
        cells = [_from_databricks(cell) for _, cell in _split(lines, _matching(DATABRICKS_MARKER))]
    elif JUPYTEXT_HEADER.match(source):
        # Jupytext indents the marker along with its cell.
        marked = _split(lines, lambda line: PERCENT_MARKER.match(line.text.lstrip()))
        marked = marked if len(marked) > 1 else list(_light_cells(lines))
        cells = [_from_jupytext(marker, cell) for marker, cell in marked]
    # Cells are also pasted from one export into a notebook, comments and all.
    elif any(COLAB_MARKER.match(line.text) for line in lines) and not source.startswith(NBCONVERT_HEADER):
        cells = list(_from_colab(lines))
    elif any(NBCONVERT_MARKER.match(line.text) for line in lines):
        cells = [cell for _, cell in _split(lines, _between_statements(NBCONVERT_MARKER, source))]
    elif any(PERCENT_MARKER.match(line.text) for line in lines):
        marked = _split(lines, _between_statements(PERCENT_MARKER, source))
        cells = [_from_jupytext(marker, cell) for marker, cell in marked]
    else:
        cells = [lines]
    return [part for cell in cells for part in _unwrapped(cell) if part]


def _matching(marker: re.Pattern[str]) -> Callable[[FileLine], object]:
    return lambda line: marker.match(line.text)


def _between_statements(marker: re.Pattern[str], source: str) -> Callable[[FileLine], object]:
    """Return a test for markers outside any statement. One typed by hand inside a function starts no cell."""
    inside = {number for node in _parsed(source) or () for number in range(node.lineno, node.end_lineno or 0)}
    return lambda line: marker.match(line.text) and line.number not in inside


def _split(lines: Lines, is_marker: Callable[[FileLine], object]) -> list[tuple[str, Lines]]:
    """Return each cell, with the marker that stands before it."""
    cells: list[tuple[str, Lines]] = [("", [])]
    for line in lines:
        if is_marker(line):
            cells.append((line.text, []))
        else:
            cells[-1][1].append(line)
    return cells


def _from_databricks(cell: Lines) -> Lines:
    """Return the cell without its `# MAGIC` prefixes. One that is neither Python nor shell has no lines."""
    cell = [line.changed(re.sub(r"^# MAGIC ?", "", line.text)) for line in cell]
    first = next((line for line in cell if line.text.strip()), None)
    if not (first and (language := DATABRICKS_LANGUAGE.match(first.text))):
        return cell
    body = [first.changed(first.text[language.end() :]), *cell[cell.index(first) + 1 :]]
    return {"python": body, "sh": [first.changed("%%sh"), *body]}.get(language[1], [])


def _from_colab(lines: Lines) -> Iterator[Lines]:
    """Yield the cells of a Colab export, with their magics restored.

    Colab marks only the start of a cell with magics. One with a cell magic is commented out whole.
    """
    (_, before), *marked = _split(lines, _matching(COLAB_MARKER))
    yield before
    for _, cell in marked:
        length = next((index for index, line in enumerate(cell) if line.text[:1] != "#"), len(cell))
        commented = [_uncommented(line) for line in cell[:length]]
        if COMMENTED_CELL.match(_text(commented)):
            yield from (commented, cell[length:])
            continue
        # The cell is over at the next text cell, if not before. Colab takes `% (a, b)` for a magic too.
        end = next((index for index, line in enumerate(cell) if line.text.startswith('"""')), len(cell))
        restored = [_uncommented(line) if re.match(r"# \s*%", line.text) else line for line in cell[:end]]
        yield _unless_broken([*restored, *cell[end:]], cell)


def _light_cells(lines: Lines) -> Iterator[tuple[str, Lines]]:
    """Yield the cells of Jupytext's "light" format, each with its marker.

    Between `# +` and `# -` lies one cell. Elsewhere a blank line ends a cell, unless a block goes on.
    """
    for marker, cell in _split(
        lines, lambda line: LIGHT_START.match(line.text) or LIGHT_END.match(line.text)
    ):
        if LIGHT_START.match(marker):
            yield marker, cell
            continue
        start = 0
        for line in logical_lines(_text(cell)):
            index = line.number - 1
            if index and not cell[index - 1].text.strip() and not line.margin and line.code.strip():
                following = (each.text for each in cell[index : index + 100])
                code = next((text for text in following if text.strip() and text[0] != "#"), "")
                if not re.match(r"\s|(else|elif|except|finally)\b", code):
                    yield "", cell[start:index]
                    start = index
        yield "", cell[start:]


def _from_jupytext(marker: str, cell: Lines) -> Lines:
    """Return the cell with its magics uncommented. A text cell has no lines."""
    if JUPYTEXT_NOT_CODE.search(marker) and all(line.text[:1] in "#" for line in cell):
        return []
    if cell and JUPYTEXT_SHELL.search(marker):
        return [cell[0].changed("%%sh"), *map(_uncommented, cell)]
    restored = list(cell)
    for line in logical_lines(_text(cell)):
        index, goes_on = line.number - 1, bool(COMMENTED_MAGIC.match(line.code))
        while goes_on and index < len(cell) and restored[index] is cell[index]:
            restored[index] = _uncommented(cell[index])
            index, goes_on = index + 1, cell[index].text.endswith("\\")
    return _unless_broken(restored, cell)


def _unwrapped(cell: Lines) -> Iterator[Lines]:
    """Yield the cell with nbconvert's calls turned back into magics. A cell magic becomes a cell of its own."""
    if not any("get_ipython()" in line.text for line in cell):
        yield cell
        return
    starts = {line.number for line in logical_lines(_text(cell))}
    unwrapped = [_as_magic(line) if index in starts else [line] for index, line in enumerate(cell, 1)]
    for is_cell_magic, group in groupby(unwrapped, key=lambda lines: len(lines) > 1):
        parts = list(group)
        yield from parts if is_cell_magic else [[line for (line,) in parts]]


def _as_magic(line: FileLine) -> Lines:
    """Return the lines of the magic that nbconvert wrapped in this call, or the line itself if it is no such call."""
    call = WRAPPED_MAGIC.fullmatch(line.text)
    match call and _parsed("call" + call[3]):
        case [ast.Expr(value=ast.Call(func=ast.Name(), args=arguments, keywords=[]))] if call:
            words = [value for each in arguments if isinstance(value := getattr(each, "value", None), str)]
        case _:
            return [line]
    if not words or len(words) != len(arguments):
        return [line]
    if call[2] != "run_cell_magic":
        magic = " ".join(words).lstrip("%")
        return [line] if re.search("[\r\n]", magic) else [line.changed(f"{call[1]}%{magic}")]
    if call[1] or len(words) != 3:
        return [line]
    return [line.changed(text) for text in re.split(r"\r\n?|\n", "%%{} {}\n{}".format(*words))]


def _uncommented(line: FileLine) -> FileLine:
    return line.changed(re.sub(r"^(\s*)# ?", r"\1", line.text))


def _unless_broken(restored: Lines, original: Lines) -> Lines:
    """Return `restored`, unless only `original` compiles: a real comment may look like a magic."""
    if restored != original and not _compiles(restored) and _compiles(original):
        return original
    return restored


def _compiles(cell: Lines) -> bool:
    source = _text(cell)
    lines = (line.code for line in logical_lines(source) if not magics.AUTOMAGIC.fullmatch(line.code))
    python = magics.whole_cell(source) or "".join(map(magics.as_python, lines))
    return _parsed(python) is not None


def _parsed(code: str) -> list[ast.stmt] | None:
    try:
        with quiet_parser():
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _text(cell: Lines) -> str:
    return "".join(line.text + "\n" for line in cell)
