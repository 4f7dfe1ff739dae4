"""Find the answer to a question that is graded by hand, wherever in the student's notebook it now stands."""

import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from grader.code.inspection import INVITES_CODE
from grader.code.statements import split_statements
from grader.compat.matching import MOST_PAIRS, CellMatching, words_of
from grader.compat.worksheets import TeacherCell
from grader.files.notebooks import Cell, headings

HTML_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
# Enough for "Your answer here", and for Otter's "Type your answer here, replacing this text."
MOST_PLACEHOLDER_WORDS = 8
LOWEST_LEVEL = 6
# Two prompts may differ in one word, so nearly all must be there.
LEAST_SHARE_OF_PROMPT = 0.95
# Between the same neighbours, a prompt is known with less: its own placeholder may have been typed over.
LEAST_SHARE_IN_PLACE = 0.5
UNFINISHED_CODE = re.compile(r"\.\.\.|\A(?:\s|#.*)*+\Z")
COMMENT_OR_STRING = re.compile(r"#.*|\"\"\"(?s:.*?)\"\"\"|\'\'\'(?s:.*?)\'\'\'")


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

    @property
    def layout(self) -> tuple[str, ...]:
        """What it has in common with its translations."""
        return self.file, *(each.cell.kind for each in self.cells)

    def prompt_of(self, question: Sequence[int]) -> list[Cell]:
        """Return the text cells that ask a question, which is given by the positions of its cells."""
        cells = [self.visible[index].cell for index in question if self.cells[index].cell.kind != "code"]
        return [cell for at, cell in enumerate(cells) if not at or not _is_placeholder(cell)]

    def section(self, prompt: int, checked: Set[str] = frozenset()) -> list[int]:
        """Return the positions of a prompt and of the cells that belong to it.

        If the prompt has no heading, they end at the next text that is not a placeholder. What follows a written
        answer belongs to the next part, unless it asks for code that defines none of the `checked` names.
        """
        cells = [each.cell for each in self.visible]
        section = section_of(cells, prompt)
        asking = (at for at in section[1:] if cells[at].kind != "code" and not _is_placeholder(cells[at]))
        end = None if headings(cells[prompt].source) else next(asking, None)
        section = section[: section.index(end)] if end else section
        gaps = [at for at in section[1:] if _is_gap(cells[at]) and not _bound_by(cells[at]) & checked]
        return section[: section.index(gaps[-1]) + 1] if gaps and cells[gaps[-1]].kind != "code" else section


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
    """What a student wrote for one question."""

    cells: list[Cell]
    # Whether `cells` are where the answer belongs. If not, they are all that the student added or changed.
    is_found: bool = True
    # What else they wrote that may be meant for this question.
    strays: list[Cell] = field(default_factory=list)

    @property
    def is_blank(self) -> bool:
        return not (self.cells or self.strays)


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
        self._match_in_place()
        self._indexes = {place: index for index, place in self._places.items()}

    @property
    def matched(self) -> int:
        return len(self._places)

    @property
    def unchanged(self) -> int:
        return sum(map(self._is_given, range(len(self._cells))))

    def answer(self, question: Sequence[int], others: Sequence[Sequence[int]] = ()) -> Answer:
        """Return the answer to a question, which is given by the positions of its cells in the template.

        `others` are the other questions, whose answers are no strays.
        """
        region = self._region(question)
        if not region:
            return Answer(self._written(range(len(self._cells))), is_found=False)
        written = [place for place in region if not self._is_given(place)]
        strays = self._strays(region, others)
        if written:
            strays = [place for place in strays if self._cells[place].kind != "code"]
        places = sorted([*written, *self._given_code_to_show(question, region, written)])
        return Answer(list(map(self._without_prompt, places)), strays=self._written(strays))

    def _region(self, question: Sequence[int]) -> list[int]:
        """Return the places of a question's cells and of those added after them."""
        own = [self._places[index] for index in question if index in self._places]
        return sorted({*own, *(place for anchor in own for place in self._added_beside(anchor, 1))})

    def _added_beside(self, place: int, step: int) -> Iterator[int]:
        while 0 <= (place := place + step) < len(self._cells) and place not in self._indexes:
            yield place

    def _strays(self, region: Sequence[int], others: Sequence[Sequence[int]]) -> list[int]:
        """Return the places outside a question's region that may hold its answer.

        Those are all that belong to no other question and to no given code cell, and some of its neighbours:
        the cells added just above it, and given code with new comments.
        """
        above = list(self._added_beside(region[0], -1))
        neighbours = [min([region[0], *above]) - 1, region[-1] + 1]
        code = {place for place in self._indexes if self._cells[place].kind == "code"}
        commented = [place for place in neighbours if place in code and self._has_new_comment(place)]
        taken = code.union(region, *map(self._region, others))
        return sorted({*above, *commented, *(set(range(len(self._cells))) - taken)})

    def _has_new_comment(self, place: int) -> bool:
        given = self._teachers[self._indexes[place]].cell.source
        return any(each not in given for each in COMMENT_OR_STRING.findall(self._cells[place].source))

    def _given_code_to_show(
        self, question: Sequence[int], region: Sequence[int], written: Sequence[int]
    ) -> list[int]:
        """Return the untouched code that is part of the answer, as it may draw the plot.

        That is code which uses the student's, or all of it where there was nothing to fill in.
        """
        code = [
            p
            for p in region
            if p not in written and self._cells[p].kind == "code" and self._cells[p].source.strip()
        ]
        if not written:
            return [] if any(_is_gap(self._teachers[index].cell) for index in question) else code
        names: set[str] = set()
        using = []
        for place in sorted([*written, *code]):
            statements = split_statements([self._cells[place]]) if self._cells[place].kind == "code" else []
            if place in written or any(each.names.reads & names for each in statements):
                names |= _bound_by(self._cells[place])
                using.append(place)
        return [place for place in using if place in code]

    def _written(self, places: Iterable[int]) -> list[Cell]:
        return [self._without_prompt(place) for place in places if not self._is_given(place)]

    def _without_prompt(self, place: int) -> Cell:
        """Return a cell without the teacher's opening paragraphs, if the student wrote below those."""
        cell = self._cells[place]
        if cell.kind == "code" or place not in self._indexes:
            return cell
        given, own = self._teachers[self._indexes[place]].cell.source.strip(), self._own[place].source.strip()
        ends = [*(found.start() for found in re.finditer(r"\n\s*\n", given)), len(given)]
        for end in reversed(ends):
            opening, rest = own[:end], own[end:]
            is_closed = not (
                opening.count("```") % 2 or opening.count("$$") % 2 or "|" in opening.rpartition("\n")[2]
            )
            if opening == given[:end] and rest.startswith("\n") and is_closed:
                return replace(cell, source=rest.lstrip("\n"))
        return cell

    def _is_given(self, place: int) -> bool:
        """Return whether a cell holds nothing of the student's. A given `![](plot.png)` holds their file."""
        cell = self._own[place]
        if _is_placeholder(cell) and _attached(cell) - self._given_attachments:
            return False
        spelled = "".join(cell.source.split())
        return not spelled or spelled in self._given

    @cached_property
    def _given(self) -> set[str]:
        return {"".join(each.cell.source.split()) for each in self._teachers}

    @cached_property
    def _given_attachments(self) -> set[str]:
        return {name for each in self._teachers for name in _attached(each.cell)}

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

    def _match_in_place(self) -> None:
        """Pair each cell that is left with an added one that stands where it stood, and may be it, much edited."""
        self._indexes = {place: index for index, place in self._places.items()}
        for index, each in enumerate(self._teachers):
            if index in self._places or (index and index - 1 not in self._places):
                continue
            added = self._added_beside(self._places.get(index - 1, -1), 1)
            alike = {at: self._own[at] for at in added if self._own[at].kind == each.cell.kind}
            if each.cell.kind == "code":
                wanted = _words(each.cell.source)
                place = max(alike, key=lambda at: len(wanted & _words(alike[at].source)), default=None)
            elif _is_placeholder(each.cell) or each.role == "answer":
                place = next(iter(alike), None)
            else:
                place = holder_of(each.cell.source, alike, LEAST_SHARE_IN_PLACE)
            if place is not None:
                self._places[index], self._indexes[place] = place, index


