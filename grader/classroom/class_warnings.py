"""What the teacher should know about a class as a whole."""

from collections.abc import Iterator, Sequence

from grader.classroom.register import Register
from grader.classroom.review import Review
from grader.classroom.taste import questions_of_taste
from grader.model.messages import Message, joined, text
from grader.model.result import Result


def class_warnings(rows: Sequence[Result], register: Register, review: Review) -> Iterator[Message]:
    if register.last_run and (nobodys := register.last_run.nobodys):
        files = joined((text("{file}", file=path) for path in nobodys), ", ")
        yield text("Files that are nobody's ({count}): {files}", count=len(nobodys), files=files)
    yield from review.decisions.warnings
    untimed = sum(bool(row.files) and not row.submitted_at for row in rows)
    if review.assignment.settings.late and untimed:
        yield text("No late rule was applied to {count} submissions whose time is unknown.", count=untimed)
    if inside := {check.id: None for row in rows for check in row.checks if check.ran_inside}:
        yield text("These tests ran inside students' own processes: {tests}.", tests=", ".join(inside))
    yield from questions_of_taste(rows)
