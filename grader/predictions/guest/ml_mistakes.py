"""Notice mistakes of method from what the notebook fits, splits, predicts and measures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.predictions.guest.leaks import Leaks, numbers_of
from grader.predictions.guest.rows import (
    ENOUGH_ROWS,
    ByIdentity,
    CellAndLine,
    FittedStep,
    Ids,
    Origin,
    current_place,
    is_pandas,
    length,
    mark,
    origin_of,
    quietly,
)

STEP_KINDS = {
    **dict.fromkeys(("StandardScaler", "MinMaxScaler", "RobustScaler", "MaxAbsScaler"), "scaler"),
    **dict.fromkeys(("PowerTransformer", "QuantileTransformer"), "scaler"),
    **dict.fromkeys(("PCA", "TruncatedSVD"), "projection"),
    **dict.fromkeys(("LabelEncoder", "OrdinalEncoder", "OneHotEncoder", "LabelBinarizer"), "encoder"),
    **dict.fromkeys(("CountEncoder", "BinaryEncoder"), "encoder"),
    **dict.fromkeys(
        ("TargetEncoder", "CatBoostEncoder", "LeaveOneOutEncoder", "WOEEncoder"), "target encoder"
    ),
}


@dataclass
class FittedModel:
    # The rows that it was fitted on, if they are known.
    rows: Ids | None
    # Per column of scaled training data: minimum, median, maximum and standard deviation.
    scaled_spread: NDArray[np.float64] | None


class MlMistakes:
    """Collects events for the grader. The watcher calls the method that is named for what the notebook did."""

    def __init__(self, first_test_id: int, test_rows: int, label: str) -> None:
        self.events: list[dict[str, Any]] = []
        self.leaks = Leaks(label, first_test_id, self.report)
        self._first_test_id = first_test_id
        self._test_rows = test_rows
        self._validation_sets: list[Ids] = []
        self._fitted_on_training: set[str] = set()
        self._fitted_on_held_out: set[FittedStep] = set()
        self._steps = ByIdentity[list[FittedStep]]()
        self._models = ByIdentity[FittedModel]()

    def report(self, kind: str, place: CellAndLine | None = None, **details: Any) -> None:
        cell, line = place or current_place()
        self.events.append({"kind": kind, "cell": cell, "line": line, **details})

    def split(self, origins: list[Origin | None], validation: Ids) -> None:
        """Remember the validation rows of a split. `validation` holds their positions in the arrays that were split."""
        for origin in filter(None, origins):
            self._validation_sets = [*self._validation_sets[-20:], origin.ids[validation]]
            self._check_fitted_early(origin, origin.ids[validation])

    def fitted(self, estimator: Any, features: Any, labels: Any) -> None:
        origin = origin_of(features)
        if hasattr(estimator, "predict"):
            self._fitted_model(estimator, features, labels, origin)
            return
        steps = []
        names = dict.fromkeys(name for name in _part_names(estimator) if name in STEP_KINDS)
        if origin is None:
            self._fitted_on_training.update(names)
        elif len(origin.ids) >= ENOUGH_ROWS:
            steps = [FittedStep(STEP_KINDS[name], name, origin.ids, current_place()) for name in names]
            if self._is_held_out(origin.ids):
                self._fitted_on_held_out.update(steps)
            else:
                self._fitted_on_training.update(names)
        self._steps.set(estimator, steps)

    def transformed(self, transformer: Any, features: Any, result: Any) -> None:
        if origin := origin_of(features):
            steps = dict.fromkeys([*origin.steps, *(self._steps.get(transformer) or ())])
            mark(result, replace(origin, steps=steps))
        if (numbers := numbers_of(result)) is not None:
            self.leaks.transformed(self._steps.get(transformer) or [], numbers)

    def cross_validated(self, estimator: Any, features: Any) -> None:
        self.report("measured_fairly")
        self._look_for_leaks(estimator, features, is_training=True, is_validating=True)

    def predicting(self, estimator: Any, features: Any) -> None:
        """Report what is wrong with the features that a model is about to predict from."""
        origin, model = origin_of(features), self._models.get(estimator)
        for step in self._fitted_on_held_out:
            reaches_model = step in origin.steps if origin else length(features) == len(step.fitted_on)
            trained_on_them = model and model.rows is not None and _share(step.fitted_on, model.rows) == 1
            if reaches_model and not trained_on_them and step.name in self._fitted_on_training:
                on_test = bool(step.fitted_on[0] >= self._first_test_id)
                self.report(
                    "refitted_on_test" if on_test else "refitted_on_validation", step.place, name=step.name
                )
        if origin is None or model is None:
            return
        if model.rows is not None and _share(origin.ids, model.rows) == 0:
            self._check_fitted_early(origin, origin.ids[origin.ids < self._first_test_id])
            self._look_for_leaks(estimator, features, is_validating=True)
        if (
            model.scaled_spread is not None
            and not _is_scaled(origin)
            and _differs(features, model.scaled_spread)
        ):
            self.report("unscaled_input")

    def predicted(self, estimator: Any, features: Any, result: Any) -> None:
        """Mark predictions with their rows, and send the grader any that are long enough to be the submitted ones."""
        origin, model = origin_of(features), self._models.get(estimator)
        if origin:
            mark(result, Origin(origin.ids, model_rows=model.rows if model else None))
        # Accuracy may be worked out by hand from any predictions for unseen rows.
        if (
            not origin
            or not model
            or model.rows is None
            or (origin.ids[0] < self._first_test_id and _share(origin.ids, model.rows) < 1)
        ):
            self.report("measured_fairly")
        if (length(result) or 0) >= self._test_rows:
            for_training = origin is not None and bool(
                (origin.ids[: self._test_rows] < self._first_test_id).all()
            )
            values = np.asarray(result, dtype=np.float32).reshape(length(result) or 0)[: self._test_rows]
            self.report("predicted_training" if for_training else "predicted", values=values)

    def scored(self, estimator: Any, features: Any) -> None:
        self.predicting(estimator, features)
        origin, model = origin_of(features), self._models.get(estimator)
        self.measured(origin and replace(origin, model_rows=model.rows if model else None))

    def measured(self, predictions: Origin | None) -> None:
        """Report whether accuracy was measured on rows that the model had seen. In doubt, it counts as fair."""
        if (
            not predictions
            or predictions.model_rows is None
            or _share(predictions.ids, predictions.model_rows) < 1
        ):
            self.report("measured_fairly")
        elif self._is_held_out(predictions.ids) and len(predictions.model_rows) > len(predictions.ids):
            self.report("validation_rows_in_training")
        else:
            self.report("measured_on_training")

    def _fitted_model(self, estimator: Any, features: Any, labels: Any, origin: Origin | None) -> None:
        numbers = numbers_of(features)
        model = FittedModel(origin.ids if origin else None, scaled_spread=None)
        if origin and _is_scaled(origin) and numbers is not None and numbers.shape[1] == features.shape[1]:
            model.scaled_spread = _spread(numbers)
        self._models.set(estimator, model)
        if hasattr(estimator, "best_estimator_"):
            self._models.set(estimator.best_estimator_, model)
        if type(estimator).__name__.endswith("CV"):
            self.cross_validated(estimator, features)
        else:
            self._look_for_leaks(estimator, features, is_training=True)
        # A pipeline may pick its own columns and leave the label out.
        picks_columns = any(
            name not in STEP_KINDS and "Transformer" in name for name in _part_names(estimator)
        )
        if origin and numbers is not None and not picks_columns and _holds_label(numbers, labels):
            self.report("label_in_features")

    def _look_for_leaks(
        self, estimator: Any, features: Any, *, is_training: bool = False, is_validating: bool = False
    ) -> None:
        with quietly():
            origin, numbers = origin_of(features), _given_to_model(estimator, features)
            if numbers is not None and is_training:
                self.leaks.training(numbers, origin.ids if origin else None)
            if numbers is not None and is_validating and origin:
                self.leaks.validating(numbers, origin.ids)

    def _check_fitted_early(self, origin: Origin, validation: Ids) -> None:
        """Report each step, other than a plain encoder, that was fitted on the validation rows along with others."""
        for step in origin.steps:
            saw_both = len(validation) < len(step.fitted_on) and _share(validation, step.fitted_on) == 1
            if step.kind != "encoder" and len(validation) >= ENOUGH_ROWS and saw_both:
                self.report("fitted_before_split", step.place, name=step.name)

    def _is_held_out(self, ids: Ids) -> bool:
        return bool((ids >= self._first_test_id).all()) or any(
            _share(ids, held) == 1 for held in self._validation_sets
        )


def _share(ids: Ids, within: Ids) -> float:
    """Return the share of `ids` that are among `within`."""
    return float(np.isin(ids, within).mean()) if len(ids) else 0


def _is_scaled(origin: Origin) -> bool:
    return any(step.kind == "scaler" for step in origin.steps)


def _parts(estimator: Any) -> list[Any]:
    """Return an estimator and its parameters, which for a pipeline include all its steps."""
    return [estimator, *(estimator.get_params().values() if hasattr(estimator, "get_params") else ())]


def _part_names(estimator: Any) -> list[str]:
    return [
        type(part).__name__ if type(part).__module__ != "__main__" else "OwnTransformer"
        for part in _parts(estimator)
    ]


def _given_to_model(estimator: Any, features: Any) -> NDArray[np.float64] | None:
    """Return the numbers in the columns that the estimator uses, or None where a pipeline may drop any of them."""
    for part in _parts(estimator):
        kind = type(part)
        if kind.__name__ == "ColumnTransformer" and is_pandas(features):
            used: list[str] = []
            dropped: list[str] = []
            for _, how, columns in part.transformers:
                chosen = columns(features) if callable(columns) else columns
                (dropped if how == "drop" else used).extend([chosen] if isinstance(chosen, str) else chosen)
            rest = [] if part.remainder == "drop" else [name for name in features if name not in dropped]
            return numbers_of(features[list(dict.fromkeys([*used, *rest]))])
        is_own = kind.__module__ == "__main__" and hasattr(part, "transform")
        if is_own or (kind.__name__ not in STEP_KINDS and "Transformer" in kind.__name__):
            return None
    return numbers_of(features)


def _holds_label(numbers: NDArray[np.float64], labels: Any) -> bool:
    """Whether some column has one value in the rows of the first row's class, and another in all the rest."""
    labels = np.asarray(labels).ravel()
    is_first = labels == labels[0]
    if len(labels) != len(numbers) or len(labels) < ENOUGH_ROWS or not 5 <= is_first.sum() <= len(labels) - 5:
        return False
    first, others = numbers[is_first], numbers[~is_first]
    return bool(((first == first[0]).all(0) & (others == others[0]).all(0) & (first[0] != others[0])).any())


def _spread(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([numbers.min(0), np.median(numbers, axis=0), numbers.max(0), numbers.std(0)])


def _differs(features: Any, spread: NDArray[np.float64]) -> bool:
    """Whether the values confirm that `features` is on another scale. It may have been scaled by hand."""
    numbers = numbers_of(features)
    if numbers is None or numbers.shape[1] != spread.shape[1] or len(numbers) < ENOUGH_ROWS:
        return False
    low, median, high, deviation = spread
    outside = ((numbers < low - 1e-6) | (numbers > high + 1e-6)).mean(0)
    moved = np.abs(np.median(numbers, axis=0) - median) > deviation / 4
    return bool(outside.max() > 0.1 or moved.mean() >= 0.6)
