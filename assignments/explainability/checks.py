"""ICE, PDP, ALE, permutation importance, exact SHAP values and a local line, each against the reference."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Mistake, Student, as_array, check, expect_same, expect_unchanged

GRID = np.array([-1.0, 0.5, 2.0, 2.5, 4.0])
AVERAGE_PREDICTIONS = "Average the predictions, not the rows."


def random_table(rng: Generator, rows: int, features: int) -> Any:
    return (rng.uniform(0.3, 3, (rows, features)) * rng.choice([-1, 1], (rows, features))).round(1)


def model(rng: Generator, features: int) -> Any:
    """Curved in every feature, and all of them interact."""
    a, b = rng.uniform(0.5, 1.5, (2, features)).round(1)
    return lambda X: np.dot(X, a) ** 2 * np.dot(X, b) + np.prod(np.add(X, b), axis=-1)


def problems(rng: Generator) -> Iterator[tuple[Any, Any, int]]:
    """A model, a table, and the feature to explain."""
    for rows, features, feature in ((4, 3, 1), (1, 2, 0), (6, 4, 3)):
        yield model(rng, features), random_table(rng, rows, features), feature


def working_ice(predict: Any, X: Any, feature: int, grid: Any) -> Any:
    is_feature = np.arange(np.shape(X)[1]) == feature
    return np.transpose([predict(np.where(is_feature, value, X)) for value in grid])


@check(needs="ice_curves", points=1)
def ice_curves(student: Student, reference: Student, rng: Generator) -> None:
    """One curve for each row"""
    for predict, X, feature in problems(rng):
        curves = student.ice_curves(predict, X, feature=feature, grid=GRID)
        flat = np.outer(predict(X), np.ones(len(GRID)))
        expect_same(
            curves,
            reference.ice_curves(predict, X, feature, GRID),
            (flat, "feature_not_set", "The curves are flat: the model never sees the grid values."),
        )
        expect_unchanged(curves, credit=0.5, id="data_changed")


@check(needs="pdp_curve", points=1, working={"ice_curves": working_ice})
def pdp_curve(student: Student, reference: Student, rng: Generator) -> None:
    """Partial dependence"""
    message = "This is the curve of the average row, not the average of the curves."
    for predict, X, feature in problems(rng):
        curve = student.pdp_curve(predict, X, feature=feature, grid=GRID)
        right, of_mean = (reference.pdp_curve(predict, rows, feature, GRID) for rows in (X, X.mean(0)[None]))
        expect_same(curve, right, (of_mean, "mean_row", message, AVERAGE_PREDICTIONS))
        expect_unchanged(curve, credit=0.5, id="data_changed")


@check(needs="ale_curve", points=2)
def ale_curve(student: Student, reference: Student, rng: Generator) -> None:
    """Accumulated local effects"""
    edges = np.array([0.0, 1.0, 2.5, 3.0])
    # Some rows lie exactly on an edge, and the intervals hold 4, 2 and 1 of them.
    values, shares = [1.0, 0.0, 2.5, 0.4, 3.0, 1.7, 0.8], np.array([4, 2, 1]) / 7
    everywhere = "Every row is used in every interval, which gives the PDP again."

    def centred(curve: Any) -> Any:
        return curve - shares @ np.convolve(curve, [0.5, 0.5], "valid")

    for features, feature in ((3, 1), (2, 0), (4, 3)):
        predict, X = model(rng, features), random_table(rng, len(values), features)
        X[:, feature] = values
        curve = student.ale_curve(predict, X, feature=feature, edges=edges)
        right, pdp = (
            as_array(reference[name](predict, X, feature, edges)) for name in ("ale_curve", "pdp_curve")
        )
        expect_same(
            curve,
            right,
            (right - right[0], "not_centred", "The curve is not centred."),
            (
                centred(np.diff(right, prepend=right[0])),
                "not_accumulated",
                "The intervals' effects are not accumulated.",
            ),
            (centred(pdp), "not_local", everywhere, "Use only the rows inside the interval."),
        )
        expect_unchanged(curve, credit=0.5, id="data_changed")


@check(needs="permutation_drop", points=2)
def permutation_drop(student: Student, reference: Student, rng: Generator) -> None:
    """Permutation importance"""
    predict: Any = lambda X: 1 * (np.dot(X, [3, 2.5, -3.5]) > 0.025)
    message = "The labels are shuffled along with the feature."
    for feature in (1, 0, 2):
        X, order = random_table(rng, 60, 3), rng.permutation(60)
        y = np.where(np.arange(60) % 8, predict(X), 1 - predict(X))
        drop = student.permutation_drop(predict, X, y, feature=feature, order=order)
        right, moved = (
            reference.permutation_drop(predict, X, labels, feature, order) for labels in (y, y[order])
        )
        moved = as_array(moved) + np.mean(predict(X) == y) - np.mean(predict(X) == y[order])
        expect_same(
            drop,
            right,
            (-right, "sign_flipped", "This is the accuracy after minus the accuracy before."),
            (moved, "labels_shuffled", message, "Only the one column moves."),
        )
        expect_unchanged(drop, credit=0.5, id="data_changed")


@check(needs="shap_values", points=2)
def shap_values(student: Student, reference: Student, rng: Generator) -> None:
    """Exact SHAP values"""
    message = "Absent features are set to the background's mean."
    for rows, features in ((3, 3), (1, 2), (2, 4), (2, 1)):
        predict, background = (
            model(rng, features),
            random_table(rng, rows, features) + np.arange(rows)[:, None],
        )
        # Far from the background on both sides, so that contributions of both signs occur.
        x = 6 * (-1.0) ** (np.arange(features) + rows) + rng.uniform(size=features).round(1)
        values = student.shap_values(predict, x, background)
        right, of_mean = (
            reference.shap_values(predict, x, each) for each in (background, background.mean(0)[None])
        )
        try:
            expect_same(values, right, (of_mean, "mean_row", message, AVERAGE_PREDICTIONS))
        except Mistake as mistake:
            if mistake.id in (None, "wrong_scale") and not np.isclose(
                as_array(values).sum(), as_array(right).sum()
            ):
                wrong_sum = "The values do not add up to the prediction minus the base value."
                raise Mistake(
                    "does_not_add_up", wrong_sum, "Check the weight of each subset of features."
                ) from None
            raise
        expect_unchanged(values, credit=0.5, id="data_changed")


@check(needs="local_line", points=2)
def local_line(student: Student, reference: Student, rng: Generator) -> None:
    """A locally weighted line"""
    predict: Any = lambda X: np.power(X, 3).sum(axis=-1)
    hint = "Least squares squares whatever you multiply a row by."
    for features, width in ((2, 0.8), (1, 1.5), (3, 1.3)):
        x = random_table(rng, 1, features)[0]
        samples = (x + rng.uniform(-1.2, 1.2, (25, features))).round(2)
        line = student.local_line(predict, x, samples, width=width)
        right, unweighted, squared = (
            reference.local_line(predict, x, samples, each) for each in (width, 1e6, width / 2**0.5)
        )
        expect_same(
            line,
            right,
            (unweighted, "unweighted", "Far samples count as much as near ones."),
            (squared, "weights_squared", "The weights end up squared.", hint),
            tolerance=1e-3,
        )
        expect_unchanged(line, credit=0.5, id="data_changed")
