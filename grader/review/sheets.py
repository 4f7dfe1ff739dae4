"""Keep overrides.csv and matches.csv in step with the decisions."""

import csv
import io
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from grader.classroom.decisions import HEADERS, POINTS, answer_rows, blank_sheet
from grader.classroom.journal import Correction, Mark, Owners
from grader.classroom.sheets import FULL_NAME, WHO, identities_in, read_sheet
from grader.files.disk import decode, write_atomically
from grader.files.tables import Table
from grader.model.errors import InputError
from grader.model.messages import text
from grader.output.spreadsheet import as_text
from grader.review.open_class import OpenClass

OTHER_HEADINGS = {"student": FULL_NAME, "points": POINTS}


def replace_rows(path: Path, dropped_lines: Collection[int], added: Iterable[Sequence[str]]) -> None:
    """Drop and add rows in overrides.csv or matches.csv, keeping the teacher's own layout.

    Each row of `added` has the cells that HEADERS lists for that sheet.
    """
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
    """Return the lines above the header."""
    lines = source.splitlines(keepends=True)
    above = list(itertools.takewhile(lambda line: not all(each in line for each in table.header), lines))
    return "".join(above) if len(above) < len(lines) else ""


def _column(table: Table, heading: str) -> int:
    """Return a column's position. If the sheet lacks it, add it at the end."""
    position = table.position(*OTHER_HEADINGS.get(heading, [heading]))
    if position is not None:
        return position
    width = len(table.header)
    cells = [who.name for who in identities_in(table)] if heading == "student" else [""] * len(table.rows)
    table.rows = [(*(*row, *[""] * width)[:width], cell) for row, cell in zip(table.rows, cells, strict=True)]
    table.header = [*table.header, heading]
    return width


def write_marks(opened: OpenClass, marks: Mapping[tuple[str, str], Mark | None]) -> None:
    """Update overrides.csv with `marks`, which are by student and check. None removes a row."""
    path, places = opened.store.folder / "overrides.csv", opened.adjustments.decisions.override_rows
    before = _corrections(opened)
    rows = {
        key: opened.journal.correction(m, key[1], opened.assignment.points[key[1]])
        for key, m in marks.items()
    }
    rows = {key: row for key, row in rows.items() if row != before.get(key)}
    if not rows:
        return
    lines = _own_lines(path, (place for key in rows for place in places.get(key, ())))
    # The row of a team goes, and so its other members each need one of their own.
    sharing = (key for key, own in places.items() if any(line in lines for _, line in own))
    rows = {key: before[key] for key in sharing} | rows
    wanted = {key: row for key, row in (before | rows).items() if row}
    added = [(*key, _points_cell(row), row.comment) for key, row in rows.items() if row]
    _edit(opened, path, lines, added, lambda: _corrections(opened) == wanted)


def write_owners(opened: OpenClass, submission: str, students: Sequence[str]) -> None:
    """Replace a submission's rows in matches.csv."""
    path = opened.store.folder / "matches.csv"
    rows = (row for row in answer_rows(opened.options.sheets("matches")) if row.submission == submission)
    lines = _own_lines(path, ((row.path, row.line) for row in rows))
    wanted = Owners(students=tuple(students)) if students else None
    added = [(submission, student) for student in students]
    _edit(opened, path, lines, added, lambda: owners_of(opened, submission) == wanted)


def owners_of(opened: OpenClass, submission: str) -> Owners | None:
    rows = answer_rows(opened.options.sheets("matches"))
    students = tuple(row.student for row in rows if row.submission == submission)
    return Owners(students=students) if students else None


def _corrections(opened: OpenClass) -> dict[tuple[str, str], Correction]:
    overrides = opened.adjustments.decisions.overrides
    return {(student, check): row for student, own in overrides.items() for check, row in own.items()}


def _points_cell(row: Correction) -> str:
    """Return a row's points as text. `1,5` would be refused as a decimal comma, so before such a comment 1 is `1.0`."""
    return str(float(row.points) if row.comment.isdigit() else row.points)


def _own_lines(own: Path, places: Iterable[tuple[Path, int]]) -> set[int]:
    """Return the line numbers of `places`. Raise InputError if one is in another file than `own`."""
    lines = set()
    for path, line in places:
        if path.resolve() != own.resolve():
            why = text("This is set in {file}, line {line}. Change it there.", file=path.name, line=line)
            raise InputError(why)
        lines.add(line)
    return lines


def _edit(
    opened: OpenClass,
    path: Path,
    lines: Collection[int],
    added: Sequence[Sequence[str]],
    is_right: Callable[[], bool],
) -> None:
    """Change a sheet, and read it back as a run would. Restore it unless it then says what was meant."""
    before = path.read_bytes() if path.exists() else None
    replace_rows(path, lines, added)
    try:
        opened.catch_up()
        if not is_right():
            raise InputError(
                text("{file} would not read back as it was meant, so it is left as it was.", file=path.name)
            )
    except InputError:
        if before is None:
            path.unlink()
        else:
            write_atomically(path, before, is_precious=True)
        raise
