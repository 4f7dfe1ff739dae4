"""Find the ids and the predictions in a student's table, even under a wrong header, so that all of it is judged."""

import itertools
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from grader.checks.mistakes import Mistake
from grader.files.tables import Scalar, Table, cell_value, read_table, values_of
from grader.model.errors import InputError
from grader.model.messages import Message, shortened, text
from grader.predictions.expected import ExpectedForm, positions_of

INDEX_HEADING = re.compile(r"(unnamed: ?\d+|index|id|level_0)?", re.IGNORECASE)
# A table that is longer than the test set by more than this is not read to its end.
MOST_EXTRA_ROWS = 1_000_000
OTHER_SEPARATORS = re.compile(r"[;\t|]")


@dataclass
class Layout:
    """Which columns of a table hold the ids and the predictions, and what is wrong with its header."""

    table: Table
    id_at: int | None = None
    # The position of each column of predictions that was found.
    target_at: dict[str, int] = field(default_factory=dict)
    # Whether any of them stood under its proper heading.
    has_named_target: bool = False
    problems: list[Mistake] = field(default_factory=list)
    _values: dict[int, Sequence[Scalar]] = field(default_factory=dict)
    _orders: dict[int, Sequence[int] | None] = field(default_factory=dict)

    def values(self, position: int) -> Sequence[Scalar]:
        if position not in self._values:
            self._values[position] = values_of(self.table.column(position))
        return self._values[position]

    def order(self, position: int, expected: ExpectedForm) -> Sequence[int] | None:
        """Return the row of each test id, if that column holds just those, once each."""
        if position not in self._orders:
            self._orders[position] = expected.rows_of_test_ids(self.values(position))
        return self._orders[position]


def find_layout(name: str, content: bytes, expected: ExpectedForm) -> Layout:
    """Read a table and find its columns. Raises InputError for a file that is no table."""
    most_rows = len(expected.ids) + MOST_EXTRA_ROWS
    table = read_table(name, content, expected.header, most_rows=most_rows + 1)
    if len(table.rows) > most_rows:
        too_long = "{file} has over {most} rows, and the test set has {rows}."
        raise InputError(text(too_long, file=name, most=most_rows, rows=len(expected.ids)))
    if len(table.header) == 1 and not table.positions(*expected.header):
        # With no known heading, the reader had nothing to choose the separator by.
        headings = OTHER_SEPARATORS.split(table.header[0])
        table = read_table(name, content, headings) if len(headings) > 1 else table
    layout = Layout(table)
    for column in expected.header:
        positions = positions_of(table, column, expected.header)
        if table.differ(positions):
            message = text("Two different columns are called {column}.", column=column)
            layout.problems.append(Mistake("column_twice", message, text("Keep only one of them.")))
        if positions and column == expected.id_column:
            layout.id_at = positions[0]
        elif positions:
            layout.target_at[column] = positions[0]
    layout.has_named_target = bool(layout.target_at)
    if len(layout.target_at) < len(expected.columns):
        _guess_missing_columns(layout, expected)
    elif layout.id_at is None:
        layout.id_at = _unnamed_ids(layout, expected)
    _undo_swapped_columns(layout, expected)
    return layout


def counts_rows(values: Sequence[Scalar]) -> bool:
    """Whether they are 0, 1, 2... or 1, 2, 3..."""
    start = 1 if values and values[0] == 1 else 0
    return all(map(operator.eq, values, itertools.count(start)))


def _are_row_numbers(values: Sequence[Scalar]) -> bool:
    """Whether they count the rows in some order."""
    return all(isinstance(value, int) for value in values) and counts_rows(sorted(values))


def _unnamed_ids(layout: Layout, expected: ExpectedForm) -> int | None:
    """Find the ids under another heading: a column of the test ids, or else an index that is out of order."""
    others = {
        position: layout.values(position)
        for position in range(len(layout.table.header))
        if position not in layout.target_at.values()
    }
    holding_ids = [
        position
        for position, values in others.items()
        if layout.order(position, expected) or set(values) == set(expected.ids)
    ]
    # Rows that were reordered must not be matched by position.
    indexes = [
        position
        for position, values in others.items()
        if any(values)
        and not counts_rows(values)
        and (
            INDEX_HEADING.fullmatch(layout.table.header[position].strip())
            or (expected.ids_count_rows and _are_row_numbers(values))
        )
    ]
    # Where ids count the rows, a stray index looks like them too. Only the true ids can be out of order.
    holding_ids.sort(key=lambda position: counts_rows(others[position]))
    return next(iter([*holding_ids, *indexes]), None)


def _guess_missing_columns(layout: Layout, expected: ExpectedForm) -> None:
    """Say what is wrong with the header, and take the columns that are left for those that it lacks."""
    table = layout.table
    absent = [column for column in expected.columns if column not in layout.target_at]
    hint = text("The first line should be {header}.", header=shortened(",".join(expected.header), 200))
    if _header_is_data(table, expected):
        first = table.lines[0] - 1 if table.lines else 1
        table = layout.table = replace(
            table,
            header=["?"] * len(table.header),
            rows=[tuple(table.header), *table.rows],
            lines=[first, *table.lines],
        )
        layout.id_at, layout.target_at, layout.has_named_target = None, {}, False
        absent = list(expected.columns)
        layout.problems.append(Mistake("no_header", text("The file has no header line."), hint))
    else:
        layout.problems.insert(0, Mistake("no_target_column", _no_column_message(absent, table), hint))
    taken = {layout.id_at, *layout.target_at.values()}
    left = [at for at in range(len(table.header)) if at not in taken and any(table.column(at))]
    if len(left) > len(absent) + (layout.id_at is None):
        # A saved index is neither the ids nor a prediction.
        left = [at for at in left if table.header[at].strip() or not counts_rows(layout.values(at))]
    if layout.id_at is None and len(left) == len(absent) + 1:
        found = _unnamed_ids(layout, expected)
        layout.id_at = found if found in left else left[0]
        left.remove(layout.id_at)
    if len(left) > len(absent):
        left = [at for at in left if not counts_rows(layout.values(at))]
    if len(left) == len(absent):
        layout.target_at |= dict(zip(absent, left, strict=True))


def _no_column_message(columns: Sequence[str], table: Table) -> Message:
    return text(
        "There is no {column} column. The header is: {header}",
        column=shortened(", ".join(columns), 200),
        header=shortened(table.delimiter.join(table.header), 80),
    )


def _header_is_data(table: Table, expected: ExpectedForm) -> bool:
    """Whether the first line is a row of predictions.

    Numbers alone do not show that, as pandas heads unnamed columns with 0, 1 and so on.
    """
    if table.positions(expected.id_column):
        return False
    first, wanted = list(map(cell_value, table.header)), set(expected.ids)
    is_unnamed = first == list(range(len(first)))
    if len(table.rows) + 1 != len(wanted) and (is_unnamed or len(first) == 1):
        return False
    return first[0] in wanted or all(not isinstance(each, str) or each in expected.allowed for each in first)


def _undo_swapped_columns(layout: Layout, expected: ExpectedForm) -> None:
    """If a column of predictions holds the ids, exchange the two, and report it if the header misnamed them."""
    if layout.id_at is None or layout.order(layout.id_at, expected):
        return
    wanted = set(expected.ids)

    def looks_like_ids(position: int) -> bool:
        return len(wanted.intersection(layout.values(position))) > len(wanted) / 2

    if looks_like_ids(layout.id_at) or (expected.ids_count_rows and counts_rows(layout.values(layout.id_at))):
        return
    for column, position in layout.target_at.items():
        if looks_like_ids(position) or (len(wanted) > 2 and counts_rows(layout.values(position))):
            names = {"id": expected.id_column, "column": column}
            message = text(
                "The columns are swapped: {id} holds predictions, and {column} holds ids.", **names
            )
            hint = text("Give the columns their names in the order in which they stand.")
            if layout.table.positions(column, expected.id_column):
                layout.problems.append(Mistake("swapped_columns", message, hint))
            layout.id_at, layout.target_at[column] = position, layout.id_at
            return
