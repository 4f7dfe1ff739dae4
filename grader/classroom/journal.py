"""review.jsonl: every decision made in `grade review`, one line each. Lines are only ever added.

Points and comments also go into overrides.csv, answers into matches.csv, and rulings into the assignment's
tasks.toml. Those files have the last word.
The journal adds what they cannot hold: rubrics, dismissals, and what each decision replaced.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from grader.classroom.store import newer_format
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import Points, points

FILE_NAME = "review.jsonl"
FORMAT = 1


class Decided(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """A value that a decision sets. A subclass's name is stored as its tag, so it cannot be renamed."""


class Mark(Decided, frozen=True, kw_only=True):
    """The points and the comment that a teacher gave. Its key is the student and the check."""

    # The points that rubric items are taken from. None means all that the check is worth.
    start: Points | None = None
    items: tuple[str, ...] = ()
    comment: str = ""
    # The hash of the submission that the teacher was looking at.
    seen: str = ""


class RubricItem(Decided, frozen=True, kw_only=True):
    """A reason to take points off. Its key is the check and the item's id."""

    text: str
    cost: Points


class Dismissal(Decided, frozen=True, kw_only=True):
    """A concern that needs no action while its signature stays. Its key is the student and the concern's name."""

    signature: str


class Owners(Decided, frozen=True, kw_only=True):
    """Whose a submission is, as in its rows of matches.csv. Its key is the submission."""

    students: tuple[str, ...]


class Prompt(Decided, frozen=True, kw_only=True):
    """The text cell under which an answer stands. Its key is the check."""

    source: str


class Ruling(Decided, frozen=True, kw_only=True):
    """The answer to a derived check's question, as in tasks.toml. Its key is the check and the question's key."""

    decision: Literal["accept", "reject"]


AnyValue = Mark | RubricItem | Dismissal | Owners | Prompt | Ruling
V = TypeVar("V", bound=Decided)


class Change(msgspec.Struct, frozen=True):
    """One value before and after a decision. None means that there was no value."""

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
    """The entries of review.jsonl, and the values that they add up to."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.entries: list[Entry] = []
        # A value that was removed stays as None, so that one under a former name does not come back.
        self._values: dict[type, dict[tuple[str, ...], AnyValue | None]] = {}
        self._length = 0
        self.catch_up()

    def catch_up(self) -> None:
        """Read the lines added since the last call. A last line with no newline was cut short, and is ignored."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if len(content) < self._length:
            self.entries, self._values, self._length = [], {}, 0
        for line in content[self._length :].split(b"\n")[:-1]:
            self._apply(self._decoded(line))
            self._length += len(line) + 1

    @contextmanager
    def adding(self, entry: Entry) -> Iterator[None]:
        """Append an entry before the block runs, and remove it again if the block raises."""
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
        """Return the value under the first of `labels` that ever had one. `rest` is the rest of the key."""
        own = self._values.get(kind, {})
        found = next((own[key] for label in labels if (key := (label, *rest)) in own), None)
        return found if isinstance(found, kind) else None

    def rubric(self, check: str) -> dict[str, RubricItem]:
        """Return a check's rubric items by id, in the order in which they were made."""
        items = self._values.get(RubricItem, {}).items()
        return {key[1]: item for key, item in items if key[0] == check and isinstance(item, RubricItem)}

    def correction(self, mark: Mark | None, check: str, worth: float) -> Correction | None:
        """Return the row of overrides.csv for a mark. A comment alone gives no points, and so has no row."""
        if mark is None or (mark.start is None and not mark.items):
            return None
        items = [item for name, item in self.rubric(check).items() if name in mark.items]
        left = (worth if mark.start is None else mark.start) - sum(item.cost for item in items)
        named = "; ".join(f"{item.text} (−{item.cost})" if item.cost else item.text for item in items)
        comment = ". ".join(filter(None, [named.removesuffix(".") if mark.comment else named, mark.comment]))
        return Correction(points(min(max(left, 0), worth)), comment)

    def _apply(self, entry: Entry) -> None:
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
