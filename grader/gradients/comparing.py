"""Decide whether an answer is wrong, one component at a time."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from grader.checks.mistakes import Mistake
from grader.checks.readers import as_array, as_items
from grader.checks.values import Value
from grader.gradients.inputs import Array, Loss, Point, with_floats_changed
from grader.gradients.problems import Gradient, Problem, measure_gradient, typical_size
from grader.model.errors import AssignmentError

# Shares of a component's size: what float32 loses, and what is let through where no term is small.
ROUNDING, LENIENCE = 2e-6, 1e-4
# A share of the smallest term, well under the 1% that must be caught.
SMALLEST_TERM_ERROR = 2e-3
# Shares of the numbers that cancel in a component: what a calculation in each precision loses.
FLOAT32_LOSS, FLOAT64_LOSS = 1e-6, 1e-14
# The share by which inputs are shaken to see how much their rounding matters, and how many times.
SHAKE, SHAKES = 1e-5, 3
FLOAT32_STEP = float(np.finfo(np.float32).eps)
COMPONENTS_SAMPLED = 7


class Trial:
    """A problem with the student's answer to it. A component is right if its `gap` is within `tolerance`."""

    def __init__(self, problem: Problem, answer: Value, *, any_at_kink: bool) -> None:
        self.problem = problem
        self.answer = answer
        self.any_at_kink = any_at_kink
        self.got = _read_answer(answer, problem)
        self.tolerance = _tolerance(problem)
        self.gap = self.gap_to(problem.total, self.got)

    def gap_to(self, gradient: Gradient, got: Array) -> Array:
        """Return how far each component lies outside the values that `gradient` admits."""
        distance = np.abs(got - gradient.middle)
        return np.asarray(np.maximum(distance - gradient.kink, 0) if self.any_at_kink else distance)


def _read_answer(answer: Value, problem: Problem) -> Array:
    """Return the student's answer as one vector, or raise a Mistake if it has the wrong form."""
    shapes = problem.point.shapes
    answers = as_items(answer, len(shapes)) if len(shapes) > 1 else [answer]
    if shapes[0] and (got := as_array(answers[0])).shape == ():
        hint = "A gradient holds one partial derivative for each coordinate."
        if np.isclose(got, sum(loss.value for loss in problem.losses.values()), rtol=1e-3):
            raise Mistake("returns_loss", "It returns the loss itself, not its gradient.", hint)
        raise Mistake("returns_scalar", "It returns a single number, not a vector.", hint)
    return np.concatenate(
        [as_array(part, shape).ravel() for part, shape in zip(answers, shapes, strict=True)]
    )


def _tolerance(problem: Problem) -> Array:
    """Return how far each component may be off: its measuring error, plus a small share of its size."""
    visible = [
        np.where(part.size > np.maximum(part.error, ROUNDING * problem.size), part.size, np.inf)
        for part in problem.parts.values()
    ]
    lenience = np.minimum(LENIENCE * problem.size, SMALLEST_TERM_ERROR * np.min(visible, axis=0))
    # A component that is zero gets as much as the smallest one that is not.
    not_zero = lenience[problem.size > problem.total.error]
    if not_zero.size:
        lenience = np.maximum(lenience, not_zero.min())
    return np.asarray(problem.total.error + np.maximum(lenience, ROUNDING * problem.size))


