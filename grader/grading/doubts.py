"""Flags lost points that may not be the student's fault: the confinement refused something, or it is other work."""

import re

from grader.assignment.catalogue import holds, is_evident
from grader.assignment.folder import Assignment
from grader.checks.work import Work
from grader.feedback.undefined_names import KEEP_THE_NAME
from grader.files.notebooks import code_of
from grader.model.messages import Message, text
from grader.model.result import Result, note

# How Python and its libraries report a denied file or call, and a network that is not there.
REFUSAL = re.compile(
    r"PermissionError|Permission denied|Operation not permitted|URLError|gaierror|Max retries exceeded|ConnectError"
)


def with_refusals(result: Result) -> Result:
    """Say so, to the student and to staff, if points were lost in a run that the confinement got in the way of."""
    lost = [check for check in result.checks if check.is_lost]
    if not lost:
        return result
    errors = [(each.text, each.place) for each in result.errors]
    errors += [(check.text, check.place) for check in lost if check.text]
    for error, place in errors:
        if any(REFUSAL.search(f"{each.name} {each.detail}") for each in error.failures):
            message = text(
                "The code runs with no network and no access outside its own folder. That may have cost points: {error}",
                error=error,
            )
            refused = note("confinement_refused", message, place)
            return result.changed(notes=[*result.notes, refused], flags=[*result.flags, refused])
    return result


def with_other_work(result: Result, assignment: Assignment, work: Work) -> Result:
    """Flag another homework, or another edition of this one."""
    if not any(check.status in ("failed", "missing") for check in result.checks):
        return result
    settings = assignment.settings
    code = "\n".join(code_of(source.cells) for source in work.sources)
    asked_for = (check.needs.global_names[0] for check in assignment.checks if check.needs)
    absent = [name for name in dict.fromkeys(asked_for) if name and not holds(code, name)]
    if absent and any(holds(code, words) for words in settings.other_editions):
        message = text(
            "This looks like another edition of the homework, with other tasks: it has no {names}.",
            names=", ".join(absent),
        )
        return _flagged(result, "other_edition", message)
    if settings.recognise and not is_evident(code, assignment) and not result.score:
        message = text(
            "This does not look like {assignment}. It may be another homework.", assignment=assignment.name
        )
        return _flagged(result, "other_homework", message)
    return result


def _flagged(result: Result, kind: str, message: Message) -> Result:
    """Add the flag, and replace any hint to rename something, which would not help here."""
    hint = text("Check that you handed in the right file, made from this course's current handout.")
    checks = [check.changed(hint=hint) if check.hint == KEEP_THE_NAME else check for check in result.checks]
    doubt = note(kind, message)
    return result.changed(checks=checks, notes=[*result.notes, doubt], flags=[*result.flags, doubt])
