"""Measure the rounding in a loss, which sets how small a step is still worth taking.

Rounding turns a smooth curve into a staircase. To tell its steps from curves and kinks, zoom in on the
roughest part of a short path: a curve or a kink flattens out, and a step keeps its height.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from grader.gradients.inputs import Array, Loss

EPSILON = float(np.finfo(float).eps)
# Uneven, because evenly spaced samples of a staircase can lie on a straight line.
SAMPLES = np.array([0, 0.1093, 0.2471, 0.3559, 0.5077, 0.6211, 0.7687, 0.8819, 1])
DEGREE = 4
_POWERS = np.vander(SAMPLES - 0.5, DEGREE + 1)
# Multiplying by this leaves what a polynomial cannot explain.
_UNEXPLAINED = np.eye(len(SAMPLES)) - _POWERS @ np.linalg.pinv(_POWERS)
# Row k is what it leaves of a step between samples k and k + 1.
_STEPS = np.triu(np.ones((len(SAMPLES) - 1, len(SAMPLES))), 1) @ _UNEXPLAINED
_STEPS /= np.linalg.norm(_STEPS, axis=1, keepdims=True)
# Lengths of a path, as shares of each coordinate.
USUAL_LENGTH, SHORTEST_ZOOM = 1e-2, 1e-12
# One zoom makes a curve about this many times smoother.
CURVE_FLATTENING = 4 ** (DEGREE + 1)

LossByDistance = Callable[[float], float]


def measure_noise(loss: Loss) -> float:
    """Return the typical rounding error of a loss near its point: for a loss near 1, about 1e-7 in float32."""
    least = EPSILON * abs(loss.value)
    noise = _noise_on_path(loss, 0)
    if noise > 100 * least:
        # One path may cross a lone jump of the loss. Rounding shows on all of them.
        noise = sorted([noise, _noise_on_path(loss, 1), _noise_on_path(loss, 2)])[1]
    return max(noise, least)


@cache
def _random_shares(size: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    return np.asarray(rng.uniform(0.5, 1, size) * rng.choice([-1, 1], size))


def _noise_on_path(loss: Loss, seed: int) -> float:
    """Measure the rounding along one random line from the point."""
    start = loss.point.coordinates
    shares = _random_shares(start.size, seed)
    relative, absolute = shares * start, shares * np.maximum(np.abs(start), 1)
    # The later directions are for a loss that is flat or undefined along the earlier ones.
    for direction in (relative, -relative, absolute, -absolute, np.abs(absolute), 1e2 * absolute):

        def path(distance: float, direction: Array = direction) -> float:
            return loss(start + distance * direction)

        length = _usable_length(path, loss.value)
        noise = _zoom(path, length / 10, length) if length else None
        if noise is not None:
            return noise
    return 0.0


def _usable_length(path: LossByDistance, at_start: float) -> float:
    """Return how far along the path the loss stays finite and of the same order, or 0 if it never changes."""
    usable = 0.0
    for length in (USUAL_LENGTH, 1e-4, 1e-6, 1e-8, 1e-10):
        change = abs(path(length) - at_start)
        if change == 0:
            break
        if np.isfinite(change):
            usable = length
            if change <= 10 * abs(at_start) or length <= 1e-6:
                break
    return usable


class _Stretch:
    """A part of a path, and how far its values lie from a polynomial."""

    def __init__(self, path: LossByDistance, start: float, end: float) -> None:
        self._path = path
        self._distances = start + (end - start) * SAMPLES
        self.length = end - start
        values = np.array([path(distance) for distance in self._distances.tolist()])
        self._unexplained = _UNEXPLAINED @ (values - values[0])
        self.roughness = math.hypot(*self._unexplained) / math.sqrt(len(SAMPLES) - DEGREE - 1)
        self.rise = float(np.ptp(values))
        self.is_smooth = self.roughness <= 2 * EPSILON * (np.abs(values).max() + self.rise / self.length)

    def roughest_part(self) -> "_Stretch":
        """Return about a quarter of the stretch that has a step in it, trying the likeliest quarter first."""
        likeliest = min(int(np.abs(_STEPS @ self._unexplained).argmax()), len(SAMPLES) - 3)
        for first in dict.fromkeys([likeliest, *range(0, len(SAMPLES) - 2, 2)]):
            part = _Stretch(self._path, self._distances[first], self._distances[first + 2])
            if part.roughness > self.roughness / (10 * CURVE_FLATTENING):
                break
        return part


def _zoom(path: LossByDistance, start: float, end: float) -> float | None:
    """Return the roughness that stays however close one looks, or None if the path shows nothing."""
    stretch = _Stretch(path, start, end)
    if stretch.rise == 0:
        return None
    seen = [stretch.roughness]
    while math.isfinite(stretch.roughness) and not stretch.is_smooth and stretch.length > SHORTEST_ZOOM:
        stretch = stretch.roughest_part()
        seen.append(stretch.roughness)
    if not math.isfinite(stretch.roughness):
        return None
    if stretch.is_smooth:
        return stretch.roughness
    # Many steps together are rougher than the single one that the zoom ends on.
    return max(roughness for roughness in seen if roughness <= 10 * seen[-1])
