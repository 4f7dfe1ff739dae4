"""Turn the ML mistakes that the watcher saw into advice. They come from the kernel, so they never touch a score."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from grader.files.tables import cell_value
from grader.model.messages import Message, text
from grader.model.result import Note, Place, note
from grader.predictions.expected import Answer
from grader.predictions.settings import TEST, DataRow
from grader.predictions.task import PredictionTask
from grader.sandbox.host.protocol import Event, Run

MOST_NOTES = 20
ADVICE = {
    "refitted_on_test": text(
        "{name} is fitted again on the test rows, so the model is given values on other terms than it learned. "
        "Fit it on the training rows only, and call transform for the rest."
    ),
    "refitted_on_validation": text(
        "{name} is fitted again on the validation rows, so the model is given values on other terms than it "
        "learned. Fit it on the training rows only, and call transform for the rest."
    ),
    "fitted_before_split": text(
        "{name} is fitted before the split, so it has seen the validation rows and the validation score may "
        "flatter the model. Split first, then fit it on the training part."
    ),
    "fitted_with_test": text(
        "{name} is fitted on training and test rows together, so the model learns from values that depend on the "
        "test rows. Fit it on the training rows only, and call transform for the rest."
    ),
    "label_averaged": text(
        "A feature holds the mean label of each group, and those means include the validation rows' own labels. "
        "So the validation score may flatter the model. Split first, then average over the training part only."
    ),
    "gaps_filled_from_label": text(
        "The gaps in {name} are filled with values that give the label away. The model will rely on them, and the "
        "test rows have no label to fill theirs from. Fill the gaps without looking at the label."
    ),
    "label_in_features": text(
        "The label is among the features. The model will learn to copy it, and the test rows have none."
    ),
    "unscaled_input": text(
        "The model was fitted on scaled data, and is given unscaled data here. Apply the same scaler first."
    ),
    "validation_rows_in_training": text(
        "Accuracy is measured on validation rows that this model was also trained on, so it is too high."
    ),
    "measured_on_training": text(
        "Accuracy is measured only on rows that the model was trained on. Measure it on rows that it has not seen."
    ),
    "predicted_training": text(
        "The submitted predictions were made for rows of the training file, not for the test file."
    ),
}


def watch_request(task: PredictionTask) -> dict[str, Any]:
    """Return the watcher's settings. Rows are numbered through the training file, and then the test file."""
    tables, start = {}, 0
    for role, table in task.tables.items():
        tables[task.file_settings[role].names[0]] = (start, len(table.rows))
        start += len(table.rows)
    features = [feature.column for feature in task.load_features()]
    test = tables[task.file_settings[TEST].names[0]]
    return {"tables": tables, "test": test, "features": features, "label": task.settings.targets[0]}


def advice(run: Run, task: PredictionTask, submitted: Sequence[Answer]) -> list[Note]:
    """Return a note for each mistake of method in the run. `submitted` are the predictions that are graded."""
    events = [(event, place) for place, event in run.events]
    # One fair measurement excuses those on the training rows.
    is_measured_fairly = any(event.kind == "measured_fairly" for event, _ in events)
    is_for_test_rows = any(
        event.kind == "predicted" and _was_submitted(event, submitted) for event, _ in events
    )
    notes: dict[tuple[str, str, int | None], Note] = {}
    for event, place in events:
        if event.kind not in ADVICE or (event.kind == "measured_on_training" and is_measured_fairly):
            continue
        if event.kind == "predicted_training" and (is_for_test_rows or not _was_submitted(event, submitted)):
            continue
        message = Message(ADVICE[event.kind].id, {"name": event.name[:60]})
        # A mistake that names a step or a column is told once in each cell, and any other only once.
        key = (event.kind, event.name, place.cell if event.name else None)
        notes.setdefault(key, note(event.kind, message, place))
    return [*_feature_advice(events, task), *list(notes.values())[:MOST_NOTES]]


def _was_submitted(event: Event, submitted: Sequence[Answer]) -> bool:
    """Whether the event's predictions are the submitted ones. Constant ones could match by chance."""
    values = event.values
    return isinstance(values, np.ndarray) and len(set(submitted)) > 1 and values.tolist() == list(submitted)


def _feature_advice(events: list[tuple[Event, Place]], task: PredictionTask) -> Iterator[Note]:
    """Yield the teacher's advice for each feature that the notebook builds and never gets right."""
    rows: list[DataRow] = []
    for feature in task.load_features():
        versions = [
            (event, place)
            for event, place in events
            if event.kind == "feature" and event.name == feature.column
        ]
        if versions:
            rows = rows or _rows(task)
            right = [feature.value_for(row) for row in rows]
            if all(_is_wrong(event, right) for event, _ in versions):
                message = text(
                    "The column {column} is never right. {advice}",
                    column=feature.column,
                    advice=feature.advice,
                )
                yield note("wrong_feature", message, versions[0][1])


def _rows(task: PredictionTask) -> list[DataRow]:
    tables = task.tables.values()
    return [
        dict(zip(table.header, map(cell_value, row), strict=False)) for table in tables for row in table.rows
    ]


def _is_wrong(event: Event, right: list[object]) -> bool:
    """Whether the event's column surely differs from the right values. Text may be renamed in any one-to-one way."""
    try:
        pairs = [(right[row], got) for row, got in zip(event.rows.tolist(), list(event.values), strict=True)]
        pairs = [(wanted, got) for wanted, got in pairs if wanted is not None]
        if all(isinstance(wanted, str) for wanted, _ in pairs):
            distinct = {(wanted, str(got)) for wanted, got in pairs}
            is_one_to_one = (
                len(distinct) == len({wanted for wanted, _ in distinct}) == len({got for _, got in distinct})
            )
            return not is_one_to_one or any(got in ("nan", "None") for _, got in distinct)
        return any(wanted != got for wanted, got in pairs)
    except (AttributeError, TypeError, ValueError, IndexError):
        return False
