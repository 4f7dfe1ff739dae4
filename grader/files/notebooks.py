"""Turn the bytes of a notebook, or of its .py export, into cells."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from grader.code.exports import exported_cells
from grader.files.disk import check_size, refuse_web_page, text_of
from grader.model.errors import InputError
from grader.model.messages import shortened, text
from grader.model.result import Place
from grader.model.settings import MEGABYTE, Limits

LONGEST_HEADING = 50
# Notebooks also show `#Title` as a heading, and many have theirs in HTML.
HEADING = re.compile(r" {0,3}(#{1,6})(?!#)(.*)|.*?<h([1-6])\b[^<>]*>(.*)", re.IGNORECASE)
MARKUP = re.compile(r"<[^<>]*>|\]\([^()]*\)|[\[*`]|\b_+|_+\b|#+\s*$")
CODE_SUFFIXES = (".ipynb", ".py", ".ipynb.json", ".ipynb.txt")
NOTEBOOK_START = re.compile(r'\s*\{\s*"(?:cells|metadata|nbformat|nbformat_minor|worksheets)"\s*:')
MARIMO_APP = re.compile(r"^app = marimo\.App\(", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Cell:
    """One cell of a notebook, or the whole of a script."""

    # Counted from 1, text cells included. A .py file is one cell with no number.
    number: int | None
    source: str
    # Empty for a submission's main file.
    file: str = ""
    # "code", "markdown" or "raw", or "given" for code that a check supplies.
    kind: str = "code"
    # The cell as it was saved, with its id, metadata, outputs and attachments.
    saved: Mapping[str, Any] = field(default_factory=dict)
    # For an exported notebook: the line at which each of its cells starts, and each line's number in the file.
    starts: tuple[int, ...] = (1,)
    file_lines: tuple[int, ...] = ()
    # The last heading in the text cells above it.
    heading: str = ""

    @cached_property
    def _lines(self) -> list[str]:
        return self.source.split("\n")

    @property
    def is_run(self) -> bool:
        """Whether running the notebook runs this cell. nbclient leaves out those with this tag."""
        match self.saved:
            case {"metadata": {"tags": list(tags)}} if "skip-execution" in tags:
                return False
        return self.kind in ("code", "given")

    def has_line(self, line: int) -> bool:
        return 1 <= line <= len(self._lines)

    def excerpt(self, first_line: int, last_line: int) -> str:
        return "\n".join(self._lines[first_line - 1 : last_line])

    def parts(self) -> list[tuple[int, str]]:
        """Return the first line and the source of each piece that ran as a cell of its own."""
        ends = [*self.starts[1:], len(self._lines) + 1]
        return [(start, self.excerpt(start, end - 1)) for start, end in zip(self.starts, ends, strict=True)]

    def place(self, line: int) -> Place:
        """Describe one of the cell's lines so that its author can find it."""
        in_file = self.file_lines[line - 1] if 1 <= line <= len(self.file_lines) else line
        code = shortened(self.excerpt(line, line).strip(), 200)
        return Place(
            self.number, in_file, code, self.file, self.heading, self._opening_words if self.number else ""
        )

    @cached_property
    def _opening_words(self) -> str:
        return shortened(next(filter(None, map(str.strip, self._lines)), ""), 40)


def read_cells(name: str, content: bytes, limits: Limits, *, is_main: bool = True) -> list[Cell]:
    """Return every cell of a notebook, or the one cell of a script. Raises InputError if it is neither."""
    check_size(name, len(content), limits)
    is_script = name.lower().endswith(".py")
    # A package's __init__.py is often empty.
    if not content.strip() and (is_main or not is_script):
        raise InputError(text("{file} is empty.", file=name))
    refuse_web_page(name, content)
    cells = _script_cells(name, content, limits) if is_script else _notebook_cells(name, content, limits)
    _check_code_size(name, code_of(cells), limits)
    return cells if is_main else [replace(cell, file=name) for cell in cells]


