"""Rare things that submissions have in common. They are evidence for a person to read, never a verdict."""

from typing import Literal

import msgspec

Kind = Literal["file", "code", "comment", "text", "output", "shipped"]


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


class SharedWork(msgspec.Struct, frozen=True, kw_only=True):
    """The content of shared_work.json. The pairs that are most worth a look come first."""

    format: int = 1
    pairs: list[Pair] = []
    # Three or more with all but the same code. In `pairs`, each is beside one of the others, and not beside all.
    rings: list[list[str]] = []
    # A hash of all that was compared, by which a rerun knows that nothing has changed.
    made_from: str = ""
