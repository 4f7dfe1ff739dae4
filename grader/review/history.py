"""Say what a decision did, for the history and for Undo."""

from collections.abc import Iterator

from grader.classroom.concerns import title_of
from grader.classroom.journal import (
    TOTAL,
    Change,
    Dismissal,
    Entry,
    Extension,
    Imported,
    Journal,
    Mark,
    Owners,
    RowValue,
    RubricItem,
    Ruling,
)
from grader.model.messages import Message, joined, text

MOST_NAMES = 3


def described(entry: Entry, journal: Journal) -> Message:
    """Describe a journal entry in one line."""
    change, subjects = entry.decisions[0], list(dict.fromkeys(each.key[0] for each in entry.decisions))
    who = joined((text("{student}", student=each) for each in subjects[:MOST_NAMES]), "; ")
    if len(subjects) > MOST_NAMES:
        who = text("{students} and {count} more", students=who, count=len(subjects) - MOST_NAMES)
    source = [text("from {file}", file=entry.source)] if entry.source else []
    return joined([who, *_outcome(change, journal), *source], " · ")


def _outcome(change: Change, journal: Journal) -> Iterator[Message]:
    """Yield the parts of that line that say what a change did."""
    match change.after or change.before:
        case Mark():
            yield text("The total") if change.key[1] == TOTAL else text("{name}", name=change.key[1])
            yield journal.described(change.after if isinstance(change.after, Mark) else Mark(), change.key)
        case Owners() | Extension():
            yield (
                journal.described(change.after, change.key)
                if isinstance(change.after, RowValue)
                else text("Removed")
            )
        case Imported():
            yield text("Kept, whatever {file} says", file=change.key[-1])
        case RubricItem(text=words, cost=cost):
            sentence = text("Rubric item: {name} (−{cost})", name=words, cost=cost)
            yield from [sentence] if change.after else [sentence, text("Removed")]
        case Dismissal():
            yield title_of(change.key[1])
            yield text("Dismissed") if change.after else text("Back in the queue")
        case Ruling(decision=decision):
            yield text("A difference from your solution")
            answer = text("Accepted") if decision == "accept" else text("Rejected")
            yield answer if change.after else text("Back in the queue")
        case _:
            yield text("Where the answer is looked for")
