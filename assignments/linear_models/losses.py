"""The losses that the task states, and problems to try them on. No gradient is written out."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from grader import Inputs, numeric_gradient

Array = NDArray[Any]
# Rows and features: ordinary, one row, one feature, more features than rows, square, and long.
SHAPES = ((5, 2), (1, 3), (6, 1), (2, 5), (4, 3), (30, 3))
WIDEST_BATCH = 64


def sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logits)))


def log_loss_of_logits(logits: Array, y: Array) -> float:
    return float((np.logaddexp(0, logits) - y * logits).sum())


def log_loss(p: Inputs) -> float:
    return log_loss_of_logits(p.X @ p.w, p.y)


def l1_penalty(p: Inputs) -> float:
    return float(p.l1_coef * np.abs(p.w[1:]).sum())


def l2_penalty(p: Inputs) -> float:
    return float(p.l2_coef * (p.w[1:] ** 2).sum())


def with_ones(X: Array) -> Array:
    return np.column_stack([np.ones(len(X)), X])


def random_rows(rng: Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Small values with both classes, so that probabilities stay far from 0 and 1."""
    X = rng.uniform(0.2, 1, (rows, features)) * rng.choice([-1, 1], (rows, features))
    return X.round(2), rng.permutation(np.arange(rows) + rng.integers(2)) % 2


def random_problems(rng: Generator) -> list[Inputs]:
    problems: list[Inputs] = []
    for rows, features in SHAPES:
        X, y = random_rows(rng, rows, features)
        signs = (-1.0) ** (np.arange(features + 1) + len(problems))
        w = (rng.uniform(0.2, 0.9, features + 1) * signs).round(2)
        if features > 2:
            w[rng.integers(1, features + 1)] = 0
        problems.append(Inputs(X=with_ones(X), y=y, w=w))
    return problems


def working_get_grad(X_batch: Any, y_batch: Any, predictions: Any) -> Array:
    """The log loss depends on predictions and labels only through their difference.

    So its gradient can be measured at zero weights, with the labels moved to keep that difference.
    """
    X, y, p = (np.asarray(each, dtype=float) for each in (X_batch, y_batch, predictions))
    if X.ndim != 2 or X.shape[1] > WIDEST_BATCH or not y.shape == p.shape == X.shape[:1]:
        raise ValueError(f"get_grad was given shapes {X.shape}, {y.shape} and {p.shape}")
    moved = y - p + 0.5
    return numeric_gradient(lambda w: log_loss_of_logits(X @ w, moved), np.zeros(X.shape[1]))
