"""The line that the task fits, its loss, and working helpers made from that loss."""

from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Inputs, numeric_gradient

WORKED_EXAMPLE = Inputs(xs=[2, 3, 4, 5], ys=[4, 5, 7, 8], w=1, b=2)


def random_problems(rng: Generator) -> list[Inputs]:
    """Plain lists, as the task promises. The line misses in both directions."""
    problems = [WORKED_EXAMPLE]
    for days in (5, 1, 2, 9):
        xs, ys = (rng.uniform(1, 4, (2, days)) * rng.choice([-1, 1], (2, days))).round(1).tolist()
        w, b = (rng.uniform(0.3, 0.9, 2) * [1, -1]).round(2).tolist()
        problems.append(Inputs(xs=xs, ys=ys, w=w, b=b))
    return problems


def misses(p: Inputs) -> Any:
    return _differences(working_predict(p.xs, p.w, p.b), p.ys)


def loss(p: Inputs) -> float:
    return working_mse(misses(p), 0)


def working_predict(today: Any, w: float, b: float) -> Any:
    return np.polyval([float(w), float(b)], np.asarray(today, dtype=float))


def working_mse(predictions: Any, facts: Any) -> float:
    return float(np.square(_differences(predictions, facts)).mean())


def working_mae(predictions: Any, facts: Any) -> float:
    return float(np.abs(_differences(predictions, facts)).mean())


def _differences(predictions: Any, facts: Any) -> Any:
    """Flat, so that a student's column against a row cannot broadcast to a vast table."""
    return np.asarray(predictions, dtype=float).ravel() - np.asarray(facts, dtype=float).ravel()


def working_gradient(xs: Any, ys: Any, w: float, b: float) -> Any:
    return numeric_gradient(lambda pair: loss(Inputs(xs=xs, ys=ys, w=pair[0], b=pair[1])), [w, b]).tolist()


def working_step(xs: Any, ys: Any, w: float, b: float, lr: float) -> Any:
    return (np.array([w, b], dtype=float) - float(lr) * np.array(working_gradient(xs, ys, w, b))).tolist()
