"""Asks the teacher once, for the whole class, about each difference that derived checks accepted as a matter of taste."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from grader.kinds.derived.settings import FILE_NAME, NOTE_PREFIX
from grader.model.messages import Message, text
from grader.model.result import Note


def questions_of_taste(notes: Mapping[str, Sequence[Note]]) -> Iterator[Message]:
    """`notes` are each student's notes about such differences."""
    by_matter: dict[str, list[tuple[str, Note]]] = defaultdict(list)
    for student in sorted(notes):
        for note in notes[student]:
            by_matter[note.id.removeprefix(NOTE_PREFIX)].append((student, note))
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
