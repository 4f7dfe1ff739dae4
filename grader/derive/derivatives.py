"""Notices a task that is the derivative of something, and holds the teacher's own answer to numeric slopes."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.values import copy_of
from grader.derive import data
from grader.derive.checks.cases import Case, Made, Named, Path, Step
from grader.derive.checks.matching import as_numbers
from grader.derive.checks.parts import leaves, spelled
from grader.derive.checks.playing import SEED
from grader.derive.observing import Observer
from grader.derive.reading import MarkedSolution
from grader.derive.tasks import TaskCode
from grader.derive.trials import Trials, Unusable
from grader.derive.upstream import UPSTREAM, fitted_arguments
from grader.gradients import numeric_gradient

DERIVATIVE = {"grad", "gradient", "gradients", "derivative", "deriv", "prime", "d", "backward"}
LOSS = {"loss", "cost", "objective", "J"}
FILLER = {"compute", "calculate", "calc", "get", "of", "forward", "function", "fn"}
MOST_INPUTS = 40
GRADIENT_ATTRIBUTE = re.compile(r"attribute (d(_\w+|[A-Z]\w*|[wbxz]\d?|gamma|beta)$|.*grad)")


@dataclass(frozen=True)
class Derivative:
    of: str
    # What disagrees with the numeric slopes. Empty if all of it agrees.
    faults: list[str]


@dataclass(frozen=True)
class _Objective:
    """The steps whose last result, put through `number`, is what the task differentiates."""

    name: str
    steps: list[Step]
    number: Callable[[Any], float]


def derivative_of(
    task: TaskCode, cases: list[Case], reading: MarkedSolution, trials: Trials
) -> Derivative | None:
    smooth = [
        each
        for each in cases
        if not each.on_boundary and each.steps[-1].task == task.id and each.steps[-1].answer
    ]
    # Varied values come first, as an example of all ones or with no penalty hides most mistakes.
    for case in sorted(smooth, key=lambda each: each.change != "other values")[:1]:
        for objective in _objectives(task, case, reading, trials):
            try:
                with trials.observer() as observer:
                    if (faults := _faults(objective, case, observer)) is not None:
                        return Derivative(objective.name, faults)
            except (Unusable, ValueError, TypeError, IndexError):
                continue
    return None


def _objectives(task: TaskCode, case: Case, reading: MarkedSolution, trials: Trials) -> Iterator[_Objective]:
    last = case.steps[-1]
    for (_, name), maker in fitted_arguments(case, trials).items():
        upstream = as_numbers(last.arguments[name])
        yield _Objective(
            case.steps[maker].task or "its forward pass", case.steps[: maker + 1], _weighted(upstream)
        )
    for value in (each.value for each in ast.walk(task.node) if isinstance(each, ast.Return)):
        names = [getattr(each, "id", "") for each in getattr(value, "elts", ())]
        if any(re.match(r"grad|d_?[A-Za-z]{1,5}$", name) for name in names):
            for index in (index for index, name in enumerate(names) if LOSS & {*name.split("_")}):
                yield _Objective(f"its own {names[index]}", case.steps, _item(index))
    holder, _, own = task.name.rpartition(".")
    if not DERIVATIVE & {*own.split("_")}:
        return
    if "backward" in own and len(case.steps) > 1 and case.steps[-2].action == "call" and not last.arguments:
        yield _Objective(case.steps[-2].task or "its forward pass", case.steps[:-1], _weighted(1))
    for name, function in reading.functions(holder):
        words = {*name.split("_")}
        if (
            name != own
            and not DERIVATIVE & words
            and _subject(name) == _subject(own)
            and (_subject(name) or LOSS & words)
        ):
            wanted = [each.arg for each in function.args.args if each.arg != "self"]
            arguments = {key: last.arguments[key] for key in wanted if key in last.arguments}
            if len(arguments) < len(wanted) - len(function.args.defaults):
                arguments = dict(zip(wanted, last.arguments.values(), strict=False))
            spare = [
                each for key, each in last.arguments.items() if UPSTREAM.search(key) and key not in wanted
            ]
            step = (
                Step("call", last.target, name, arguments)
                if holder
                else Step("call", Named(name), "", arguments)
            )
            yield _Objective(name, [*case.steps[:-1], step], _weighted(as_numbers(spare[0]) if spare else 1))


def _subject(name: str) -> set[str]:
    return {*name.split("_")} - DERIVATIVE - LOSS - FILLER - {""}


def _item(index: int) -> Callable[[Any], float]:
    return lambda result: float(as_numbers(result[index]))


def _weighted(upstream: Any) -> Callable[[Any], float]:
    return lambda result: float((data.first_array(result) * upstream).sum())


def _faults(objective: _Objective, case: Case, observer: Observer) -> list[str] | None:
    """None if no part of the answer has the shape of an input."""
    gradients = {
        spelled(path[0], path[1:]): array
        for path, leaf in leaves(case.steps[-1].answer)
        if (array := as_numbers(leaf)) is not None and array.dtype.kind == "f"
        if path[0] == "result" or GRADIENT_ATTRIBUTE.match(path[0])
    }
    ratios: dict[str, list[Any]] = {}
    rng, own = np.random.default_rng(0), Case("", objective.steps)
    reals = [each for path, value in data.values_in(own) if (each := data.reals_in(path, value)) is not None]
    is_rough = any(each.dtype.itemsize <= 4 for each in (*gradients.values(), *reals))
    for path, shape in list(_inputs(own))[:MOST_INPUTS]:
        alike = {
            name: each
            for name, each in gradients.items()
            if each.squeeze().shape == np.empty(shape).squeeze().shape
        }
        directions = [rng.normal(size=shape) * (300 if is_rough else 1) for _ in range(2 if alike else 0)]
        slopes = np.array([_slope(objective, observer, path, each) for each in directions])
        for name, gradient in alike.items():
            claimed = np.array([(gradient.ravel() * each.ravel()).sum() for each in directions])
            is_flat = np.abs([*claimed, *slopes]).max() < (1e-1 if is_rough else 1e-7)
            ratios.setdefault(name, []).append(np.ones(2) if is_flat else claimed / slopes)
    tolerance = 3e-2 if is_rough else 1e-3
    # A single number may be the loss itself.
    wrong = {
        name: found
        for name, found in ratios.items()
        if not any(np.allclose(each, 1, tolerance) for each in found)
    }
    wrong = {
        name: found
        for name, found in wrong.items()
        if gradients[name].ndim or len(gradients) == 1 or "['d" in name
    }
    if not ratios:
        return None
    factors = {
        name: [each[0] for each in found if np.isclose(each[0], each[1], tolerance) and np.isfinite(each[0])]
        for name, found in wrong.items()
    }
    return [
        f"{name} is {found[0]:.3g} times the slope"
        if found and gradients[name].size > 1
        else f"{name} is not the slope"
        for name, found in factors.items()
    ]


def _inputs(case: Case) -> Iterator[tuple[Path, tuple[int, ...]]]:
    for path, value in data.values_in(case):
        if isinstance(value, float) and len(path) == 2:
            yield path, ()
        elif (array := data.reals_in(path, value)) is not None:
            yield path, array.shape
    for number, step in enumerate(case.steps):
        for index, (_, shape, *_) in enumerate(step.arguments["weights"] if step.action == "weights" else ()):
            yield (number, index), tuple(shape)


def _slope(objective: _Objective, observer: Observer, path: Path, direction: Any) -> float:
    def loss(distance: Any) -> float:
        def moved(at: Path, value: Any) -> Any:
            if at != path:
                return value
            return (
                value + float(distance[0] * direction)
                if isinstance(value, float)
                else data.like(value, as_numbers(value) + distance[0] * direction)
            )

        player = observer.player
        player.restart()
        for number, step in enumerate(data.changed(Case("", objective.steps), moved).steps):
            player.code.reseed(SEED + number)
            result = player.play(replace(step, positional=min(step.positional, len(step.arguments))))
            if step.action == "weights" and path[0] == number and isinstance(step.target, Made):
                weights = player.replay.matched_weights(player.built(step.target), step.arguments["weights"])
                observer.probes.add_to(weights[path[1]], distance[0] * direction)
        return objective.number(copy_of(result))

    return float(numeric_gradient(loss, [0.0])[0])
