"""Measure the slope of a function of one number, on both sides, with a bound on the error.

Four values settle a smooth, well-scaled function, or a clean kink. Any other is tried on a ladder of steps:
down until curves and nearby kinks are out of reach, then up for as long as longer steps drown out more noise.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grader.gradients.inputs import Array, as_floats, is_tensor, same_kind
from grader.gradients.noise import EPSILON

# A share of the coordinate, or of 1 if the coordinate is smaller.
FIRST_STEP = 1e-4
# Shares of the slope: an error that is not worth more work, and one that is worth a second approach.
PRECISE, BLURRED = 1e-6, 1e-4
# A share of a kink: with less rounding than this, none that lies a hair away passes for one at the point.
SHARP_KINK = 1e-9
# The ratio of one step to the next. It is no simple fraction, so that rounded values do not line up by chance.
RATIO = (1 + math.sqrt(5)) / 2
STEPS_IN_A_FIT = 6
RUNGS_PER_MOVE = 2
# An error bound is this many standard errors.
SAFETY = 5
SHORTEST_STEP, LONGEST_STEP = 1e-30, 1e9
# The one step of `numeric_gradient`, as a share like FIRST_STEP.
RELATIVE_STEP = 1e-5

ChangeByStep = Callable[[float], float]


class Slope(NamedTuple):
    """The slopes to the left and to the right. For |w| at 0 it is about `Slope(-1, 1, 1e-12)`.

    They are equal except at a kink. The error is infinite where there is no slope, as at a jump.
    """

    left: float
    right: float
    error: float


NO_SLOPE = Slope(0, 0, math.inf)


def measure_slope(change: ChangeByStep, coordinate: float, noise: float) -> Slope:
    """Measure the slope at `coordinate`, where `change(step)` is f(coordinate + step) - f(coordinate)."""
    scale = max(abs(coordinate), 1.0)
    step = FIRST_STEP * scale
    ahead, behind = change(step), change(-step)
    if ahead == behind == 0 and change(scale * 1e6) == change(-scale * 1e6) == 0 == change(scale):
        return Slope(0, 0, SAFETY * noise / scale)
    far_ahead, far_behind = change(RATIO * step), change(-RATIO * step)
    near, far = (ahead - behind) / (2 * step), (far_ahead - far_behind) / (2 * RATIO * step)
    # Zero for a parabola, and about the change of slope for a kink.
    bend = ((ahead + behind) - (far_ahead + far_behind) / RATIO**2) / step
    error = 3 * (abs(near - far) + abs(bend)) + SAFETY * noise / step
    if error < PRECISE * abs(near):
        slope = near + (near - far) / (RATIO**2 - 1)
        return Slope(slope, slope, error)
    # At the bottom of a bowl the slope is zero, so the error is held to the slope of its walls.
    if abs(near) <= error < PRECISE * abs(ahead) / step:
        return Slope(near, near, error)
    # Two straight lines that meet here, as in |w| at 0. Rounding is all that may bend them.
    left, right, rounding = -behind / step, ahead / step, SAFETY * noise / step
    bent = abs(left + far_behind / (RATIO * step)) + abs(right - far_ahead / (RATIO * step))
    if bent <= rounding < SHARP_KINK * abs(right - left):
        return Slope(left, right, 3 * bent + rounding)
    # A noisy loss needs long steps, and starting there saves the climb.
    start = min(max(step, noise / PRECISE / abs(near)), 0.1 * scale) if abs(near) > 0 else step
    return _Ladder(change, coordinate, noise, start).slope()


class _Estimate(NamedTuple):
    slope: float
    error: float
    # How far the values lie from the fitted polynomial, in units of the noise.
    misfit: float

    def differs_from(self, other: "_Estimate") -> bool:
        return abs(self.slope - other.slope) > self.error + other.error


_UNKNOWN = _Estimate(0, math.inf, math.inf)


class _PolynomialFit:
    """Reads the slope off a least-squares polynomial through the changes at fixed steps."""

    def __init__(self, steps: Array, powers: list[int]) -> None:
        basis = steps[:, None] ** np.array(powers)
        weights = np.linalg.pinv(basis)[powers.index(1)]
        unexplained = np.linalg.svd(basis)[0][:, len(powers) :].T
        self._matrix = np.vstack([weights, unexplained / math.sqrt(len(unexplained))])
        self._noise_gain = float(np.linalg.norm(weights))

    def __call__(self, changes: list[float], longest: float, noise: float) -> _Estimate:
        rise, *unexplained = (self._matrix @ changes).tolist()
        scatter = math.hypot(*unexplained)
        if not math.isfinite(rise + scatter):
            return _UNKNOWN
        error = SAFETY * self._noise_gain * max(scatter, noise) / longest
        return _Estimate(rise / longest, error, scatter / noise if scatter else 0)


_STEPS = RATIO ** -np.arange(STEPS_IN_A_FIT, dtype=float)
_ONE_SIDED = _PolynomialFit(np.append(_STEPS, 0), [0, 1, 2, 3])
_CENTRAL = _PolynomialFit(_STEPS, [1, 3, 5])


class _BestEstimate:
    """Keeps the most precise of the estimates from ever longer steps, for as long as they all agree."""

    def __init__(self) -> None:
        self.estimate = self._previous = _UNKNOWN
        self.is_final = False
        self._low, self._high = -math.inf, math.inf

    def offer(self, new: _Estimate) -> None:
        # A fit can be close and still biased, as for w**1.5 at 0. The drift between rungs shows that.
        if self._previous is not _UNKNOWN and new is not _UNKNOWN:
            new = new._replace(error=max(new.error, 3 * abs(new.slope - self._previous.slope)))
        self._previous = new
        self._low = max(self._low, new.slope - new.error)
        self._high = min(self._high, new.slope + new.error)
        if new is _UNKNOWN or self._low > self._high or new.error > 3 * self.estimate.error:
            self.is_final = True
        if not self.is_final and new.error < self.estimate.error:
            self.estimate = new


class _Ladder:
    """Measures a slope by fitting polynomials at ever shorter, and then ever longer, steps.

    Rung k is the step `start * RATIO**k`. A fit on a rung uses it and the rungs just below.
    """

    def __init__(self, change: ChangeByStep, coordinate: float, noise: float, start: float) -> None:
        self._change, self._noise, self._start = change, noise, start
        self._size = abs(coordinate)
        self._changes: dict[int, tuple[float, float]] = {}
        self._estimates: dict[int, tuple[_Estimate, _Estimate, _Estimate]] = {}

    def slope(self) -> Slope:
        rung = self._descend()
        if rung is None:
            return NO_SLOPE
        close = self._slope_from(rung)
        if rung == 0 or close.error < BLURRED * max(abs(close.left), abs(close.right)):
            return close
        # A kink a hair away leaves room only for steps that noise blurs. Longer steps see it as a kink at
        # the point, with two sharp slopes, and the blurred one says which of them holds here.
        wide = self._slope_from(0)
        if not wide.error < close.error / 10:
            return close
        low, high = sorted([close.left, close.right])
        margin = close.error + wide.error
        possible = [slope for slope in (wide.left, wide.right) if low - margin <= slope <= high + margin]
        return Slope(possible[0], possible[-1], wide.error) if possible else close

    def _slope_from(self, rung: int) -> Slope:
        """Climb from `rung`, and report a kink only if the estimates disagree."""
        left, right, central = self._climb(rung)
        if left is _UNKNOWN or right is _UNKNOWN:
            inside_domain = right if left is _UNKNOWN else left
            return Slope(inside_domain.slope, inside_domain.slope, inside_domain.error)
        if left.differs_from(right) or central.differs_from(left) or central.differs_from(right):
            return Slope(left.slope, right.slope, max(left.error, right.error))
        return Slope(central.slope, central.slope, central.error)

    def _descend(self) -> int | None:
        """Return the first rung down where only noise is left unexplained, or None if there is no slope."""
        shortest = max(1e3 * EPSILON * self._size, SHORTEST_STEP)
        rung = 0
        while self._step(rung) > shortest:
            if all(side.misfit <= 3 for side in self._fit(rung)[:2]):
                return rung
            rung -= RUNGS_PER_MOVE
        # At a jump or a vertical tangent, shorter steps only make the error grow.
        for side, above in zip(self._fit(rung)[:2], self._fit(rung + 4 * RUNGS_PER_MOVE), strict=False):
            if side is not _UNKNOWN and side.misfit > 100 and side.error >= above.error / 2:
                return None
        return rung

    def _climb(self, rung: int) -> list[_Estimate]:
        """Lengthen the step while that helps, and return the best left, right and central estimates."""
        scale = max(self._size, 1.0)
        bests = [_BestEstimate(), _BestEstimate(), _BestEstimate()]
        while self._step(rung) <= LONGEST_STEP * scale:
            left, right, central = self._fit(rung)
            # From far away any bend looks like a kink, and any bump looks flat. So steps longer than the
            # coordinate count only where they show a plain slope, as they do for a tiny feature.
            is_far = self._step(rung) > scale
            if is_far and (left.differs_from(right) or max(left.misfit, right.misfit) > 1e3):
                break
            if not is_far or abs(central.slope) > central.error:
                for best, new in zip(bests, (left, right, central), strict=True):
                    best.offer(new)
            wanted = PRECISE * max(abs(best.estimate.slope) for best in bests)
            # The sides only have to show whether there is a kink, so they may be less precise.
            enough = (10 * wanted, 10 * wanted, wanted)
            if all(b.is_final or b.estimate.error <= most for b, most in zip(bests, enough, strict=True)):
                break
            rung += RUNGS_PER_MOVE
        return [best.estimate for best in bests]

    def _step(self, rung: int) -> float:
        return self._start * RATIO**rung

    def _fit(self, rung: int) -> tuple[_Estimate, _Estimate, _Estimate]:
        """Return the left, right and central estimates on one rung."""
        if rung not in self._estimates:
            pairs = [self._changes_on(rung - below) for below in range(STEPS_IN_A_FIT)]
            step = self._step(rung)
            largest = max((abs(change) for change in pairs[0] if math.isfinite(change)), default=0)
            # Float64 also rounds the moved coordinate, and values that have grown with the step.
            noise = max(self._noise + EPSILON * largest * (2 + self._size / step), 1e-300)
            self._estimates[rung] = (
                _ONE_SIDED([*(-behind for behind, _ in pairs), 0], step, noise),
                _ONE_SIDED([*(ahead for _, ahead in pairs), 0], step, noise),
                _CENTRAL([(ahead - behind) / 2 for behind, ahead in pairs], step, noise),
            )
        return self._estimates[rung]

    def _changes_on(self, rung: int) -> tuple[float, float]:
        if rung not in self._changes:
            self._changes[rung] = self._change(-self._step(rung)), self._change(self._step(rung))
        return self._changes[rung]


def numeric_gradient(loss: Callable[[Any], Any], at: ArrayLike) -> Array:
    """Return the gradient by central differences. A step crosses zero, where |w| has its kink, only from zero.

    `numeric_gradient(lambda w: np.abs(w).sum(), [-2, 0])` is `[-1, 0]`.
    The loss gets a float64 array, or a float64 tensor if `at` is a tensor.
    """
    point = as_floats(at)
    gradient = np.zeros_like(point)
    takes_tensors = is_tensor(at)

    def moved(index: tuple[int, ...], by: float) -> float:
        neighbour = point.copy()
        neighbour[index] += by
        return float(loss(same_kind(at, neighbour) if takes_tensors else neighbour))

    for index in np.ndindex(point.shape):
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
