"""Judge gradient descent by its path, on a function that the student has never seen."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Mistake, Picture, Student, Value, as_array, expect_close, shown_as

from .losses import Array

STEP_HINT = "Each step moves against the gradient at the current point, scaled by the learning rate."


class Bowl:
    """A tilted bowl, away from the origin, so that no wrong rule happens to follow the right path."""

    def __init__(self, rng: Generator) -> None:
        a, b, c, d = (rng.uniform(0, 0.4, 4) + np.array([0.6, 1.4, 0.3, 2.5])).round(2).tolist()
        self.was_given_long_point = False
        self.f = shown_as(
            f"lambda r: {a} * r[0] ** 2 + {b} * r[1] ** 2 + {c} * r[0] * r[1] + {d} * r[0]",
            lambda r: float(np.dot([a * r[0] + c * r[1] + d, b * r[1]], self._point(r))),
        )
        self.gradient = shown_as(
            f"lambda r: np.array([{2 * a} * r[0] + {c} * r[1] + {d}, {2 * b} * r[1] + {c} * r[0]])",
            lambda r: np.array([[2 * a, c], [c, 2 * b]]) @ self._point(r) + [d, 0],
        )

    def _point(self, r: Any) -> Array:
        self.was_given_long_point |= len(r) == 3
        return np.asarray(r, dtype=float).reshape(3 if len(r) == 3 else 2)[:2]

    def path(self, start: Array, steps: int, move: Callable[[Array], Array]) -> Array:
        points = [start]
        while len(points) < steps:
            points.append(move(points[-1]))
        return np.array([[*point, self.f(point)] for point in points])


def judge_descent(student: Student, rng: Generator) -> None:
    bowl = Bowl(rng)
    for lr, steps in ((round(rng.uniform(0.08, 0.15), 2), 8), (0.2, 1), (0.02, 20)):
        start = (rng.uniform(0.5, 1.2, 2) * [1, -2]).round(2)
        kept = student.keep(start)
        history = student.grad_descent_2d(bowl.f, bowl.gradient, lr=lr, num_iter=steps, r0=kept)
        _expect_path(history, bowl, start, lr, steps)
        if not np.array_equal(as_array(student.reread(kept)), start):
            hint = "`-=` changes an array in place. Work on a copy."
            raise Mistake("start_changed", "The caller's starting point is overwritten.", hint)
    history = student.grad_descent_2d(bowl.f, bowl.gradient, lr=0.1, num_iter=3)
    _expect_path(history, bowl, as_array(history, (3, 3))[0, :2], 0.1, 3)
    if bowl.was_given_long_point:
        message = "The gradient is asked for at a whole history row (x, y, f), not at the point."
        raise Mistake(
            "row_instead_of_point",
            message,
            "That breaks any gradient written for two coordinates.",
            credit=0.5,
        )


def _expect_path(history: Value, bowl: Bowl, start: Array, lr: float, steps: int) -> None:
    got = as_array(history, (steps, 3))

    def path(move: Callable[[Array], Array], extra: int = 0) -> Array:
        return bowl.path(start, steps + extra, move)[extra:]

    def downhill(r: Array) -> Array:
        return np.asarray(r - lr * bowl.gradient(r))

    right = path(downhill)
    if np.allclose(got, right, rtol=1e-5, atol=1e-5):
        return
    first_step = got[min(1, steps - 1), :2] - got[0, :2]
    try:
        expect_close(
            history,
            right,
            (path(lambda r: r), Mistake("no_update", "The point never moves.", STEP_HINT)),
            (
                path(lambda r: r - lr * r),
                Mistake(
                    "steps_by_point",
                    "It steps by the point itself, not by the gradient. That looks like convergence only where the minimum is at zero.",
                    STEP_HINT,
                ),
            ),
            (
                path(lambda r: r - lr * bowl.f(r)),
                Mistake(
                    "steps_by_value", "It steps by the function's value, not by its gradient.", STEP_HINT
                ),
            ),
            (path(lambda r: r + first_step), Mistake("constant_step", "Every step is the same.", STEP_HINT)),
            (
                path(lambda r: r - downhill(r)),
                Mistake(
                    "new_point_subtracted",
                    "It subtracts the new point, not the step.",
                    "`-=` already subtracts from the current point.",
                ),
            ),
            (
                path(lambda r: 2 * r - downhill(r)),
                Mistake("sign_flipped", "It climbs the function.", STEP_HINT),
            ),
            (
                path(lambda r: r - bowl.gradient(r)),
                Mistake("lr_ignored", "The learning rate is not used.", STEP_HINT),
            ),
            (
                path(downhill, extra=1),
                Mistake(
                    "recorded_after_step",
                    "Rows are recorded after the step.",
                    "The first row is the starting point.",
                ),
            ),
        )
    except Mistake as mistake:
        mistake.picture = Picture("path", right[:, :2].tolist(), got[:, :2].tolist())
        raise
