"""The answer key: the right answer for each test row, and which rows are public and which private."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import msgspec

from grader.files.tables import Scalar, Table, csv_of, read_table, values_of
from grader.model.errors import AssignmentError
from grader.model.submission import File
from grader.predictions.expected import Answer, ExpectedForm, answers_of, cells_of, positions_of

T = TypeVar("T")
Part = Literal["public", "private"]
# As in Kaggle's solution files.
PARTS = ("public", "private", "ignored")


@dataclass(frozen=True)
class Key:
    """The answers, in the order of the test rows.

    >>> Key([0, 1, 1], ["public", "private", "public"]).only("public", "abc")
    ['a', 'c']
    """

    answers: Sequence[Answer]
    # None where the key is not split. Every row then belongs to either part.
    parts: Sequence[Scalar] | None = None

    def only(self, part: Part, rows: Sequence[T]) -> Sequence[T]:
        """Keep those of `rows`, which has an item for each test row, that belong to `part`."""
        if self.parts is None:
            return rows
        return [row for row, its_part in zip(rows, self.parts, strict=True) if its_part == part]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode([self.answers, self.parts])).hexdigest()

    def to_csv(self, form: ExpectedForm, part_column: str) -> bytes:
        """Write the key for the test rows only. The teacher's own file may hold more."""
        rows = [(row_id, *cells_of(answer)) for row_id, answer in zip(form.ids, self.answers, strict=True)]
        if self.parts is None:
            return csv_of([form.header, *rows])
        split = [(*row, part) for row, part in zip(rows, self.parts, strict=True)]
        return csv_of([(*form.header, part_column), *split])


def read_key(file: File, form: ExpectedForm, part_column: str | None) -> Key:
    """Read the teacher's key. Raises AssignmentError unless its columns hold what `form` asks for."""
    table = read_table(file.name, file.content, form.header)
    if overfull := table.overfull_lines():
        raise AssignmentError(f"{file.name}, line {overfull[0]}: there are more cells than in the header.")
    ids = _ids(table, form)
    answers = answers_of([_column(table, name, ids, form) for name in form.columns])
    if part_column is None:
        return Key(answers)
    parts_form = ExpectedForm(form.id_column, [part_column], form.ids, {part: part for part in PARTS})
    parts = _column(table, part_column, ids, parts_form)
    if absent := {"public", "private"} - set(parts):
        raise AssignmentError(f"{file.name} has no test row whose {part_column} is {min(absent)}.")
    return Key(answers, parts)


def _ids(table: Table, form: ExpectedForm) -> Sequence[Scalar]:
    """Return the id of each of the table's rows."""
    if form.ids_count_rows and len(table.rows) != len(form.ids):
        raise AssignmentError(
            f"{table.name} has {len(table.rows)} rows, and the test file has {len(form.ids)}. "
            "Where ids count the rows, both need the same rows, below one header line."
        )
    if not form.ids_count_rows or table.positions(form.id_column):
        return values_of(table.column_called(form.id_column))
    # Under any name, a first column of ids says which row is which. The key may be in another order.
    index = values_of(table.column(0))
    return index if set(index) == set(form.ids) and 0 not in table.positions(*form.columns) else form.ids


def _column(table: Table, name: str, ids: Sequence[Scalar], form: ExpectedForm) -> Sequence[Scalar]:
    """Return a column's values in the order of the test rows. `ids` are those of the table's own rows."""
    positions = positions_of(table, name, form.header)
    if not positions or table.differ(positions):
        fault = "two different columns" if positions else "no column"
        raise AssignmentError(
            f"{table.name} has {fault} called {name}. Its header is: {', '.join(table.header[:20])}"
        )
    cells = table.column(positions[0])
    if (at := form.first_ambiguous(cells, table.delimiter)) is not None:
        raise AssignmentError(
            f"{table.name}, line {table.lines[at]}: {cells[at]} may be in thousands or a decimal. "
            "Save the key with commas between cells, and plain numbers."
        )
    written = form.values(cells)
    rows = form.rows_of_test_ids(ids) or _first_rows(
        ids, written, form.ids, f"{table.name} does not give one {name}"
    )
    values = [written[at] for at in rows]
    if invalid := form.invalid(values):
        test_id, at = next(
            (i, at) for i, at, value in zip(form.ids, rows, values, strict=True) if value in invalid
        )
        raise _invalid(
            f"{table.name}, line {table.lines[at]}: the {name} of id {test_id} is {cells[at]!r}", form
        )
    return values


def _first_rows(
    ids: Sequence[Scalar], values: Sequence[Scalar], test_ids: Sequence[Scalar], complaint: str
) -> list[int]:
    """Return where each test id first stands, in a key that has other rows too.

    Raises AssignmentError, beginning with `complaint`, for an id that has no value or two different ones.
    """
    rows: dict[Scalar, int] = {}
    conflicting = set()
    for at, row_id in enumerate(ids):
        if values[rows.setdefault(row_id, at)] != values[at]:
            conflicting.add(row_id)
    for test_id in test_ids:
        if test_id not in rows or test_id in conflicting:
            raise AssignmentError(f"{complaint} for id {test_id}.")
    return [rows[test_id] for test_id in test_ids]


def _invalid(where: str, form: ExpectedForm) -> AssignmentError:
    if form.predicts == "text":
        return AssignmentError(f"{where}. It must not be blank.")
    valid = "one of: " + ", ".join(form.allowed.values()) if form.allowed else "a number"
    if form.predicts == "labels" and tuple(form.allowed) != PARTS:
        return AssignmentError(
            f"{where}. It must be {valid}. For other classes, set `allowed` in assignment.toml."
        )
    return AssignmentError(f"{where}. It must be {valid}.")
