"""Linear regression from scratch, on plain lists."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Inputs, Mistake, Student, as_array, as_items, check, expect_close, expect_gradient

from .line import (
    loss,
    misses,
    random_problems,
    working_gradient,
    working_mae,
    working_mse,
    working_predict,
    working_step,
)

PREDICT = {"predict_tomorrow": working_predict}
METRICS = PREDICT | {"mse": working_mse, "mae": working_mae}
GRADIENT: dict[str, Callable[..., Any]] = {**METRICS, "mse_gradient": working_gradient}


@check(needs="predict_tomorrow")
def predict_tomorrow(student: Student, rng: Generator) -> None:
    """The prediction of a line"""
    for p in random_problems(rng):
        today = p.xs[0]
        no_bias = Mistake("bias_missing", "The bias is left out.")
        expect_close(
            student.predict_tomorrow(today, w=p.w, b=p.b),
            working_predict(today, p.w, p.b),
            (p.w * today, no_bias),
        )


@check(needs=["rmse", "mae", "mse"])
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
    for p in random_problems(rng):
        predictions, days = (misses(p) + p.ys).tolist(), len(p.ys)
        mae, mse = working_mae(predictions, p.ys), loss(p)
        expect_close(student.mae(predictions, p.ys), mae, (mae * days, total), (misses(p).mean(), signed))
        expect_close(student.mse(predictions, p.ys), mse, (mse * days, total), (mse / 2, halved))
        expect_close(student.rmse(predictions, p.ys), mse**0.5, (mae, roots))


@check(needs="mse_gradient")
def mse_gradient(student: Student, rng: Generator) -> None:
    """The gradient of the MSE by w and b"""
    problems = random_problems(rng)
    student.with_working(
        METRICS,
        lambda: expect_gradient(
            lambda p: student.mse_gradient(p.xs, p.ys, w=p.w, b=p.b),
            problems,
            terms={"MSE": loss},
            by=["w", "b"],
            rows="xs",
        ),
    )


@check(needs="gradient_step")
def gradient_step(student: Student, rng: Generator) -> None:
    """One step of gradient descent"""
    problems = random_problems(rng)
    in_turn = Mistake(
        "b_from_new_w",
        "b is updated with a gradient taken at the new w.",
        "Take both derivatives first, at the old pair.",
    )
    uphill = Mistake("sign_flipped", "The step goes up the loss.")

    def judge() -> None:
        for p, lr in zip(problems, (0.02, 0.05, 0.1, 0.03, 0.04), strict=True):
            w, b = working_step(p.xs, p.ys, p.w, p.b, lr)
            expect_close(
                student.gradient_step(p.xs, p.ys, w=p.w, b=p.b, lr=lr),
                [w, b],
                ([w, working_step(p.xs, p.ys, w, p.b, lr)[1]], in_turn),
                (working_step(p.xs, p.ys, p.w, p.b, -lr), uphill),
            )

    student.with_working(GRADIENT, judge)


@check(needs="train")
def train(student: Student, rng: Generator) -> None:
    """The training loop and its history"""
    problems = random_problems(rng)
    once = Mistake(
        "gradient_computed_once",
        "Every step is the same: the gradient is computed only once.",
        "It changes as w and b do.",
    )

    def judge() -> None:
        for p, steps in zip(problems, (6, 12, 1, 0), strict=False):
            lr = 0.01 if steps == 6 else 0.03
            first_step = np.subtract(working_step(p.xs, p.ys, p.w, p.b, lr), [p.w, p.b])
            expect_close(
                student.train(p.xs, p.ys, w=p.w, b=p.b, lr=lr, steps=steps),
                _history(p, [lr] * steps),
                ([_row(p, *([p.w, p.b] + number * first_step)) for number in range(steps + 1)], once),
            )

    student.with_working(GRADIENT | {"gradient_step": working_step}, judge)


def _history(p: Inputs, rates: list[float]) -> list[list[float]]:
    pairs = accumulate(
        rates, lambda pair, lr: working_step(p.xs, p.ys, pair[0], pair[1], lr), initial=[p.w, p.b]
    )
    return [_row(p, *pair) for pair in pairs]


def _row(p: Inputs, w: float, b: float) -> list[float]:
    return [w, b, loss(Inputs(xs=p.xs, ys=p.ys, w=w, b=b))]


@check(needs="predict_many")
def predict_many(student: Student, rng: Generator) -> None:
    """A prediction from several features"""
    repeated = Mistake("bias_repeated", "The bias is added once for each feature.")
    for count in (3, 1, 6):
        features, weights = rng.uniform(1, 4, (2, count)).round(1).tolist()
        b, product = round(rng.uniform(1, 3), 1), np.dot(features, weights)
        expect_close(
            student.predict_many(features, weights, b=b),
            product + b,
            (product, Mistake("bias_missing", "The bias is left out.")),
            (product + count * b, repeated),
        )


@check(needs="chronological_split")
def chronological_split(student: Student, rng: Generator) -> None:
    """A split with no future in training"""
    for days, first_test_day in ((30, 20), (7, 2), (6, 5)):
        # All different, so that a temperature tells its day.
        temperatures = (rng.choice(300, days, replace=False) / 10).tolist()
        parts = as_items(student.chronological_split(temperatures, first_test_day=first_test_day), 4)
        labels = as_array(parts[1], (None,)).tolist()
        label_days = [temperatures.index(label) for label in labels if label in temperatures]
        if label_days != sorted(label_days):
            raise Mistake(
                "shuffled_split",
                "The days are shuffled, so the model trains on the future.",
                "Keep the days in order.",
            )
        if max(label_days, default=0) >= first_test_day:
            hint = "A pair belongs to the day that it predicts."
            raise Mistake("future_label", "A training label comes from a test day.", hint)
        edges = (
            (0, first_test_day - 1),
            (1, first_test_day),
            (first_test_day - 1, days - 1),
            (first_test_day, days),
        )
        for part, (start, stop) in zip(parts, edges, strict=True):
            expect_close(part, temperatures[start:stop])


@check(needs="scale_by_training")
def scale_by_training(student: Student, rng: Generator) -> None:
    """Scaling fitted on the training days only"""
    hint = "Measure the mean and the deviation once, on the training days."
    refitted = Mistake("scaled_on_test", "The test days are scaled by their own mean and deviation.", hint)
    together = Mistake("scaled_on_all", "The mean and the deviation include the test days.", hint)
    for days in (7, 3):
        training, test = (
            (rng.permutation(days) * 2.5 + rng.uniform(5, 6, days)).round(1),
            rng.uniform([18, 23], [21, 27]).round(1),
        )
        both = np.concatenate([training, test])
        scaled = as_items(student.scale_by_training(training.tolist(), test.tolist()), 2)
        for got, values in zip(scaled, (training, test), strict=True):
            right, own, joint = ((values - basis.mean()) / basis.std() for basis in (training, values, both))
            expect_close(got, right, (own, refitted), (joint, together))


@check(needs="compare_with_baseline")
def compare_with_baseline(student: Student, rng: Generator) -> None:
    """The model against the simplest forecast"""
    problems = random_problems(rng)
    swapped = Mistake("order_swapped", "The two errors are in the wrong order.")

    def judge() -> None:
        for p in problems:
            pair = [working_mae(misses(p), 0), working_mae(p.xs, p.ys)]
            expect_close(student.compare_with_baseline(p.xs, p.ys, w=p.w, b=p.b), pair, (pair[::-1], swapped))

    student.with_working(METRICS, judge)
