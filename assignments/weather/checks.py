"""Linear regression from scratch, on plain lists."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import (
    Inputs,
    Mistake,
    Student,
    Value,
    as_array,
    as_items,
    check,
    expect_close,
    expect_gradient,
    expect_unchanged,
    expecting,
    numeric_gradient,
    revealing_lists,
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


# The handout says to write every part yourself. numpy is let through: it only does the arithmetic.
READY_MADE = ["sklearn", "scipy", "statsmodels", "torch", "tensorflow", "keras", "jax", "autograd"]
METRICS: dict[str, Any] = {"predict_tomorrow": line, "mse": mse, "mae": mae}
BIAS_MISSING = Mistake("bias_missing", "The bias is left out.")


def coefficients(rng: Generator) -> Iterator[tuple[float, float]]:
    """w and b, with each pair of signs in turn."""
    for signs in cycle([(1, -1), (-1, 1), (-1, -1), (1, 1)]):
        w, b = (signs * (rng.choice([0.31, 0.37, 0.43], 2) + np.array([0, 1]))).round(2).tolist()
        yield w, b


def problems(rng: Generator) -> list[tuple[Any, Any, float, float]]:
    """xs, ys, w and b: the worked example, whose line is too low, then revealing lists and two more lines."""
    drawn = [
        (xs, ys, w, b) for (xs, ys), (w, b) in zip(revealing_lists(rng, 2), coefficients(rng), strict=False)
    ]
    too_high = ([2, 3, 4, 5], [4, 5, 7, 8], 2.5, 3)
    from_zero = ([3, 0, 3, -21, 0, 35], [-1, 2, 4, -17, 0, 28], 0, 0)
    return [([2, 3, 4, 5], [4, 5, 7, 8], 1, 2), *drawn, too_high, from_zero]


def expect_lists_kept(answers: list[Value]) -> None:
    """Comes last in a check, since its half credit is for answers that are all right."""
    for answer in answers:
        expect_unchanged(answer, credit=0.5, id="data_changed")


@check(needs="predict_tomorrow", points=1, forbidden=READY_MADE)
def predict_tomorrow(student: Student, rng: Generator) -> None:
    """The prediction of a line"""
    (todays,) = next(revealing_lists(rng))
    drawn = [(today, w, b) for today, (w, b) in zip(todays, coefficients(rng), strict=False)]
    for today, w, b in ((4.5, 1.4, 1.1), *drawn, (-27, 1.2, 0), (35, 0, 12)):
        expect_close(student.predict_tomorrow(today, w=w, b=b), line(today, w, b), (w * today, BIAS_MISSING))


@check(needs=["rmse", "mae", "mse"], points=1, forbidden=READY_MADE)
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
    answers = []
    for xs, ys, w, b in problems(rng):
        guesses, days = line(xs, w, b).tolist(), len(ys)
        size, square, drift = mae(guesses, ys), mse(guesses, ys), np.mean(guesses) - np.mean(ys)
        answers.append(student.mae(guesses, ys))
        expect_close(answers[-1], size, (size * days, total), (drift, signed))
        answers.append(student.mse(guesses, ys))
        expect_close(answers[-1], square, (square * days, total), (square / 2, halved))
        answers.append(student.rmse(guesses, ys))
        expect_close(answers[-1], square**0.5, (size, roots))
    expect_lists_kept(answers)


@check(needs="mse_gradient", points=2, working=METRICS, forbidden=READY_MADE)
def mse_gradient(student: Student, rng: Generator) -> None:
    """The gradient of the MSE by w and b"""
    expect_gradient(
        lambda p: student.mse_gradient(p.xs, p.ys, w=p.w, b=p.b),
        [Inputs(xs=xs, ys=ys, w=w, b=b) for xs, ys, w, b in problems(rng)],
        terms={"MSE": lambda p: mse(line(p.xs, p.w, p.b), p.ys)},
        by=["w", "b"],
        rows="xs",
    )
    expect_lists_kept([student.mse_gradient(xs, ys, w=w, b=b) for xs, ys, w, b in problems(rng)[:3]])


@check(needs="gradient_step", points=1, working=METRICS | {"mse_gradient": gradient}, forbidden=READY_MADE)
def gradient_step(student: Student, rng: Generator) -> None:
    """One step of gradient descent"""
    in_turn = "b is updated with a gradient taken at the new w."
    answers = []
    for (xs, ys, w, b), lr in zip(problems(rng), cycle([0.02, 0.05, 0.1, 0.03])):
        new_w, new_b = step(xs, ys, w, b, lr)
        answers.append(student.gradient_step(xs, ys, w=w, b=b, lr=lr))
        expect_close(
            answers[-1],
            [new_w, new_b],
            (
                [new_w, step(xs, ys, new_w, b, lr)[1]],
                "b_from_new_w",
                in_turn,
                "Take both derivatives first, at the old pair.",
            ),
            (step(xs, ys, w, b, -lr), "sign_flipped", "The step goes up the loss."),
        )
    expect_lists_kept(answers)


@check(
    needs="train",
    points=1,
    working=METRICS | {"mse_gradient": gradient, "gradient_step": step},
    forbidden=READY_MADE,
)
def train(student: Student, rng: Generator) -> None:
    """The training loop and its history"""
    once = "Every step is the same: the gradient is computed only once."
    example, mixed, one_day, two_days, negative, *_, from_zero = problems(rng)
    runs = [
        (example, 0.01, 6),
        (mixed, 0.03, 12),
        (one_day, 0.03, 1),
        (two_days, 0.03, 0),
        (from_zero, 0.001, 3),
        # A loop that stops early does so in one of these: the loss grows, stands still, is zero, or falls for long.
        (negative, 0.3, 3),
        (([2, 3, 4, 5], [4, 5, 7, 8], 1.4, 1.1), 0.03, 4),
        (([1, 2, -1], [3, 5, -1], 2, 1), 0.03, 3),
        (([1, 2], [3, 2], 0, 0), 0.02, 130),
    ]
    answers = []
    for (xs, ys, w, b), lr, steps in runs:
        path = [[w, b]]
        while len(path) <= steps:
            path.append(step(xs, ys, path[-1][0], path[-1][1], lr))
        straight = np.array([w, b]) + np.outer(range(steps + 1), np.subtract(step(xs, ys, w, b, lr), [w, b]))
        right, wrong = (
            [[*pair, mse(np.polyval(pair, xs), ys)] for pair in each] for each in (path, straight)
        )
        answers.append(student.train(xs, ys, w=w, b=b, lr=lr, steps=steps))
        expect_close(answers[-1], right, (wrong, "gradient_computed_once", once, "It changes as w and b do."))
    expect_lists_kept(answers)


@check(needs="predict_many", points=1, forbidden=READY_MADE)
def predict_many(student: Student, rng: Generator) -> None:
    """A prediction from several features"""
    answers = []
    for (features, weights), (_, b) in zip(revealing_lists(rng, 2), coefficients(rng), strict=False):
        product = np.dot(features, weights)
        answers.append(student.predict_many(features, weights, b=b))
        expect_close(
            answers[-1],
            product + b,
            (product, BIAS_MISSING),
            (product + len(features) * b, "bias_repeated", "The bias is added once for each feature."),
        )
    expect_lists_kept(answers)


@check(needs="chronological_split", points=1, forbidden=READY_MADE)
def chronological_split(student: Student, rng: Generator) -> None:
    """A split with no future in training"""
    distinct = [((rng.choice(300, days, replace=False) - 100) / 10).tolist() for days in (30, 7, 6)]
    (mixed,), *_, (long,) = revealing_lists(rng)
    answers = []
    for temperatures, cut in zip([*distinct, mixed, mixed, long], (20, 2, 5, 3, 6, 60), strict=True):
        answers.append(student.chronological_split(temperatures, first_test_day=cut))
        right = temperatures[: cut - 1], temperatures[1:cut], temperatures[cut - 1 : -1], temperatures[cut:]
        with expecting(right):
            parts = as_items(answers[-1], 4)
            if temperatures in distinct:
                expect_only_the_past(as_array(parts[1], (None,)).tolist(), temperatures, cut)
        for part, expected in zip(parts, right, strict=True):
            expect_close(part, expected)
    expect_lists_kept(answers)


def expect_only_the_past(labels: list[float], temperatures: list[float], cut: int) -> None:
    """All the temperatures differ, so each tells its day."""
    days = [temperatures.index(label) for label in labels if label in temperatures]
    if days != sorted(days):
        message = "The days are shuffled, so the model trains on the future."
        raise Mistake("shuffled_split", message, "Keep the days in order.")
    if max(days, default=0) >= cut:
        hint = "A pair belongs to the day that it predicts."
        raise Mistake("future_label", "A training label comes from a test day.", hint)


@check(needs="scale_by_training", points=1, forbidden=READY_MADE)
def scale_by_training(student: Student, rng: Generator) -> None:
    """Scaling fitted on the training days only"""
    hint = "Measure the mean and the deviation once, on the training days."
    refitted = Mistake("scaled_on_test", "The test days are scaled by their own mean and deviation.", hint)
    together = Mistake("scaled_on_all", "The mean and the deviation include the test days.", hint)
    # One day has no deviation. The last list has a small one.
    trainings = [each for (each,) in revealing_lists(rng) if len(each) > 1] + [[7.25, 7.0, 7.5]]
    answers = []
    for training in map(np.array, trainings):
        test = np.array([rng.integers(18, 27), -9.5, 0, -9.5])
        answers.append(student.scale_by_training(training.tolist(), test.tolist()))
        scaled = as_items(answers[-1], 2)
        for got, values in zip(scaled, (training, test), strict=True):
            bases = (training, values, np.concatenate([training, test]))
            right, own, joint = ((values - basis.mean()) / basis.std() for basis in bases)
            expect_close(got, right, (own, refitted), (joint, together))
    expect_lists_kept(answers)


@check(needs="compare_with_baseline", points=1, working=METRICS, forbidden=READY_MADE)
def compare_with_baseline(student: Student, rng: Generator) -> None:
    """The model against the simplest forecast"""
    answers = []
    for xs, ys, w, b in problems(rng):
        pair = [mae(line(xs, w, b), ys), mae(xs, ys)]
        swapped = (pair[::-1], "order_swapped", "The two errors are in the wrong order.")
        answers.append(student.compare_with_baseline(xs, ys, w=w, b=b))
        expect_close(answers[-1], pair, swapped)
    expect_lists_kept(answers)
