"""Feed submissions to a pool a few at a time, so that memory stays flat however large the class."""

import itertools
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass

import msgspec

from grader.classroom.people import Person
from grader.classroom.pools import Pool
from grader.classroom.store import Store
from grader.grading.grader import Grader
from grader.model.result import Result
from grader.model.submission import Submission

FILE_NAME = ".seconds.json"
# Shorter times are not worth storing or showing.
LONG_SECONDS = 10
# Searches for parameters, in scikit-learn, Optuna, Hyperopt and CatBoost.
SEARCHES = (b"SearchCV(", b".optimize(", b"fmin(", b"_search(")
SECONDS_FOR_A_SEARCH = 60
# How often a submission is tried if its worker dies.
MOST_TRIES = 3
RECOUNT_SECONDS = 5
# Called every few seconds with how long each student's submission has been in grading.
OnRunning = Callable[[Mapping[str, float]], None]


class Durations:
    """How long the slow submissions took in earlier runs, by student. This decides only the order of grading.

    Example::

        longest_first = sorted(people, key=Durations(store).expected, reverse=True)
    """

    def __init__(self, store: Store) -> None:
        self._store, self._path = store, store.folder / FILE_NAME
        self._seconds: dict[str, int] = {}
        with suppress(OSError, ValueError):
            self._seconds = msgspec.json.decode(self._path.read_bytes(), type=dict[str, int])

    def expected(self, person: Person) -> float:
        """Return the seconds that a student's work took last time or, if it is new, that its code suggests."""
        known = self._seconds.get(person.label, 0)
        work = person.senders[0].attempts[-1] if person.senders and person.senders[0].attempts else None
        if not work or work.main not in work.files:
            return known
        code, result = self._store.kept_path(work.files[work.main]), self._store.result_path(person.label)
        with suppress(OSError):
            if not result.exists() or result.stat().st_mtime < code.stat().st_mtime:
                return max(known, SECONDS_FOR_A_SEARCH * sum(map(code.read_bytes().count, SEARCHES)))
        return known

    def note(self, student: str, seconds: float) -> None:
        if seconds >= LONG_SECONDS:
            self._seconds[student] = round(seconds)
        elif self._seconds.pop(student, None) is None:
            return
        self._store.write(self._path, msgspec.json.encode(self._seconds))


@dataclass
class Pending:
    """A submission that is in the pool."""

    submission: Submission
    when_done: Callable[[Result], None]
    scored: Result | None
    tries: int = 0
    started: float | None = None


class Scheduler(ExitStack):
    """Hands submissions to a pool, and retries those whose worker or kernel was killed.

    The pool opens at the first submission, so that a run with nothing to grade starts nothing.
    """

    def __init__(
        self,
        open_pool: Callable[[], AbstractContextManager[Pool]],
        grader: Grader,
        on_running: OnRunning = lambda seconds: None,
        on_timed: Callable[[str, float], None] = lambda student, seconds: None,
    ) -> None:
        super().__init__()
        self._on_running, self._on_timed = on_running, on_timed
        self._open_pool = open_pool
        self._grader = grader
        self._pool: Pool | None = None
        self._running: dict[Future[Result], Pending] = {}
        self._width, self._counted_at = 0, float("-inf")

    def add(
        self, submission: Submission, when_done: Callable[[Result], None], scored: Result | None = None
    ) -> None:
        """Queue a submission, and wait while the pool is full.

        With `scored`, the submission is not graded but searched for the lines to fix.
        """
        self._submit(Pending(submission, when_done, scored))
        while len(self._running) >= 2 * self._current_width():
            self._collect()

    def finish(self) -> None:
        while self._running:
            self._collect()

    def _current_width(self) -> int:
        """Return the pool's width. It is counted again now and then, as workers may join a cluster."""
        if self._pool and time.monotonic() - self._counted_at > RECOUNT_SECONDS:
            self._width, self._counted_at = self._pool.width(), time.monotonic()
        return self._width

    def _submit(self, pending: Pending) -> None:
        pending.tries, pending.started = pending.tries + 1, None
        self._pool = self._pool or self.enter_context(self._open_pool())
        try:
            future = self._pool.submit(pending.submission, pending.scored)
        except BrokenExecutor:
            self.close()
            self._pool = self.enter_context(self._open_pool())
            future = self._pool.submit(pending.submission, pending.scored)
        self._running[future] = pending
        self._seconds_so_far()

    def _seconds_so_far(self) -> dict[str, float]:
        """Return how long each submission has been running. A pool starts its tasks in order."""
        now, seconds = time.monotonic(), {}
        for pending in itertools.islice(self._running.values(), self._current_width()):
            pending.started = pending.started or now
            seconds[pending.submission.student] = now - pending.started
        return seconds

    def _collect(self) -> None:
        """Wait a few seconds for results, and pass each to its callback or submit it again."""
        seconds = self._seconds_so_far()
        if not any(each.scored for each in self._running.values()):
            self._on_running(seconds)
        for future in wait(self._running, RECOUNT_SECONDS, FIRST_COMPLETED).done:
            pending = self._running.pop(future)
            try:
                result = future.result()
            except Exception as error:
                # A worker died. That is never the student's fault, since their code cannot reach one.
                if pending.tries < MOST_TRIES:
                    self._submit(pending)
                    continue
                result = pending.scored or self._grader.failed(pending.submission, error)
            if pending.tries == 1 and not pending.scored and result.may_have_been_killed:
                self._submit(pending)
                continue
            if not pending.scored:
                self._on_timed(
                    pending.submission.student, time.monotonic() - (pending.started or time.monotonic())
                )
            pending.when_done(result)
