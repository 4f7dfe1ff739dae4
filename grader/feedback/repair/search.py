"""Try edits until one makes the check pass, or the time is up.

Most edits are ruled out in about a millisecond, by repeating only the call that failed. That decides nothing but
what is worth a closer look: an edit counts once the whole check has passed with it, on two sets of inputs.
"""

import itertools
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, replace

from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.verdict import Subject
from grader.checks.mistakes import Crash
from grader.checks.session import Session
from grader.code.edits import Edit
from grader.feedback.failure import FailedCall
from grader.feedback.repair.candidates import Candidates
from grader.feedback.repair.functions import Definitions, Function
from grader.feedback.repair.quick_trial import QuickTrial

LONGEST_FUNCTION, MOST_CANDIDATES = 20_000, 20_000
# What an edit costs more for each call between it and the judged function, and less on a line that crashed.
HELPER_COST, CRASH_LINE_BONUS = 2, 3
# A guess is an edit whose answer is new, and not known to be right. This many are gathered at a time.
GUESSES_AT_ONCE = 8
# Where the expected value is only an example, guesses wait until this share of the time has gone.
GUESSES_START = 0.6


@dataclass(frozen=True, slots=True)
class CandidateEdit:
    function: Function
    edit: Edit
    # Its index among all of a search's candidates, which is the same for the same code.
    position: int


class Search:
    """One search through the edits of `subject`. Waiting for a busy processor takes none of its `seconds`."""

    def __init__(self, attempt: Attempt, subject: Subject, crash: Crash | None, seconds: float) -> None:
        self._subject, self._attempt = subject, attempt
        self._seconds, self._started = seconds, self._attempt.work.seconds
        self._pending = deque(self._candidates(crash))
        self._guesses = deque[CandidateEdit]()
        self._answers: set[str] = set()
        self._has_example = False

    def run(self, first: int | None = None) -> CandidateEdit | None:
        """Return an edit that makes the check pass, or None. Begin with the one at position `first`."""
        if first is not None and first < len(self._pending) and self._is_repair(self._pending[first]):
            return self._pending[first]
        while (self._pending or self._guesses) and self._share_spent < 1:
            candidate = self._guesses.popleft() if self._should_guess else self._next_promising()
            if candidate and self._is_repair(candidate):
                return candidate
        return None

    @property
    def _share_spent(self) -> float:
        return (self._attempt.work.seconds - self._started) / self._seconds

    @property
    def _should_guess(self) -> bool:
        may_wait = self._pending and self._has_example and self._share_spent < GUESSES_START
        return bool(self._guesses) and not may_wait

    def _next_promising(self) -> CandidateEdit | None:
        """Return the next edit that gives the expected answer. Stop if guesses are due or the kernel dies."""
        with ExitStack() as kernel, ExitStack() as references:
            connection, _ = kernel.enter_context(self._attempt.connected())
            session = Session(lambda: connection, self._subject.place)
            failure = FailedCall.of(self._attempt.error_in(session, references), session)
            if failure is None:
                self._guesses += self._pending
                self._pending.clear()
                return None
            failure = self._attempt.with_expected(failure)
            if not connection.is_alive:
                # The call had to be stopped, so it is repeated in a new kernel.
                kernel.close()
                connection, _ = kernel.enter_context(self._attempt.connected())
            return self._next_promising_in(QuickTrial(failure, connection))

    def _next_promising_in(self, trial: QuickTrial) -> CandidateEdit | None:
        """Go through the pending edits, and put those that only may be right aside as guesses."""
        self._has_example = trial.has_example
        while self._pending and self._share_spent < 1:
            candidate = self._pending.popleft()
            answer = trial.answer(candidate.function, candidate.edit)
            if answer and answer.is_expected:
                return candidate
            if answer and answer.may_be_right and answer.key not in self._answers:
                self._answers.add(answer.key)
                self._guesses.append(candidate)
            if not trial.is_alive or (len(self._guesses) >= GUESSES_AT_ONCE and self._should_guess):
                break
        return None

    def _is_repair(self, candidate: CandidateEdit) -> bool:
        """Whether the whole check passes with the edit, on two seeds."""
        return self._passes(candidate, 0) and self._passes(candidate, 1)

    def _passes(self, candidate: CandidateEdit, seed_shift: int) -> bool:
        attempt = replace(self._attempt, seed_shift=seed_shift)
        with attempt.connected() as (connection, _), ExitStack() as references:
            session = Session(lambda: connection, self._subject.place)
            try:
                session.ask("edit", candidate.function.patch(candidate.edit, connection))
            except Crash:
                return False
            return attempt.error_in(session, references) is None

    def _candidates(self, crash: Crash | None) -> list[CandidateEdit]:
        """List the edits of the judged function and its helpers, the likeliest first."""
        attempt, work = self._attempt, self._attempt.work
        modules = [statement for module in work.spec.modules for statement in module.statements]
        definitions = Definitions([*modules, *(attempt.plan or attempt.source).statements])
        lent = attempt.check.declared.working if attempt.lends_helpers else ()
        frames = crash.fault.error.frames if crash and crash.fault.error else []
        crashed = {(name, line) for _, line, name in frames}
        scored: list[tuple[float, Function, Edit]] = []
        for function, distance in definitions.reached_from([self._subject.name], {*work.passed, *lent}):
            if len(function.source) <= LONGEST_FUNCTION and len(scored) < MOST_CANDIDATES:
                for cost, edit in itertools.islice(Candidates(function, definitions), MOST_CANDIDATES):
                    bonus = CRASH_LINE_BONUS * ((function.node.name, edit.line) in crashed)
                    scored.append((cost + HELPER_COST * distance - bonus, function, edit))
        scored.sort(key=lambda each: (each[0], -each[2].line))
        return [
            CandidateEdit(function, edit, position) for position, (_, function, edit) in enumerate(scored)
        ]
