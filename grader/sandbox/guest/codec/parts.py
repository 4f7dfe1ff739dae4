"""What a value is split into before it is encoded."""

from __future__ import annotations

from collections.abc import Iterable


class Parts:
    """A tag, and the arguments from which the builder of that tag makes the value again."""

    def __init__(self, tag: str, *parts: object) -> None:
        self.tag = tag
        self.parts = parts


class Stream:
    """Items that are encoded one by one as they are produced, and arrive as a list."""

    def __init__(self, items: Iterable[object]) -> None:
        self.items = items
