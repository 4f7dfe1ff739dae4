"""Linear regression from scratch, on plain lists."""

from typing import Any

import numpy as np
from numpy.random import Generator

from grader import (
    Inputs,
    Mistake,
    Student,
    as_array,
    as_items,
    check,
    expect_close,
    expect_gradient,
    numeric_gradient,
)


def line(today: Any, w: float, b: float) -> Any:
    return np.polyval([w, b], today)


def mse(predictions: Any, facts: Any) -> float:
    return float(np.mean(np.subtract(predictions, facts) ** 2))


def mae(predictions: Any, facts: Any) -> float:
    return float(np.mean(np.abs(np.subtract(predictions, facts))))


def gradient(xs: Any, ys: Any, w: float, b: float) -> Any:
    return numeric_gradient(lambda pair: mse(np.polyval(pair, xs), ys), [w, b]).tolist()


def step(xs: Any, ys: Any, w: float, b: float, lr: float) -> Any:
    return np.subtract([w, b], np.multiply(lr, gradient(xs, ys, w, b))).tolist()


METRICS: dict[str, Any] = {"predict_tomorrow": line, "mse": mse, "mae": mae}
BIAS_MISSING = Mistake("bias_missing", "The bias is left out.")


def problems(rng: Generator) -> list[tuple[Any, Any, float, float]]:
    """xs, ys, w and b: the worked example, lines that miss in both directions, and repeats and zeros."""
    found: list[tuple[Any, Any, float, float]] = [([2, 3, 4, 5], [4, 5, 7, 8], 1, 2)]
    for days in (5, 1, 2, 9):
        xs, ys = (rng.uniform(1, 4, (2, days)) * rng.choice([-1, 1], (2, days))).round(1).tolist()
        found.append((xs, ys, round(rng.uniform(0.3, 0.9), 2), -round(rng.uniform(0.3, 0.9), 2)))
    return [*found, ([3, 0, 3, -2, 0, -2, 5], [-1, 2, 4, 0, 2, -3, -1], 0.5, -1.5)]


@check(needs="predict_tomorrow", points=1)
def predict_tomorrow(student: Student, rng: Generator) -> None:
    """The prediction of a line"""
    for today, w, b in ((4.5, 1.4, 1.1), (-3.5, 0.8, -0.5), *rng.uniform(-4, 4, (3, 3)).round(1).tolist()):
        expect_close(student.predict_tomorrow(today, w=w, b=b), line(today, w, b), (w * today, BIAS_MISSING))


@check(needs=["rmse", "mae", "mse"], points=1)
def errors(student: Student, rng: Generator) -> None:
    """MAE, MSE and RMSE"""
    total = Mistake("sum_instead_of_mean", "The errors are added up, but not averaged.")
    signed = Mistake(
        "signed_errors", "Errors of opposite sign cancel out.", "A miss counts the same in either direction."
    )
    halved = Mistake("halved_mse", "The MSE is halved. This task uses the plain mean.")
    roots = Mistake(
        "mean_of_roots", "This is a mean of roots, which is the MAE again.", "Take one root, at the very end."
    )
    for xs, ys, w, b in problems(rng):
        guesses, days = line(xs, w, b).tolist(), len(ys)
        size, square, drift = mae(guesses, ys), mse(guesses, ys), np.mean(guesses) - np.mean(ys)
        expect_close(student.mae(guesses, ys), size, (size * days, total), (drift, signed))
        expect_close(student.mse(guesses, ys), square, (square * days, total), (square / 2, halved))
        expect_close(student.rmse(guesses, ys), square**0.5, (size, roots))


@check(needs="mse_gradient", points=2, working=METRICS)
def mse_gradient(student: Student, rng: Generator) -> None:
    """The gradient of the MSE by w and b"""
    expect_gradient(
        lambda p: student.mse_gradient(p.xs, p.ys, w=p.w, b=p.b),
        [Inputs(xs=xs, ys=ys, w=w, b=b) for xs, ys, w, b in problems(rng)],
        terms={"MSE": lambda p: mse(line(p.xs, p.w, p.b), p.ys)},
        by=["w", "b"],
        rows="xs",
    )


@check(needs="gradient_step", points=1, working=METRICS | {"mse_gradient": gradient})
def gradient_step(student: Student, rng: Generator) -> None:
    """One step of gradient descent"""
    in_turn = "b is updated with a gradient taken at the new w."
    for (xs, ys, w, b), lr in zip(problems(rng), (0.02, 0.05, 0.1, 0.03, 0.04, 0.02), strict=True):
        new_w, new_b = step(xs, ys, w, b, lr)
        expect_close(
            student.gradient_step(xs, ys, w=w, b=b, lr=lr),
            [new_w, new_b],
            (
                [new_w, step(xs, ys, new_w, b, lr)[1]],
                "b_from_new_w",
                in_turn,
                "Take both derivatives first, at the old pair.",
            ),
            (step(xs, ys, w, b, -lr), "sign_flipped", "The step goes up the loss."),
        )


