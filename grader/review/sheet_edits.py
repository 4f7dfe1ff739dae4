"""Change some rows of a sheet that is the teacher's own, and keep the rest: its title, columns and separator."""

import csv
import io
import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from grader.classroom.decisions import HEADERS, POINTS
from grader.classroom.released import blank_sheet
from grader.classroom.sheets import FULL_NAME, WHO, identities_in, read_sheet
from grader.files.disk import decode, write_atomically
from grader.files.tables import Table
from grader.output.spreadsheet import as_text

OTHER_HEADINGS = {"student": FULL_NAME, "points": POINTS}


def replace_rows(path: Path, dropped_lines: Collection[int], added: Iterable[Sequence[str]]) -> None:
    """`path` is overrides.csv or matches.csv, and each row of `added` has the cells that HEADERS lists for it."""
    headings = HEADERS[path.stem]
    if not path.exists():
        write_atomically(path, blank_sheet(path.stem))
    table = read_sheet(path, (*headings, *WHO, *POINTS))
    title = _title_of(table, decode(path.read_bytes()) or "")
    positions = [_column(table, heading) for heading in headings]
    rows = [row for line, row in zip(table.lines, table.rows, strict=True) if line not in dropped_lines]
    for cells in added:
        own = dict(zip(positions, map(as_text, cells), strict=True))
        rows.append(tuple(str(own.get(at, "")) for at in range(len(table.header))))
    content = io.StringIO()
    csv.writer(content, delimiter=table.delimiter).writerows([table.header, *rows])
    write_atomically(path, (title + content.getvalue()).encode("utf-8-sig"), is_precious=True)


def _title_of(table: Table, source: str) -> str:
    lines = source.splitlines(keepends=True)
    above = list(itertools.takewhile(lambda line: not all(each in line for each in table.header), lines))
    return "".join(above) if len(above) < len(lines) else ""


def _column(table: Table, heading: str) -> int:
    """Its position. One that the sheet lacks is added at the end."""
    position = table.position(*OTHER_HEADINGS.get(heading, [heading]))
    if position is not None:
        return position
    width = len(table.header)
    cells = [who.name for who in identities_in(table)] if heading == "student" else [""] * len(table.rows)
    table.rows = [(*(*row, *[""] * width)[:width], cell) for row, cell in zip(table.rows, cells, strict=True)]
    table.header = [*table.header, heading]
    return width
