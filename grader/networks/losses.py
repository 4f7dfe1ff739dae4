"""Judge a loss by its value, and by the gradient that autograd finds through it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from grader.checks.expectations import Wrong, expect_close
from grader.checks.mistakes import Crash, Expected, Mistake
from grader.checks.readers import as_array
from grader.checks.values import Handle, Value, copy_of, label_of
from grader.gradients.inputs import Inputs
from grader.gradients.problems import Problem
from grader.model.errors import AssignmentError
from grader.model.messages import text
from grader.networks.trace import session_of
from grader.sandbox.guest.codec.arrays import tensor_copy

STAY_IN_TORCH = text("Use torch's own operations throughout: no numpy, item(), detach() or torch.tensor().")


def expect_loss(
    function: Value,
    right: Callable[..., Any],
    problems: Iterable[Inputs],
    *wrong: Wrong,
    by: str | Sequence[str] = (),
    tolerance: float = 1e-4,
) -> None:
    """Fail unless a loss has the value of `right`, and autograd gives the numeric gradient of `right`.

    Both get a problem's inputs in order: `right` as numpy arrays, and the student's function as tensors. `by`
    names those that come from a network, by default the first. Each of `wrong` is a function like `right`,
    followed by the id, the message and the hint of the mistake that it makes.

    Example::

        expect_loss(student.mse, lambda guess, fact: ((guess - fact) ** 2).mean(), [Inputs(guess=a, fact=b)])
    """
    problems = list(problems)
    if not problems:
        raise AssignmentError("expect_loss has no problems to try: give it at least one Inputs.")
    for number, inputs in enumerate(problems, 1):
        given = vars(inputs)
        names = ([by] if isinstance(by, str) else list(by)) or list(given)[:1]
        problem = Problem(inputs, number, {"loss": lambda p: np.sum(right(*vars(p).values()))}, names)
        arguments = [_as_tensor(each) for each in given.values()]
        known = [(other(*given.values()), *words) for other, *words in wrong]
        expect_close(function(*arguments), right(*given.values()), *known, tolerance=tolerance)
        slopes = np.split(problem.total.middle, np.cumsum([np.size(given[name]) for name in names])[:-1])
        wanted = {list(given).index(name): each for name, each in zip(names, slopes, strict=True)}
        expect_autograd(function, arguments, {}, wanted, 10 * tolerance)


def gradients_through(
    function: Value, args: Sequence[Any], kwargs: Mapping[str, Any], by: Iterable[int]
) -> dict[int, Value] | None:
    """Return autograd's gradient of the sum of the result, by some arguments. None if the result has no graph."""
    session, values = session_of(function), [*args, *kwargs.values()]
    leaves = {}
    for index in by:
        leaves[index] = session.ask("keep", values[index], handle=Handle("the argument")).requires_grad_()
        # What comes from a network is no leaf, and so may be changed in place.
        values[index] = leaves[index].clone()
    answer = function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
    if copy_of(getattr(answer, "requires_grad", False)) is not True:
        return None
    answer.sum().backward()
    return {index: leaf.grad for index, leaf in leaves.items()}


def expect_autograd(
    function: Value,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    wanted: Mapping[int, Any],
    tolerance: float,
) -> None:
    """Fail unless autograd gives the `wanted` gradients, by argument, for a call whose value is known to be right."""
    name = label_of(function)
    message = text(
        "{name} has the right value, but no gradient flows through it, so it trains nothing.", name=name
    )
    cut = Mistake("gradient_cut", message, STAY_IN_TORCH)
    try:
        gradients = gradients_through(function, args, kwargs, wanted)
    except Crash as crash:
        if not crash.fault.limit:
            crash.named(
                "gradient_cut", text("That happens once its argument needs a gradient, as in training.")
            )
        raise
    if gradients is None:
        raise cut
    for index, gradient in gradients.items():
        slopes = np.ravel(wanted[index])
        got = np.zeros(len(slopes)) if copy_of(gradient) is None else as_array(gradient).ravel()
        if got.shape != slopes.shape or np.abs(got - slopes).max() > tolerance * np.abs(slopes).max() + 1e-7:
            message = text(
                "{name} has the right value, but autograd gives a wrong gradient by argument {number}.",
                name=name,
                number=index + 1,
            )
            mistake = Mistake("wrong_gradient", message, STAY_IN_TORCH, about=gradient)
            mistake.expected = Expected(slopes.reshape(np.shape([*args, *kwargs.values()][index])))
            raise mistake


def _as_tensor(given: Any) -> Any:
    if not isinstance(given, np.ndarray):
        return given
    array = given.astype(np.float32) if given.dtype.kind == "f" else given
    return tensor_copy(array, array.dtype.name)
