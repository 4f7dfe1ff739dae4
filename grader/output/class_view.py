"""Summarise a class for its staff: the scores, the pass rates, the common mistakes, and each student's badges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from grader.assignment.folder import Assignment
from grader.classroom.adjustments import CLASS_NOTES
from grader.derive.checks.leniency import NOTE_PREFIX
from grader.model.messages import Message, as_message, text
from grader.model.result import Repair, Result

HISTOGRAM_STEPS = 10
# These notes tell how the work was graded, and name no mistake in it.
ABOUT_GRADING = {
    *("limit", "output_limit", "ran_on_cpu", "not_run", "reproduction", "practice_metric", "several_files"),
    *("several_definitions", *CLASS_NOTES),
}
BADGES = {
    "absent": text("absent"),
    "invalid": text("invalid"),
    "late": text("late"),
    "held": text("held"),
}


@dataclass
class CommonMistake:
    id: str
    example: Message
    # The checks in which it was made, as an ordered set. A mistake from a note has none.
    checks: dict[str, None] = field(default_factory=dict)
    # Each with the edit that makes the check pass, if one was found.
    students: dict[str, Repair | None] = field(default_factory=dict)


def histogram(rows: Sequence[Result]) -> list[tuple[str, int]]:
    """Return the lowest score of each bin, as text, with the number of students in it."""
    top = max((row.max_score for row in rows), default=0)
    step = 1 if 1 < top <= 2 * HISTOGRAM_STEPS else top / HISTOGRAM_STEPS
    counts = [0] * (int(top / step + 1e-9) + 1 if top else 0)
    for row in rows if top else ():
        counts[min(int(row.score / step + 1e-9), len(counts) - 1)] += 1
    return [(f"{number * step:g}", count) for number, count in enumerate(counts)]


def pass_rates(assignment: Assignment, rows: Sequence[Result]) -> list[tuple[str, int, int]]:
    """Return (check, passed, scored) for each check, after overrides. Absentees are not counted."""
    passes: dict[str, list[bool]] = {check_id: [] for check_id in assignment.points}
    for check in (check for row in rows if not row.is_absent for check in row.checks):
        if not check.is_pending:
            passes.setdefault(check.id, []).append(check.final_status == "passed")
    return [(check_id, sum(own), len(own)) for check_id, own in passes.items()]


def common_mistakes(rows: Sequence[Result]) -> list[CommonMistake]:
    """Return the mistakes, commonest first. One that shows in several checks is still one mistake."""
    found: dict[str, CommonMistake] = {}
    for row in rows:
        for name, example, check, repair in mistakes_of(row):
            mistake = found.setdefault(name, CommonMistake(name, example))
            mistake.example = _in_common(mistake.example, example)
            mistake.checks |= {check: None} if check else {}
            mistake.students[row.student] = mistake.students.get(row.student) or repair
    return sorted(found.values(), key=lambda each: -len(each.students))


def _in_common(message: Message, other: Message) -> Message:
    """Return a message with "…" for each value that another student's does not share."""
    params = dict(message.params)
    for name, own in message.params.items():
        theirs = other.params.get(name)
        if isinstance(own, Message):
            params[name] = _in_common(own, theirs if isinstance(theirs, Message) else Message(""))
        elif isinstance(own, list):
            parts = theirs if isinstance(theirs, list) else [other]
            params[name] = [_in_common(each, parts[min(at, len(parts) - 1)]) for at, each in enumerate(own)]
        elif own != theirs and name != "separator":
            params[name] = "…"
    return Message(message.id, params)


def mistakes_of(row: Result) -> Iterator[tuple[str, Message, str, Repair | None]]:
    """Yield (id, message, check, repair) for each mistake in a result."""
    for check in row.checks:
        if check.mistake and check.cause != "question":
            yield check.mistake, as_message(check.text or check.message), check.id, check.repair
    for note in row.notes:
        if note.id not in ABOUT_GRADING and not note.id.startswith(NOTE_PREFIX):
            yield note.id, note.text, "", None


def badges(row: Result) -> list[str]:
    """Return the keys of BADGES that apply. Each is a reason for a low or a blank score."""
    flags = {flag.id for flag in row.flags}
    applies = {
        "absent": row.is_absent,
        "invalid": not row.is_absent and bool(flags & {"nothing_graded", "lost_to_form"}),
        "late": bool(row.late_penalty) or "marked_late" in flags,
        "held": row.held,
    }
    return [name for name, is_so in applies.items() if is_so]
