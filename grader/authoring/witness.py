"""Find the subtle edits of the reference that are wrong: on a check's inputs, or on a variation of them."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grader.authoring.mutants import Mutant, holds_solution, mutant_of
from grader.authoring.solution import Solution
from grader.authoring.subtle import Subtle, subtle_edits
from grader.checks.comparison import Comparison
from grader.checks.connection import KernelConnection
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.mistakes import Mistake
from grader.checks.session import Session
from grader.checks.transcript import Request
from grader.checks.values import copy_of
from grader.feedback.repair.functions import Definitions, Function
from grader.grading.grader import Grader
from grader.model.errors import AssignmentError
from grader.sandbox.guest.codec import Encoder, decode
from grader.sandbox.guest.codec.parts import Parts

MOST_CALLS, CALL_SECONDS = 12, 0.5
# A difference that any check should notice.
CLEARLY = Comparison(tolerance=1e-2)
# Which of a call's arguments are varied: none, all, or one alone.
VARIED_POSITIONS = (range(0), range(100), range(1), range(1, 2))
NOT_DATA = ("handle", "callback", "iterator", "pickle")


def subtle_mutants(solution: Solution, grader: Grader) -> Iterator[Mutant]:
    with closing(grader.work_on(solution.submission, grader.reference)) as work:
        modules = [statement for module in work.spec.modules for statement in module.statements]
        found: set[str] = set()
        for check in (each for each in grader.assignment.checks if isinstance(each, DefinitionCheck)):
            source = work.holders(check.needs)[0]
            definitions = Definitions([*modules, *source.statements])
            variables = {name for each in source.statements for name in each.names.binds - each.names.defines}
            edits = [
                (function, subtle)
                for function, distance in definitions.reached_from(check.needs.names, ())
                if not distance and holds_solution(function.statement.cell, function.node)
                for subtle in subtle_edits(function, variables)
                if subtle.code not in found
            ]
            for function, subtle in _wrong_ones(Attempt(check, work, source), edits) if edits else ():
                found.add(subtle.code)
                mutant = mutant_of(solution, function.statement.cell, subtle.edit, subtle.code)
                yield replace(mutant, lesson=subtle.lesson, may_be_harmless=subtle.may_be_harmless)


def _wrong_ones(attempt: Attempt, edits: list[tuple[Function, Subtle]]) -> list[tuple[Function, Subtle]]:
    with attempt.connected() as (connection, _), ExitStack() as references:
        session = Session(lambda: connection, attempt.subject.place)
        attempt.error_in(session, references)
        calls = _Calls(session, connection)
        return [(function, subtle) for function, subtle in edits if calls.tell_apart(function, subtle)]


class _Calls:
    """Some of the calls that a check has made, to repeat with and without an edit."""

    def __init__(self, session: Session, connection: KernelConnection) -> None:
        self._session, self._connection = session, connection
        answers = [step for step in session.transcript.steps if step.reply and step.action in ("call", "get")]
        with_data = [step for step in answers if not step.gave_object]
        self._ends = with_data[:: 1 + len(with_data) // MOST_CALLS]
        session.reconnect(connection)

    def tell_apart(self, function: Function, subtle: Subtle) -> bool:
        patch = function.patch(subtle.edit, self._connection)
        for last in self._ends:
            own = self._session.transcript.leading_to(last)
            # The last thing that a call made is the list of its arguments.
            answer = (last.made[-1 if subtle.edit.kind == "argument_changed" else 0],)
            for positions in VARIED_POSITIONS:
                steps = [_varied(step, subtle.vary, positions) for step in own]
                script = json.dumps(self._session.transcript.script(steps, answer))
                with suppress(Mistake, AssignmentError):
                    right, again, edited = (self._answer(each, script) for each in (None, None, patch))
                    is_settled = right and _is_finite(right) and CLEARLY.is_same(again, right)
                    if is_settled and edited and not CLEARLY.is_same(edited, right):
                        return True
        return False

    def _answer(self, patch: dict[str, Any] | None, script: str) -> Any:
        self._connection.allow(4 * CALL_SECONDS)
        return copy_of(self._session.ask("replay", patch, script, CALL_SECONDS))


def _varied(step: Request, vary: Callable[[Any], Any], positions: range) -> Request:
    if step.action != "call":
        return step
    function, args, kwargs = decode(step.arguments, {tag: partial(Parts, tag) for tag in NOT_DATA})
    values = [
        vary(each) if number in positions else each for number, each in enumerate([*args, *kwargs.values()])
    ]
    varied = [function, values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))]
    return replace(step, arguments=Encoder(str).encode(varied))


def _is_finite(answer: Any) -> bool:
    """Otherwise the varied input is outside what the function is meant for."""
    if isinstance(answer, list | tuple | dict):
        return all(map(_is_finite, answer.values() if isinstance(answer, dict) else answer))
    return (
        not isinstance(answer, float | np.ndarray)
        or np.asarray(answer).dtype.kind != "f"
        or bool(np.isfinite(answer).all())
    )
