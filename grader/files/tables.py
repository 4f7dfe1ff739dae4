"""Read a table as people really save it: any separator, a title above the header, blank rows, any case."""

import csv
import io
import itertools
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from grader.files.archives import decompressed
from grader.files.disk import refuse_web_page, text_of
from grader.files.notebooks import CODE_SUFFIXES
from grader.model.errors import InputError
from grader.model.messages import text

if TYPE_CHECKING:
    from _csv import Reader

# What one cell of a table holds.
Scalar = int | float | str
Row = tuple[str, ...]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".csv.gz", ".tsv.gz")
DELIMITERS = ",;\t| "
HEADER_SEARCH_ROWS, HEADER_SEARCH_CHARACTERS = 50, 1 << 16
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
    """Return a file's name without its suffix, which may be a double one.

    >>> stem_of("ann.ipynb.json"), stem_of("a.lee.csv.gz")
    ('ann', 'a.lee')
    """
    return re.sub(r"(?i)(?<=.)(\.ipynb|\.[ct]sv|\.pth)?\.[^.]*$", "", name)


@dataclass
class Table:
    """The rows below a header, each with its cells as they were written. Blank rows are left out."""

    name: str
    header: list[str]
    rows: Sequence[Row]
    # The line in the file on which each row starts.
    lines: Sequence[int]
    delimiter: str
    # Whether the file was ASCII, and its lines were not each wrapped in quotes.
    is_plain_text: bool

    def positions(self, *headings: str) -> list[int]:
        """Return the positions of all the columns that have one of these headings."""
        wanted = set(map(heading_key, headings))
        return [position for position, heading in enumerate(self.header) if heading_key(heading) in wanted]

    def position(self, *headings: str) -> int | None:
        """Return the position of the first of `headings` that the table has."""
        return next((position for heading in headings for position in self.positions(heading)), None)

    def column(self, position: int) -> Sequence[str]:
        """Return a column's cells. A row that is too short gives an empty one."""
        try:
            return [row[position] for row in self.rows]
        except IndexError:
            return [row[position] if position < len(row) else "" for row in self.rows]

    def named(self, *headings: str, required: bool = True) -> list[str]:
        """Return the stripped cells of `column_called`, or blanks if it is absent and not `required`."""
        if not required and self.position(*headings) is None:
            return [""] * len(self.rows)
        return [cell.strip() for cell in self.column_called(*headings)]

    def column_called(self, *headings: str) -> Sequence[str]:
        """Return the cells under the first of `headings` that the table has. Raises InputError if it has none."""
        position = self.position(*headings)
        if position is None:
            raise InputError(text("{file} has no {column} column.", file=self.name, column=headings[0]))
        return self.column(position)

    def differ(self, positions: Sequence[int]) -> bool:
        """Whether those columns are not all the same."""
        return len(positions) > 1 and len({tuple(self.column(at)) for at in positions}) > 1

    def overfull_lines(self) -> list[int]:
        """Return the lines that have something to the right of the last heading."""
        width = len(self.header)
        while width and not self.header[width - 1].strip():
            width -= 1
        if max(map(len, self.rows), default=0) <= width:
            return []
        pairs = zip(self.lines, self.rows, strict=True)
        return [line for line, row in pairs if len(row) > width and "".join(row[width:]).strip()]


def csv_of(rows: Iterable[Iterable[object]]) -> bytes:
    """Write plain CSV, for a program to read."""
    content = io.StringIO()
    csv.writer(content, lineterminator="\n").writerows(rows)
    return content.getvalue().encode()


def heading_key(heading: str) -> str:
    """Return the form in which headings are compared: lower case, and only letters and digits."""
    return re.sub(r"[\W_]", "", heading.casefold())


