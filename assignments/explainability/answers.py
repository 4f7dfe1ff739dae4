"""The right answers, straight from the definitions. They are computed here so that any input can be asked."""

from itertools import pairwise, permutations
from typing import Any

import numpy as np


def ice(predict: Any, X: Any, feature: int, grid: Any) -> Any:
    is_feature = np.arange(np.shape(X)[1]) == feature
    return np.transpose([predict(np.where(is_feature, value, X)) for value in grid])


def pdp(predict: Any, X: Any, feature: int, grid: Any) -> Any:
    return ice(predict, X, feature, grid).mean(axis=0)


def ale(predict: Any, X: Any, feature: int, edges: Any) -> Any:
    """Not yet centred."""
    curve = [0.0]
    for lower, upper in pairwise(edges):
        is_inside = ((X[:, feature] > lower) | (lower == edges[0])) & (X[:, feature] <= upper)
        curve.append(curve[-1] + np.diff(pdp(predict, X[is_inside], feature, [lower, upper]))[0])
    return np.array(curve)


def accuracy(predict: Any, X: Any, y: Any) -> float:
    return float(np.mean(predict(X) == y))


def shap(predict: Any, x: Any, background: Any) -> Any:
    """What each feature adds when it becomes known, averaged over all the orders of the features."""
    gains = []
    for order in map(np.array, permutations(range(len(x)))):
        worths = [predict(np.where(order < count, x, background)).mean() for count in range(len(x) + 1)]
        gains.append(np.diff(worths)[order])
    return np.mean(gains, axis=0)


def line(predict: Any, x: Any, samples: Any, width: float) -> Any:
    roots = np.exp(-((np.linalg.norm(samples - x, axis=1) / width) ** 2) / 2)
    rows = np.insert(samples, 0, 1, axis=1) * roots[:, None]
    return np.linalg.lstsq(rows, predict(samples) * roots)[0]
