"""Reduce each author's files to a profile, which is all that stays in memory while a class is compared."""

import hashlib
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from grader.files.notebooks import Cell, read_cells
from grader.model.errors import InputError
from grader.model.settings import NO_FILE_LIMIT, Limits
from grader.similarity.fingerprints import (
    Aspect,
    content_of,
    fingerprint,
    output_lines,
    output_spans,
    with_aspect,
)

# Two short tables are equal by chance.
LEAST_ROWS = 50
SAMPLED_BYTES = 50_000
TO_COMMAS = bytes.maketrans(b";\t", b",,")
# The share of a handout's sentences and statements that a submission keeps if it was made from that handout.
KEPT_OF_HANDOUT = 0.8


@dataclass(frozen=True)
class LazyFile:
    """A file that is read only when it is needed, such as `LazyFile("hw.ipynb", sha256, path.read_bytes)`."""

    name: str
    digest: str
    read: Callable[[], bytes]
    is_table: bool = False

    @classmethod
    def of(cls, name: str, content: bytes) -> "LazyFile":
        is_table = name.lower().endswith((".csv", ".tsv"))
        return cls(name, hashlib.sha256(content).hexdigest(), lambda: content, is_table)

    def cells(self, limits: Limits) -> list[Cell]:
        """Return its cells. A table has none, nor has an unreadable file, which grading reports."""
        with suppress(InputError, OSError):
            if not self.is_table:
                return read_cells(self.name, self.read(), limits)
        return []

    def table_fingerprint(self) -> int | None:
        """Return a hash of a table's rows, whatever its header and line ends.

        Return None for any other file, for a short table, and for one with the same prediction in every row.
        """
        with suppress(OSError):
            rows = self.read().strip().partition(b"\n")[2] if self.is_table else b""
            sample = rows[:SAMPLED_BYTES].translate(TO_COMMAS).splitlines()[:-1]
            if len(sample) >= LEAST_ROWS and len({row.rpartition(b",")[2] for row in sample}) > 1:
                return fingerprint(Aspect.TABLE, rows.replace(b"\r", b"").decode("latin-1"))
        return None


@dataclass(frozen=True)
class Author:
    """A student, or a team that handed in one submission. The main file comes first."""

    label: str
    sources: Sequence[LazyFile]
    # Members of one team are never a pair.
    team: str = ""
    # True for the assignment's own code, which is no student's.
    is_shipped: bool = False
    # True for the work of an earlier year.
    is_earlier: bool = False

    @property
    def is_in_class(self) -> bool:
        return not (self.is_shipped or self.is_earlier)

    def is_teammate_of(self, other: "Author") -> bool:
        return bool(self.team) and self.team == other.team


@dataclass
class GivenContent:
    """The fingerprints and words of what students were given. Sharing those means nothing."""

    fingerprints: set[int] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    # The statements and sentences of each file that students fill in.
    handouts: list[frozenset[int]] = field(default_factory=list)

    @classmethod
    def of(cls, handouts: Sequence[LazyFile], given: Sequence[LazyFile] = ()) -> "GivenContent":
        given_content = cls()
        for source in (*handouts, *given):
            given_content.fingerprints.update(filter(None, [source.table_fingerprint()]))
            given_content._add(source.cells(NO_FILE_LIMIT), is_handout=source in handouts)
        return given_content

    def _add(self, cells: Sequence[Cell], *, is_handout: bool) -> None:
        fingerprints = set(_fingerprints_of(cells))
        self.fingerprints |= fingerprints
        self.words.update(*(content_of(cell).words for cell in cells))
        lines = with_aspect(Aspect.CODE, fingerprints) | with_aspect(Aspect.TEXT, fingerprints)
        if is_handout and lines:
            self.handouts.append(lines)


@dataclass(eq=False)
class Profile:
    """An author's fingerprints and words, without the given ones: a few kilobytes, however large the files."""

    author: Author
    fingerprints: "array[int]"
    words: Sequence[str]
    # How many places are still to be filled in.
    gaps: int
    # Whether it was made from a handout that the assignment has. Otherwise only the class tells what was given.
    has_known_handout: bool


def profile_of(author: Author, given_content: GivenContent, limits: Limits) -> Profile:
    fingerprints, words, gaps, is_known = set[int](), set[str](), 0, False
    for source in author.sources:
        cells = source.cells(limits)
        fingerprints.update(_fingerprints_of(cells), filter(None, [source.table_fingerprint()]))
        for cell in cells:
            found = content_of(cell)
            words |= found.words
            gaps += found.gaps
        if source is author.sources[0]:
            is_known = any(
                len(each & fingerprints) >= KEPT_OF_HANDOUT * len(each) for each in given_content.handouts
            )
    own_words = tuple(map(sys.intern, words - given_content.words))
    return Profile(author, array("Q", fingerprints - given_content.fingerprints), own_words, gaps, is_known)


def _fingerprints_of(cells: Iterable[Cell]) -> Iterator[int]:
    for cell in cells:
        yield from content_of(cell).fingerprints
        if cell.saved.get("outputs"):
            yield from (each for span in output_spans(output_lines(cell)) for each in span.fingerprints)
