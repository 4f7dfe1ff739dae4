"""Tell the subtle mutants that are wrong from those that are equivalent to the reference.

Each call that a check makes is repeated with and without the edit: as it was, and with arguments that are varied
to bring out that kind of mistake. A mutant counts only if some answer differs.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grader.authoring.mutants import Mutant, Mutation, subtle_mutations
from grader.authoring.solution import Solution
from grader.checks.comparison import Comparison
from grader.checks.connection import KernelConnection
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.mistakes import Mistake
from grader.checks.session import Session
from grader.checks.transcript import Request
from grader.checks.values import copy_of
from grader.code.edits import Edit
from grader.feedback.repair.functions import Definitions, Function
from grader.grading.grader import Grader
from grader.model.errors import AssignmentError
from grader.sandbox.guest.codec import Encoder, decode
from grader.sandbox.guest.codec.parts import Parts

MOST_CALLS = 12
CALL_SECONDS = 0.5
# A smaller difference than this is one that a good check may miss.
COARSE = Comparison(tolerance=1e-2)
# Which of a call's arguments are varied: none, all, or one alone.
VARIED_POSITIONS = (range(0), range(100), range(1), range(1, 2))
NOT_DATA = ("handle", "callback", "iterator", "pickle")
LONGER_RUN_FACTOR = 100
SHORTEST_DATA = 3


def subtle_mutants(solution: Solution, grader: Grader) -> Iterator[Mutant]:
    """Yield the subtle mutants of the checked functions that give another answer than the reference."""
    with closing(grader.work_on(solution.submission, grader.reference)) as work:
        modules = [statement for module in work.spec.modules for statement in module.statements]
        found: set[str] = set()
        for check in (each for each in grader.assignment.checks if isinstance(each, DefinitionCheck)):
            source = work.holders(check.needs)[0]
            definitions = Definitions([*modules, *source.statements])
            variables = {name for each in source.statements for name in each.names.binds - each.names.defines}
            candidates = [
                (function, mutation)
                for function, distance in definitions.reached_from(check.needs.names, ())
                if distance == 0
                for mutation in subtle_mutations(function, variables)
                if mutation.description not in found
            ]
            if not candidates:
                continue
            for function, mutation in _not_equivalent(Attempt(check, work, source), candidates):
                found.add(mutation.description)
                yield mutation.applied(solution, function.statement.cell)


def _not_equivalent(
    attempt: Attempt, candidates: list[tuple[Function, Mutation]]
) -> list[tuple[Function, Mutation]]:
    """Run the check on the reference, and keep the candidates that change the answer to one of its calls."""
    with attempt.connected() as (connection, _), ExitStack() as references:
        session = Session(lambda: connection, attempt.subject.place)
        attempt.error_in(session, references)
        calls = _RecordedCalls(session, connection)
        return [(function, each) for function, each in candidates if calls.tell_apart(function, each.edit)]


class _RecordedCalls:
    """A sample of the calls that a check has made, to repeat with and without an edit."""

    def __init__(self, session: Session, connection: KernelConnection) -> None:
        self._session, self._connection = session, connection
        answers = [step for step in session.transcript.steps if step.reply and step.action in ("call", "get")]
        with_data = [step for step in answers if not step.gave_object]
        self._calls = with_data[:: 1 + len(with_data) // MOST_CALLS]
        session.reconnect(connection)

    def tell_apart(self, function: Function, edit: Edit) -> bool:
        """Return whether the edit changes the answer to any call, with its own or with varied arguments."""
        patch = function.patch(edit, self._connection)
        for last in self._calls:
            own = self._session.transcript.leading_to(last)
            # The last thing that a call made is the list of its arguments.
            answer = (last.made[-1 if edit.kind == "argument_changed" else 0],)
            for positions in VARIED_POSITIONS:
                steps = [_varied(step, VARIATIONS[edit.kind], positions) for step in own]
                script = json.dumps(self._session.transcript.script(steps, answer))
                with suppress(Mistake, AssignmentError):
                    right, again, edited = (self._answer(each, script) for each in (None, None, patch))
                    is_repeatable = right and _is_finite(right) and COARSE.is_same(again, right)
                    if is_repeatable and edited and not COARSE.is_same(edited, right):
                        return True
        return False

    def _answer(self, patch: dict[str, Any] | None, script: str) -> Any:
        self._connection.allow(4 * CALL_SECONDS)
        return copy_of(self._session.ask("replay", patch, script, CALL_SECONDS))


def _varied(step: Request, vary: Callable[[Any], Any], positions: range) -> Request:
    """Return the request with `vary` applied to the arguments at `positions`, if it is a call."""
    if step.action != "call":
        return step
    function, args, kwargs = decode(step.arguments, {tag: partial(Parts, tag) for tag in NOT_DATA})
    values = [
        vary(each) if number in positions else each for number, each in enumerate([*args, *kwargs.values()])
    ]
    varied = [function, values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))]
    return replace(step, arguments=Encoder(str).encode(varied))


def _is_finite(answer: Any) -> bool:
    """Return whether the answer has no NaN or infinity, which would mean that the varied input is invalid."""
    if isinstance(answer, list | tuple | dict):
        return all(map(_is_finite, answer.values() if isinstance(answer, dict) else answer))
    return (
        not isinstance(answer, float | np.ndarray)
        or np.asarray(answer).dtype.kind != "f"
        or bool(np.isfinite(answer).all())
    )


def _vary_measurements(argument: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to a list or an array of measurements. Return anything else as it is.

    Labels, probabilities and positions would make no sense once changed.
    """
    is_flat_list = isinstance(argument, list) and all(type(each) in (int, float) for each in argument)
    if not (is_flat_list or isinstance(argument, np.ndarray)):
        return argument
    numbers = np.array(argument)
    if numbers.dtype.kind not in ("fi" if is_flat_list else "f") or numbers.size < SHORTEST_DATA:
        return argument
    if ((numbers >= 0) & (numbers <= 1)).all():
        return argument
    numbers = change(numbers)
    return numbers.tolist() if is_flat_list else numbers


def _with_both_signs(argument: Any) -> Any:
    def negate_two_in_three(numbers: Any) -> Any:
        return numbers - 2 * numbers * (np.arange(numbers.size) % 3 != 1).reshape(numbers.shape)

    return _vary_measurements(argument, negate_two_in_three)


def _with_repeat(argument: Any) -> Any:
    return _vary_measurements(argument, lambda numbers: np.concatenate([numbers[:-1], numbers[:1]]))


def _longer_run(argument: Any) -> Any:
    return argument * LONGER_RUN_FACTOR if type(argument) is int and argument > 2 else argument


def _other_value(argument: Any) -> Any:
    if type(argument) is float:
        return argument * 0.75
    return _vary_measurements(argument, lambda numbers: numbers * 2)


# For each kind of edit, how to vary an argument so that the mistake shows.
VARIATIONS: dict[str, Callable[[Any], Any]] = {
    "sign_lost": _with_both_signs,
    "stops_early": _longer_run,
    "position_by_value": _with_repeat,
    "argument_changed": lambda argument: argument,
    "stale_global": _other_value,
}
