"""Measure the teacher's loss on each problem, and refuse one that no answer could fairly be judged by."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grader.gradients.inputs import Array, Inputs, Loss, Point, Term
from grader.gradients.noise import EPSILON, measure_noise
from grader.gradients.slopes import measure_slope
from grader.model.errors import AssignmentError

REPEATS = 3
# Shares of a slope. With a larger error a 1% mistake could pass; with a much larger one, nearly anything.
SHARP, USELESS = 4e-3, 0.25
# A few blurred components are bad luck, such as a kink just beside the point in a float32 loss.
MOST_BLURRED = 0.25


@dataclass(frozen=True)
class Gradient:
    """A measured gradient: for each component, the mean of its two slopes, half their distance, and an error.

    For max(w, 0) at 0, `middle` and `kink` are both 0.5. Away from a kink, `kink` is 0.
    """

    middle: Array
    kink: Array
    error: Array

    @property
    def size(self) -> Array:
        """The steeper of the two one-sided slopes."""
        return np.asarray(np.abs(self.middle) + self.kink)


def measure_gradient(loss: Loss, indices: Sequence[int] | None = None) -> Gradient:
    """Measure the gradient of a loss at its point, or only the components in `indices`."""
    coordinates = loss.point.coordinates.tolist()
    if indices is None:
        indices = range(len(coordinates))
    if not math.isfinite(loss.value):
        return Gradient(np.zeros(len(indices)), np.zeros(len(indices)), np.full(len(indices), np.inf))
    noise = measure_noise(loss)
    left, right, error = np.array([measure_slope(loss.along(i), coordinates[i], noise) for i in indices]).T
    return Gradient((left + right) / 2, np.abs(right - left) / 2, error)


class Problem:
    """One problem with the gradient of each term (`parts`) and of their sum (`total`)."""

    def __init__(self, inputs: Inputs, number: int, terms: Mapping[str, Term], by: Sequence[str]) -> None:
        self.inputs = inputs
        self.number = number
        self.terms = terms
        self.point = Point(inputs, by)
        self.losses = {name: Loss(term, self.point, self._title(name)) for name, term in terms.items()}
        self.parts = {name: _checked_gradient(loss) for name, loss in self.losses.items()}
        parts = self.parts.values()
        self.total = Gradient(
            np.sum([part.middle for part in parts], axis=0),
            np.sum([part.kink for part in parts], axis=0),
            np.sum([part.error for part in parts], axis=0),
        )
        # Terms may cancel in the total, but their rounding does not.
        self.size: Array = np.sum([part.size for part in parts], axis=0)
        # The sizes of the components that were measured well enough to show a 1% mistake.
        self.sharp_sizes: Array = self.size[self.total.error < SHARP * self.size]

    def _title(self, term: str) -> str:
        if len(self.terms) == 1:
            return f"The loss of problem {self.number}"
        return f"The {term!r} term of problem {self.number}"


def _checked_gradient(loss: Loss) -> Gradient:
    """Measure the gradient, or raise AssignmentError if the loss has none at its point."""
    if not math.isfinite(loss.value):
        raise AssignmentError(
            f"{loss.title} is not finite: use smaller inputs, or a stable form such as np.logaddexp."
        )
    _require_repeatable(loss)
    gradient = measure_gradient(loss)
    if not np.isfinite(gradient.error + gradient.size).all():
        raise AssignmentError(
            f"{loss.title} jumps or is infinitely steep there, so it has no gradient: move the problem elsewhere."
        )
    return gradient


def _require_repeatable(loss: Loss) -> None:
    # A sum that is shared between threads may differ in its last digits.
    leeway = 8 * EPSILON * abs(loss.value)
    if not all(abs(loss(loss.point.coordinates) - loss.value) <= leeway for _ in range(REPEATS)):
        raise AssignmentError(
            f"{loss.title} differs between calls: draw its random numbers once, and put them in the Inputs."
        )


def typical_size(sizes: Array) -> float:
    """Return the lower median, or 0 for no sizes. Of one huge and one small slope, the small one counts."""
    return float(np.sort(sizes)[(sizes.size - 1) // 2]) if sizes.size else 0.0


def require_sharp(problems: Sequence[Problem]) -> None:
    """Raise AssignmentError if the errors are so large that a wrong answer would pass for the right one."""
    overall = typical_size(np.concatenate([problem.sharp_sizes for problem in problems]))
    for problem in problems:
        # A slope of zero cannot be measured to a share of itself, so it is held to the slopes around it.
        typical = max(overall, typical_size(problem.sharp_sizes))
        error, size = problem.total.error, np.maximum(problem.size, typical)
        if (error < SHARP * size).all():
            continue
        if not problem.sharp_sizes.size and _is_level(problem):
            continue
        if (error > USELESS * size).any() or (error >= SHARP * size).mean() > MOST_BLURRED:
            raise AssignmentError(
                f"The loss of problem {problem.number} is too noisy or too flat to judge a gradient by: "
                "compute it in float64, with no rounding and no huge constant, at a point where it has a slope."
            )


def _is_level(problem: Problem) -> bool:
    """Whether the gradient is truly zero, as at a minimum, rather than lost in noise."""
    if (problem.size > 10 * problem.total.error).any():
        return False
    slopes_nearby = [
        abs(loss.along(index)(step) / step)
        for loss in problem.losses.values()
        for index, scale in enumerate(np.maximum(np.abs(problem.point.coordinates), 1).tolist())
        for step in (scale, -scale, 30 * scale, -30 * scale)
    ]
    typical = typical_size(np.array([slope for slope in slopes_nearby if slope > 0]))
    return typical_size(problem.total.error) < 1e-4 * typical
