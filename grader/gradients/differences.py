"""A quick numeric gradient for working helpers. The judge uses the more careful `slopes`."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grader.gradients.inputs import Array, is_tensor, numbers_in, same_kind

RELATIVE_STEP = 1e-5


def numeric_gradient(loss: Callable[[Any], Any], at: ArrayLike) -> Array:
    """Central differences. They straddle zero, where |w| has its kink, only from zero itself.

    `numeric_gradient(lambda w: np.abs(w).sum(), [-2, 0])` is `[-1, 0]`.
    The loss gets a float64 array, or a float64 tensor if `at` is a tensor.
    """
    point = numbers_in(at)
    gradient = np.zeros_like(point)
    takes_tensors = is_tensor(at)

    def moved(index: tuple[int, ...], by: float) -> float:
        neighbour = point.copy()
        neighbour[index] += by
        return float(loss(same_kind(at, neighbour) if takes_tensors else neighbour))

    for index in itertools.product(*map(range, point.shape)):
        coordinate = float(point[index])
        step = RELATIVE_STEP * max(1.0, abs(coordinate))
        if 0 < abs(coordinate) <= step:
            step = float(np.copysign(step, coordinate))
            gradient[index] = (4 * moved(index, step) - moved(index, 2 * step) - 3 * moved(index, 0)) / (
                2 * step
            )
        else:
            gradient[index] = (moved(index, step) - moved(index, -step)) / (2 * step)
    return gradient
