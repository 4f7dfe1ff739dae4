"""Notes on predictions that are valid, and probably not what the student meant."""

from collections import Counter
from collections.abc import Iterator, Sequence

from grader.files.columns import distinct
from grader.model.messages import text
from grader.model.result import Note, note
from grader.predictions.expected import Answer, ExpectedForm, cells_of, columns_of

NEARLY_CONSTANT = 0.95
CHANCE_Z, INVERTED_Z = 2.33, -3
# On fewer, even good predictions cannot be told from luck.
LEAST_ROWS = 30


def constant(labels: Sequence[Answer], expected: ExpectedForm) -> Iterator[Note]:
    # A label that nearly all rows have is the commonest in any eighth of them.
    label = Counter(labels[: len(labels) // 8 + 1]).most_common(1)[0][0]
    count = labels.count(label)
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
    values = {value for column in columns for value in distinct(column)}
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