@lru_cache(maxsize=64)
def cell_value(cell: str) -> Scalar:
    """Return the number in a cell, however it is spelled, or else its text in lower case.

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
    name: str,
    content: bytes,
    headings: Sequence[str],
    *,
    delimiters: str = DELIMITERS,
    strict: bool = False,
    most_rows: int = sys.maxsize,
) -> Table:
    """Read a CSV, which may be compressed. Raises InputError if it is not one.

    The header is the row that holds most of `headings`, or the first row if none holds any.

    `strict` refuses a quote that is not closed, where the rows after it would otherwise vanish into one cell.
    Rows after the first `most_rows` are not read.
    """
    content = decompressed(name, content)
    source = _csv_text(name, content)
    wanted = set(map(heading_key, headings))
    delimiter, header_at = _find_header(name, source, delimiters, wanted)
    rows, lines = _first_rows(
        name, source, delimiter, min(header_at + 1 + most_rows, sys.maxsize), strict=strict
    )
    if not rows:
        raise InputError(text("{file} is empty.", file=name))
    header, body = list(rows[header_at]), slice(header_at + 1, None)
    is_plain_text = content.isascii() and b"\0" not in content
    table = Table(name, header, rows[body], lines[body], delimiter, is_plain_text)
    return _with_lines_unquoted(table, wanted, delimiters, strict=strict) or table


def _with_lines_unquoted(table: Table, wanted: set[str], delimiters: str, *, strict: bool) -> Table | None:
    """Split a table whose every line is one quoted cell, or return None for any other table.

    A spreadsheet that opened a CSV as one column saves it that way.
    """
    if len(table.header) > 1 or table.positions(*wanted) or any(len(row) > 1 for row in table.rows):
        return None
    for delimiter in delimiters:
        header = _split_line(table.name, table.header[0], delimiter)
        if wanted.intersection(map(heading_key, header)):
            rows = [tuple(_split_line(table.name, row[0], delimiter, strict=strict)) for row in table.rows]
            return Table(table.name, header, rows, table.lines, delimiter, is_plain_text=False)
    return None


def _split_line(name: str, line: str, delimiter: str, *, strict: bool = False) -> list[str]:
    return next((row for _, row in _rows(name, line, delimiter, strict=strict)), [])


def workbook_as_csv(name: str, content: bytes) -> bytes:
    """Convert the one sheet of an Excel workbook to CSV, row for row. Any other content comes back as it is."""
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
    return csv_of(map(_csv_row, next(iter(filled.values()), [])))


def _csv_row(cells: Sequence[object]) -> list[object]:
    if all(cell == "" for cell in cells):
        return []
    # A workbook holds the id 12 as 12.0.
    return [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]


def _csv_text(name: str, content: bytes) -> str:
    """Decode a CSV, without the code fences that a paste from a chat leaves around it."""
    if content.startswith(SPREADSHEET_STARTS):
        raise InputError(
            text("{file} is an Excel workbook (.xlsx) or a zip, not CSV. Save it as CSV.", file=name)
        )
    refuse_web_page(name, content)
    source = text_of(name, content)
    source = source.removeprefix("\ufeff").removesuffix("\x1a")
    # On a long file, looking for these characters first is far quicker than running the patterns.
    source = CODE_FENCE.sub("", source) if "`" in source else source
    return LONE_MISSING_VALUE.sub("nan", source) if '""' in source else source


def _first_rows(
    name: str, source: str, delimiter: str, count: int, *, strict: bool
) -> tuple[list[Row], Sequence[int]]:
    """Return the first `count` rows that are not blank, and the line on which each starts."""
    # Most files have one row on each line. Not counting their lines halves the time that a long one takes.
    with suppress(csv.Error):
        reader = _reader(source, delimiter, strict=strict)
        rows = list(map(tuple, itertools.islice(reader, count)))
        if len(rows) == reader.line_num and all(map(str.strip, map("".join, rows))):
            return rows, range(1, len(rows) + 1)
    rows, lines = [], []
    for line, row in itertools.islice(_rows(name, source, delimiter, strict=strict), count):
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


def _find_header(name: str, source: str, delimiters: str, wanted: set[str]) -> tuple[str, int]:
    """Return the delimiter, and the position of the header among the rows that are not blank.

    The delimiter that finds most of the wanted headings wins. On a tie, the one with most rows as wide as its header.
    """
    best, best_fit = (delimiters[0], 0), (0, 0)
    for delimiter in delimiters:
        rows = _rows(name, source[:HEADER_SEARCH_CHARACTERS], delimiter)
        top = [row for _, row in itertools.islice(rows, HEADER_SEARCH_ROWS)]
        matches = [len(wanted.intersection(map(heading_key, row))) for row in top]
        if any(matches):
            at = matches.index(max(matches))
            fit = (matches[at], sum(len(row) == len(top[at]) for row in top[at:]))
            if fit > best_fit:
                best, best_fit = (delimiter, at), fit
    return best
