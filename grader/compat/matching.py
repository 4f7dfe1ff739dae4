"""Find the teacher's cells in a student's notebook, whatever was deleted, copied or moved, with or without ids."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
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
    """A step that runs a test at this place in the student's notebook."""

    test: Test
    # A second try counts only if it earns more.
    is_second_try: bool = False


@dataclass(frozen=True)
class KeepValues:
    """A step that has the tester keep the values of a locked cell's variables."""

    # Each name, with code that computes its value, or "" to copy it from the student's kernel.
    recipes: Mapping[str, str]


NotebookStep = Cell | TestRun | KeepValues


class CellMatching:
    """Pairs the teacher's cells with a student's: by nbgrader's ids, then by equal text, then by similar text.

    An *index* is a position among the teacher's cells, and a *place* is one among the student's. `places` maps
    the first to the second, and `by_id` holds the indexes that were matched by id.
    """

    def __init__(self, teachers: Sequence[TeacherCell], cells: Sequence[Cell]) -> None:
        self._teachers, self._cells = teachers, cells
        self.places: dict[int, int] = {}
        self._own_words = [words_of(each.cell.source) for each in teachers]
        self._words = [words_of(cell.source) for cell in cells]
        self._match_by_id()
        self.by_id = set(self.places)
        self._match_equal_text()
        self._match_similar_text()

    def is_unchanged(self, index: int) -> bool:
        """Return whether the student's copy of a matched cell has the teacher's words."""
        return self._own_words[index] == self._words[self.places[index]]

    def after_earlier(self, index: int) -> int:
        """Return the place just after all the cells, tests aside, that precede this one in the teacher's notebook."""
        earlier = (
            place
            for other, place in self.places.items()
            if other < index and self._teachers[other].role != "test"
        )
        return max(earlier, default=-1) + 1

    def after_answers(self, index: int) -> int:
        """Return the place just after all the answers that precede this cell in the teacher's notebook."""
        earlier = (
            place
            for other, place in self.places.items()
            if other < index and self._teachers[other].role == "answer"
        )
        return max(earlier, default=-1) + 1

    def before_later(self, index: int) -> int:
        """Return where a lost cell belongs: after the earlier cells, and after whatever the student added to them."""
        start = self.after_earlier(index)
        later = (place for other, place in self.places.items() if other > index and place >= start)
        return min(later, default=len(self._cells))

    def _match_by_id(self) -> None:
        by_id = defaultdict(list)
        for place, cell in enumerate(self._cells):
            by_id[str(nbgrader_metadata(cell).get("grade_id") or "")].append(place)
        for index, each in enumerate(self._teachers):
            if each.grade_id and (copies := by_id.get(each.grade_id)):
                # A copy keeps the metadata, whatever is then written in it.
                # On a tie, take the last, as nbgrader does.
                self.places[index] = max(copies, key=lambda place: (self._likeness(index, place), place))

    def _unmatched(self) -> tuple[list[int], list[int]]:
        """Return the indexes and the places that have no partner yet."""
        lost = [index for index in range(len(self._teachers)) if index not in self.places]
        return lost, sorted(set(range(len(self._cells))) - set(self.places.values()))

    def _match_equal_text(self) -> None:
        lost, free = self._unmatched()
        own = [(self._teachers[index].cell.kind, self._own_words[index]) for index in lost]
        theirs = [(self._cells[place].kind, self._words[place]) for place in free]
        # Runs of equal cells are matched in order, so that cells with the same text are told apart.
        for block in SequenceMatcher(None, own, theirs, autojunk=len(theirs) > 1000).get_matching_blocks():
            self.places |= {
                lost[block.a + step]: free[block.b + step]
                for step in range(block.size)
                if own[block.a + step][1]
            }

    def _match_similar_text(self) -> None:
        lost, free = self._unmatched()
        lost = [index for index in lost if self._teachers[index].role != "text"]
        if len(lost) * len(free) >= MOST_PAIRS:
            return
        free = [place for place in free if self._cells[place].kind == "code"]
        pairs = sorted(
            ((self._likeness(index, place), index, place) for index in lost for place in free), reverse=True
        )
        taken = set()
        for likeness, index, place in pairs:
            if likeness >= LEAST_LIKENESS and index not in self.places and place not in taken:
                self.places[index] = place
                taken.add(place)

    def _likeness(self, index: int, place: int) -> float:
        """Return the share of their words that two cells have in common.

        Words added to an answer count for little.
        """
        own, theirs = set(self._own_words[index]), set(self._words[place])
        if self._teachers[index].role != "answer":
            return len(own & theirs) / len(own | theirs) if own else 0
        own -= {"YOUR", "CODE", "HERE", "raise", "NotImplementedError"}
        return len(own & theirs) / (len(own) + 0.1 * len(theirs - own)) if own else 0


def words_of(source: str) -> tuple[str, ...]:
    """Split source into words and operators, so that spacing, quotes and brackets do not count."""
    return tuple(re.findall(r"\w+|[-+*/%<>!=]+", source))