@check(needs="train", points=1, working=METRICS | {"mse_gradient": gradient, "gradient_step": step})
def train(student: Student, rng: Generator) -> None:
    """The training loop and its history"""
    once = "Every step is the same: the gradient is computed only once."
    # The last run starts at the minimum, where a loop that stops early does so at once.
    starts = [*problems(rng), ([2, 3, 4, 5], [4, 5, 7, 8], 1.4, 1.1)]
    for (xs, ys, w, b), steps in zip(starts, (6, 12, 1, 0, 2, 3, 4), strict=True):
        lr, path = 0.01 if steps == 6 else 0.03, [[w, b]]
        while len(path) <= steps:
            path.append(step(xs, ys, path[-1][0], path[-1][1], lr))
        straight = np.array([w, b]) + np.outer(range(steps + 1), np.subtract(step(xs, ys, w, b, lr), [w, b]))
        right, wrong = (
            [[*pair, mse(np.polyval(pair, xs), ys)] for pair in each] for each in (path, straight)
        )
        history = student.train(xs, ys, w=w, b=b, lr=lr, steps=steps)
        expect_close(history, right, (wrong, "gradient_computed_once", once, "It changes as w and b do."))


@check(needs="predict_many", points=1)
def predict_many(student: Student, rng: Generator) -> None:
    """A prediction from several features"""
    drawn = [rng.uniform(1, 4, (2, n)) * [[-1], [1]] * np.where(np.arange(n) == 1, -1, 1) for n in (3, 1, 6)]
    for features, weights in (*(each.round(1).tolist() for each in drawn), ([2, 0, 2, -3], [1, 4, -3, 1])):
        b, product = round(rng.uniform(0.2, 0.9), 1), np.dot(features, weights)
        expect_close(
            student.predict_many(features, weights, b=b),
            product + b,
            (product, BIAS_MISSING),
            (product + len(features) * b, "bias_repeated", "The bias is added once for each feature."),
        )


@check(needs="chronological_split", points=1)
def chronological_split(student: Student, rng: Generator) -> None:
    """A split with no future in training"""
    distinct = [((rng.choice(300, days, replace=False) - 100) / 10).tolist() for days in (30, 7, 6)]
    for temperatures, cut in zip([*distinct, [3, 0, 3, -1, 0, 3, 0, 5]], (20, 2, 5, 4), strict=True):
        parts = as_items(student.chronological_split(temperatures, first_test_day=cut), 4)
        # Where all the temperatures differ, each tells its day.
        labels = as_array(parts[1], (None,)).tolist() if temperatures in distinct else []
        days = [temperatures.index(label) for label in labels if label in temperatures]
        if days != sorted(days):
            message = "The days are shuffled, so the model trains on the future."
            raise Mistake("shuffled_split", message, "Keep the days in order.")
        if max(days, default=0) >= cut:
            hint = "A pair belongs to the day that it predicts."
            raise Mistake("future_label", "A training label comes from a test day.", hint)
        right = temperatures[: cut - 1], temperatures[1:cut], temperatures[cut - 1 : -1], temperatures[cut:]
        for part, expected in zip(parts, right, strict=True):
            expect_close(part, expected)


@check(needs="scale_by_training", points=1)
def scale_by_training(student: Student, rng: Generator) -> None:
    """Scaling fitted on the training days only"""
    hint = "Measure the mean and the deviation once, on the training days."
    refitted = Mistake("scaled_on_test", "The test days are scaled by their own mean and deviation.", hint)
    together = Mistake("scaled_on_all", "The mean and the deviation include the test days.", hint)
    drawn = [(rng.permutation(days) * 2.5 - rng.uniform(5, 6, days)).round(1) for days in (7, 3)]
    for training in (*drawn, np.array([4.0, 0, 4, -1, 4])):
        test = rng.uniform([18, 23], [21, 27]).round(1)
        scaled = as_items(student.scale_by_training(training.tolist(), test.tolist()), 2)
        for got, values in zip(scaled, (training, test), strict=True):
            bases = (training, values, np.concatenate([training, test]))
            right, own, joint = ((values - basis.mean()) / basis.std() for basis in bases)
            expect_close(got, right, (own, refitted), (joint, together))


@check(needs="compare_with_baseline", points=1, working=METRICS)
def compare_with_baseline(student: Student, rng: Generator) -> None:
    """The model against the simplest forecast"""
    for xs, ys, w, b in problems(rng):
        pair = [mae(line(xs, w, b), ys), mae(xs, ys)]
        swapped = (pair[::-1], "order_swapped", "The two errors are in the wrong order.")
        expect_close(student.compare_with_baseline(xs, ys, w=w, b=b), pair, swapped)
