"""A few of the cells that are wrong, for a message."""

from collections.abc import Sequence

from grader.files.tables import Scalar
from grader.model.messages import Message, joined, shortened, text

EXAMPLES = 3


def some(values: Sequence[object]) -> Message:
    return _listed([text("{value}", value=value) for value in values[:EXAMPLES]], len(values))


def at_lines(found: Sequence[tuple[Scalar, int]]) -> Message:
    examples = [
        text("{value} on line {line}", value=shortened(str(value), 30) or "''", line=line)
        for value, line in found[:EXAMPLES]
    ]
    return _listed(examples, len(found))


def _listed(examples: list[Message], total: int) -> Message:
    listed = joined(examples, ", ")
    return (
        text("{examples} and {count} more", examples=listed, count=total - EXAMPLES)
        if total > EXAMPLES
        else listed
    )
