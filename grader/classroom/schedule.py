"""Feed submissions to a pool a few at a time, so that memory stays flat however large the class."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from grader.classroom.pools import Pool
from grader.grading.job import Submission, Terms
from grader.grading.submission import failed_to_grade
from grader.model.result import Result

MOST_TRIES = 3
RECOUNT_SECONDS = 5


@dataclass
class Job:
    submission: Submission
    when_done: Callable[[Result], None]
    tries: int = 0


class Scheduler(ExitStack):
    """Opens its pool at the first submission, so that a run with nothing to grade starts nothing."""

    def __init__(self, open_pool: Callable[[], AbstractContextManager[Pool]], terms: Terms) -> None:
        super().__init__()
        self._open_pool = open_pool
        self._terms = terms
        self._pool: Pool | None = None
        self._running: dict[Future[Result], Job] = {}
        self._width, self._counted_at = 0, float("-inf")

    def add(self, submission: Submission, when_done: Callable[[Result], None]) -> None:
        self._submit(Job(submission, when_done))
        while len(self._running) >= 2 * self._current_width():
            self._collect()

    def finish(self) -> None:
        while self._running:
            self._collect()

    def _current_width(self) -> int:
        """Workers may join a cluster while it runs."""
        if self._pool and time.monotonic() - self._counted_at > RECOUNT_SECONDS:
            self._width, self._counted_at = self._pool.width(), time.monotonic()
        return self._width

    def _submit(self, job: Job) -> None:
        job.tries += 1
        self._pool = self._pool or self.enter_context(self._open_pool())
        try:
            future = self._pool.submit(job.submission)
        except BrokenExecutor:
            self.close()
            self._pool = self.enter_context(self._open_pool())
            future = self._pool.submit(job.submission)
        self._running[future] = job

    def _collect(self) -> None:
        for future in wait(self._running, RECOUNT_SECONDS, FIRST_COMPLETED).done:
            job = self._running.pop(future)
            try:
                result = future.result()
            except Exception as error:
                # A worker died. That is never the student's fault, since their code cannot reach one.
                if job.tries < MOST_TRIES:
                    self._submit(job)
                    continue
                result = failed_to_grade(job.submission, self._terms, error)
            job.when_done(result)
