"""Judge gradient descent by its path, on a function that the student has never seen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import (
    Mistake,
    Picture,
    Student,
    Value,
    as_array,
    check,
    expect_close,
    expect_unchanged,
    expecting,
    shown_as,
)

STEP_HINT = "Each step moves against the gradient at the current point, scaled by the learning rate."
BY_POINT = "It steps by the point itself, not by the gradient. That looks like convergence only where the minimum is at zero."


@check(needs="grad_descent_2d")
def grad_descent_2d(student: Student, rng: Generator) -> None:
    """Gradient descent on any function"""
    # A tilted bowl, away from the origin, so that no wrong rule happens to follow the right path.
    a, b, c, d = rng.uniform([0.6, 1.4, 0.3, 2.5], [1, 1.8, 0.7, 2.9]).round(2).tolist()
    f: Any = lambda r: float(a * r[0] ** 2 + b * r[1] ** 2 + c * r[0] * r[1] + d * r[0])
    lengths = set()

    def slope(r: Any) -> Any:
        lengths.add(len(r))
        return np.array([2 * a * r[0] + c * r[1] + d, 2 * b * r[1] + c * r[0]], float)

    shown_as(f"lambda r: np.array([[{2 * a}, {c}], [{c}, {2 * b}]]) @ r + [{d}, 0]", slope)
    for lr, steps in ((round(rng.uniform(0.08, 0.15), 2), 8), (0.2, 1), (0.02, 20)):
        start = (rng.uniform(0.5, 1.2, 2) * [1, -2]).round(2)
        with expecting(right := _path(f, start, steps, lambda r, lr=lr: lr * slope(r))):
            history = student.grad_descent_2d(f, slope, lr=lr, num_iter=steps, r0=start)
            _expect_path(history, f, slope, start, lr, steps)
        expect_unchanged(history, id="start_changed")
    # From the minimum, where a loop that stops early does so at once.
    lowest = np.linalg.solve([[2 * a, c], [c, 2 * b]], [-d, 0])
    with expecting(_path(f, lowest, 4, lambda r: 0)):
        _expect_path(
            student.grad_descent_2d(f, slope, lr=0.1, num_iter=4, r0=lowest), f, slope, lowest, 0.1, 4
        )
    with expecting(_path(f, start, 3, lambda r: 0.1 * slope(r)), example=True):
        from_anywhere = student.grad_descent_2d(f, slope, lr=0.1, num_iter=3)
        _expect_path(from_anywhere, f, slope, as_array(from_anywhere, (3, 3))[0, :2], 0.1, 3)
    if 3 in lengths:
        message = "The gradient is asked for at a whole history row (x, y, f), not at the point."
        hint = "That breaks any gradient written for two coordinates."
        with expecting(right):
            raise Mistake("row_instead_of_point", message, hint, credit=0.5, about=history)


def _path(f: Any, start: Any, steps: int, step: Callable[..., Any], skipped: int = 0) -> Any:
    points = [start]
    while len(points) < steps + skipped:
        points.append(points[-1] - step(points[-1]))
    return np.array([[*point, f(point)] for point in points[skipped:]])


def _expect_path(history: Value, f: Any, slope: Any, start: Any, lr: float, steps: int) -> None:
    path = partial(_path, f, start, steps)
    got, right = as_array(history, (steps, 3)), path(lambda r: lr * slope(r))
    if np.allclose(got, right, rtol=1e-5, atol=1e-5):
        return
    first_step, subtracts = (
        got[0, :2] - got[min(1, steps - 1), :2],
        "`-=` already subtracts from the current point.",
    )
    try:
        expect_close(
            history,
            right,
            (path(lambda r: 0), "no_update", "The point never moves.", STEP_HINT),
            (path(lambda r: lr * r), "steps_by_point", BY_POINT, STEP_HINT),
            (path(lambda r: lr * f(r)), "steps_by_value", "It steps by the function's value, not by its gradient.", STEP_HINT),
            (path(lambda r: first_step), "constant_step", "Every step is the same.", STEP_HINT),
            (path(lambda r: r - lr * slope(r)), "new_point_subtracted", "It subtracts the new point, not the step.", subtracts),
            (path(lambda r: -lr * slope(r)), "sign_flipped", "It climbs the function.", STEP_HINT),
            (path(slope), "lr_ignored", "The learning rate is not used.", STEP_HINT),
            (path(lambda r: lr * slope(r), 1), "recorded_after_step", "Rows are recorded after the step.", "The first row is the starting point."),
        )  # fmt: skip
    except Mistake as mistake:
        mistake.picture = Picture("path", right[:, :2].tolist(), got[:, :2].tolist())
        raise
