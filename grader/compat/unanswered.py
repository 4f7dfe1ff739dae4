"""Tell whether a student has left an answer that is graded by hand exactly as it was handed out."""

import re
from collections.abc import Sequence

from grader.code.solutions import nbgrader_metadata
from grader.files.notebooks import Cell

# Otter's versions put these in different cells.
NOT_OF_THE_QUESTION = re.compile(r"(?s)<!--\s*(?:BEGIN|END) QUESTION.*?-->|_Points:_ \S+|\s")
OTTERS_GAP = re.compile(r"Type your answer here|(?m:(^|=|return)\s*\.\.\.\s*(#.*)?$)")


def is_unanswered(handout: Sequence[Cell], positions: Sequence[int], cells: Sequence[Cell]) -> bool:
    """Return whether the item at `positions` in the handout has a gap, and `cells` hold it with nothing filled in.

    In doubt, as when the student has added a cell after it, the answer is False, so that a person looks.
    """
    item = [handout[at] for at in positions]
    if not any(nbgrader_metadata(each).get("solution") or OTTERS_GAP.search(each.source) for each in item):
        return False
    own = [each for each in cells if _text(each) or _id(each) or "END QUESTION" in each.source]
    if _id(item[-1]) and (starts := [at for at, each in enumerate(own) if _id(each) == _id(item[-1])]):
        wanted = [_text(item[-1])]
    else:
        wanted = list(filter(None, map(_text, handout[positions[0] : positions[-1] + 1])))
        starts = [at for at, each in enumerate(own) if wanted and _text(each) == wanted[0]]
    given = {"", *map(_text, handout)}
    ids = set(map(_id, handout)) - {_id(item[-1]), ""}

    def is_as_given(start: int) -> bool:
        end = start + len(wanted)
        is_closed = all(
            _text(each) in given or _id(each) in ids or "END QUESTION" in each.source
            for each in own[end : end + 1]
        )
        return is_closed and list(map(_text, own[start:end])) == wanted

    return bool(starts) and all(map(is_as_given, starts))


def _text(cell: Cell) -> str:
    return NOT_OF_THE_QUESTION.sub("", cell.source)


def _id(cell: Cell) -> str:
    return str(nbgrader_metadata(cell).get("grade_id") or "")
