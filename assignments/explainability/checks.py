"""ICE, PDP, ALE, permutation importance, exact SHAP values and a local line."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Mistake, Student, Value, as_array, check, expect_same, expect_unchanged, revealing_table

from .answers import accuracy, ale, ice, line, pdp, shap

GRID = np.array([-1.0, 0.0, 0.5, 2.5, 4.0])
READY_MADE = ["sklearn.inspection", "shap", "lime", "alibi", "PyALE", "eli5"]
AVERAGE_PREDICTIONS = "Average the predictions, not the rows."


def model(rng: Generator, features: int) -> Any:
    """Curved in every feature, rising and falling, and all of them interact."""
    a, b = (np.linspace([0.6, 1.3], [1.3, 0.6], features).T + rng.uniform(0, 0.1, (2, features))).round(2)
    return lambda X: np.prod(np.add(X, b), axis=-1) - np.dot(X, a) ** 2 * np.dot(X, b)


def problems(rng: Generator) -> Iterator[tuple[Any, Any, int, Any]]:
    """A model, a table, the feature to explain, and a grid."""
    for rows, features, feature, grid in (
        (6, 3, 1, GRID),
        (1, 2, 0, GRID),
        (5, 4, 3, GRID[2:3]),
        (110, 2, 1, GRID[:3]),
    ):
        yield model(rng, features), revealing_table(rng, rows, features), feature, grid


def expect_arrays_kept(answers: list[Value]) -> None:
    """Comes last in a check, since its half credit is for answers that are all right."""
    for answer in answers:
        expect_unchanged(answer, credit=0.5, id="data_changed")


@check(needs="ice_curves", points=1, forbidden=READY_MADE)
def ice_curves(student: Student, rng: Generator) -> None:
    """One curve for each row"""
    answers = []
    for predict, X, feature, grid in problems(rng):
        curves = student.ice_curves(predict, X, feature=feature, grid=grid)
        flat = np.outer(predict(X), np.ones(len(grid)))
        expect_same(
            curves,
            ice(predict, X, feature, grid),
            (flat, "feature_not_set", "The curves are flat: the model never sees the grid values."),
        )
        answers.append(curves)
    expect_arrays_kept(answers)


@check(needs="pdp_curve", points=1, working={"ice_curves": ice}, forbidden=READY_MADE)
def pdp_curve(student: Student, rng: Generator) -> None:
    """Partial dependence"""
    message = "This is the curve of the average row, not the average of the curves."
    answers = []
    for predict, X, feature, grid in problems(rng):
        curve = student.pdp_curve(predict, X, feature=feature, grid=grid)
        right, of_mean = (pdp(predict, rows, feature, grid) for rows in (X, X.mean(0)[None]))
        expect_same(curve, right, (of_mean, "mean_row", message, AVERAGE_PREDICTIONS))
        answers.append(curve)
    expect_arrays_kept(answers)


@check(needs="ale_curve", points=2, forbidden=READY_MADE)
def ale_curve(student: Student, rng: Generator) -> None:
    """Accumulated local effects"""
    everywhere = "Every row is used in every interval, which gives the PDP again."
    # The edges, and the feature's values in each interval. Some repeat, and some lie exactly on an edge.
    layouts = [
        ([-2.0, 0.0, 1.5, 4.0], [[0.0, -2.0, -0.6, -0.6], [1.5, 0.7], [4.0]]),
        ([0.5, 3.0], [[2.0, 0.9, 1.1]]),
        ([-5.0, -3.0, -2.5, 1.0, 2.0], [[-4.0], [-2.5, -2.8], [0.0, -1.0, 1.0] * 35, [1.6]]),
    ]

    def centred(curve: Any) -> Any:
        return curve - np.average(np.convolve(curve, [0.5, 0.5], "valid"), weights=counts)

    answers = []
    for (features, feature), (bounds, groups) in zip(((3, 1), (4, 3), (2, 0)), layouts, strict=True):
        edges, counts = np.array(bounds), [len(group) for group in groups]
        predict, X = model(rng, features), revealing_table(rng, sum(counts), features)
        X[:, feature] = np.roll(np.concatenate(groups), 2)
        curve = student.ale_curve(predict, X, feature=feature, edges=edges)
        right = centred(ale(predict, X, feature, edges))
        expect_same(
            curve,
            right,
            (right - right[0], "not_centred", "The curve is not centred."),
            (
                centred(np.diff(right, prepend=right[0])),
                "not_accumulated",
                "The intervals' effects are not accumulated.",
            ),
            (
                centred(pdp(predict, X, feature, edges)),
                "not_local",
                everywhere,
                "Use only the rows inside the interval.",
            ),
        )
        answers.append(curve)
    expect_arrays_kept(answers)


@check(needs="permutation_drop", points=2, forbidden=READY_MADE)
def permutation_drop(student: Student, rng: Generator) -> None:
    """Permutation importance"""
    # Rounding takes away what the seed adds, so that no two accuracies are equal by chance.
    predict: Any = lambda X: 1 * (np.dot(np.round(X), [3, 2, -4]) > 0.5)
    message = "The labels are shuffled along with the feature."
    answers = []
    # The model is wrong on every eighth row, or on every third. In the last case it is right only on those.
    for rows, feature, period, is_good in ((20, 1, 8, True), (110, 0, 3, True), (30, 2, 8, False)):
        X, order = revealing_table(rng, rows, 3), (7 * np.arange(rows) + 3) % rows
        y = np.where((np.arange(rows) % period > 0) == is_good, predict(X), 1 - predict(X))
        drop = student.permutation_drop(predict, X, y, feature=feature, order=order)
        shuffled = np.where(np.arange(3) == feature, X[order], X)
        right, moved = (accuracy(predict, X, y) - accuracy(predict, shuffled, each) for each in (y, y[order]))
        expect_same(
            drop,
            right,
            (-right, "sign_flipped", "This is the accuracy after minus the accuracy before."),
            (moved, "labels_shuffled", message, "Only the one column moves."),
        )
        answers.append(drop)
    expect_arrays_kept(answers)


@check(needs="shap_values", points=2, forbidden=READY_MADE)
def shap_values(student: Student, rng: Generator) -> None:
    """Exact SHAP values"""
    message = "Absent features are set to the background's mean."
    answers = []
    for rows, features in ((5, 3), (1, 2), (2, 4), (2, 1), (110, 2)):
        predict, background = model(rng, features), revealing_table(rng, rows, features)
        # Far from the background on both sides, so that contributions of both signs occur, and then a zero.
        x = np.array([6.5, -7.0, 0.0, 6.5][:features]) * (-1) ** rows
        values = student.shap_values(predict, x, background)
        right, of_mean = (shap(predict, x, each) for each in (background, background.mean(0)[None]))
        try:
            expect_same(values, right, (of_mean, "mean_row", message, AVERAGE_PREDICTIONS))
        except Mistake as mistake:
            if mistake.id in (None, "wrong_scale") and not np.isclose(as_array(values).sum(), right.sum()):
                wrong_sum = "The values do not add up to the prediction minus the base value."
                raise Mistake(
                    "does_not_add_up", wrong_sum, "Check the weight of each subset of features."
                ) from None
            raise
        answers.append(values)
    expect_arrays_kept(answers)


@check(needs="local_line", points=2, forbidden=READY_MADE)
def local_line(student: Student, rng: Generator) -> None:
    """A locally weighted line"""
    hint = "Least squares squares whatever you multiply a row by."
    # It falls along the first feature, and rises along the others.
    predict: Any = lambda X: np.power(X, 3).sum(axis=-1) - 2 * np.power(X, 3)[..., 0]
    answers = []
    for rows, features, width in ((25, 2, 0.8), (110, 1, 1.5), (25, 3, 1.3)):
        x = revealing_table(rng, 1, features)[0]
        samples = (x + revealing_table(rng, rows, features) / 4).round(2)
        fitted = student.local_line(predict, x, samples, width=width)
        right, unweighted, squared = (
            line(predict, x, samples, each) for each in (width, 1e6, width / 2**0.5)
        )
        expect_same(
            fitted,
            right,
            (unweighted, "unweighted", "Far samples count as much as near ones."),
            (squared, "weights_squared", "The weights end up squared.", hint),
            tolerance=1e-3,
        )
        answers.append(fitted)
    expect_arrays_kept(answers)
