"""Judge the form of a table of predictions, and line its labels up with the test ids."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.checks.mistakes import Mistake
from grader.files.tables import Scalar
from grader.model.errors import InputError
from grader.model.messages import Message, joined, text
from grader.model.result import Cause, Note, Place, note
from grader.predictions.cells import at_lines, cell_problems, first_few, sum_problems
from grader.predictions.expected import Answer, ExpectedForm, answers_of
from grader.predictions.layout import Layout, counts_rows, find_layout


@dataclass
class FormReport:
    """What is wrong with the form of a table or, if nothing is, its predictions."""

    problems: list[Mistake] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    # In the order of the test ids, if there are no problems.
    labels: Sequence[Answer] = field(default_factory=list)
    # Whether it was plainly meant as predictions, and not as a saved copy of some data.
    is_attempt: bool = False

    @property
    def is_template(self) -> bool:
        return any(problem.id == "untouched_template" for problem in self.problems)

    def add(self, mistake: str, message: Message, hint: Message | None = None) -> None:
        self.problems.append(Mistake(mistake, message, hint))


@dataclass
class FoundTable:
    """The table to grade, which the student handed in or their notebook wrote."""

    report: FormReport = field(default_factory=FormReport)
    # Why neither check can be scored.
    obstacle: tuple[Cause, Message] | None = None
    # Why these may be worse than the predictions that the student got. Less than full marks then wait for a person.
    doubt: Message | None = None
    is_written_here: bool = False
    place: Place | None = None
    notes: list[Note] = field(default_factory=list)
    flags: list[Note] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)


def judge_predictions(name: str, content: bytes, expected: ExpectedForm) -> FormReport:
    """Find all that is wrong with a file or, if nothing is, read its labels.

    >>> judge_predictions("s.csv", b"id,y\\n8,0.5\\n7,2", ExpectedForm("id", ["y"], ids=[7, 8])).labels
    [2, 0.5]
    """
    try:
        layout = find_layout(name, content, expected)
    except InputError as error:
        return FormReport([Mistake("not_a_table", error.message)])
    table = layout.table
    report = FormReport(layout.problems, is_attempt=_is_attempt(layout, expected))
    if overfull := table.overfull_lines():
        message = text("Lines with more cells than the header: {lines}.", lines=first_few(overfull))
        hint = text("A decimal comma in a comma-separated file splits a number in two.")
        report.add("extra_cells", message, hint)
    order = _order(layout, expected, report)
    cells = [table.column(layout.target_at[name]) for name in expected.columns if name in layout.target_at]
    columns = list(map(expected.values, cells))
    bad_cells = list(cell_problems(cells, columns, table, expected))
    report.problems += bad_cells
    if expected.adds_up_to_one and len(columns) == len(expected.columns) and not bad_cells:
        report.problems += sum_problems(columns, table.lines)
    if len(table.rows) != len(expected.ids):
        counts = {"got": len(table.rows), "wanted": len(expected.ids)}
        hint = text("Predict once for every row of the test file, and drop none of its rows.")
        report.add(
            "wrong_row_count", text("There are {got} rows, and the test set has {wanted}.", **counts), hint
        )
    is_template = all(each == expected.template_label for column in columns for each in column)
    if is_template and not report.problems:
        message = text("Every label is {label}, as in the untouched template.", label=expected.template_label)
        report.add("untouched_template", message, text("Put your predictions in the column before saving."))
    if not report.problems:
        if order:
            columns = [[column[at] for at in order] for column in columns]
        report.labels = answers_of(columns)
        report.notes += _portability_notes(layout, cells, expected)
    return report


def _is_attempt(layout: Layout, expected: ExpectedForm) -> bool:
    """Whether the table shows at least two of the three signs of being predictions."""
    is_narrow = len(layout.table.header) <= len(expected.columns) + 2
    has_test_length = len(layout.table.rows) == len(expected.ids)
    return sum([is_narrow, has_test_length, layout.has_named_target]) >= 2


def _order(layout: Layout, expected: ExpectedForm, report: FormReport) -> Sequence[int] | None:
    """Return the row of each test id, or None if rows are matched by position or the ids have problems to report."""
    if layout.id_at is not None:
        ids, order = layout.values(layout.id_at), layout.order(layout.id_at, expected)
        # Ids that only count the rows say the same whether they start from 0 or from 1.
        is_by_position = expected.ids_count_rows and not expected.require_id
        if not order and not (is_by_position and counts_rows(ids)):
            _report_wrong_ids(ids, layout.table.lines, expected, report)
        return order
    column = expected.id_column
    keep = text(
        "To keep {id}, leave out index=False when it is the index, or save it as a column.", id=column
    )
    if expected.require_id:
        hint = _id_hint(expected) if expected.ids_count_rows else keep
        report.add("no_id_column", text("There is no {column} column.", column=column), hint)
    elif not expected.ids_count_rows:
        message = text(
            "There is no {id} column, so rows are matched by position and their alignment could not be verified. {how}",
            id=column,
            how=keep,
        )
        report.notes.append(note("scored_by_position", message))
    return None


def _id_hint(expected: ExpectedForm) -> Message:
    if expected.ids_count_rows:
        return text("Number the rows of the test file in their order, from {first}.", first=expected.ids[0])
    return text("Take the ids from the test file.")


def _report_wrong_ids(
    ids: Sequence[Scalar], lines: Sequence[int], expected: ExpectedForm, report: FormReport
) -> None:
    """Report why `ids` are not the test ids. A reset index explains everything, so it is reported alone."""
    wanted, counts, column = set(expected.ids), Counter(ids), expected.id_column
    unknown = [(value, line) for value, line in zip(ids, lines, strict=True) if value not in wanted]
    span = f"{expected.ids[0]}..{expected.ids[-1]}"
    are_row_numbers = any(counts.keys() == set(range(start, start + len(ids))) for start in (0, 1))
    if unknown and are_row_numbers and len(ids) == len(wanted):
        message = text(
            "{column} only counts the rows, from {first}. The test ids are {span}.",
            column=column,
            first=min(ids),
            span=span,
        )
        hint = text("The index was reset. Take the ids from the test file.")
        report.add("index_reset", message, _id_hint(expected) if expected.ids_count_rows else hint)
        return
    if len(unknown) > len(ids) / 2 and {value for value, _ in unknown} <= set(expected.training_ids) - {""}:
        message = text(
            "{column} holds ids of training rows: {examples}. The test ids are {span}.",
            column=column,
            examples=at_lines(unknown),
            span=span,
        )
        report.add("training_ids", message, text("Predict for the test file, not for your validation split."))
    elif unknown:
        message = text(
            "Ids that are not in the test set ({count}): {examples}.",
            count=len(unknown),
            examples=at_lines(unknown),
        )
        report.add("unknown_ids", message, _id_hint(expected))
    if repeated := [(value, line) for value, line in zip(ids, lines, strict=True) if counts[value] > 1]:
        message = text(
            "Rows that share an id ({count}): {examples}.", count=len(repeated), examples=at_lines(repeated)
        )
        report.add("duplicate_ids", message, text("A merge or a concat may have repeated rows."))
    if missing := [value for value in expected.ids if value not in counts]:
        message = text(
            "Test ids with no prediction ({count}): {examples}.",
            count=len(missing),
            examples=first_few(missing),
        )
        report.add("missing_ids", message, text("A dropna or a filter on the test set loses rows."))


def _portability_notes(layout: Layout, cells: Sequence[Sequence[str]], expected: ExpectedForm) -> list[Note]:
    """Return a note on how a valid file differs from the template, if it does."""
    table, ids = layout.table, None if layout.id_at is None else layout.values(layout.id_at)
    spellings = set(expected.allowed.values())
    differences = [
        (text("the encoding"), not table.is_plain_text and "".join([*expected.header, *spellings]).isascii()),
        (text("the separator"), table.delimiter != ","),
        (text("the header"), table.header != (list(expected.columns) if ids is None else expected.header)),
        (text("extra lines"), table.lines[-1] != len(table.rows) + 1),
        (
            text("the order of rows"),
            ids is not None and ids != list(expected.ids) and not counts_rows(ids),
        ),
        (text("the first id"), ids is not None and ids[0] != expected.ids[0] and counts_rows(ids)),
        (text("how labels are written"), bool(spellings) and any(set(each) - spellings for each in cells)),
    ]
    found = [difference for difference, is_found in differences if is_found]
    message = text(
        "The file differs from the template in {what}. That costs nothing here, but another platform may refuse it.",
        what=joined(found, ", "),
    )
    return [note("differs_from_template", message)] if found else []
