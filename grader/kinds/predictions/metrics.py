"""Metrics of predictions, and the scale that turns one into a share of the points."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

MetricName = Literal["accuracy", "balanced_accuracy", "mae", "rmse"]
Labels = Sequence[Any]
LOWER_IS_BETTER = ("mae", "rmse")


def accuracy(predicted: Labels, truth: Labels) -> float:
    return float(sum(a == b for a, b in zip(predicted, truth, strict=True))) / len(truth)


def balanced_accuracy(predicted: Labels, truth: Labels) -> float:
    sizes = Counter(truth)
    return sum(1 / sizes[b] for a, b in zip(predicted, truth, strict=True) if a == b) / len(sizes)


def mae(predicted: Labels, truth: Labels) -> float:
    return float(sum(abs(a - b) for a, b in zip(predicted, truth, strict=True))) / len(truth)


def rmse(predicted: Labels, truth: Labels) -> float:
    return math.dist(predicted, truth) / math.sqrt(len(truth))


METRICS: dict[MetricName, Callable[[Labels, Labels], float]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "mae": mae,
    "rmse": rmse,
}


def z_over_chance(predicted: Labels, truth: Labels) -> float:
    """By how many standard deviations the labels beat the same labels in random order (Cohen's kappa test)."""
    count, true_counts = len(truth), Counter(truth)
    shares = [(size / count, true_counts[label] / count) for label, size in Counter(predicted).items()]
    chance = sum(p * q for p, q in shares)
    variance = (chance + chance**2 - sum(p * q * (p + q) for p, q in shares)) / count
    return (accuracy(predicted, truth) - chance) / math.sqrt(variance) if variance > 1e-15 else 0.0


def fraction_on_scale(metric: MetricName, value: float, scale: Sequence[tuple[float, float]]) -> float:
    """`scale` pairs inclusive bounds with points. Its best step is worth the whole check."""
    direction = -1 if metric in LOWER_IS_BETTER else 1
    earned = [points for bound, points in scale if direction * (value - bound) >= -1e-12]
    return max(earned, default=0) / max(points for _, points in scale)
