"""The losses that the task states, problems to try them on, and what students differentiate instead."""

from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Inputs, Suspect, numeric_gradient


def sigmoid(logits: Any) -> Any:
    return 1 / (1 + np.exp(-logits))


def log_loss(X: Any, y: Any, w: Any) -> Any:
    logits = X @ w
    return (np.logaddexp(0, logits) - y * logits).sum()


def working_get_grad(X_batch: Any, y_batch: Any, predictions: Any) -> Any:
    """The gradient depends only on predictions minus labels, so it can be measured at zero weights."""
    X, labels = np.asarray(X_batch, float), np.subtract(y_batch, predictions, dtype=float) + 0.5
    if labels.shape != X.shape[:1]:
        raise ValueError(
            f"get_grad was given shapes {X.shape}, {np.shape(y_batch)} and {np.shape(predictions)}"
        )
    return numeric_gradient(lambda w: log_loss(X, labels, w), np.zeros(X.shape[1]))


def random_rows(rng: Generator, rows: int, features: int) -> tuple[Any, Any]:
    """A column of ones, then small values that keep probabilities far from 0 and 1. Labels of both classes."""
    X = (rng.uniform(0.2, 1, (rows, features)) * rng.choice([-1, 1], (rows, features))).round(2)
    return np.column_stack([np.ones(rows), X]), rng.permutation(np.arange(rows) + rng.integers(2)) % 2


def random_problems(rng: Generator) -> list[Inputs]:
    """Ordinary, one row, one feature, wide, square and long. Weights have both signs, and some are zero."""
    problems = []
    for number, (rows, features) in enumerate(((5, 2), (1, 3), (6, 1), (2, 5), (4, 3), (30, 3))):
        X, y = random_rows(rng, rows, features)
        w = (rng.uniform(0.2, 0.9, features + 1) * (-1.0) ** (np.arange(features + 1) + number)).round(2)
        if features > 2:
            w[rng.integers(1, features + 1)] = 0
        l1_coef, l2_coef = rng.permutation(rng.uniform([0.2, 0.9], [0.4, 1.3])).round(2).tolist()
        problems.append(Inputs(X=X, y=y, w=w, l1_coef=l1_coef, l2_coef=l2_coef))
    return problems


def l1(p: Inputs, shift: float = 0) -> Any:
    return np.abs(p.w[1:] + shift).sum()


def power(p: Inputs, exponent: int) -> Any:
    return (p.w[1:] ** exponent).sum()


DATA = {"data": lambda p: log_loss(p.X, p.y, p.w)}
PENALTIES = {"L1": lambda p: p.l1_coef * l1(p), "L2": lambda p: p.l2_coef * power(p, 2)}
OWN_COEFFICIENT = "Each penalty has its own coefficient. Try a model in which the two differ."

CHAIN_RULE = Suspect(
    "chain_rule_factor",
    "A factor of the chain rule is lost.",
    "The square of a sine is a function of a function: multiply the outer derivative by the inner one.",
    "f",
    lambda p: 2 * np.sin(p.r).sum(),
    lambda p: -2 * np.cos(p.r).sum(),
    lambda p: np.sin(p.r).sum(),
    lambda p: (np.sin(p.r) ** 2).sum() / 2,
)
EXAMPLE = Suspect(
    "gradient_of_example",
    "This is the gradient of x² + 3xy + y², the worked example.",
    "The task asks for the gradient of another function: sin²x + sin²y.",
    "f",
    lambda p: (p.r**2).sum() + 3 * p.r.prod(),
)
LEAST_SQUARES = Suspect(
    "least_squares_gradient",
    "This is the gradient of a squared error, as in linear regression.",
    "Start from the log loss. Its logarithms cancel against the sigmoid.",
    "data",
    lambda p: 2 * log_loss(p.X, p.y, p.w),
    lambda p: 2 * log_loss(p.X, p.y, p.w) / len(p.y),
    lambda p: ((p.X @ p.w - p.y) ** 2).sum(),
    lambda p: ((p.X @ p.w - p.y) ** 2).sum() / 2,
    lambda p: ((p.X @ p.w - p.y) ** 2).mean(),
    lambda p: ((sigmoid(p.X @ p.w) - p.y) ** 2).sum(),
    lambda p: ((sigmoid(p.X @ p.w) - p.y) ** 2).sum() / 2,
)
WRONG_PENALTIES = [
    Suspect("l1_coef_in_l2", "The L2 term is weighted by l1_coef.", OWN_COEFFICIENT, "L2",
            lambda p: p.l1_coef * power(p, 2), lambda p: p.l1_coef * power(p, 2) / 2),
    Suspect("l2_coef_in_l1", "The L1 term is weighted by l2_coef.", OWN_COEFFICIENT, "L1", lambda p: p.l2_coef * l1(p)),
    Suspect("l1_coef_unused", "The L1 term is not weighted by l1_coef.", OWN_COEFFICIENT, "L1", l1),
    Suspect("l2_coef_unused", "The L2 term is not weighted by l2_coef.", OWN_COEFFICIENT, "L2", lambda p: power(p, 2)),
    Suspect("l1_no_sign", "The L1 term is not the slope of |w|.",
            "Sketch |w|, and look at its slope on each side of zero.", "L1",
            lambda p: p.l1_coef * power(p, 2) / 2, lambda p: p.l1_coef * power(p, 1),
            lambda p: p.l1_coef * p.w[1:] @ np.abs(p.w[1:]) / 2),
    Suspect("sign_of_zero", "The L1 term is wrong where a weight is exactly zero.",
            "The task takes the slope of |w| at zero to be zero.", "L1",
            lambda p: p.l1_coef * l1(p, 0.01), lambda p: p.l1_coef * l1(p, -0.01)),
    Suspect("l2_not_differentiated", "The L2 term is not the slope of w².",
            "Add the penalty's derivative, not the penalty.", "L2",
            lambda p: p.l2_coef * power(p, 3) / 3, lambda p: p.l2_coef * power(p, 3) * 2 / 3,
            lambda p: p.l2_coef * p.w[1:] @ np.abs(p.w[1:])),
]  # fmt: skip
