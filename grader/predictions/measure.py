"""Compute a metric. scikit-learn takes a second to import, so the commonest, which are one line each, do without it."""

import math
import operator
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from grader.files.tables import Scalar
from grader.predictions.expected import Answer, cells_of, columns_of
from grader.predictions.metrics import Metric

# JSON has no infinity.
LARGEST = 1e300
MANY_ROWS = 10_000
# Each takes an array of differences, with a column for each target.
ERROR_METRICS: dict[str, Callable[[Any], Any]] = {
    "mean_absolute_error": lambda errors: abs(errors).mean(),
    "mean_squared_error": lambda errors: (errors**2).mean(),
    "root_mean_squared_error": lambda errors: ((errors**2).mean(axis=0) ** 0.5).mean(),
}


@dataclass(frozen=True)
class Measure:
    """A metric, for one task's classes.

    >>> Measure(Metric("labels", "accuracy_score"), {})([1, 1], [1, 0])
    0.5
    """

    metric: Metric
    # Each class with its spelling. Of two, the positive one is last.
    classes: Mapping[Scalar, str]
    own_function: Callable[..., Any] | None = None

    def __call__(self, truth: Sequence[Answer], predicted: Sequence[Answer]) -> float:
        """Compute the metric. Raises whatever its function does, and ArithmeticError if that returns NaN."""
        if self.metric.function == "accuracy_score":
            return _accuracy(truth, predicted)
        with warnings.catch_warnings(action="ignore"):
            value = float(self._computed(*self._arrays(truth, predicted)))
        if math.isnan(value):
            raise ArithmeticError("the result is NaN")
        return max(-LARGEST, min(-value if self.metric.is_negated else value, LARGEST))

    def try_out(self, truth: Sequence[Answer]) -> None:
        """Raise if one of scikit-learn's metrics cannot be computed for this key, whatever is predicted."""
        if len(truth) > MANY_ROWS and self.classes and self.metric.predicts != "numbers":
            # Only which classes occur can matter.
            truth = [*set(truth)] * 2
        predicted: Sequence[Any] = truth
        if self.metric.predicts in ("scores", "probabilities"):
            width = len(cells_of(truth[0]))
            if self.metric.is_multiclass and width == 1 and len(self.classes) > 2:
                width = len(self.classes)
            predicted = [0.5 if width == 1 else (1 / width,) * width] * len(truth)
        self(truth, predicted)

    def z_over_chance(self, truth: Sequence[Answer], predicted: Sequence[Answer]) -> float:
        """Return by how many standard deviations the predictions beat the same ones in random order.

        With several target columns, return the best.
        """
        if self.metric.predicts not in ("scores", "probabilities"):
            return max(map(_z_of_labels, columns_of(truth), columns_of(predicted)))
        codes, scores = self._arrays(truth, predicted)
        if codes.ndim < scores.ndim:
            return _z_of_labels(codes.tolist(), scores.argmax(axis=1).tolist())
        return max(map(_z_of_scores, codes.reshape(len(codes), -1).T, scores.reshape(len(codes), -1).T))

    def _computed(self, truth: Any, predicted: Any) -> Any:
        if self.own_function:
            return self.own_function(truth, predicted)
        if self.metric.function in ERROR_METRICS:
            return ERROR_METRICS[self.metric.function](predicted - truth)
        if self.metric.predicts == "masks":
            overlaps = [
                _overlap(*masks, self.metric.function) for masks in zip(truth, predicted, strict=True)
            ]
            return sum(overlaps) / len(overlaps)
        from sklearn import metrics

        arguments = dict(self.metric.arguments)
        if self.metric.is_multiclass:
            # A part of the key may lack a class.
            arguments["labels"] = list(range(predicted.shape[1] if predicted.ndim > 1 else 2))
        return getattr(metrics, self.metric.function)(truth, predicted, **arguments)

    def _arrays(self, truth: Sequence[Answer], predicted: Sequence[Answer]) -> tuple[Any, Any]:
        """Return the two arrays that the metric's function takes. docs/predictions.md says what they hold."""
        import numpy as np

        def mapped(answers: Sequence[Answer], to: Mapping[Scalar, Any]) -> Any:
            columns = np.array([[to[cell] for cell in column] for column in columns_of(answers)])
            return columns.T if len(columns) > 1 else columns[0]

        predicts = self.metric.predicts
        if predicts == "labels" and self.own_function and any(isinstance(each, str) for each in self.classes):
            return mapped(truth, self.classes), mapped(predicted, self.classes)
        if predicts in ("text", "masks") or (predicts == "labels" and self.own_function):
            return np.array(truth), np.array(predicted)
        if predicts == "numbers":
            return np.array(truth, float), np.array(predicted, float)
        seen = set().union(*columns_of(truth), *(columns_of(predicted) if predicts == "labels" else ()))
        # A model may predict a class that the task lacks.
        labels = [*self.classes, *sorted(seen - self.classes.keys())]
        numbers = {label: number for number, label in enumerate(labels)}
        codes = mapped(truth, numbers)
        if predicts == "labels":
            return codes, mapped(predicted, numbers)
        scores = np.array(predicted, float)
        scores = scores.clip(0, 1) if predicts == "probabilities" else scores
        if self.metric.is_multiclass and scores.ndim > 1:
            scores /= scores.sum(axis=1, keepdims=True)
            if codes.ndim > 1 and (codes.sum(axis=1) != 1).any():
                raise ValueError("each row must have exactly one positive target column")
            codes = codes.argmax(axis=1) if codes.ndim > 1 else codes
        return codes, scores


def _accuracy(truth: Sequence[Answer], predicted: Sequence[Answer]) -> float:
    """Return the share of rows that are right. With several columns, the whole row must be right."""
    return sum(map(operator.eq, truth, predicted)) / len(truth)


def _overlap(truth: Any, predicted: Any, name: str) -> float:
    """Return the IoU or Dice of one picture: the mean over the classes in either mask. Class 0 is background."""
    import numpy as np

    scores = []
    for label in np.setdiff1d(np.union1d(truth, predicted), [0]):
        common = np.sum((truth == label) & (predicted == label))
        total = np.sum(truth == label) + np.sum(predicted == label)
        scores.append(common / (total - common) if name == "iou" else 2 * common / total)
    return float(np.mean(scores)) if scores else 1.0


def _z_of_labels(truth: Sequence[Scalar], predicted: Sequence[Scalar]) -> float:
    """Return the z statistic of Cohen's kappa."""
    count, true_counts = len(truth), Counter(truth)
    shares = [(size / count, true_counts.get(label, 0) / count) for label, size in Counter(predicted).items()]
    chance = sum(p * q for p, q in shares)
    variance = (chance + chance**2 - sum(p * q * (p + q) for p, q in shares)) / count
    return (_accuracy(truth, predicted) - chance) / math.sqrt(variance) if variance > 1e-15 else 0.0


def _z_of_scores(is_positive: Any, scores: Any) -> float:
    """Return the z statistic of the Mann-Whitney test with ties, computed as a correlation of ranks."""
    import numpy as np
    from scipy.stats import rankdata

    if np.ptp(is_positive) == 0 or np.ptp(scores) == 0:
        return 0.0
    return float(np.corrcoef(is_positive, rankdata(scores))[0, 1] * math.sqrt(len(scores) - 1))
