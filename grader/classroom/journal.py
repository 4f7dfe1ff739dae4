"""review.jsonl: every decision made in `grade review`, one line each. Lines are only ever added.

Points and comments also go into overrides.csv, and answers into matches.csv. Those sheets have the last word.
The journal adds what they cannot hold: rubrics, dismissals, and what each decision replaced.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from grader.classroom.store import newer_format
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import Points, points

FILE_NAME = "review.jsonl"
FORMAT = 1


class Decided(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """What a decision sets. Each kind says what its key is made of."""


class Mark(Decided, frozen=True, kw_only=True):
    """By student and check."""

    # The points that rubric items are taken from. None means all that the check is worth.
    start: Points | None = None
    items: tuple[str, ...] = ()
    comment: str = ""
    # The hash of the submission that the teacher was looking at.
    seen: str = ""


class RubricItem(Decided, frozen=True, kw_only=True):
    """By check and the item's id."""

    text: str
    cost: Points


class Dismissal(Decided, frozen=True, kw_only=True):
    """By student and the name of the concern. It holds while the concern has this signature."""

    signature: str


class Owners(Decided, frozen=True, kw_only=True):
    """By submission: its rows in matches.csv."""

    students: tuple[str, ...]


class Prompt(Decided, frozen=True, kw_only=True):
    """By check: the text cell under which the answer stands."""

    source: str


AnyValue = Mark | RubricItem | Dismissal | Owners | Prompt
V = TypeVar("V", bound=Decided)


class Change(msgspec.Struct, frozen=True):
    key: tuple[str, ...]
    before: AnyValue | None
    after: AnyValue | None

    @property
    def kind(self) -> type:
        return type(self.before or self.after)


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One decision. Its number is that of its line."""

    format: int = FORMAT
    time: datetime
    changes: list[Change]
    undoes: int | None = None


@dataclass(frozen=True)
class Correction:
    """A row of overrides.csv."""

    points: Points
    comment: str


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.entries: list[Entry] = []
        # A value that was removed stays as None, so that one under a former name does not come back.
        self._values: dict[type, dict[tuple[str, ...], AnyValue | None]] = {}
        self._length = 0
        self.catch_up()

    def catch_up(self) -> None:
        """Read what has been added. A last line without its end was cut short by a crash, and never counted."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if len(content) < self._length:
            self.entries, self._values, self._length = [], {}, 0
        for line in content[self._length :].split(b"\n")[:-1]:
            self._take(self._decoded(line))
            self._length += len(line) + 1

    @contextmanager
    def adding(self, entry: Entry) -> Iterator[None]:
        """The entry counts within the block, and is taken back if that fails."""
        length = self._length
        try:
            self._write_at(length, msgspec.json.encode(entry) + b"\n")
            self.catch_up()
            yield
        except BaseException:
            self._write_at(length, b"")
            self.catch_up()
            raise

    def value(self, kind: type[V], labels: Iterable[str], *rest: str) -> V | None:
        """Under the first of `labels` that has ever had one. A person's present name comes first."""
        own = self._values.get(kind, {})
        found = next((own[key] for label in labels if (key := (label, *rest)) in own), None)
        return found if isinstance(found, kind) else None

    def rubric(self, check: str) -> dict[str, RubricItem]:
        """By id, in the order in which they were made."""
        items = self._values.get(RubricItem, {}).items()
        return {key[1]: item for key, item in items if key[0] == check and isinstance(item, RubricItem)}

    def correction(self, mark: Mark | None, check: str, worth: float) -> Correction | None:
        """The row that stands for a mark. A comment alone gives no points, and so has no row."""
        if mark is None or (mark.start is None and not mark.items):
            return None
        items = [item for name, item in self.rubric(check).items() if name in mark.items]
        left = (worth if mark.start is None else mark.start) - sum(item.cost for item in items)
        named = "; ".join(f"{item.text} (−{item.cost})" if item.cost else item.text for item in items)
        comment = ". ".join(filter(None, [named.removesuffix(".") if mark.comment else named, mark.comment]))
        return Correction(points(min(max(left, 0), worth)), comment)

    def _take(self, entry: Entry) -> None:
        self.entries.append(entry)
        for change in entry.changes:
            self._values.setdefault(change.kind, {})[change.key] = change.after

    def _decoded(self, line: bytes) -> Entry:
        try:
            entry = msgspec.json.decode(line, type=Entry)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            number = len(self.entries) + 1
            raise InputError(
                text(
                    "{file}, line {line}: {why}", file=self.path, line=number, why=f"it is damaged ({error})"
                )
            ) from None
        if entry.format > FORMAT:
            raise newer_format(self.path, entry.format)
        return entry

    def _write_at(self, position: int, content: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.truncate(position)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                text("{file} cannot be written: {why}.", file=self.path, why=error.strerror)
            ) from None
