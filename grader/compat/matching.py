"""Find the teacher's cells in a student's notebook, whatever was deleted, copied or moved, with or without ids."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from grader.code.solutions import nbgrader_metadata
from grader.compat.worksheets import TeacherCell, Test
from grader.files.notebooks import Cell

LEAST_LIKENESS = 0.6
# Beyond this many pairs of cells, only ids and equal text are used.
MOST_PAIRS = 200_000


@dataclass(frozen=True)
class TestRun:
    test: Test
    # A second try counts only if it earns more.
    is_second_try: bool = False


Step = Cell | TestRun


class CellMatching:
    """`places` gives, for the index of a teacher's cell, the index of the student's that it has become."""

    def __init__(self, teachers: Sequence[TeacherCell], cells: Sequence[Cell]) -> None:
        self._teachers, self._cells = teachers, cells
        self.places: dict[int, int] = {}
        self._own_words = [words_of(each.cell.source) for each in teachers]
        self._words = [words_of(cell.source) for cell in cells]
        self._match_by_id()
        self.by_id = set(self.places)
        self._match_by_text()

    def is_unchanged(self, index: int) -> bool:
        return self._own_words[index] == self._words[self.places[index]]

    def after_earlier(self, index: int) -> int:
        """The place just after the last of the cells that come before this one in the teacher's notebook."""
        earlier = (place for other, place in self.places.items() if other < index and self._is_work(other))
        return max(earlier, default=-1) + 1

    def after_answers(self, index: int) -> int:
        """The same, of the answers alone. A test that stands above this place has been moved, or they have."""
        earlier = (
            place
            for other, place in self.places.items()
            if other < index and self._teachers[other].role == "answer"
        )
        return max(earlier, default=-1) + 1

    def before_later(self, index: int) -> int:
        """Where a lost cell belongs: after all the earlier ones, and after whatever the student added to them."""
        start = self.after_earlier(index)
        later = (place for other, place in self.places.items() if other > index and place >= start)
        return min(later, default=len(self._cells))

    def _is_work(self, index: int) -> bool:
        return self._teachers[index].role != "test"

    def _match_by_id(self) -> None:
        by_id = defaultdict(list)
        for place, cell in enumerate(self._cells):
            by_id[str(nbgrader_metadata(cell).get("grade_id") or "")].append(place)
        for index, each in enumerate(self._teachers):
            if each.grade_id and (copies := by_id.get(each.grade_id)):
                # A copy keeps the metadata, whatever is then written in it. Of equals, nbgrader takes the last.
                self.places[index] = max(copies, key=lambda place: (self._likeness(index, place), place))

    def _match_by_text(self) -> None:
        free = sorted(set(range(len(self._cells))) - set(self.places.values()))
        lost = [index for index in range(len(self._teachers)) if index not in self.places]
        own = [(self._teachers[index].cell.kind, self._own_words[index]) for index in lost]
        theirs = [(self._cells[place].kind, self._words[place]) for place in free]
        # In order first, so that cells with the same text are told apart.
        for block in SequenceMatcher(None, own, theirs, autojunk=len(theirs) > 1000).get_matching_blocks():
            self.places |= {
                lost[block.a + step]: free[block.b + step]
                for step in range(block.size)
                if own[block.a + step][1]
            }
        free = sorted(set(free) - set(self.places.values()))
        lost = [index for index in lost if index not in self.places and self._teachers[index].role != "text"]
        free = (
            [place for place in free if self._cells[place].kind == "code"]
            if len(lost) * len(free) < MOST_PAIRS
            else []
        )
        pairs = sorted(
            ((self._likeness(index, place), index, place) for index in lost for place in free), reverse=True
        )
        taken = set()
        for likeness, index, place in pairs:
            if likeness >= LEAST_LIKENESS and index not in self.places and place not in taken:
                self.places[index] = place
                taken.add(place)

    def _likeness(self, index: int, place: int) -> float:
        """The share of their words that two cells have in common. An answer only adds to its cell's words."""
        own, theirs = set(self._own_words[index]), set(self._words[place])
        if self._teachers[index].role != "answer":
            return len(own & theirs) / len(own | theirs) if own else 0
        own -= {"YOUR", "CODE", "HERE", "raise", "NotImplementedError"}
        return len(own & theirs) / (len(own) + 0.1 * len(theirs - own)) if own else 0


def words_of(source: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+|[-+*/%<>!=]+", source))
