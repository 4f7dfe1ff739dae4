"""Find the answer to a question that is graded by hand, wherever in the student's notebook it now stands."""

import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from grader.compat.matching import MOST_PAIRS, CellMatching, words_of
from grader.compat.worksheets import TeacherCell
from grader.files.notebooks import Cell, headings

HTML_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
# Enough for "Your answer here", and for Otter's "Type your answer here, replacing this text."
MOST_PLACEHOLDER_WORDS = 8
LOWEST_LEVEL = 6
# Two prompts may differ in one word, so nearly all must be there.
LEAST_SHARE_OF_PROMPT = 0.95
CODE_TO_FILL_IN = re.compile(r"NotImplementedError|\.\.\.|\A(?:\s|#.*|pass)*+\Z")


@dataclass(frozen=True, eq=False)
class BlankNotebook:
    """A notebook as it was handed out."""

    cells: Sequence[TeacherCell]
    # Where an assignment has several notebooks, the name of this one.
    file: str = ""

    @cached_property
    def visible(self) -> list[TeacherCell]:
        """Its cells without their HTML comments."""
        return [replace(each, cell=_visible(each.cell)) for each in self.cells]

    def prompt_of(self, question: Sequence[int]) -> list[Cell]:
        """Return the text cells that ask a question, which is given by the positions of its cells."""
        cells = [self.visible[index].cell for index in question if self.cells[index].cell.kind != "code"]
        return [cell for at, cell in enumerate(cells) if not at or not _is_placeholder(cell)]

    def section(self, prompt: int) -> list[int]:
        """Return the positions of a prompt and of the cells that belong to it.

        If the prompt has no heading, they end at the next text that is not a placeholder.
        """
        cells = [each.cell for each in self.visible]
        section = section_of(cells, prompt)
        asking = (at for at in section[1:] if cells[at].kind != "code" and not _is_placeholder(cells[at]))
        end = None if headings(cells[prompt].source) else next(asking, None)
        return section[: section.index(end)] if end else section


def section_of(
    cells: Sequence[Cell], prompt: int, known: Container[tuple[int, str]] | None = None
) -> list[int]:
    """Return the positions from a text cell up to the next heading that is as high as its own.

    With `known`, only those headings end the section, so that a student's own headings do not.
    """
    level = min((level for level, _ in headings(cells[prompt].source)), default=LOWEST_LEVEL)
    for at in range(prompt + 1, len(cells)):
        own = headings(cells[at].source) if cells[at].kind != "code" else []
        if any(each[0] <= level and (known is None or each in known) for each in own):
            return list(range(prompt, at))
    return list(range(prompt, len(cells)))


@dataclass(frozen=True)
class Answer:
    cells: list[Cell]
    # Whether `cells` are where the answer belongs. If not, they are all that the student added.
    is_found: bool = True
    # Whether nothing was filled in there. `cells` are then what the student added away from any question.
    is_blank: bool = False


