"""Notes on predictions that are valid, but look like a slip."""

from collections import Counter
from collections.abc import Iterator, Sequence

from grader.model.messages import text
from grader.model.result import Note, note
from grader.predictions.expected import Answer, ExpectedForm, cells_of, columns_of

NEARLY_CONSTANT = 0.95
# In standard deviations over chance: what counts as better than chance, and what as swapped classes.
CHANCE_Z, INVERTED_Z = 2.33, -3
# On fewer rows, even good predictions cannot be told from luck.
LEAST_ROWS = 30


def constant(labels: Sequence[Answer], expected: ExpectedForm) -> Iterator[Note]:
    """Yield a note if nearly all the predictions are the same."""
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
    """Yield a note for labels where probabilities are wanted, or the other way round.

    Where the task lists its classes, the check of form has already refused anything else.
    """
    if expected.predicts not in ("labels", "scores", "probabilities") or expected.allowed:
        return
    values = {value for column in columns_of(labels) for value in column}
    if expected.predicts == "labels":
        others = values - {0, 1}
        if others and all(isinstance(value, float) and 0 < value < 1 for value in others):
            message = text("These look like probabilities, and {metric} is meant for labels.", metric=metric)
            yield note("probabilities_for_labels", message)
    elif values == {0, 1}:
        message = text(
            "Every prediction is 0 or 1, and {metric} is meant for probabilities. Save those of predict_proba.",
            metric=metric,
        )
        yield note("labels_for_probabilities", message)


def near_chance(z: float, rows: int, *, is_constant: bool) -> Iterator[Note]:
    """Yield a note if the predictions, which are `z` standard deviations over chance, do not clearly beat it."""
    if z < INVERTED_Z:
        yield note("inverted", text("The predictions are far worse than chance. Are the classes swapped?"))
    elif z < CHANCE_Z and not is_constant and rows >= LEAST_ROWS:
        message = text(
            "The predictions are no better than chance. Are they for the test rows, and in their order?"
        )
        yield note("no_better_than_chance", message)
