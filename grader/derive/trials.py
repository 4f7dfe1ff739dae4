"""Try a case on the reference, to find its answers and whether it is fair to put to students."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.comparison import is_table
from grader.checks.connection import Connection
from grader.checks.mistakes import Mistake
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.derive import data, sizes
from grader.derive.budget import Budget, OutOfTime
from grader.derive.checks.cases import Case, Chance, Made, Path, Private, Step, Varying
from grader.derive.checks.chance import measures, ranges_of
from grader.derive.checks.differences import is_same
from grader.derive.checks.parts import as_numbers, at, leaves, with_leaves
from grader.derive.checks.playing import SEED
from grader.derive.observing import MOST_NUMBERS, FittedArguments, Observer
from grader.derive.reading import MarkedSolution
from grader.derive.redrawing import nudged
from grader.derive.tasks import TaskCode

Connect = Callable[[], AbstractContextManager[Connection]]
# How many seeds to try for a task that draws its own numbers, and for one that is random only through other code.
SEEDS, FEW_SEEDS = 30, 9
MOST_ROWS_UNTIED = 16
# For all the plays of one case. It stops loops that make no calls, and long work inside a library.
CASE_SECONDS = 3
TOO_LONG = "it takes too long"
Answers = list[dict[str, Any]]


class Unusable(Exception):
    """A case cannot be put to students. The message says why."""


class Trials:
    """Tries the cases of one task, each in a fresh copy of the reference's kernel."""

    def __init__(
        self,
        task: TaskCode,
        marked: MarkedSolution,
        connect: Connect,
        budget: Budget,
    ) -> None:
        self._task = task
        self._marked = marked
        self._connect = connect
        self._budget = budget

    @contextmanager
    def _observer(self, most_calls: float = np.inf) -> Iterator[Observer]:
        """Connect to a fresh copy of the reference's kernel. Raises Unusable if the reference fails."""
        if not (self._task.is_variable or self._budget.has_time()):
            raise OutOfTime
        try:
            with self._connect() as connection, np.errstate(all="ignore"):
                observer = Observer(Student(Session(lambda: connection, None)), self._task, self._marked)
                observer.probes.stop_after(most_calls, CASE_SECONDS * self._budget.scale)
                yield observer
        except (ReferenceFailed, Mistake) as failure:
            if isinstance(failure, ReferenceFailed) and failure.kind == "TooLong":
                raise Unusable(TOO_LONG) from None
            raise Unusable(f"the solution fails on it: {failure}") from None

    def answered(self, case: Case, most_calls: float = np.inf, fitted: FittedArguments | None = None) -> Case:
        """Return the case with the reference's answers. Raises Unusable, also after more than `most_calls` calls."""
        with self._observer(most_calls) as observer:
            case = observer.completed(case, fitted or {})
            played, seen = observer.watched(case)
            if (
                seen["ties"]
                and seen["calls"] <= most_calls
                and (untied := _without_tied_rows(case, observer))
            ):
                case = untied
                played, seen = observer.watched(case)
            if seen["calls"] > most_calls:
                raise Unusable(TOO_LONG)
            answers = [step.answer for step in played.steps]
            _require_comparable(played, self._task)
            if data.count(answers) > 4 * MOST_NUMBERS and not self._task.is_variable:
                raise Unusable("its result is too large")
            is_unsteady = bool(seen["ties"]) or not all(
                is_same(self._answers(observer, nudged(case, sign), SEED), answers) for sign in (1, -1)
            )
            played = self._with_chance(observer, played)
        is_random = any(step.chance for step in played.steps)
        steps = [
            step if observer.is_judged(step, played) or is_random else replace(step, answer={})
            for step in played.steps
        ]
        steps = [_without_large_answer(step) for step in steps]
        return replace(played, steps=steps, on_boundary=is_unsteady)

    def fitted_arguments(self, case: Case) -> FittedArguments:
        """Find the upstream gradient of a backward pass: an argument in the shape of the forward pass's result."""
        last = case.steps[-1]
        forward = _forward_step(case)
        if forward is None:
            return {}
        try:
            with self._observer() as observer:
                steps = observer.completed(case, {}).steps
                observer.player.restart()
                results = [observer.player.play(step) for step in steps[:-1]]
                shape = data.first_array(copy_of(results[forward])).shape
        except (Unusable, ValueError):
            return {}
        inputs = list(case.steps[forward].arguments.values())
        for name, value in last.arguments.items():
            array = data.reals_in(value)
            is_new = not any(np.array_equal(array, data.reals_in(each)) for each in inputs)
            if array is not None and array.shape == shape and is_new:
                return {(len(case.steps) - 1, name): forward}
        return {}

    def _answers(self, observer: Observer, case: Case, seed: int) -> Answers:
        return [step.answer for step in observer.played(case, seed, is_quick=True).steps]

    def _with_chance(self, observer: Observer, case: Case) -> Case:
        """Play the case under other seeds, and give a `Chance` to each step whose answer then changes."""

        def other(shift: int) -> Answers:
            observer.probes.shift_seeds(shift, "random_state" not in self._marked.told_words)
            return self._answers(observer, case, SEED + 100 * shift)

        answers = [step.answer for step in case.steps]
        samples = [other(shift) for shift in range(1, 4 if observer.has_drawn else 2)]
        if all(is_same(sample, answers) for sample in samples):
            return case
        seeds = SEEDS if self._task.draws else FEW_SEEDS
        samples += [other(shift) for shift in range(len(samples) + 1, seeds + 1)]
        steps = []
        for number, step in enumerate(case.steps):
            drawn = [step.answer, *(sample[number] for sample in samples)]
            if observer.is_judged(step, case) and not all(is_same(each, step.answer) for each in drawn):
                outline = _outline(drawn)
                ranges = ranges_of([measures(each, outline, step.arguments) for each in drawn])
                step = replace(step, chance=Chance(outline, ranges, *observer.drawings.get(number, ([], []))))
            steps.append(step)
        return replace(case, steps=steps)


