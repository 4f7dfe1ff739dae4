"""The summary that a class run prints."""

import shlex
from itertools import islice

from grader.classroom.concerns import attention
from grader.classroom.results import ClassResult, is_unmatched
from grader.model.messages import ENGLISH, shortened
from grader.output.view import log_safe

MOST_LINES = 15
# The class's page has the whole of it.
LONGEST_WARNING = 600


def print_summary(graded: ClassResult) -> None:
    def say(line: str) -> None:
        print(log_safe(line.replace("\n", " ")), flush=True)

    if graded.alarm:
        say(str(graded.alarm))
    rows = graded.rows
    final = [row.score for row in rows if row.final]
    students, submissions = _counted(len(rows), "student"), _counted(graded.graded, "submission")
    say(f"{graded.assignment.name}: {students}, {submissions} graded in this run.")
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
    if needy:
        say(f"To settle these, run: grade review {shlex.quote(str(graded.store.folder))}")
    for warning in graded.warnings:
        say(f"Warning: {shortened(str(warning), LONGEST_WARNING)}")
    say(
        f"Open {graded.store.folder / 'index.html'}. The gradebook is {graded.store.folder / 'gradebook.csv'}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
