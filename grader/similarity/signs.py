"""The content of shared_work.json, and how its signs are found: by reading a matched pair's files again."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from grader.files.notebooks import Cell
from grader.model.messages import shortened
from grader.model.settings import Limits
from grader.similarity.authors import Author
from grader.similarity.fingerprints import (
    Aspect,
    Span,
    aspect_of,
    content_of,
    fingerprint,
    long_words,
    output_lines,
    output_spans,
    with_aspect,
)
from grader.similarity.pairs import Match

Kind = Literal["file", "code", "comment", "text", "output", "shipped"]
MOST_SIGNS = 8
LINES_AROUND, MOST_LINES, LONGEST_LINE = 2, 24, 300


class Passage(msgspec.Struct, frozen=True, kw_only=True):
    """A few lines of one submission, with the lines around them."""

    file: str = ""
    # Counted from 1, text cells included. A script has none.
    cell: int | None = None
    first_line: int = 1
    lines: list[str]
    # The positions in `lines` of those that are in common.
    common: list[int]


class Sign(msgspec.Struct, frozen=True, kw_only=True):
    """One thing in common, as each side has it."""

    kind: Kind
    left: Passage
    right: Passage


class Pair(msgspec.Struct, frozen=True, kw_only=True):
    left: str
    # None where the other side is code that ships with the assignment or the grader.
    right: str | None
    # The most telling first.
    signs: list[Sign]
    # Whether `right` is the work of an earlier year, which has no result.
    is_earlier: bool = False


class SharedWork(msgspec.Struct, frozen=True, kw_only=True):
    """The content of shared_work.json. The pairs that are most worth a look come first."""

    format: int = 1
    pairs: list[Pair] = []
    # Groups of three or more with nearly the same code. In `pairs`, each is beside one of the others, and not beside all.
    rings: list[list[str]] = []
    # A hash of all that was compared, by which a rerun knows that nothing has changed.
    made_from: str = ""


@dataclass(frozen=True, eq=False)
class Block:
    """A cell's source, a cell's output, or the start of a table."""

    file: str
    cell: Cell
    lines: Sequence[str]
    kind: Literal["code", "text", "output", "file"]


# Where each fingerprint stands.
Places = dict[int, tuple[Block, Span]]


def signs_of(match: Match, limits: Limits) -> list[Sign]:
    """Return the passages that two matched authors have in common, the most telling first."""
    left, right = (_places(each.author, match.fingerprints, limits) for each in (match.left, match.right))
    # Fingerprints that are near each other on both sides make one sign.
    by_blocks = defaultdict(list)
    for each in sorted(left.keys() & right.keys(), key=lambda each: (left[each][1], each)):
        by_blocks[left[each][0], right[each][0]].append(each)
    runs = [run for fingerprints in by_blocks.values() for run in _runs(fingerprints, left, right)]
    runs.sort(key=lambda run: (-round(sum(match.fingerprints[each] for each in run), 6), run))
    is_shipped = match.right.author.is_shipped
    signs = [
        Sign(
            kind="shipped" if is_shipped else _kind(run, left),
            left=_passage(run, left),
            right=_passage(run, right),
        )
        for run in runs[:MOST_SIGNS]
    ]
    mains = [each.author.sources[0] for each in (match.left, match.right)]
    if mains[0].digest == mains[1].digest and not mains[0].is_table:
        sides = [Passage(file=each.name, lines=[], common=[]) for each in mains]
        signs.insert(0, Sign(kind="file", left=sides[0], right=sides[1]))
    return signs[:MOST_SIGNS]


def _places(author: Author, wanted: Collection[int], limits: Limits) -> Places:
    """Return where each wanted fingerprint first appears in an author's files."""
    places: Places = {}
    for block, spans in _blocks(author, wanted, limits) if wanted else ():
        for span in spans:
            for each in span.fingerprints:
                if each in wanted:
                    places.setdefault(each, (block, span))
    return places


def _blocks(
    author: Author, wanted: Collection[int], limits: Limits
) -> Iterator[tuple[Block, Sequence[Span]]]:
    has_typos, has_outputs = (with_aspect(each, wanted) for each in (Aspect.TYPO, Aspect.OUTPUT))
    for source in author.sources:
        if (table := source.table_fingerprint()) is not None:
            lines = source.read()[:1000].decode(errors="replace").splitlines()[:6]
            yield Block(source.name, Cell(None, ""), lines, "file"), [Span(0, len(lines) - 1, (table,))]
        for cell in source.cells(limits):
            lines, is_code = cell.source.split("\n"), cell.kind == "code"
            block = Block(source.name, cell, lines, "code" if is_code else "text")
            yield block, content_of(cell).spans
            if has_typos:
                words = ((at, word) for at, line in enumerate(lines) for word in long_words(line))
                yield block, [Span(at, at, (fingerprint(Aspect.TYPO, word),)) for at, word in words]
            if has_outputs and (printed := output_lines(cell)):
                yield Block(source.name, cell, printed, "output"), output_spans(printed)


def _runs(fingerprints: Sequence[int], left: Places, right: Places) -> list[list[int]]:
    """Split fingerprints into groups that fit in one passage on both sides."""
    runs: list[list[int]] = []
    for each in fingerprints:
        if runs and all(_are_near([*runs[-1], each], side) for side in (left, right)):
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs


def _are_near(fingerprints: Sequence[int], places: Places) -> bool:
    spans = [places[each][1] for each in fingerprints]
    return (
        max(span.last for span in spans) - min(span.first for span in spans) < MOST_LINES - 2 * LINES_AROUND
    )


def _kind(fingerprints: Sequence[int], places: Places) -> Kind:
    block = places[fingerprints[0]][0]
    is_comment = all(aspect_of(each) == Aspect.COMMENT for each in fingerprints)
    return "comment" if is_comment else block.kind


def _passage(fingerprints: Sequence[int], places: Places) -> Passage:
    block = places[fingerprints[0]][0]
    spans = [places[each][1] for each in fingerprints]
    common = sorted({line for span in spans for line in range(span.first, span.last + 1)})
    start = max(common[0] - LINES_AROUND, 0)
    common = [line for line in common if line < start + MOST_LINES - LINES_AROUND]
    return Passage(
        file=block.file,
        cell=block.cell.number,
        first_line=block.cell.place(start + 1).line,
        lines=[shortened(line, LONGEST_LINE) for line in block.lines[start : common[-1] + LINES_AROUND + 1]],
        common=[line - start for line in common],
    )
