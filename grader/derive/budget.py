"""The processor time that deriving may take, shared among its stages and tasks.

Limits on calls and sizes choose the cases, and are the same on any machine. A task whose time runs out gets no cases,
since some of them could pass a wrong answer that the rest would catch.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import psutil

from grader.code.statements import Statement

MINUTES = 2.0
# These seconds are for a budget of MINUTES. A stage also gets what the ones before it have left.
RECORDING_SECONDS, CHOOSING_SECONDS, TRYING_SECONDS = 35, 60, 10
# For one statement, and for one whose stage has run out of time.
STATEMENT_SECONDS, HURRIED_SECONDS = 12, 0.3
LEAST_TASK_SECONDS = 0.5
# Reading the clock goes through every process of the machine, so it is done only this often.
TICK_SECONDS = 0.25


class OutOfTime(Exception):
    """A task has used its share of the time before all its cases were tried."""


class Budget:
    """Counts the time of this process and its kernels. It is the `Pace` of the sandboxes that run the solution."""

    def __init__(self, minutes: float = MINUTES) -> None:
        self.scale = minutes / MINUTES
        # The ids of the tasks that have no cases, or fewer mutants, for lack of time.
        self.cut_short: set[str] = set()
        self._clock, self._read_at = _processor_seconds(), time.monotonic()
        self._stage_end = self._clock
        self._task_end = float("inf")
        self._task = ""
        self._stopped: set[tuple[str, int]] = set()

    @property
    def _now(self) -> float:
        if time.monotonic() > self._read_at + TICK_SECONDS:
            self._clock, self._read_at = _processor_seconds(), time.monotonic()
        return self._clock

    @property
    def stage_seconds_left(self) -> float:
        return self._stage_end - self._now

    def begin_stage(self, seconds: float) -> None:
        self._stage_end = max(self._stage_end, self._now) + seconds * self.scale

    def shared_among(self, tasks: Sequence[str]) -> Iterator[str]:
        """Yield each task in turn. Most need little, so each may take three times its equal share of what is left."""
        for done, task in enumerate(tasks):
            self._task, now = task, self._now
            share = self.stage_seconds_left * 3 / (len(tasks) - done + 2)
            self._task_end = now + max(share, LEAST_TASK_SECONDS * self.scale)
            yield task
        self._task_end = float("inf")

    def has_time(self) -> bool:
        """Return whether the current task may go on. If not, note that it was cut short."""
        if is_late := self._now > self._task_end:
            self.cut_short.add(self._task)
        return not is_late

    def seconds_for(self, statement: Statement) -> float:
        if _key(statement) in self._stopped:
            return 0
        return max(HURRIED_SECONDS, min(self.stage_seconds_left, self.scale * STATEMENT_SECONDS))

    def note_stopped(self, statement: Statement) -> None:
        self._stopped.add(_key(statement))

    def allow_again(self, statements: Iterable[Statement]) -> None:
        """Let these run once more, even if they have been stopped before."""
        self._stopped -= set(map(_key, statements))


def _key(statement: Statement) -> tuple[str, int]:
    return statement.cell.source, statement.line


def _processor_seconds() -> float:
    """Return the time of this process and all its descendants, those that have ended included."""
    seconds = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds
