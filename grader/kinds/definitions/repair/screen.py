"""Repeat a failing call under one edit after another, in one kernel."""

import json
import time
from dataclasses import dataclass
from typing import Any

from grader.checking.comparison import Comparison
from grader.checking.connection import KernelConnection
from grader.checking.mistakes import Mistake
from grader.checking.snippets import Failure
from grader.checking.values import copy_of, handle_of
from grader.formats.code.edits import Edit
from grader.kinds.definitions.repair.functions import Function
from grader.model.errors import AssignmentError

# An edited call may take this many times as long as the student's own, within these bounds.
SLOWDOWN, LEAST_SECONDS, MOST_SECONDS = 5, 0.02, 0.5
ROUGHLY = Comparison(tolerance=1e-3, labels_optional=True)


@dataclass(frozen=True)
class Answer:
    # The same for two edits that answer alike.
    key: str
    is_expected: bool
    may_be_right: bool


class Screen:
    def __init__(self, failure: Failure, connection: KernelConnection) -> None:
        self._failure, self._connection, self._expected = failure, connection, failure.expected
        self._session = failure.session
        self._session.reconnect(connection)
        self._script = json.dumps(self._session.transcript.script(failure.steps, failure.path))
        self._seconds, self._own_key, self._count = MOST_SECONDS, "", 0
        started = time.monotonic()
        own = self._answer(None)
        self._seconds = min(max(SLOWDOWN * (time.monotonic() - started), LEAST_SECONDS), MOST_SECONDS)
        if own is None:
            # It may have looped for ever, which tells nothing of how long it should take.
            self._seconds = min(self._seconds, 5 * LEAST_SECONDS)
        elif own.is_expected:
            # The call alone is right, so the check has seen something that this cannot.
            self._expected = None
        else:
            self._own_key = own.key

    @property
    def is_alive(self) -> bool:
        return self._connection.is_alive

    @property
    def has_example(self) -> bool:
        return self._expected is not None and self._expected.is_same is None

    def answer(self, function: Function, edit: Edit) -> Answer | None:
        """None if the edited code fails, or answers as before."""
        answer = self._answer(function.patch(edit, self._connection))
        return answer if answer and answer.key != self._own_key else None

    def _answer(self, patch: dict[str, Any] | None) -> Answer | None:
        self._connection.allow(2 * self._seconds + 0.2)
        expected = self._expected
        try:
            reply = self._session.ask("replay", patch, self._script, self._seconds)
            match copy_of(reply):
                case [value]:
                    is_expected = expected and (expected.is_same or ROUGHLY.is_same)(value, expected.value)
                case _:
                    return None
        except (Mistake, AssignmentError):
            return None
        self._count += 1
        # A call that answers None may still have changed something.
        key = str(self._count) if value is None and not self._failure.path else repr(handle_of(reply).encoded)
        return Answer(key, bool(is_expected), may_be_right=expected is None or expected.is_same is None)
