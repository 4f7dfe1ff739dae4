"""Models so simple that their explanations follow from their coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from grader import Mistake, Student, Value, as_array, numeric_gradient, shown_as

Array = NDArray[Any]


class Interacting:
    """In one feature, a parabola whose height and level depend on the other features."""

    def __init__(self, rng: Generator, features: int, feature: int) -> None:
        self.feature = feature
        self._heights, self._levels = rng.uniform(0.5, 1.5, (2, features)).round(1) * (
            np.arange(features) != feature
        )
        self.predict = shown_as(
            f"lambda X: (X[:, {feature}] ** 2 + X[:, {feature}]) * (X @ {self._heights.tolist()}) + (X @ {self._levels.tolist()}) ** 2",
            lambda X: shape(np.asarray(X)[..., feature]) * self.height(X) + self.level(X),
        )

    def height(self, X: Any) -> Array:
        return np.asarray(X @ self._heights)

    def level(self, X: Any) -> Array:
        return np.asarray((X @ self._levels) ** 2)


def shape(x: Array) -> Array:
    return np.asarray(x**2 + x)


def multilinear(rng: Generator, features: int) -> Callable[[Any], Array]:
    """A product with one factor for each feature, so that all of them interact."""
    offsets = rng.uniform(0.5, 1.5, features).round(1).tolist()
    return shown_as(f"lambda X: (X + {offsets}).prod(axis=1)", lambda X: np.prod(np.add(X, offsets), axis=-1))


def shares_along_path(predict: Callable[[Any], Array], start: Array, end: Array) -> Array:
    """For a multilinear model, the slopes along a straight path add up to the Shapley values (Owen, 1972)."""
    nodes, weights = np.polynomial.legendre.leggauss(len(start))
    slopes = [numeric_gradient(predict, start + (node + 1) / 2 * (end - start)) for node in nodes]
    return np.asarray((end - start) * (weights / 2 @ np.array(slopes)))


def random_table(rng: Generator, rows: int, features: int) -> Array:
    return rng.uniform(0.2, 3, (rows, features)).round(1)


def expect_unchanged(student: Student, kept: Value, original: Array) -> None:
    if not np.array_equal(as_array(student.reread(kept)), original):
        raise Mistake(
            "data_changed", "The caller's table is overwritten.", "Change a copy of it.", credit=0.5
        )
