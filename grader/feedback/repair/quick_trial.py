"""Repeat a failing call under one edit after another, in one kernel."""

import ast
import hashlib
import json
import time
from dataclasses import dataclass
from typing import Any

from grader.checks.comparison import Comparison
from grader.checks.connection import KernelConnection
from grader.checks.mistakes import Mistake
from grader.checks.values import Value, copy_of, handle_of
from grader.code.edits import Edit
from grader.feedback.failure import FailedCall
from grader.feedback.repair.functions import Function
from grader.model.errors import AssignmentError

# An edited call may take this many times as long as the student's own, within these bounds.
SLOWDOWN, LEAST_SECONDS, MOST_SECONDS = 5, 0.02, 0.5
ROUGHLY = Comparison(tolerance=1e-3, labels_optional=True)


@dataclass(frozen=True)
class TrialAnswer:
    """How the failing call answers under one edit."""

    # The same for two edits that answer alike.
    key: str
    is_expected: bool
    # True where the expected value is unknown, or is only an example.
    may_be_right: bool


class QuickTrial:
    """Repeats the failing call alone, which rules out most edits far sooner than the whole check would."""

    def __init__(self, failure: FailedCall, connection: KernelConnection) -> None:
        self._failure, self._connection, self._expected = failure, connection, failure.expected
        self._session = failure.session
        self._session.reconnect(connection)
        self._script = json.dumps(self._session.transcript.script(failure.steps, failure.path))
        self._seconds, self._own_key, self._count = MOST_SECONDS, "", 0
        self._is_expected: dict[str, bool] = {}
        self._lines_run: set[tuple[int, int]] = set()
        self._lines_not_run: dict[Function, set[int]] = {}
        self._run_unedited()

    def _run_unedited(self) -> None:
        """Learn how long the student's own code takes, what it answers, and which of its lines run."""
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
        if not (own and own.is_expected):
            self._lines_run = self._trace()

    @property
    def is_alive(self) -> bool:
        return self._connection.is_alive

    @property
    def has_example(self) -> bool:
        """Whether the expected value is only one of the right answers."""
        return self._expected is not None and self._expected.is_same is None

    def answer(self, function: Function, edit: Edit) -> TrialAnswer | None:
        """Return the answer under this edit, or None if the edited code fails or answers as before."""
        if self._is_never_run(function, edit):
            return None
        answer = self._answer(function.patch(edit, self._connection))
        return answer if answer and answer.key != self._own_key else None

    def _is_never_run(self, function: Function, edit: Edit) -> bool:
        """Whether the edit changes only expressions that the call never reaches, such as those after a crash.

        A whole statement is never ruled out, since it may matter by the names that it binds.
        """
        if self._lines_run and function not in self._lines_not_run:
            cell = self._connection.number_of(function.statement.cell)
            ran = {line for where, line in self._lines_run if where == cell}
            self._lines_not_run[function] = function.lines_of_statements_without(ran)
        not_run = self._lines_not_run.get(function, ())
        return all(isinstance(old, ast.expr) and old.lineno in not_run for old, _ in edit.replacements)

    def _trace(self) -> set[tuple[int, int]]:
        """Return the cell and number of each line that the call runs, or an empty set if that is not known."""
        try:
            return set(copy_of(self._ask("trace")))
        except (Mistake, AssignmentError, TypeError):
            return set()

    def _ask(self, action: str, *arguments: object) -> Value:
        self._connection.allow(2 * self._seconds + 0.2)
        return self._session.ask(action, *arguments, self._script, self._seconds)

    def _answer(self, patch: dict[str, Any] | None) -> TrialAnswer | None:
        """Repeat the call with `patch` applied. Return None if it fails."""
        expected = self._expected
        try:
            reply = self._ask("replay", patch)
            match copy_of(reply):
                case [value]:
                    key = hashlib.sha256(repr(handle_of(reply).encoded).encode()).hexdigest()
                case _:
                    return None
            # Most edits give one of a few answers.
            if expected and key not in self._is_expected:
                self._is_expected[key] = (expected.is_same or ROUGHLY.is_same)(value, expected.value)
        except (Mistake, AssignmentError):
            return None
        is_expected = bool(expected and self._is_expected[key])
        self._count += 1
        # A call that answers None may still have changed something.
        key = str(self._count) if value is None and not self._failure.path else key
        return TrialAnswer(key, is_expected, may_be_right=expected is None or expected.is_same is None)
