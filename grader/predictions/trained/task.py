"""A task whose hidden inputs and answers are arrays, and how a model's outputs become predictions."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zipfile import BadZipFile

import numpy as np

from grader.files.tables import Scalar
from grader.model.errors import AssignmentError
from grader.model.submission import ARRAYS_KEY_NAME
from grader.predictions.expected import Answer, ExpectedForm, answers_of
from grader.predictions.key import PARTS, Key
from grader.predictions.task import PredictionTask

# How far a probability may be outside its range, by rounding.
ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class ModelTask(PredictionTask):
    """A prediction task that takes a trained model. Its key holds the model's inputs too."""

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The arrays of the key, by name. Empty in a copy of the assignment that has no key."""
        file, settings = self.load_data().key, self.settings
        if file is None:
            return {}
        names = [
            settings.model_input,
            *settings.targets,
            *[settings.part_column] * bool(settings.private_check),
        ]
        try:
            with np.load(io.BytesIO(file.content)) as saved:
                arrays = {name: np.atleast_1d(saved[name]) for name in names}
        except (KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
            why = f"{file.name} must come from numpy.savez, with the arrays {', '.join(names)}"
            raise AssignmentError(f"{why}: {error}") from None
        if len({len(each) for each in arrays.values()}) > 1 or not arrays[names[0]].size:
            raise AssignmentError(f"In {file.name}, {', '.join(names)} need one row for each hidden input.")
        return arrays

    @cached_property
    def inputs(self) -> Any:
        inputs = self.arrays[self.settings.model_input]
        return inputs.astype(np.float32) if inputs.dtype.kind == "f" else inputs

    @cached_property
    def targets(self) -> Any:
        """The answers, without an axis for a single channel."""
        name, predicts = self.settings.targets[0], self.expected.predicts
        targets = self.arrays[name]
        targets = targets[:, 0] if targets.shape[1:2] == (1,) else targets
        if targets.dtype.kind not in "biuf" or not np.isfinite(targets).all():
            raise AssignmentError(f"In {ARRAYS_KEY_NAME}, {name} must hold numbers.")
        if predicts == "numbers":
            return targets
        if targets.min() < 0 or (targets % 1).any() or np.unique(targets).tolist() == [0, 255]:
            raise AssignmentError(f"In {ARRAYS_KEY_NAME}, {name} must hold classes, numbered 0, 1, 2...")
        if targets.ndim == 1 if predicts == "masks" else targets.ndim > 2:
            raise AssignmentError(f"{self.settings.metric} is not for answers of shape {targets.shape}.")
        return targets.astype(np.int32)

    @cached_property
    def files(self) -> dict[str, bytes]:
        return dict(self.load_data().files)

    @cached_property
    def expected(self) -> ExpectedForm:
        return ExpectedForm("", self.settings.targets, (), predicts=self.settings.chosen_metric.predicts)

    @cached_property
    def classes(self) -> dict[Scalar, str]:
        if not self.arrays or self.expected.predicts in ("numbers", "masks", "text"):
            return {}
        return {label: str(label) for label in range(self._class_count)}

    @cached_property
    def key(self) -> Key | None:
        if not self.arrays:
            return None
        column, parts = self.settings.part_column, None
        if self.settings.private_check:
            parts = [each.lower() for each in self.arrays[column].astype(str).tolist()]
            if not {"public", "private"} <= set(parts) <= set(PARTS):
                raise AssignmentError(f"{column} needs public and private rows, and any others are ignored.")
        key = Key(self._answers(self.targets), parts)
        self._check_metric(key)
        return key

    def key_files(self) -> dict[str, bytes]:
        file = self.load_data().key
        return {ARRAYS_KEY_NAME: file.content} if file else {}

    def lined_up(self, output: Any, rows: int) -> Any | None:
        """Return a batch's output with one value in place of each answer, or None if it has another shape.

        If the metric takes the probabilities of several classes, they keep their axis.
        """
        shape, predicts = (rows, *self.targets.shape[1:]), self.expected.predicts
        if not isinstance(output, np.ndarray) or output.dtype.kind not in "biuf":
            return None
        if output.squeeze().shape == np.empty(shape, bool).squeeze().shape:
            is_possible = predicts == "numbers" or self._class_count == 2 or output.dtype.kind != "f"
            return output.reshape(shape) if is_possible else None
        has_class_axis = output.shape[:1] + output.shape[2:] == shape and output.ndim > 1
        if predicts == "numbers" or not has_class_axis or output.shape[1] < self._class_count:
            return None
        if predicts not in ("scores", "probabilities"):
            return output.argmax(axis=1).astype(np.int32)
        # A pretrained head may have more outputs than the task has classes.
        scores = output[:, : self._class_count].astype(float)
        scores = scores if _are_probabilities(output) else np.exp(scores - scores.max(axis=1, keepdims=True))
        scores = (scores + 1e-300) / (scores + 1e-300).sum(axis=1, keepdims=True)
        return scores[:, 1] if self._class_count == 2 else scores

    def predictions(self, outputs: Any) -> Sequence[Answer]:
        """Turn the lined-up outputs for all the inputs into what the metric takes."""
        predicts = self.expected.predicts
        if predicts != "numbers" and outputs.dtype.kind == "f":
            # tanh gives the sigmoid without an overflow.
            outputs = (
                outputs if _are_probabilities(outputs) else (1 + np.tanh(outputs / 2.0, dtype=float)) / 2
            )
            outputs = outputs if predicts in ("scores", "probabilities") else outputs > 0.5
        if predicts in ("labels", "masks"):
            # All the classes that the key lacks are wrong alike, and their numbers must carry no data out.
            outputs = outputs.astype(np.int32).clip(-1, self._class_count)
        return self._answers(outputs)

    @cached_property
    def _class_count(self) -> int:
        return max(2, int(self.targets.max()) + 1)

    def _answers(self, rows: Any) -> Sequence[Answer]:
        if self.expected.predicts == "masks":
            return list(rows)
        return answers_of(rows.reshape(len(rows), -1).T.tolist())


def _are_probabilities(outputs: Any) -> bool:
    return bool(outputs.min() >= -ROUNDING and outputs.max() <= 1 + ROUNDING)
