"""Say what is wrong with the cells that should hold predictions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from grader.checks.mistakes import Mistake
from grader.files.tables import Scalar, Table
from grader.model.messages import Message, joined, shortened, text
from grader.predictions.expected import BLANKS, ExpectedForm

EXAMPLES = 3


def first_few(values: Sequence[object]) -> Message:
    """List the first few values, and count the rest."""
    return _listed([text("{value}", value=value) for value in values[:EXAMPLES]], len(values))


def at_lines(found: Sequence[tuple[Scalar, int]]) -> Message:
    """List the first few values with their lines, and count the rest."""
    examples = [
        text("{value} on line {line}", value=shortened(str(value), 30) or "''", line=line)
        for value, line in found[:EXAMPLES]
    ]
    return _listed(examples, len(found))


def _listed(examples: list[Message], total: int) -> Message:
    listed = joined(examples, ", ")
    if total <= EXAMPLES:
        return listed
    return text("{examples} and {count} more", examples=listed, count=total - EXAMPLES)


def cell_problems(
    cells: Sequence[Sequence[str]], columns: Sequence[Sequence[Scalar]], table: Table, expected: ExpectedForm
) -> Iterator[Mistake]:
    """Yield one mistake for each kind of bad cell. `cells` are the columns as written, and `columns` their values."""
    bad: dict[str, list[tuple[Scalar, int]]] = defaultdict(list)
    for written, values in zip(cells, columns, strict=True):
        if (at := expected.first_ambiguous(written, table.delimiter)) is not None:
            bad["ambiguous"].append((written[at], table.lines[at]))
        if invalid := expected.invalid(values):
            for cell, value, line in zip(written, values, table.lines, strict=True):
                if value in invalid:
                    bad[_kind_of_bad_value(value, expected)].append((cell.strip(), line))
    if bad["blank"]:
        blank = sorted({line for _, line in bad["blank"]})
        message = text(
            "Rows with no label ({count}), on lines {lines}.", count=len(blank), lines=first_few(blank)
        )
        hint = text("pandas lines a Series up by its index. Assign an array, or give both the same index.")
        yield Mistake("blank_labels", message, hint)
    if probabilities := bad["probability"]:
        message = text(
            "Probabilities in place of labels ({count}): {examples}.", **_count_and_examples(probabilities)
        )
        hint = joined(
            [text("Save the class, as predict gives it."), text("predict_proba gives probabilities.")]
        )
        yield Mistake("probabilities", message, hint)
    if bad["other"]:
        yield _wrong_values(bad["other"], expected)
    if bad["ambiguous"]:
        message = text(
            "It is unclear whether {example} is in thousands or a decimal.",
            example=at_lines(bad["ambiguous"]),
        )
        yield Mistake(
            "ambiguous_number",
            message,
            text("Save the file with commas between cells, decimal points and no thousands separator."),
        )


def sum_problems(columns: Sequence[Sequence[Any]], lines: Sequence[int]) -> Iterator[Mistake]:
    """Yield a mistake if any row's probabilities do not add up to 1. They may have been rounded to two places."""
    tolerance = min(0.005 * len(columns), 0.2) + 1e-9
    sums = map(sum, zip(*columns, strict=True))
    wrong = [
        (round(total, 3), line) for total, line in zip(sums, lines, strict=True) if abs(total - 1) > tolerance
    ]
    if wrong:
        message = text(
            "Rows whose probabilities do not add up to 1 ({count}): {examples}.", **_count_and_examples(wrong)
        )
        yield Mistake("sum_not_one", message, text("Save every column that predict_proba gives."))


def _kind_of_bad_value(value: Scalar, expected: ExpectedForm) -> str:
    if value in BLANKS:
        return "blank"
    return "probability" if expected.allowed and isinstance(value, float) and 0 < value < 1 else "other"


def _wrong_values(found: list[tuple[Scalar, int]], expected: ExpectedForm) -> Mistake:
    wanted: Message | str
    if expected.predicts in ("probabilities", "scores"):
        message = text(
            "Values that are not probabilities ({count}): {examples}.", **_count_and_examples(found)
        )
        hint = text("Save one number from 0 to 1 in each cell, such as a column of predict_proba.")
        return Mistake("not_probabilities", message, hint)
    if expected.allowed:
        wanted = shortened(", ".join(expected.allowed.values()), 200)
        hint = text(
            "Write the classes as the training data does. If you encoded them, decode the predictions."
        )
    else:
        wanted, hint = text("numbers"), text("Save one plain number in each cell, with no brackets or units.")
    message = text(
        "Labels other than {wanted} ({count}): {examples}.", wanted=wanted, **_count_and_examples(found)
    )
    return Mistake("bad_labels", message, hint)


def _count_and_examples(found: Sequence[tuple[Scalar, int]]) -> dict[str, object]:
    return {"count": len(found), "examples": at_lines(found)}
