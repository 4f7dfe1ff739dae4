"""Known mistakes in the gradients, each stated as the losses that a student may have differentiated instead."""

from collections.abc import Callable
from typing import Any

import numpy as np

from grader import Inputs, Suspect

from .losses import log_loss, sigmoid

OWN_COEFFICIENT = "Each penalty has its own coefficient. Try a model in which the two differ."
SLOPE_OF_ABS = "Sketch |w|, and look at its slope on each side of zero."


def _suspects(id: str, message: str, hint: str, term: str, *losses: Callable[[Inputs], Any]) -> list[Suspect]:
    return [Suspect(id, message, hint, term, loss) for loss in losses]


CHAIN_RULE = _suspects(
    "chain_rule_factor",
    "A factor of the chain rule is lost.",
    "The square of a sine is a function of a function: multiply the outer derivative by the inner one.",
    "f",
    lambda p: 2 * np.sin(p.r).sum(),
    lambda p: -2 * np.cos(p.r).sum(),
    lambda p: np.sin(p.r).sum(),
    lambda p: (np.sin(p.r) ** 2).sum() / 2,
)
LEAST_SQUARES = _suspects(
    "least_squares_gradient",
    "This is the gradient of a squared error, as in linear regression.",
    "Start from the log loss. Its logarithms cancel against the sigmoid.",
    "data",
    lambda p: 2 * log_loss(p),
    lambda p: 2 * log_loss(p) / len(p.y),
    lambda p: ((p.X @ p.w - p.y) ** 2).sum(),
    lambda p: ((p.X @ p.w - p.y) ** 2).sum() / 2,
    lambda p: ((p.X @ p.w - p.y) ** 2).mean(),
    lambda p: ((sigmoid(p.X @ p.w) - p.y) ** 2).sum(),
    lambda p: ((sigmoid(p.X @ p.w) - p.y) ** 2).sum() / 2,
)
PENALTIES = [
    *_suspects(
        "l1_coef_in_l2",
        "The L2 term is weighted by l1_coef.",
        OWN_COEFFICIENT,
        "L2",
        lambda p: p.l1_coef * (p.w[1:] ** 2).sum(),
        lambda p: p.l1_coef * (p.w[1:] ** 2).sum() / 2,
    ),
    *_suspects(
        "l2_coef_in_l1",
        "The L1 term is weighted by l2_coef.",
        OWN_COEFFICIENT,
        "L1",
        lambda p: p.l2_coef * np.abs(p.w[1:]).sum(),
    ),
    *_suspects(
        "l1_coef_unused",
        "The L1 term is not weighted by l1_coef.",
        OWN_COEFFICIENT,
        "L1",
        lambda p: np.abs(p.w[1:]).sum(),
    ),
    *_suspects(
        "l2_coef_unused",
        "The L2 term is not weighted by l2_coef.",
        OWN_COEFFICIENT,
        "L2",
        lambda p: (p.w[1:] ** 2).sum(),
    ),
    *_suspects(
        "l1_no_sign",
        "The L1 term is not the slope of |w|.",
        SLOPE_OF_ABS,
        "L1",
        lambda p: p.l1_coef * (p.w[1:] ** 2).sum() / 2,
        lambda p: p.l1_coef * (p.w[1:] * np.abs(p.w[1:])).sum() / 2,
        lambda p: p.l1_coef * p.w[1:].sum(),
    ),
    *_suspects(
        "sign_of_zero",
        "The L1 term is wrong where a weight is exactly zero.",
        "The task takes the slope of |w| at zero to be zero.",
        "L1",
        lambda p: p.l1_coef * np.abs(p.w[1:] + 0.01).sum(),
        lambda p: p.l1_coef * np.abs(p.w[1:] - 0.01).sum(),
    ),
    *_suspects(
        "l2_not_differentiated",
        "The L2 term is not the slope of w².",
        "Add the penalty's derivative, not the penalty.",
        "L2",
        lambda p: p.l2_coef * (p.w[1:] ** 3).sum() / 3,
        lambda p: p.l2_coef * (p.w[1:] ** 3).sum() * 2 / 3,
        lambda p: p.l2_coef * (p.w[1:] * np.abs(p.w[1:])).sum(),
    ),
]
