"""Show how far a class run has come, and whose work it is waiting for."""

import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from grader.classroom.schedule import LONG_SECONDS
from grader.model.messages import shortened
from grader.output.view import log_safe

if TYPE_CHECKING:
    from rich.progress import Progress

REDRAW_SECONDS, PLAIN_LINE_SECONDS = 0.1, 5
# Between plain lines while nothing finishes.
REMINDER_SECONDS = 60
MOST_NAMES = 3


class ProgressDisplay:
    """A bar in a terminal, and plain lines in a pipe. It starts no thread, so that workers can be forked.

    Example::

        with closing(ProgressDisplay("done")) as display:
            display.update(3, 10)
    """

    def __init__(self, word: str) -> None:
        self._word = word
        self._started = self._shown = time.monotonic()
        self._done = self._total = 0
        self._bar = _bar(word) if sys.stderr.isatty() else None

    def update(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        self._show(0 if done in (0, total) else PLAIN_LINE_SECONDS)

    def running(self, seconds: Mapping[str, float]) -> None:
        """Name the students whose work has been running for long."""
        slow = sorted((name for name in seconds if seconds[name] >= LONG_SECONDS), key=lambda n: -seconds[n])
        names = [f"{shortened(' '.join(name.split()), 30)} ({_duration(seconds[name])})" for name in slow]
        more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
        if names:
            self._show(REMINDER_SECONDS, log_safe(f"Still running: {', '.join(names[:MOST_NAMES])}{more}"))

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _show(self, pause: float, remark: str = "") -> None:
        """Show the progress, unless it was shown less than `pause` seconds ago."""
        now, done, total = time.monotonic(), self._done, self._total
        if self._bar:
            self._bar.start()
            self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=remark)
        if now - self._shown < (min(pause, REDRAW_SECONDS) if self._bar else pause):
            return
        self._shown = now
        if self._bar:
            self._bar.refresh()
            return
        line = f"{done}/{total} {self._word}"
        if remark:
            line += f". {remark}"
        elif 0 < done < total:
            line += f", about {(now - self._started) * (total - done) / done:.0f} s left"
        print(line, file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _bar(word: str) -> "Progress":
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        *(rich.BarColumn(), rich.MofNCompleteColumn(), word, rich.TimeRemainingColumn(), "left"),
        rich.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        speed_estimate_period=600,
    )
    bar.add_task("", total=None)
    return bar
