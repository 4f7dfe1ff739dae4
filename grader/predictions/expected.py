"""What a table of predictions must hold, and how its cells are read."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from grader.files.tables import Scalar, Table, cell_value, values_of
from grader.predictions.metrics import Predicts

# The prediction, or the answer, for one row. With several columns it is a tuple.
Answer = Scalar | tuple[Scalar, ...]
BLANKS = frozenset(("", "nan", "na", "null", "none"))
THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


@dataclass(frozen=True)
class ExpectedForm:
    """The form of one task's predictions.

    Example::

        ExpectedForm("id", ["survived"], ids=[1, 2, 3], allowed={0: "0", 1: "1"})
    """

    id_column: str
    columns: Sequence[str]
    ids: Sequence[Scalar]
    # Each label that a cell may hold, with the teacher's spelling of it. Empty where any number will do.
    allowed: Mapping[Scalar, str] = field(default_factory=dict)
    predicts: Predicts = "labels"
    # Whether the columns are the probabilities of classes that exclude each other.
    adds_up_to_one: bool = False
    # Whether the test file has no ids of its own, so that its rows are numbered.
    ids_count_rows: bool = False
    require_id: bool = False
    template_label: Scalar | None = None
    training_ids: Collection[Scalar] = ()

    @property
    def header(self) -> list[str]:
        return [self.id_column, *self.columns]

    def values(self, cells: Sequence[str]) -> Sequence[Scalar]:
        return [cell.strip() for cell in cells] if self.predicts == "text" else values_of(cells)

    def invalid(self, values: Sequence[Scalar]) -> set[Scalar]:
        """Return those of the values that a cell may not hold."""
        if self.allowed:
            return set(values) - self.allowed.keys()
        if self.predicts == "text":
            return set(values) & {""}
        if self.predicts == "probabilities":
            # Arithmetic in 32 bits can leave a probability a hair outside its range.
            return {value for value in values if isinstance(value, str) or not -1e-6 <= value <= 1 + 1e-6}
        return {value for value in values if isinstance(value, str)}

    def rows_of_test_ids(self, ids: Sequence[Scalar]) -> Sequence[int] | None:
        """Return where each test id stands in `ids`, or None unless `ids` holds just those, once each.

        >>> ExpectedForm("id", ["y"], ids=[7, 8]).rows_of_test_ids([8, 7])
        [1, 0]
        """
        if len(ids) != len(self.ids):
            return None
        if ids == self.ids:
            return range(len(ids))
        row_of = dict(zip(ids, itertools.count()))
        try:
            return list(map(row_of.__getitem__, self.ids))
        except KeyError:
            return None

    def first_ambiguous(self, cells: Sequence[str], delimiter: str) -> int | None:
        """Return the row of the first number such as 1,250, unless others in the column show that the mark is decimal."""
        if self.allowed or self.predicts == "text":
            return None
        # Spreadsheets that separate cells with semicolons write 980 and 1.250. Decimals would be 980.000.
        may_group_by_points = delimiter == ";" and any("." not in cell for cell in cells)
        for mark in ",." if may_group_by_points else ",":
            marked = [cell for cell in cells if mark in cell]
            if marked and all(THOUSANDS_OR_DECIMALS.fullmatch(cell.strip()) for cell in marked):
                return cells.index(marked[0])
        return None


def answers_of(columns: Sequence[Sequence[Scalar]]) -> Sequence[Answer]:
    """Turn columns into an answer for each row.

    >>> answers_of([[1, 2]]), answers_of([[1, 2], [3, 4]])
    ([1, 2], [(1, 3), (2, 4)])
    """
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def columns_of(answers: Sequence[Any]) -> list[Sequence[Scalar]]:
    """Turn answers back into columns."""
    return list(zip(*answers, strict=True)) if isinstance(answers[0], tuple) else [answers]


def cells_of(answer: Answer) -> tuple[Scalar, ...]:
    return answer if isinstance(answer, tuple) else (answer,)


def positions_of(table: Table, name: str, names: Sequence[str]) -> list[int]:
    """Return the positions of the columns called `name`. Where `names` differ only in signs, as -1 and 1 do, the signs count."""
    positions = table.positions(name)
    other_names = {cell_value(other) for other in names} - {cell_value(name)}
    return [at for at in positions if cell_value(table.header[at]) not in other_names]
