"""What a class run prints: its progress, then a summary."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from grader.classroom.concerns import attention
from grader.classroom.results import ClassResult, is_unmatched
from grader.model.messages import ENGLISH, shortened
from grader.reports.view import log_safe

MOST_LINES = 15
# The class's page has the whole of it.
LONGEST_WARNING = 600
REDRAW_SECONDS, PLAIN_LINE_SECONDS = 0.1, 5


@contextmanager
def progress(word: str) -> Iterator[Callable[[int, int], None]]:
    """A bar in a terminal, and plain lines in a pipe. It starts no thread, so that workers can be forked."""
    started = shown = time.monotonic()
    bar = None
    if sys.stderr.isatty():
        from rich import progress as rich
        from rich.console import Console

        columns = (rich.BarColumn(), rich.MofNCompleteColumn(), word, rich.TimeRemainingColumn(), "left")
        bar = rich.Progress(
            *columns,
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            speed_estimate_period=600,
        )
        task = bar.add_task("", total=None)

    def update(done: int, total: int) -> None:
        nonlocal shown
        now = time.monotonic()
        if bar:
            bar.start()
            bar.update(task, completed=done, total=total)
        if done in (0, total) or now - shown > (REDRAW_SECONDS if bar else PLAIN_LINE_SECONDS):
            shown = now
            if bar:
                bar.refresh()
            else:
                left = (
                    f", about {(now - started) * (total - done) / done:.0f} s left"
                    if 0 < done < total
                    else ""
                )
                print(f"{done}/{total} {word}{left}", file=sys.stderr, flush=True)

    try:
        yield update
    finally:
        if bar:
            bar.stop()


def print_summary(graded: ClassResult) -> None:
    def say(line: str) -> None:
        print(log_safe(line.replace("\n", " ")), flush=True)

    if graded.alarm:
        say(str(graded.alarm))
    rows = graded.rows
    final = [row.score for row in rows if row.final]
    say(f"{graded.assignment.name}: {len(rows)} students, {graded.graded} submissions graded in this run.")
    if final:
        say(
            f"Final scores: {len(final)}, with a mean of {sum(final) / len(final):.2f} out of {rows[0].max_score}."
        )
    if graded.changes:
        say(f"Scores that changed: {len(graded.changes)}")
    for change in graded.changes:
        before, after = ("not final" if score is None else score for score in (change.before, change.after))
        say(f"  {change.student}: {before} -> {after}")
    in_order = sorted(rows, key=lambda row: (row.is_absent, not is_unmatched(row)))
    reasons_of = ((row, [each for each in attention(row) if each != graded.alarm]) for row in in_order)
    needy = [f"  {row.student}: {ENGLISH(reasons[0])}" for row, reasons in reasons_of if reasons]
    if needy:
        say(
            f"Need attention: {len(needy)}"
            + (f", of whom the first {MOST_LINES}" if len(needy) > MOST_LINES else "")
        )
    for line in islice(needy, MOST_LINES):
        say(line)
    for warning in graded.warnings:
        say(f"Warning: {shortened(str(warning), LONGEST_WARNING)}")
    say(
        f"Open {graded.store.folder / 'index.html'}. The gradebook is {graded.store.folder / 'gradebook.csv'}."
    )
