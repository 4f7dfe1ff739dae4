"""Judge the form of a table of predictions, and line its labels up with the test ids."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.checking.mistakes import Mistake
from grader.formats.tables import Scalar, Table, cell_value, read_table
from grader.model.errors import InputError
from grader.model.messages import Message, joined, shortened, text
from grader.model.result import Note, note

INDEX_HEADING = re.compile(r"(unnamed: ?\d+|index|id|level_0)?", re.IGNORECASE)
EXAMPLES = 3


@dataclass(frozen=True)
class Expected:
    id_column: str
    target_column: str
    ids: Sequence[Scalar]
    # Empty where any number will do.
    allowed: Sequence[Scalar] = ()
    require_id: bool = False
    template_label: Scalar | None = None
    training_ids: frozenset[Scalar] = frozenset()


@dataclass
class Judgement:
    problems: list[Mistake] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    # In the order of the test ids, if there are no problems.
    labels: list[Scalar] = field(default_factory=list)
    # Whether it was plainly meant as predictions, and not as a saved copy of some data.
    is_attempt: bool = False

    @property
    def is_template(self) -> bool:
        return any(problem.id == "untouched_template" for problem in self.problems)

    def add(self, mistake: str, message: Message, hint: Message | None = None) -> None:
        self.problems.append(Mistake(mistake, message, hint))


def judge_predictions(name: str, content: bytes, expected: Expected) -> Judgement:
    judgement = Judgement()
    try:
        table = read_table(name, content, [expected.id_column, expected.target_column])
    except InputError as error:
        judgement.add("not_a_table", error.message)
        return judgement
    id_at = _id_position(table, expected, judgement)
    target_at = table.position(expected.target_column)
    signs = [len(table.header) <= 3, target_at is not None, len(table.rows) == len(expected.ids)]
    judgement.is_attempt = signs.count(True) >= 2
    ids = None if id_at is None else [cell_value(cell) for cell in table.column(id_at)]
    labels = [] if target_at is None else [cell_value(cell) for cell in table.column(target_at)]
    _check_layout(table, expected, judgement)
    if ids is not None:
        _check_ids(ids, table.lines, expected, judgement)
    _check_labels(labels, table.lines, expected, judgement)
    if len(table.rows) != len(expected.ids):
        counts = {"got": len(table.rows), "wanted": len(expected.ids)}
        hint = text("Predict once for every row of the test file, and drop none of its rows.")
        judgement.add(
            "wrong_row_count", text("There are {got} rows, and the test set has {wanted}.", **counts), hint
        )
    if not judgement.problems and set(labels) == {expected.template_label}:
        message = text("Every label is {label}, as in the untouched template.", label=expected.template_label)
        judgement.add(
            "untouched_template", message, text("Put your predictions in the column before saving.")
        )
    if not judgement.problems:
        by_id = dict(zip(ids or expected.ids, labels, strict=True))
        judgement.labels = [by_id[test_id] for test_id in expected.ids]
        judgement.notes += _portability_notes(table, ids, target_at or 0, expected)
    return judgement


def _id_position(table: Table, expected: Expected, judgement: Judgement) -> int | None:
    named = table.position(expected.id_column)
    if named is not None:
        return named
    wanted = set(expected.ids)
    for position, heading in enumerate(table.header):
        if position == table.position(expected.target_column):
            continue
        values = [cell_value(cell) for cell in table.column(position)]
        counts_rows = any(values == list(range(start, start + len(values))) for start in (0, 1))
        if set(values) == wanted or (
            INDEX_HEADING.fullmatch(heading.strip()) and any(values) and not counts_rows
        ):
            return position
    columns = {"id": expected.id_column}
    keep = text(
        "To keep {id}, leave out index=False when it is the index, or save it as a column.", **columns
    )
    if expected.require_id:
        judgement.add("no_id_column", text("There is no {column} column.", column=expected.id_column), keep)
    else:
        message = text(
            "There is no {id} column, so rows are matched by position and their alignment could not be verified. {how}",
            how=keep,
            **columns,
        )
        judgement.notes.append(note("scored_by_position", message))
    return None


def _check_layout(table: Table, expected: Expected, judgement: Judgement) -> None:
    if table.position(expected.target_column) is None:
        first_line = shortened(table.delimiter.join(table.header), 80)
        message = text(
            "There is no {column} column. The header is: {header}",
            column=expected.target_column,
            header=first_line,
        )
        hint = text(
            "The first line should be {header}.", header=f"{expected.id_column},{expected.target_column}"
        )
        judgement.add("no_target_column", message, hint)
    for column in (expected.id_column, expected.target_column):
        positions = table.positions(column)
        if len({tuple(table.column(position)) for position in positions}) > 1:
            judgement.add("column_twice", text("Two different columns are called {column}.", column=column))
    if overfull := table.overfull_lines():
        hint = text("A decimal comma in a comma-separated file splits a number in two.")
        judgement.add(
            "extra_cells",
            text("Lines with more cells than the header: {lines}.", lines=_some(overfull)),
            hint,
        )


def _check_ids(ids: list[Scalar], lines: list[int], expected: Expected, judgement: Judgement) -> None:
    wanted, counts, column = set(expected.ids), Counter(ids), expected.id_column
    if len(counts) == len(ids) and counts.keys() == wanted:
        return
    unknown = [(value, line) for value, line in zip(ids, lines, strict=True) if value not in wanted]
    span = f"{expected.ids[0]}..{expected.ids[-1]}"
    if (
        unknown
        and any(counts.keys() == set(range(start, start + len(ids))) for start in (0, 1))
        and len(ids) == len(wanted)
    ):
        message = text(
            "{column} only counts the rows, from {first}. The test ids are {span}.",
            column=column,
            first=min(ids),
            span=span,
        )
        judgement.add("index_reset", message, text("The index was reset. Take the ids from the test file."))
        return
    if (
        unknown
        and all(value in expected.training_ids for value, _ in unknown)
        and len(unknown) > len(ids) / 2
    ):
        message = text(
            "{column} holds ids of training rows: {examples}. The test ids are {span}.",
            column=column,
            examples=_at_lines(unknown),
            span=span,
        )
        judgement.add(
            "training_ids", message, text("Predict for the test file, not for your validation split.")
        )
    elif unknown:
        message = text(
            "Ids that are not in the test set ({count}): {examples}.",
            count=len(unknown),
            examples=_at_lines(unknown),
        )
        judgement.add("unknown_ids", message, text("Take the ids from the test file."))
    if repeated := [(value, line) for value, line in zip(ids, lines, strict=True) if counts[value] > 1]:
        message = text(
            "Rows that share an id ({count}): {examples}.", count=len(repeated), examples=_at_lines(repeated)
        )
        judgement.add("duplicate_ids", message, text("A merge or a concat may have repeated rows."))
    if missing := [value for value in expected.ids if value not in counts]:
        message = text(
            "Test ids with no prediction ({count}): {examples}.", count=len(missing), examples=_some(missing)
        )
        judgement.add("missing_ids", message, text("A dropna or a filter on the test set loses rows."))


def _check_labels(labels: list[Scalar], lines: list[int], expected: Expected, judgement: Judgement) -> None:
    allowed = set(expected.allowed)
    bad = [
        (label, line)
        for label, line in zip(labels, lines, strict=False)
        if (label not in allowed if allowed else isinstance(label, str))
    ]
    kinds: dict[str, list[tuple[Scalar, int]]] = {"blank": [], "probability": [], "other": []}
    for label, line in bad:
        is_share = isinstance(label, float) and 0 < label < 1
        kinds[
            "blank" if label in ("", "nan", "na", "null", "none") else "probability" if is_share else "other"
        ].append((label, line))
    if blank := kinds["blank"]:
        message = text(
            "Rows with no label ({count}), on lines {lines}.",
            count=len(blank),
            lines=_some([line for _, line in blank]),
        )
        hint = text("pandas lines a Series up by its index. Assign an array, or give both the same index.")
        judgement.add("blank_labels", message, hint)
    if shares := kinds["probability"]:
        message = text(
            "Probabilities in place of labels ({count}): {examples}.",
            count=len(shares),
            examples=_at_lines(shares),
        )
        judgement.add("probabilities", message, text("Save the class, as predict gives it."))
    if others := kinds["other"]:
        wanted = ", ".join(map(str, expected.allowed)) or text("numbers")
        message = text(
            "Labels other than {wanted} ({count}): {examples}.",
            wanted=wanted,
            count=len(others),
            examples=_at_lines(others),
        )
        judgement.add("bad_labels", message)


def _portability_notes(
    table: Table, ids: list[Scalar] | None, target_at: int, expected: Expected
) -> list[Note]:
    header = [expected.target_column] if ids is None else [expected.id_column, expected.target_column]
    spellings = {str(label) for label in expected.allowed}
    differences = [
        (text("the encoding"), not table.is_plain_text),
        (text("the separator"), table.delimiter != ","),
        (text("the header"), table.header != header),
        (text("extra lines"), table.lines[-1] != len(table.rows) + 1),
        (text("the order of rows"), ids is not None and ids != list(expected.ids)),
        (text("how labels are written"), bool(spellings) and not set(table.column(target_at)) <= spellings),
    ]
    found = [difference for difference, is_found in differences if is_found]
    message = text(
        "The file differs from the template in {what}. That costs nothing here, but another platform may refuse it.",
        what=joined(found, ", "),
    )
    return [note("differs_from_template", message)] if found else []


def _some(values: Sequence[object]) -> Message:
    return _listed([text("{value}", value=value) for value in values[:EXAMPLES]], len(values))


def _at_lines(found: Sequence[tuple[Scalar, int]]) -> Message:
    examples = [
        text("{value} on line {line}", value=shortened(str(value), 30) or "''", line=line)
        for value, line in found[:EXAMPLES]
    ]
    return _listed(examples, len(found))


def _listed(examples: list[Message], total: int) -> Message:
    listed = joined(examples, ", ")
    return (
        text("{examples} and {count} more", examples=listed, count=total - EXAMPLES)
        if total > EXAMPLES
        else listed
    )
