"""Read a table as people really save it: any separator, a title above the header, blank rows, any case."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from grader.files.archives import decompressed
from grader.files.disk import decode
from grader.files.notebooks import CODE_SUFFIXES, HTML_START
from grader.files.times import parse_time as parse_time
from grader.model.errors import InputError
from grader.model.messages import text

if TYPE_CHECKING:
    from _csv import Reader

# What one cell of a table holds.
Scalar = int | float | str
Row = tuple[str, ...]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".csv.gz", ".tsv.gz")
DELIMITERS = ",;\t| "
HEADER_SEARCH_ROWS = 50
NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?", re.ASCII)
# Such as 0042e817, from a hash. Programs give an exponent a sign, or write a decimal mark or one digit before it.
HEX_LIKE = re.compile(r"\d\d+e\d+|\de\d{3,}", re.ASCII)
GROUPED_DIGITS = re.compile(r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?")
# With both marks, as in 2,580.03 and 2.580,03, the last one is the decimal mark.
BOTH_MARKS = re.compile(r"[+-]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
TRUTH_VALUES = {"true": 1, "false": 0, "истина": 1, "ложь": 0}
UNSIGNED_EXPONENT = re.compile(r"e\d")
LARGEST_EXACT_FLOAT = 2**53
CODE_FENCE = re.compile(r"^```\w*", re.MULTILINE)
# How pandas writes a missing value in a table of one column. It is a row, unlike a blank line.
LONE_MISSING_VALUE = re.compile(r'^""(?=\r?$)', re.MULTILINE)
SPREADSHEET_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_table(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES) and not name.lower().endswith(CODE_SUFFIXES)


def stem_of(name: str) -> str:
    """A file's name without its suffix, which may be a double one.

    >>> stem_of("ann.ipynb.json"), stem_of("a.lee.csv.gz")
    ('ann', 'a.lee')
    """
    return re.sub(r"(?i)(?<=.)(\.ipynb|\.[ct]sv)?\.[^.]*$", "", name)


@dataclass
class Table:
    name: str
    header: list[str]
    rows: Sequence[Row]
    # The line in the file on which each row starts.
    lines: Sequence[int]
    delimiter: str
    is_plain_text: bool

    def positions(self, *headings: str) -> list[int]:
        wanted = set(map(heading_key, headings))
        return [position for position, heading in enumerate(self.header) if heading_key(heading) in wanted]

    def position(self, *headings: str) -> int | None:
        """The column called by the first of `headings` that the table has."""
        return next((position for heading in headings for position in self.positions(heading)), None)

    def column(self, position: int) -> Sequence[str]:
        """Return a column's cells. A row that is too short gives an empty one."""
        try:
            return [row[position] for row in self.rows]
        except IndexError:
            return [row[position] if position < len(row) else "" for row in self.rows]

    def named(self, *headings: str, required: bool = True) -> list[str]:
        if not required and self.position(*headings) is None:
            return [""] * len(self.rows)
        return [cell.strip() for cell in self.column_called(*headings)]

    def column_called(self, *headings: str) -> Sequence[str]:
        position = self.position(*headings)
        if position is None:
            raise InputError(text("{file} has no {column} column.", file=self.name, column=headings[0]))
        return self.column(position)

    def differ(self, positions: Sequence[int]) -> bool:
        """Whether those columns are not all the same."""
        return len(positions) > 1 and len({tuple(self.column(at)) for at in positions}) > 1

    def overfull_lines(self) -> list[int]:
        width = len(self.header)
        while width and not self.header[width - 1].strip():
            width -= 1
        if max(map(len, self.rows), default=0) <= width:
            return []
        pairs = zip(self.lines, self.rows, strict=True)
        return [line for line, row in pairs if len(row) > width and "".join(row[width:]).strip()]


def csv_of(rows: Iterable[Iterable[object]]) -> bytes:
    """Plain CSV for a program to read."""
    content = io.StringIO()
    csv.writer(content, lineterminator="\n").writerows(rows)
    return content.getvalue().encode()


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


@lru_cache(maxsize=64)
def cell_value(cell: str) -> Scalar:
    """A number however it is spelled, or else the text in lower case.

    >>> cell_value("2,580.03"), cell_value("-1.002.580,5"), cell_value("1,2,3")
    (2580.03, -1002580.5, '1,2,3')
    """
    cell = cell.strip()
    if cell.isascii() and cell.isdigit() and len(cell) < 30:
        return int(cell)
    # A short cut for long columns of text: no number starts with a letter.
    if cell.isascii() and cell[:1].isalpha():
        return TRUTH_VALUES.get(cell.lower(), cell.lower())
    spelled = unicodedata.normalize("NFKC", cell).strip().casefold().replace("−", "-")
    if HEX_LIKE.fullmatch(spelled):
        return spelled
    if GROUPED_DIGITS.fullmatch(spelled):
        spelled = "".join(spelled.split())
    elif marks := BOTH_MARKS.fullmatch(spelled):
        spelled = spelled.replace(marks[1], "")
    if NUMBER.fullmatch(spelled) and math.isfinite(number := float(spelled.replace(",", "."))):
        return int(number) if number.is_integer() and abs(number) < 1e18 else number
    return TRUTH_VALUES.get(spelled, spelled)


def values_of(cells: Sequence[str]) -> list[Scalar]:
    """Return the `cell_value` of each cell.

    >>> values_of(["1.0", "Yes"])
    [1, 'yes']
    """
    return _plain_numbers(cells) or list(map(cell_value, cells))


