"""Names what is wrong with the cells that should hold predictions, and what is valid but odd."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from grader.checks.mistakes import Mistake
from grader.files.tables import Scalar, Table
from grader.model.messages import Message, joined, shortened, text
from grader.model.result import Note, note
from grader.predictions.expected import BLANKS, Answer, ExpectedForm, cells_of, columns_of

EXAMPLES = 3


def some(values: Sequence[object]) -> Message:
    return _listed([text("{value}", value=value) for value in values[:EXAMPLES]], len(values))


def at_lines(found: Sequence[tuple[Scalar, int]]) -> Message:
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


def cell_problems(
    cells: Sequence[Sequence[str]], columns: Sequence[Sequence[Scalar]], table: Table, expected: ExpectedForm
) -> Iterator[Mistake]:
    """`cells` are the columns as they were written, and `columns` their values."""
    bad: dict[str, list[tuple[Scalar, int]]] = defaultdict(list)
    for written, values in zip(cells, columns, strict=True):
        if (at := expected.first_ambiguous(written, table.delimiter)) is not None:
            bad["ambiguous"].append((written[at], table.lines[at]))
        if invalid := expected.invalid(values):
            for cell, value, line in zip(written, values, table.lines, strict=True):
                if value in invalid:
                    bad[_kind(value, expected)].append((cell.strip(), line))
    if bad["blank"]:
        blank = sorted({line for _, line in bad["blank"]})
        message = text("Rows with no label ({count}), on lines {lines}.", count=len(blank), lines=some(blank))
        hint = text("pandas lines a Series up by its index. Assign an array, or give both the same index.")
        yield Mistake("blank_labels", message, hint)
    if shares := bad["probability"]:
        message = text("Probabilities in place of labels ({count}): {examples}.", **_shown(shares))
        hint = joined(
            [text("Save the class, as predict gives it."), text("predict_proba gives probabilities.")]
        )
        yield Mistake("probabilities", message, hint)
    if bad["other"]:
        yield _unfit(bad["other"], expected)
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
    """For the probabilities of classes that exclude each other. They may have been rounded to two places."""
    tolerance = min(0.005 * len(columns), 0.2) + 1e-9
    sums = map(sum, zip(*columns, strict=True))
    wrong = [
        (round(total, 3), line) for total, line in zip(sums, lines, strict=True) if abs(total - 1) > tolerance
    ]
    if wrong:
        message = text("Rows whose probabilities do not add up to 1 ({count}): {examples}.", **_shown(wrong))
        yield Mistake("sum_not_one", message, text("Save every column that predict_proba gives."))


def _kind(value: Scalar, expected: ExpectedForm) -> str:
    if value in BLANKS:
        return "blank"
    return "probability" if expected.allowed and isinstance(value, float) and 0 < value < 1 else "other"


def _unfit(found: list[tuple[Scalar, int]], expected: ExpectedForm) -> Mistake:
    wanted: Message | str
    if expected.predicts in ("probabilities", "scores"):
        message = text("Values that are not probabilities ({count}): {examples}.", **_shown(found))
        hint = text("Save one number from 0 to 1 in each cell, such as a column of predict_proba.")
        return Mistake("not_probabilities", message, hint)
    if expected.allowed:
        wanted = shortened(", ".join(expected.allowed.values()), 200)
        hint = text(
            "Write the classes as the training data does. If you encoded them, decode the predictions."
        )
    else:
        wanted, hint = text("numbers"), text("Save one plain number in each cell, with no brackets or units.")
    message = text("Labels other than {wanted} ({count}): {examples}.", wanted=wanted, **_shown(found))
    return Mistake("bad_labels", message, hint)


def _shown(found: Sequence[tuple[Scalar, int]]) -> dict[str, object]:
    return {"count": len(found), "examples": at_lines(found)}


NEARLY_CONSTANT = 0.95
CHANCE_Z, INVERTED_Z = 2.33, -3
# On fewer, even good predictions cannot be told from luck.
LEAST_ROWS = 30


def constant(labels: Sequence[Answer], expected: ExpectedForm) -> Iterator[Note]:
    label, count = Counter(labels).most_common(1)[0]
    if count >= NEARLY_CONSTANT * len(labels):
        message = text(
            "The predictions are constant, or nearly so: {count} of {total} are {label}.",
            count=count,
            total=len(labels),
            label=",".join(str(expected.allowed.get(cell, cell)) for cell in cells_of(label)),
        )
        yield note("constant_predictions", message)


def of_another_kind(labels: Sequence[Answer], expected: ExpectedForm, metric: str) -> Iterator[Note]:
    """Labels where probabilities are wanted, or the other way round where `allowed` does not rule that out."""
    if expected.predicts not in ("labels", "scores", "probabilities") or expected.allowed:
        return
    columns = columns_of(labels)
    # One fraction settles it, and a set of a million of them is slow to make.
    if expected.predicts != "labels" and not all(cell in (0, 1) for column in columns for cell in column):
        return
    values = {value for column in columns for value in column}
    if expected.predicts != "labels" and values == {0, 1}:
        message = text(
            "Every prediction is 0 or 1, and {metric} is meant for probabilities. Save those of predict_proba.",
            metric=metric,
        )
        yield note("labels_for_probabilities", message)
    shares = [value for value in values if isinstance(value, float) and 0 < value < 1]
    if expected.predicts == "labels" and shares and values <= {0, 1, *shares}:
        message = text("These look like probabilities, and {metric} is meant for labels.", metric=metric)
        yield note("probabilities_for_labels", message)


def near_chance(z: float, rows: int, *, is_constant: bool) -> Iterator[Note]:
    if z < INVERTED_Z:
        yield note("inverted", text("The predictions are far worse than chance. Are the classes swapped?"))
    elif z < CHANCE_Z and not is_constant and rows >= LEAST_ROWS:
        message = text(
            "The predictions are no better than chance. Are they for the test rows, and in their order?"
        )
        yield note("no_better_than_chance", message)