def holder_of(
    prompt: str, cells: Mapping[int, Cell], least_share: float = LEAST_SHARE_OF_PROMPT
) -> int | None:
    """Return the key of the text cell most like `prompt`, among those with enough of its words, or None."""
    wanted = _words(prompt)
    words = {at: _words(cell.source) for at, cell in cells.items() if wanted and cell.kind != "code"}
    holding = [at for at, own in words.items() if len(wanted & own) >= least_share * len(wanted)]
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


def _is_gap(cell: Cell) -> bool:
    """Return whether a cell of the handout is there to be filled in."""
    if cell.kind != "code":
        return bool(cell.source.strip()) and _is_placeholder(cell)
    return bool(INVITES_CODE.search(cell.source) or UNFINISHED_CODE.search(cell.source))


def _bound_by(cell: Cell) -> set[str]:
    """Return the names that a cell binds or changes, except by importing."""
    statements = split_statements([cell]) if cell.kind == "code" else []
    return {name for each in statements for name in each.changed_names - each.names.imports.keys()}


def _attached(cell: Cell) -> set[str]:
    attachments = cell.saved.get("attachments")
    return set(attachments) if isinstance(attachments, dict) else set()


def _cell_id(cell: Cell) -> str:
    """Return the id that Jupyter or Colab gave a cell, or ""."""
    match cell.saved:
        case {"id": str(found)} | {"metadata": {"id": str(found)}}:
            return found
    return ""