def notebook_of(cells: Iterable[Cell]) -> bytes:
    """Write a notebook with nothing but the cells' source."""
    saved: list[dict[str, Any]] = [
        {"cell_type": cell.kind, "metadata": {}, "source": cell.source}
        | ({"outputs": [], "execution_count": None} if cell.kind == "code" else {})
        for cell in cells
    ]
    return json.dumps({"cells": saved, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()


def code_of(cells: Iterable[Cell]) -> str:
    return "\n".join(cell.source for cell in cells if cell.kind == "code")


def last_heading(markdown: str) -> str:
    """Return the last heading as plain text, or "" if there is none.

    >>> last_heading("# Part 1\\nSome text.\\n## **Task 2.** The gradient")
    'Task 2. The gradient'
    """
    found = headings(markdown)
    return shortened(found[-1][1], LONGEST_HEADING) if found else ""


def headings(markdown: str) -> list[tuple[int, str]]:
    """Return the level and the plain text of each heading."""
    found, is_code = [], False
    for line in markdown.split("\n"):
        is_code ^= line.lstrip().startswith("```") and line.count("```") == 1
        heading = None if is_code else HEADING.match(line[:500])
        if heading and (words := html.unescape(MARKUP.sub("", heading[2] or heading[4] or "")).split()):
            found.append((len(heading[1]) if heading[1] else int(heading[3]), " ".join(words)))
    return found


def _check_code_size(name: str, code: str, limits: Limits) -> None:
    if len(code) > limits.code_mb * MEGABYTE:
        raise InputError(text("{file} is refused: {why}.", file=name, why=limits.exceeded("code_mb")))


def _script_cells(name: str, content: bytes, limits: Limits) -> list[Cell]:
    source = text_of(name, content)
    if NOTEBOOK_START.match(source):
        return _notebook_cells(name, content, limits)
    _check_code_size(name, source, limits)
    if MARIMO_APP.search(source):
        raise InputError(
            text(
                "{file} is a marimo notebook. Convert it with `marimo export ipynb`, and hand that in.",
                file=name,
            )
        )
    parts = exported_cells(_normalised(source) + "\n")
    lines = [line for part in parts for line in part]
    starts = tuple(accumulate((len(part) for part in parts[:-1]), initial=1))
    restored = _normalised("\n".join(line.text for line in lines))
    return [Cell(None, restored, starts=starts, file_lines=tuple(line.number for line in lines))]


def _notebook_cells(name: str, content: bytes, limits: Limits) -> list[Cell]:
    document = _parse_json(name, content, limits)
    try:
        saved = _upgraded_cells(document) if "worksheets" in document else document["cells"]
        cells = [
            Cell(number, _normalised("".join(cell.get("source") or "")), kind=_kind(cell), saved=cell)
            for number, cell in enumerate(saved, 1)
        ]
    except (KeyError, TypeError, AttributeError, ValueError):
        raise InputError(text("{file} is JSON, but not a notebook.", file=name)) from None
    language = _language(document.get("metadata"))
    # Metadata outlives a change of kernel, so the code has the last word.
    if "python" not in language and not re.search(r"(?m)^(def|import) \w", code_of(cells)):
        raise InputError(
            text("{file} is written in {language}, not Python.", file=name, language=language.title())
        )
    return list(_under_headings(cells))


def _under_headings(cells: Iterable[Cell]) -> Iterator[Cell]:
    """Give each code cell the heading that it stands under."""
    heading = ""
    for cell in cells:
        yield replace(cell, heading=heading) if heading and cell.kind == "code" else cell
        if cell.kind == "markdown":
            heading = last_heading(cell.source) or heading


def _kind(cell: Mapping[str, Any]) -> str:
    return str(cell["cell_type"]) if cell.get("cell_type") in ("code", "raw") else "markdown"


def _parse_json(name: str, content: bytes, limits: Limits) -> Any:
    too_deep = InputError(text("{file} is refused: {why}.", file=name, why=limits.exceeded("nesting")))
    try:
        document = json.loads(content, strict=False)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        if content.lstrip().startswith(b"{") and not content.rstrip().endswith(b"\n}"):
            raise InputError(text("{file} is cut short or damaged: {why}.", file=name, why=error)) from None
        raise InputError(
            text("{file} is not a notebook: it is not valid JSON ({why}).", file=name, why=error)
        ) from None
    if _is_nested_deeper(document, int(limits.nesting)):
        raise too_deep
    return document


def _is_nested_deeper(document: Any, most_levels: int) -> bool:
    level = [document]
    for _ in range(most_levels):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def _upgraded_cells(document: dict[str, Any]) -> list[Any]:
    """Convert the cells of notebook format 3. Their outputs are dropped, as the conversion can fail on them."""
    import nbformat
    from nbformat.v4.convert import upgrade_cell

    return [
        upgrade_cell(nbformat.from_dict({**cell, "outputs": []})) if cell["cell_type"] == "code" else cell
        for sheet in document["worksheets"]
        for cell in sheet["cells"]
    ]


def _language(metadata: object) -> str:
    match metadata:
        case {"kernelspec": {"language": str(language)}} | {"language_info": {"name": str(language)}} if (
            language
        ):
            return language.lower()
        case {"kernelspec": {"name": "ir"}}:
            return "r"
    return "python"


def _normalised(source: str) -> str:
    """Return text that can be encoded, with Unix line ends and no byte-order mark."""
    return shortened(source, len(source)).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
