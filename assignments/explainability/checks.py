"""ICE, PDP, ALE, permutation importance, exact SHAP values and a local line."""

from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Mistake, Student, as_array, check, expect_close, numeric_gradient, shown_as

from .models import Array, Interacting, expect_unchanged, multilinear, random_table, shape, shares_along_path

# Rows, features, and the feature to explain.
TABLES = ((4, 3, 1), (1, 2, 0), (6, 4, 3))
GRID = np.array([-1.0, 0.5, 2.0, 2.5, 4.0])


@check(needs="ice_curves")
def ice_curves(student: Student, rng: Generator) -> None:
    """One curve for each row"""
    for rows, features, feature in TABLES:
        model, X = Interacting(rng, features, feature), random_table(rng, rows, features)
        curves = np.outer(model.height(X), shape(GRID)) + model.level(X)[:, None]
        flat = Mistake("feature_not_set", "The curves are flat: the model never sees the grid values.")
        kept = student.keep(X)
        got = student.ice_curves(model.predict, kept, feature=feature, grid=GRID)
        expect_close(got, curves, (np.outer(model.predict(X), np.ones(len(GRID))), flat))
        expect_unchanged(student, kept, X)


@check(needs="pdp_curve")
def pdp_curve(student: Student, rng: Generator) -> None:
    """Partial dependence"""
    cases = [
        (Interacting(rng, features, feature), random_table(rng, rows, features))
        for rows, features, feature in TABLES
    ]
    hint = "Average the predictions, not the rows."
    average_row = Mistake(
        "mean_row", "This is the curve of the average row, not the average of the curves.", hint
    )

    def judge() -> None:
        for model, X in cases:
            rise = model.height(X).mean() * shape(GRID)
            got = student.pdp_curve(model.predict, X, feature=model.feature, grid=GRID)
            expect_close(got, rise + model.level(X).mean(), (rise + model.level(X.mean(axis=0)), average_row))

    def working_ice(predict: Any, X: Any, feature: int, grid: Any) -> Array:
        """A function cannot come back from the kernel, so the model is found by its feature."""
        model, table = next(case for case in cases if case[0].feature == feature)
        if len(X) > len(table):
            raise ValueError("ice_curves was given more rows than there are")
        return np.asarray(np.outer(model.height(X), shape(np.asarray(grid))) + model.level(X)[:, None])

    student.with_working({"ice_curves": working_ice}, judge)


@check(needs="ale_curve")
def ale_curve(student: Student, rng: Generator) -> None:
    """Accumulated local effects"""
    edges = np.array([0.0, 1.0, 2.5, 3.0])
    # Some rows lie exactly on an edge, and the intervals hold different numbers of rows.
    values, intervals = np.array([1.0, 0.0, 2.5, 0.4, 3.0, 1.7, 0.8]), np.array([0, 0, 1, 0, 2, 1, 0])
    shares = np.bincount(intervals) / len(values)

    def centred(curve: Array) -> Array:
        return np.asarray(curve - shares @ np.convolve(curve, [0.5, 0.5], "valid"))

    for _, features, feature in TABLES:
        model, X = Interacting(rng, features, feature), random_table(rng, len(values), features)
        X[:, feature] = values
        X[intervals == 2, feature - 1] += 4
        rises = np.diff(shape(edges), prepend=0) * [
            0,
            *np.bincount(intervals, model.height(X)) / np.bincount(intervals),
        ]
        everywhere = "Every row is used in every interval, which gives the PDP again."
        expect_close(
            student.ale_curve(model.predict, X, feature=feature, edges=edges),
            centred(rises.cumsum()),
            (rises.cumsum(), Mistake("not_centred", "The curve is not centred.")),
            (centred(rises), Mistake("not_accumulated", "The intervals' effects are not accumulated.")),
            (
                centred(model.height(X).mean() * shape(edges)),
                Mistake("not_local", everywhere, "Use only the rows inside the interval."),
            ),
        )