def _forward_step(case: Case) -> int | None:
    """Return the step that made the last step's cache or, failing that, the previous call on its object."""
    *earlier, last = case.steps
    for argument in last.arguments.values():
        if isinstance(argument, Made) and argument.path:
            return argument.step
    for number, step in reversed(list(enumerate(earlier))):
        is_on_same_object = isinstance(step.target, Made) and step.target == last.target
        if step.action == "call" and is_on_same_object and step.arguments:
            return number
    return None


def _without_tied_rows(case: Case, observer: Observer) -> Case | None:
    """Keep only the rows whose answer depends on no tie, for a last call that works row by row as `predict` does."""
    rows, last = sizes.rows_in(case), len(case.steps) - 1

    def only(places: list[int]) -> Case:
        def picked(path: Path, value: Any) -> Any:
            has_rows = path[0] == last and data.is_data(value) and len(value) == rows
            return data.picked(value, 0, np.array(places)) if has_rows else value

        return data.changed(case, picked)

    try:
        untied = [
            row for row in range(min(rows, MOST_ROWS_UNTIED)) if not observer.watched(only([row]))[1]["ties"]
        ]
        return only(untied) if len(untied) > 2 and not observer.watched(only(untied))[1]["ties"] else None
    except ReferenceFailed:
        return None


def _outline(answers: Answers) -> Any:
    """Return the first answer, with `Varying` for each part that differs among them."""
    paths = [path for path, _ in leaves(answers[0])]
    if any([path for path, _ in leaves(each)] != paths for each in answers):
        raise Unusable("even the layout of its result is random")

    def outlined(path: Any, leaf: Any) -> Any:
        others = [at(each, path) for each in answers]
        if all(is_same(other, leaf) for other in others):
            return leaf
        shapes = {getattr(as_numbers(other), "shape", None) for other in others}
        return Varying(shapes.pop() if len(shapes) == 1 else None)

    return with_leaves(answers[0], outlined)


def _require_comparable(case: Case, task: TaskCode) -> None:
    judged = [step.answer for step in case.steps if step.task == task.id] + [case.steps[-1].answer]
    found = [leaf for _, leaf in leaves(judged) if not isinstance(leaf, Private)]
    if not found:
        raise Unusable("it gives nothing that can be compared")
    arrays = [each for leaf in found if (each := as_numbers(leaf)) is not None and not is_table(leaf)]
    if case.change and not all(each.size and np.isfinite(each).all() for each in arrays):
        raise Unusable("its result is empty or not finite")


def _without_large_answer(step: Step) -> Step:
    if data.count(step.answer) <= (MOST_NUMBERS / 10 if step.chance else MOST_NUMBERS):
        return step
    if step.chance and data.count(step.chance.outline) <= MOST_NUMBERS:
        return replace(step, answer={})
    raise Unusable("its result is too large")