class Tolerances:
    """Finds wrong components: `Tolerances(trials).wrong_component(trials[0])` is an index, or None.

    A component outside its tolerance may still be right, if it is a small difference of large numbers that
    the student's arithmetic rounded. That is slow to measure, so it is measured only for such components.
    """

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = trials

    def wrong_component(self, trial: Trial) -> int | None:
        """Return the index of a component that no rounding explains, trying the furthest off first."""
        off = [int(i) for i in np.argsort(-trial.gap, kind="stable") if trial.gap[i] > trial.tolerance[i]]
        # One wrong component settles it, so the rest are measured only if the first is excused.
        for indices in (off[:1], off[1:]):
            if indices and (wrong := self._unexcused(trial, indices)):
                return wrong[0]
        return None

    def _unexcused(self, trial: Trial, indices: list[int]) -> list[int]:
        """Return those of `indices` that neither cancellation nor a nearby kink explains."""
        excess = (trial.gap - trial.tolerance)[indices]
        cancelled = _cancelled_size(trial.problem, indices)
        excused = excess <= FLOAT32_LOSS * cancelled
        if excused.any():
            excused = excess <= self._share_lost_to_rounding * cancelled
        for nudge in (0, FLOAT32_STEP, -FLOAT32_STEP):
            if not excused.all():
                excused |= _is_across_a_kink(trial, indices, nudge)
        return [index for index, is_excused in zip(indices, excused, strict=True) if not is_excused]

    @cached_property
    def _share_lost_to_rounding(self) -> float:
        """The share of the cancelled numbers by which an answer may be off.

        It is what float32 loses, unless that would hide a 1% mistake in every problem and the answer is not
        float32.
        """
        if _is_float32(np.concatenate([trial.got for trial in self._trials])):
            return FLOAT32_LOSS
        # How much of the cancelled numbers remains in a typical component, in the problem where most does.
        largest_share = 0.0
        for problem in (trial.problem for trial in self._trials):
            not_zero = np.flatnonzero(problem.size > problem.total.error)
            if indices := not_zero[:: 1 + not_zero.size // COMPONENTS_SAMPLED].tolist():
                size = problem.size[indices]
                share = typical_size(size / np.maximum(size, _cancelled_size(problem, indices)))
                largest_share = max(largest_share, share)
            if SMALLEST_TERM_ERROR * largest_share >= FLOAT32_LOSS:
                return FLOAT32_LOSS
        # Where every gradient is zero, there is no 1% to hide.
        if largest_share < FLOAT64_LOSS:
            return FLOAT32_LOSS
        return max(SMALLEST_TERM_ERROR * largest_share, FLOAT64_LOSS)


def _is_float32(numbers: Array) -> bool:
    """Whether they were computed in float32. Round numbers fit it too, so some must use its last bits."""
    short = numbers.astype(np.float32)
    return bool((short == numbers).all() and (short.view(np.uint32) & 0xF).any())


def _cancelled_size(problem: Problem, indices: list[int]) -> Array:
    """Estimate how large the numbers are that add up to each component. Rounding loses a share of that."""
    size = np.zeros(len(indices))

    def shaken(seed: int, by: float) -> Point:
        shakes = np.random.default_rng(seed)
        return _changed_point(problem, lambda numbers: numbers * (1 + by * shakes.normal(size=numbers.shape)))

    # A saturated sigmoid is 1 minus nearly 1. No shake shows that, but the slope at zero weights does.
    at_zero = problem.point.moved_to(np.zeros_like(problem.point.coordinates), keep_lists=True)
    pairs = [(shaken(seed, SHAKE), shaken(seed, -SHAKE)) for seed in range(SHAKES)]
    for term, part in problem.parts.items():
        measure = partial(_measure_elsewhere, problem, term, indices)
        unsaturated = measure(Point(at_zero, problem.point.by))
        # Capped, because a loss such as 1 / (w + 1e-9) is steep at zero without anything cancelling.
        largest = np.clip(np.abs(unsaturated.middle) - unsaturated.error, 0, _data_size(problem))
        for pair in pairs:
            # The smaller move of the two, since one of them may cross a kink.
            moves = [
                np.abs(moved.middle - part.middle[indices]) - moved.error for moved in map(measure, pair)
            ]
            move = np.min(moves, axis=0) - part.error[indices] - part.kink[indices]
            largest = np.maximum(largest, move / SHAKE)
        size += largest
    return size


def _data_size(problem: Problem) -> float:
    """Return the total size of the largest input, and at least 1."""
    sizes = [1.0]

    def record(numbers: Array) -> Array:
        sizes.append(float(np.nansum(np.abs(numbers))))
        return numbers

    with_floats_changed(problem.point.inputs, record)
    return max(sizes)


def _is_across_a_kink(trial: Trial, indices: list[int], nudge: float) -> NDArray[np.bool_]:
    """Whether the inputs in float32, nudged by a share, land on or beyond a kink, where the answer is right."""
    problem = trial.problem
    rounded = _changed_point(problem, lambda numbers: numbers.astype(np.float32).astype(float) * (1 + nudge))
    parts = [_measure_elsewhere(problem, term, indices, rounded) for term in problem.terms]
    middle, kink, error = np.sum([[part.middle, part.kink, part.error] for part in parts], axis=0)
    tolerance = trial.tolerance[indices]
    gap = trial.gap_to(Gradient(middle, kink, error), trial.got[indices])
    return np.asarray((gap <= tolerance) & (error <= tolerance) & (problem.total.kink[indices] == 0))


def _changed_point(problem: Problem, change: Callable[[Array], Array]) -> Point:
    try:
        return Point(with_floats_changed(problem.point.inputs, change), problem.point.by)
    except AssignmentError:
        return problem.point


def _measure_elsewhere(problem: Problem, term: str, indices: list[int], point: Point) -> Gradient:
    """Measure a term at another point. The loss need not work there, so a failure is only an infinite error."""
    try:
        return measure_gradient(Loss(problem.terms[term], point, term), indices)
    except AssignmentError:
        return Gradient(np.zeros(len(indices)), np.zeros(len(indices)), np.full(len(indices), np.inf))
