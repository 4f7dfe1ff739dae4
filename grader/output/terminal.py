"""What `grade` prints: the report of one submission, and the summary of a class."""

import shlex
from itertools import islice

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from grader.classroom.class_result import ClassResult, is_unmatched
from grader.classroom.concerns import attention
from grader.model.messages import ENGLISH, Translator, shortened
from grader.model.result import Result
from grader.output import view
from grader.output.view import log_safe

SYMBOLS = {
    "passed": ("✓", "green"),
    "partial": ("~", "yellow"),
    "failed": ("✗", "red"),
    "missing": ("✗", "red"),
    "unscored": ("?", "cyan"),
}
MOST_LINES = 15
# The class's page shows each warning in full.
LONGEST_WARNING = 600
LONGEST_QUESTION = 200


def print_report(result: Result, _: Translator, console: Console | None = None) -> None:
    console = console or Console(highlight=False)

    def indented(content: Text) -> None:
        # A pipe gets whole lines, which a search can find.
        if console.is_terminal:
            console.print(Padding(content, (0, 0, 0, 4), expand=False))
        else:
            console.print(
                "    " + content.plain.replace("\n", "\n    "), markup=False, emoji=False, soft_wrap=True
            )

    def show_place(where: str, line: str) -> None:
        if where:
            indented(Text.assemble((f"{log_safe(where)}:", "dim"), (f"\n    {log_safe(line)}", "cyan")))

    console.print(
        Text(log_safe(f"{', '.join(result.files)} · {result.assignment}"), "bold"), end="\n\n", soft_wrap=True
    )
    items = view.items(result, _)
    width = max((len(item.id) for item in items), default=0)
    for item in items:
        symbol, colour = SYMBOLS[item.status]
        heading = Text.assemble(
            (f"{symbol} {item.id:<{width}}  {item.points:>5}", colour), (f"  {item.title}", "dim")
        )
        console.print(heading, soft_wrap=True)
        for sentence in filter(None, [item.teacher_comment, item.message]):
            indented(Text(log_safe(sentence)))
        if item.status != "passed":
            show_place(item.where, item.line)
        if item.hint:
            indented(Text(log_safe(_("Hint: {hint}", hint=item.hint)), "italic"))
    if result.notes:
        console.print(Text("\n" + _("Notes, which change no points:"), "bold"))
    for remark in view.remarks(result.notes, _):
        indented(Text("• " + log_safe(remark.message)))
        show_place(remark.where and f"  {remark.where}", remark.line)
    console.print(Text("\n" + view.total(result, _), "bold"), soft_wrap=True)


def print_lines_to_fix(result: Result, _: Translator, console: Console | None = None) -> None:
    """Print the lines to fix. They follow the report, as the search starts once the scores are shown."""
    console = console or Console(highlight=False)
    found = [item for item in view.items(result, _) if item.repair]
    if found:
        console.print(Text("\n" + _("Where to look:"), "bold"))
    for item in found:
        place = Text.assemble(
            (item.id, "red"), (f", {log_safe(item.where)}:", "dim"), (f"\n    {log_safe(item.line)}", "cyan")
        )
        console.print(place, soft_wrap=True)
        console.print(Text(f"    {item.repair}"), soft_wrap=True)


def print_summary(graded: ClassResult) -> None:
    """Print a class's mean, the scores that changed, who needs attention, and where the files are."""

    def say(line: str) -> None:
        print(log_safe(line.replace("\n", " ")), flush=True)

    if graded.alarm:
        say(str(graded.alarm))
    rows = graded.rows
    final = [row.score for row in rows if row.final and not row.excused]
    students, submissions = _count_of(len(rows), "student"), _count_of(graded.graded, "submission")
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
    flagged = [f"  {row.student}: {ENGLISH(reasons[0])}" for row, reasons in reasons_of if reasons]
    if flagged:
        say(
            f"Need attention: {len(flagged)}"
            + (f", of whom the first {MOST_LINES}" if len(flagged) > MOST_LINES else "")
        )
    for line in islice(flagged, MOST_LINES):
        say(line)
    if questions := graded.questions:
        say(
            f'Questions: {len(questions)}. Answer each with "accept" or "reject", in the review or in tasks.toml.'
        )
    for question in islice(questions, MOST_LINES):
        say(f"  {shortened(str(question.summary), LONGEST_QUESTION)}")
    if flagged or questions:
        say(f"To settle these, run: grade review {shlex.quote(str(graded.store.folder))}")
    for warning in graded.warnings:
        say(f"Warning: {shortened(str(warning), LONGEST_WARNING)}")
    say(
        f"Open {graded.store.folder / 'index.html'}. The gradebook is {graded.store.folder / 'gradebook.csv'}."
    )


def _count_of(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