@check(needs="permutation_drop")
def permutation_drop(student: Student, rng: Generator) -> None:
    """Permutation importance"""
    reversed_order = Mistake("sign_flipped", "This is the accuracy after minus the accuracy before.")
    moved = Mistake(
        "labels_shuffled", "The labels are shuffled along with the feature.", "Only the one column moves."
    )
    for feature in (1, 0, 2):
        predict = shown_as(
            "lambda X: 1 * (X @ [3, 2, -4] > 1.55)", lambda X: 1 * (np.dot(X, [3, 2, -4]) > 1.55)
        )
        # Drawn again until the right answer and the two mistakes all differ.
        outcomes = [0.0]
        while len(set(np.round(outcomes, 6))) < 4:
            X, order = random_table(rng, 30, 3), rng.permutation(30)
            y = np.where(np.arange(30) % 8, predict(X), 1 - predict(X))
            after = predict(np.where(np.arange(3) == feature, X[order], X))
            drop, drop_with_labels = (
                np.mean(predict(X) == y) - np.mean(after == labels) for labels in (y, y[order])
            )
            outcomes = [drop, -drop, drop_with_labels, 0]
        kept = student.keep(X)
        got = student.permutation_drop(predict, kept, y, feature=feature, order=order)
        expect_close(got, drop, (-drop, reversed_order), (drop_with_labels, moved))
        expect_unchanged(student, kept, X)


@check(needs="shap_values")
def shap_values(student: Student, rng: Generator) -> None:
    """Exact SHAP values"""
    hint = "Average the predictions, not the rows."
    average_row = Mistake("mean_row", "Absent features are set to the background's mean.", hint)
    for rows, features in ((3, 3), (1, 2), (2, 4), (2, 1)):
        predict, background = (
            multilinear(rng, features),
            random_table(rng, rows, features) + np.arange(rows)[:, None],
        )
        x = random_table(rng, 1, features)[0] + 6
        right = np.mean([shares_along_path(predict, row, x) for row in background], axis=0)
        got = student.shap_values(predict, x, background)
        try:
            expect_close(got, right, (shares_along_path(predict, background.mean(axis=0), x), average_row))
        except Mistake as mistake:
            if mistake.id is None and not np.isclose(as_array(got).sum(), right.sum()):
                message = "The values do not add up to the prediction minus the base value."
                raise Mistake(
                    "does_not_add_up", message, "Check the weight of each subset of features."
                ) from None
            raise


@check(needs="local_line")
def local_line(student: Student, rng: Generator) -> None:
    """A locally weighted line"""
    for features, width in ((2, 0.8), (1, 1.5), (3, 1.3)):
        x = random_table(rng, 1, features)[0]
        samples = (x + rng.uniform(-1.2, 1.2, (25, features))).round(2)
        predict = shown_as("lambda X: (X ** 3).sum(axis=1)", lambda X: np.power(X, 3).sum(axis=-1))
        nearness = np.exp(-np.square(samples - x).sum(axis=1) / width**2)
        right, unweighted, squared = (
            _best_line(samples, predict(samples), nearness**power) for power in (1, 0, 2)
        )
        expect_close(
            student.local_line(predict, x, samples, width=width),
            right,
            (unweighted, Mistake("unweighted", "Far samples count as much as near ones.")),
            (
                squared,
                Mistake(
                    "weights_squared",
                    "The weights end up squared.",
                    "Least squares squares whatever you multiply a row by.",
                ),
            ),
            tolerance=1e-3,
        )


def _best_line(samples: Array, targets: Array, weights: Array) -> Array:
    """The stated loss is a quadratic, so its slope is linear in the coefficients and is zero at one place."""

    def slope(line: Array) -> Array:
        return numeric_gradient(lambda c: weights @ (c[0] + samples @ c[1:] - targets) ** 2, line)

    units = np.eye(samples.shape[1] + 1)
    at_zero = slope(0 * units[0])
    return np.asarray(np.linalg.solve([slope(100 * unit) - at_zero for unit in units], -100 * at_zero))