def _plain_numbers(cells: Sequence[str]) -> list[Scalar] | None:
    """Read a column as one JSON array, which is many times quicker. Return None unless `cell_value` would agree."""
    joined = "\0".join(cells).replace(",", ".").replace("\0", ",").lower()
    try:
        numbers = msgspec.json.decode(f"[{joined}]", type=list[int | float])
    except msgspec.DecodeError:
        return None
    may_be_from_hash = UNSIGNED_EXPONENT.search(joined)
    if not numbers or may_be_from_hash or max(map(abs, numbers)) >= LARGEST_EXACT_FLOAT:
        return None
    if "." not in joined and "e" not in joined:
        return [*numbers]
    return [number if number % 1 else int(number) for number in numbers]


def read_table(
    name: str, content: bytes, headings: Sequence[str], *, delimiters: str = DELIMITERS, strict: bool = False
) -> Table:
    """The header is the row that holds most of `headings`, or the first row if none holds any.

    `strict` refuses a quote that is not closed, where the rows after it would otherwise vanish into one cell.
    """
    content = decompressed(name, content)
    source = _text(name, content)
    wanted = set(map(heading_key, headings))
    _, delimiter, header_at = max(
        (_best_header(name, source, each, wanted) for each in delimiters), key=lambda found: found[0]
    )
    rows, lines = _all_rows(name, source, delimiter, strict=strict)
    if not rows:
        raise InputError(text("{file} is empty.", file=name))
    header, body = list(rows[header_at]), slice(header_at + 1, None)
    is_plain_text = content.isascii() and b"\0" not in content
    table = Table(name, header, rows[body], lines[body], delimiter, is_plain_text)
    return _with_lines_unquoted(table, wanted, delimiters, strict=strict) or table


def _with_lines_unquoted(table: Table, wanted: set[str], delimiters: str, *, strict: bool) -> Table | None:
    """A spreadsheet that opened a CSV as one column saves each of its lines as one quoted cell."""
    if len(table.header) > 1 or table.positions(*wanted) or any(len(row) > 1 for row in table.rows):
        return None
    for delimiter in delimiters:
        _, header = next(_rows(table.name, table.header[0], delimiter), (0, []))
        if wanted.intersection(map(heading_key, header)):
            cells = (
                next(_rows(table.name, row[0], delimiter, strict=strict), (0, []))[1] for row in table.rows
            )
            return Table(table.name, header, list(map(tuple, cells)), table.lines, delimiter, False)
    return None


def workbook_as_csv(name: str, content: bytes) -> bytes:
    """The one sheet of an Excel workbook, row for row. Any other content comes back as it is."""
    if not content.startswith(SPREADSHEET_STARTS):
        return content
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = (workbook.get_sheet_by_name(each, load_merged_cells=False) for each in workbook.sheet_names)
        filled = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets if sheet.width}
    except CalamineError as error:
        raise InputError(text("{file} is not a readable table: {why}.", file=name, why=error)) from None
    if len(filled) > 1:
        raise InputError(f"{name} has several sheets: {', '.join(filled)}. Save the right one on its own.")
    rows = next(iter(filled.values()), [])
    # A workbook holds the id 12 as 12.0.
    return csv_of(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in (row if any(cell != "" for cell in row) else [] for row in rows)
    )


def _text(name: str, content: bytes) -> str:
    if content.startswith(SPREADSHEET_STARTS):
        raise InputError(
            text("{file} is an Excel workbook (.xlsx) or a zip, not CSV. Save it as CSV.", file=name)
        )
    if HTML_START.match(content):
        raise InputError(
            text("{file} is a web page (HTML). Download the file itself, not its page.", file=name)
        )
    source = decode(content)
    if source is None:
        raise InputError(text("{file} is not a text file.", file=name))
    source = source.removeprefix("\ufeff").removesuffix("\x1a")
    # On a long file, these searches are far quicker than the patterns'.
    source = CODE_FENCE.sub("", source) if "`" in source else source
    return LONE_MISSING_VALUE.sub("nan", source) if '""' in source else source


def _all_rows(name: str, source: str, delimiter: str, *, strict: bool) -> tuple[list[Row], Sequence[int]]:
    """Return the rows that are not blank, and the line on which each starts."""
    # Most files have one row on each line. Not counting their lines halves the time that a long one takes.
    with suppress(csv.Error):
        reader = _reader(source, delimiter, strict=strict)
        rows = list(map(tuple, reader))
        if len(rows) == reader.line_num and all(map(str.strip, map("".join, rows))):
            return rows, range(1, len(rows) + 1)
    rows, lines = [], []
    for line, row in _rows(name, source, delimiter, strict=strict):
        rows.append(tuple(row))
        lines.append(line)
    return rows, lines


def _reader(source: str, delimiter: str, *, strict: bool) -> "Reader":
    return csv.reader(
        io.StringIO(source, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _rows(name: str, source: str, delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, after the line on which it starts."""
    reader = _reader(source, delimiter, strict=strict)
    line = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise error_at(name, line, f"a quote is not closed, or text follows it ({error})") from None
        raise InputError(text("{file} is not a readable table: {why}.", file=name, why=error)) from None


def error_at(name: str, line: int, why: str) -> InputError:
    return InputError(text("{file}, line {line}: {why}", file=name, line=line, why=why))


def _best_header(
    name: str, source: str, delimiter: str, wanted: set[str]
) -> tuple[tuple[int, int], str, int]:
    """How well `delimiter` explains the top of the file, and which row is then the header."""
    top = [row for _, row in itertools.islice(_rows(name, source[: 1 << 16], delimiter), HEADER_SEARCH_ROWS)]
    matches = [len(wanted.intersection(map(heading_key, row))) for row in top]
    if not any(matches):
        return (0, 0), delimiter, 0
    at = matches.index(max(matches))
    return (matches[at], sum(len(row) == len(top[at]) for row in top[at:])), delimiter, at
