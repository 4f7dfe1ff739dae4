"""Asks the teacher once, for the whole class, about each difference that derived checks accepted as a matter of taste."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from grader.derive.checks.settings import FILE_NAME, NOTE_PREFIX
from grader.model.messages import Message, text
from grader.model.result import Note, Result


def questions_of_taste(rows: Sequence[Result]) -> Iterator[Message]:
    by_matter: dict[str, list[tuple[str, Note]]] = defaultdict(list)
    for row in sorted(rows, key=lambda each: each.student):
        for note in (each for each in row.notes if each.id.startswith(NOTE_PREFIX)):
            by_matter[note.id.removeprefix(NOTE_PREFIX)].append((row.student, note))
    for matter, found in sorted(by_matter.items()):
        student, first = found[0]
        yield text(
            "A matter of taste was accepted in {tasks} (students: {count}). For {student}: {difference} {advice}",
            advice=text(
                'To settle it for everyone, set {matter} to "accept" or "reject" in {file}.',
                matter=matter,
                file=FILE_NAME,
            ),
            tasks=", ".join(sorted({str(note.text.params["task"]) for _, note in found})),
            count=len({name for name, _ in found}),
            student=student,
            difference=first.text.params["difference"],
        )
