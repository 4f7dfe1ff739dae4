"""The student's code as numbered lines, with the one that a result points at marked."""

from dataclasses import dataclass

from grader.model.result import CheckResult, Place

TAB_WIDTH = 4


@dataclass(frozen=True)
class ListedLine:
    # None where a result was stored without it, and it cannot be told.
    number: int | None
    indent: int
    code: str
    is_marked: bool


def listing(check: CheckResult) -> list[ListedLine]:
    """Without the indent that all the lines share, which a phone has no room for."""
    if not check.source:
        return []
    lines = check.source.split("\n")
    first, place = check.source_line, check.place
    matching = [index for index, line in enumerate(lines) if place and _is_at(line, place)]
    if place and not first and len(matching) == 1 and matching[0] < place.line:
        first = place.line - matching[0]
    marked = [index for index in matching if first and place and first + index == place.line]
    lines = [line.expandtabs(TAB_WIDTH).rstrip() for line in lines]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    shared = min((indent for indent, line in zip(indents, lines, strict=True) if line), default=0)
    return [
        ListedLine(
            first + index if first else None,
            max(indents[index] - shared, 0),
            line.lstrip(),
            index in marked and check.status != "passed",
        )
        for index, line in enumerate(lines)
    ]


def _is_at(line: str, place: Place) -> bool:
    is_cut = place.code.endswith("…")
    return line.strip().startswith(place.code[:-1]) if is_cut else line.strip() == place.code
