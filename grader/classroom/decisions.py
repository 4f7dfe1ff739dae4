"""Read the sheets in which a teacher types decisions: overrides.csv, extensions.csv and matches.csv."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from grader.assignment.folder import Assignment
from grader.assignment.settings import Late
from grader.classroom.identity import Identity
from grader.classroom.journal import NOBODY, TOTAL, Extension, Mark, Owners, RowValue
from grader.classroom.options import ClassOptions
from grader.classroom.sheets import WHO, identities_in, read_sheet, times_in, without_guard
from grader.files.tables import cell_value, error_at
from grader.model.result import points

HEADERS = {
    "overrides": ("student", "check", "points", "comment"),
    "extensions": ("student", "due"),
    "matches": ("submission", "student"),
}
POINTS, DUE = ("points", "score"), ("due", "deadline", "срок")
EXTRA, EXCUSED = ("extra", "extra credit"), ("excused", "ex")
# The apostrophe that keeps a spreadsheet from taking a comment for a formula.
GUARD = re.compile(r"^'(?=[-=+@＝＋－＠])")


@dataclass(frozen=True)
class Row:
    """One decision as it was typed: `Row("overrides.csv", 2, Identity("anna"), Mark(start=1), "why")`."""

    file: str
    line: int
    # For `Owners`, the name is that of the submission.
    who: Identity
    value: RowValue
    # For a `Mark`: the id of one of the assignment's checks, or TOTAL.
    check: str = ""


@dataclass(frozen=True)
class Source:
    """All the rows that a sheet, or any other record of decisions, has now. The journal knows it by its name."""

    name: str
    rows: Sequence[Row]
    # Whether it is another tool's record. That replaces a decision made here only when one of its rows changes.
    gives_way: bool = False


def blank_sheet(name: str) -> bytes:
    """Return overrides.csv, extensions.csv or matches.csv with only its header."""
    return BOM_UTF8 + ",".join(HEADERS[name]).encode() + b"\r\n"


def read_sources(assignment: Assignment, options: ClassOptions) -> list[Source]:
    """Read every source of decisions. A sheet that is not there is a source with no rows."""
    readers: dict[str, Callable[[Path], Iterator[Row]]] = {
        "matches": owner_rows,
        "overrides": lambda path: mark_rows(path, assignment.points),
        "extensions": lambda path: extension_rows(path, assignment.settings.late),
    }
    return [
        Source(name, list(read(path)) if path else [])
        for sheet, read in readers.items()
        for name, path in options.sheets(sheet).items()
    ]


def owner_rows(path: Path) -> Iterator[Row]:
    """Yield one row for each submission in matches.csv, with all its owners."""
    table = read_sheet(path, HEADERS["matches"])
    owners: dict[str, tuple[int, list[str]]] = {}
    for line, submission, student in zip(table.lines, *map(table.named, HEADERS["matches"]), strict=True):
        if student:
            _, own = owners.setdefault(without_guard(submission), (line, []))
            own.append(without_guard(student))
            if NOBODY in own and set(own) != {NOBODY}:
                raise error_at(table.name, line, f"an earlier row says otherwise of {submission}")
    for submission, (line, own) in owners.items():
        yield Row(table.name, line, Identity(submission), Owners(students=tuple(dict.fromkeys(own))))


def extension_rows(path: Path, late: Late | None) -> Iterator[Row]:
    table = read_sheet(path, (*WHO, *DUE))
    dues = times_in(table, DUE, late, is_deadline=True)
    for line, who, due in zip(table.lines, identities_in(table), dues, strict=True):
        if due:
            # With a fixed offset, as the journal gives it back.
            yield Row(table.name, line, who, Extension(due=datetime.fromisoformat(due.isoformat())))


def mark_rows(path: Path, checks: Collection[str]) -> Iterator[Row]:
    """Yield the rows of overrides.csv, except those with neither points nor an extra."""
    table = read_sheet(path, (*WHO, "check", *POINTS, "comment", *EXTRA))
    by_lower_case = {check_id.lower(): check_id for check_id in checks}
    columns = (
        table.named("check"),
        table.named(*POINTS, required=table.position(*EXTRA) is None),
        table.named("comment", required=False),
        table.named(*EXTRA, required=False),
    )
    after_points = (table.position(*POINTS) or 0) + 1
    is_comment_next = table.delimiter == "," and table.position("comment") == after_points
    for line, who, check, amount, comment, extra in zip(
        table.lines, identities_in(table), *columns, strict=True
    ):
        check_id = by_lower_case.get(check.lower(), TOTAL if check.lower() in ("total", TOTAL) else None)
        if check_id is None:
            why = f"there is no check {check!r}; write total, or one of {', '.join(checks)}"
            raise error_at(table.name, line, why)
        if is_comment_next and amount.isdigit() and comment.isdigit():
            why = f"{amount},{comment} reads as {amount} with the comment {comment}; write {amount}.{comment}"
            raise error_at(table.name, line, why)
        later_cells = re.split(rf"\s*{re.escape(table.delimiter)}\s*", comment.lower().partition("\n")[2])
        if {*by_lower_case, "total"} & set(later_cells[1:-1]):
            raise error_at(
                table.name, line, "a quote is not closed, so its comment runs on into the next row"
            )
        try:
            mark = _mark(check_id, amount, extra, GUARD.sub("", comment))
        except ValueError as error:
            raise error_at(table.name, line, str(error)) from None
        if amount or mark.extra:
            yield Row(table.name, line, who, mark, check_id)


def _mark(check: str, amount: str, extra: str, comment: str) -> Mark:
    """Make a mark from a row's cells. Raise ValueError, with the reason, if they make none."""
    start, added = cell_value(amount), cell_value(extra or "0")
    if isinstance(added, str) or extra.isalpha():
        raise ValueError(f"extra must be a number, such as 2 or -0.5, not {extra!r}")
    if check == TOTAL and amount and start not in EXCUSED:
        raise ValueError(
            "the points of total may only be excused; to add or take points, use a column called extra"
        )
    if check == TOTAL or not amount:
        return Mark(comment=comment, extra=points(added), is_excused=bool(amount))
    if isinstance(start, str) or start < 0:
        raise ValueError(
            f"points must be a number from 0, not {amount!r}; a penalty goes in a column called extra"
        )
    return Mark(start=points(start), comment=comment, extra=points(added))
