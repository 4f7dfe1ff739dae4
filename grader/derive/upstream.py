"""Finds the gradient from above among a backward pass's arguments. Its shape must follow the forward pass."""

import re

from grader.checks.values import copy_of
from grader.derive import data
from grader.derive.checks.cases import Case, Made
from grader.derive.trials import Trials, Unusable

UPSTREAM = re.compile(r"^d[A-Z_oyza]|grad|upstream|delta")


def fitted_arguments(case: Case, trials: Trials) -> dict[tuple[int, str], int]:
    """The arguments that have the shape of an earlier call's result, as a gradient from above does."""
    fitted: dict[tuple[int, str], int] = {}
    last = case.steps[-1]
    makers = [each.step for each in last.arguments.values() if isinstance(each, Made) and each.path]
    makers += [
        n
        for n, step in enumerate(case.steps[:-1])
        if step.action == "call"
        and isinstance(step.target, Made)
        and step.target == last.target
        and step.arguments
    ][-1:]
    if not makers or not (len(last.arguments) > 1 or "back" in last.name or "grad" in last.name.lower()):
        return fitted
    try:
        with trials.observer() as observer:
            steps = observer.completed(case, {}).steps
            observer.player.restart()
            results = [observer.player.play(step) for step in steps[:-1]]
            shape = data.first_array(copy_of(results[makers[0]])).shape
    except (Unusable, ValueError):
        return fitted
    for name, value in sorted(last.arguments.items(), key=lambda pair: not UPSTREAM.search(pair[0])):
        if (
            shape
            and tuple(getattr(value, "shape", ())) == shape
            and data.reals_in((0, name), value) is not None
        ):
            return {(len(case.steps) - 1, name): makers[0]}
    return fitted