class AlignedNotebook:
    """A student's notebook, with each of the template's cells matched to one of its own where possible.

    An `index` is a position in the template, and a `place` is a position in the student's notebook.
    """

    def __init__(self, template: BlankNotebook, cells: Sequence[Cell]) -> None:
        self._teachers, self._cells = template.visible, cells
        self._own = [_visible(cell) for cell in cells]
        matching = CellMatching(self._teachers, self._own)
        # Placeholders all read alike, so only an id says which is which.
        self._places = {
            index: place
            for index, place in matching.places.items()
            if index in matching.by_id or not _is_placeholder(self._teachers[index].cell)
        }
        self._match_moved(
            lambda cell: cell.kind != "code" and not _is_placeholder(cell) and words_of(cell.source)
        )
        self._match_moved(_cell_id)
        self._match_edited_text()
        self._taken = set(self._places.values())

    @property
    def matched(self) -> int:
        return len(self._places)

    def answer(self, question: Sequence[int], others: Sequence[Sequence[int]] = ()) -> Answer:
        """Return the answer to a question, which is given by the positions of its cells in the template.

        `others` are the other questions. What stands under those is never offered as a stray answer to this one.
        """
        added = [place for place in range(len(self._cells)) if place not in self._taken]
        region = self._region(question)
        if region is None:
            return Answer(self._filled_in(added), is_found=False)
        if not self._is_untouched(region):
            return Answer(self._filled_in(region, with_given_code=True))
        elsewhere = {place for each in others for place in self._region(each) or ()}
        code = (at for at, each in enumerate(self._teachers) if each.cell.kind == "code")
        elsewhere.update(self._in_place_of(code))
        wants_code = any(self._teachers[index].cell.kind == "code" for index in question)
        strays = [p for p in added if p not in elsewhere and (wants_code or self._cells[p].kind != "code")]
        return Answer(self._filled_in(strays), is_blank=True)

    def _region(self, question: Sequence[int]) -> list[int] | None:
        """Return the places of a question's cells and of those added after them. None if all are gone."""
        own = [self._places[index] for index in question if index in self._places]
        added = (place for anchor in own for place in self._added_after(anchor))
        return sorted({*own, *added, *self._in_place_of(question)}) if own else None

    def _in_place_of(self, indexes: Iterable[int]) -> Iterator[int]:
        """Yield the added cells that stand where unmatched ones stood: they may be those, much edited."""
        for index in indexes:
            if index not in self._places and index - 1 in self._places:
                yield from self._added_after(self._places[index - 1])

    def _added_after(self, place: int) -> Iterator[int]:
        while (place := place + 1) < len(self._cells) and place not in self._taken:
            yield place

    def _is_untouched(self, places: Sequence[int]) -> bool:
        """Return whether nothing was filled in here.

        Given code with no gap in it may be there for its plot, and so counts as an answer as it stands.
        """
        cells = [self._own[place] for place in places]
        code = [cell.source for cell in cells if cell.kind == "code" and cell.source.strip()]
        is_all_given = all(map(self._is_given, cells))
        return is_all_given and (not code or any(CODE_TO_FILL_IN.search(each) for each in code))

    def _filled_in(self, places: Sequence[int], *, with_given_code: bool = False) -> list[Cell]:
        return [
            self._cells[place]
            for place in places
            if not self._is_given(own := self._own[place])
            or (with_given_code and own.kind == "code" and own.source.strip())
        ]

    def _is_given(self, cell: Cell) -> bool:
        spelled = "".join(cell.source.split())
        return not spelled or spelled in self._given

    @cached_property
    def _given(self) -> set[str]:
        return {"".join(each.cell.source.split()) for each in self._teachers}

    def _match_moved(self, key_of: Callable[[Cell], Hashable]) -> None:
        """Pair the cells that are left, where one on each side has the same key."""
        taken = set(self._places.values())
        lost = [(key_of(t.cell), at) for at, t in enumerate(self._teachers) if at not in self._places]
        free = [(key_of(cell), place) for place, cell in enumerate(self._own) if place not in taken]
        counts = Counter(key for key, _ in lost) + Counter(key for key, _ in free)
        place_of = dict(free)
        self._places |= {
            at: place_of[key] for key, at in lost if key and counts[key] == 2 and key in place_of
        }

    def _match_edited_text(self) -> None:
        """Pair the prompts that are left with text cells into which the student typed an answer."""
        taken = set(self._places.values())
        free = {at: cell for at, cell in enumerate(self._own) if at not in taken and cell.kind != "code"}
        lost = [
            at
            for at, each in enumerate(self._teachers)
            if at not in self._places and each.cell.kind != "code"
        ]
        for index in lost if len(lost) * len(free) < MOST_PAIRS else ():
            cell = self._teachers[index].cell
            if not _is_placeholder(cell) and (place := holder_of(cell.source, free)) is not None:
                self._places[index] = place
                del free[place]


def holder_of(prompt: str, cells: Mapping[int, Cell]) -> int | None:
    """Return the key of the text cell most like `prompt`, among those with nearly all its words, or None."""
    wanted = _words(prompt)
    words = {at: _words(cell.source) for at, cell in cells.items() if wanted and cell.kind != "code"}
    holding = [at for at, own in words.items() if len(wanted & own) >= LEAST_SHARE_OF_PROMPT * len(wanted)]
    return max(holding, key=lambda at: (len(wanted & words[at]), -len(words[at])), default=None)


@lru_cache(maxsize=1024)
def _words(source: str) -> frozenset[str]:
    return frozenset(words_of(source))


def _visible(cell: Cell) -> Cell:
    """Remove a text cell's HTML comments. Otter's versions put those that mark a question in different cells."""
    has_comment = cell.kind != "code" and "<!--" in cell.source and "-->" in cell.source
    return replace(cell, source=HTML_COMMENT.sub("", cell.source)) if has_comment else cell


def _is_placeholder(cell: Cell) -> bool:
    is_short = len(words_of(cell.source)) <= MOST_PLACEHOLDER_WORDS
    return cell.kind != "code" and is_short and "?" not in cell.source and not headings(cell.source)


def _cell_id(cell: Cell) -> str:
    """Return the id that Jupyter or Colab gave a cell, or ""."""
    match cell.saved:
        case {"id": str(found)} | {"metadata": {"id": str(found)}}:
            return found
    return ""
