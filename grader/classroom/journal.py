"""review.jsonl: every decision about a class, one line each. Lines are only ever added.

Grades are made from the journal alone. `grade review` adds to it, and `importing` adds the rows of the sheets.
A ruling belongs to the assignment, so tasks.toml holds it, and the journal only its history.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from grader.classroom.store import Store, newer_format
from grader.model.errors import InputError
from grader.model.messages import Message, joined, text
from grader.model.result import Points, points

FILE_NAME = "review.jsonl"
FORMAT = 2
LONGEST_WAIT_SECONDS = 20
# In place of a check's id, for a mark on the whole assignment.
TOTAL = "(total)"
# Among a submission's owners, this says that it belongs to nobody on the roster.
NOBODY = "-"


class Decided(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """A value that a decision sets. A subclass's name is stored as its tag, so it cannot be renamed."""


class Mark(Decided, frozen=True, kw_only=True):
    """The points and the comment that a teacher gave. Its key is the student, and the check or TOTAL."""

    # The points that rubric items are taken from. None means all that the check is worth.
    start: Points | None = None
    items: tuple[str, ...] = ()
    comment: str = ""
    # Added to the points, be they automatic or the teacher's. A penalty is negative.
    extra: Points = 0
    is_excused: bool = False
    # The hash of the submission that the teacher was looking at, and what the check was worth then.
    seen: str = ""
    worth: Points | None = None

    @property
    def as_typed(self) -> "Mark":
        """The mark without the record of what it was given for."""
        return msgspec.structs.replace(self, seen="", worth=None)


class Extension(Decided, frozen=True, kw_only=True):
    """A student's own deadline. Its key is the student."""

    due: datetime


class RubricItem(Decided, frozen=True, kw_only=True):
    """A reason to take points off. Its key is the check and the item's id."""

    text: str
    cost: Points


class Dismissal(Decided, frozen=True, kw_only=True):
    """A concern that needs no action while its signature stays. Its key is the student and the concern's name."""

    signature: str


class Owners(Decided, frozen=True, kw_only=True):
    """Whose a submission is, as the teacher spelled them. Its key is the submission."""

    students: tuple[str, ...]


class Prompt(Decided, frozen=True, kw_only=True):
    """The text cell under which an answer stands. Its key is the check."""

    source: str


class Ruling(Decided, frozen=True, kw_only=True):
    """The answer to a derived check's question, as in tasks.toml. Its key is the check and the question's key."""

    decision: Literal["accept", "reject"]


RowValue = Mark | Extension | Owners


class Imported(Decided, frozen=True, kw_only=True):
    """What a source's row said when it was last taken in. Its key is that of the value, and then the source."""

    value: RowValue


class FormerWorth(Decided, frozen=True, kw_only=True):
    """What the marks of version 0.2, which do not say, were given out of. Its key is the check."""

    points: Points


AnyValue = RowValue | RubricItem | Dismissal | Prompt | Ruling | Imported | FormerWorth
Key = tuple[str, ...]
V = TypeVar("V", bound=Decided)


class Change(msgspec.Struct, frozen=True):
    """One value before and after a decision. None means that there was no value."""

    key: Key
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
    # Where it was imported from. Empty for a decision made in `grade review`.
    source: str = ""

    @property
    def decisions(self) -> list[Change]:
        """The changes to show and to undo. A row that was imported stays so, or it would be imported again."""
        return [each for each in self.changes if not (self.source and each.kind in (Imported, FormerWorth))]


@dataclass(frozen=True)
class Correction:
    """The points that a mark comes to, with its rubric items and its comment."""

    points: Points
    items: Sequence[RubricItem]
    remark: str
    # Whether the points are the check's worth less the items' costs. Otherwise the costs are not shown.
    adds_up: bool

    @property
    def lines(self) -> str:
        """The items and the comment as a student reads them, one to a line."""
        return "\n".join(filter(None, [*self._named(with_costs=self.adds_up), self.remark]))

    @property
    def comment(self) -> str:
        """The same as a row of overrides.csv has it."""
        named = "; ".join(self._named(with_costs=True))
        return ". ".join(filter(None, [named.removesuffix(".") if self.remark else named, self.remark]))

    def _named(self, *, with_costs: bool) -> list[str]:
        return [
            f"{each.text} (−{each.cost})" if each.cost and with_costs else each.text for each in self.items
        ]


class Journal:
    """The entries of review.jsonl, and the values that they add up to."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._is_locked = False
        self._forget()
        self.catch_up()

    def catch_up(self) -> None:
        """Read the lines added since the last call. A last line with no newline was cut short, and is ignored."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if len(content) < self._length:
            self._forget()
        for line in content[self._length :].split(b"\n")[:-1]:
            self._apply(self._decoded(line))
            self._length += len(line) + 1

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every other run and app from adding to the journal. Such blocks may be nested."""
        if self._is_locked:
            yield
            return
        with Store(self.path.parent).lock(".deciding", LONGEST_WAIT_SECONDS):
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Write what the block adds when it ends, or none of it if the block raises."""
        with self.locked():
            self.catch_up()
            written = len(self.entries)
            try:
                yield
                self._append(self.entries[written:])
            except BaseException:
                self._forget()
                self.catch_up()
                raise

    def add(self, changes: Sequence[Change], *, undoes: int | None = None, source: str = "") -> int | None:
        """Add a decision, inside `writing`. Return its number, or None if it changes nothing."""
        if not (changes := [each for each in changes if each.before != each.after]):
            return None
        self._apply(Entry(time=datetime.now(UTC), changes=changes, undoes=undoes, source=source))
        return len(self.entries)

    def history(self, kind: type[V], labels: Iterable[str], *rest: str) -> list[V | None]:
        """Return every value that there has been under any of `labels`, in order. `rest` is the rest of the key."""
        numbered = (each for label in labels for each in self._values[kind].get((label, *rest), ()))
        in_order = sorted(numbered, key=lambda each: each[0])
        return [value if isinstance(value, kind) else None for _, value in in_order]

    def value(self, kind: type[V], labels: Iterable[str], *rest: str) -> V | None:
        """Return the latest value under any of `labels`."""
        return next(reversed(self.history(kind, labels, *rest)), None)

    def values(self, kind: type[V]) -> dict[Key, V]:
        """Return all the present values of a kind, with the latest decided last."""
        latest = sorted(self._values[kind].items(), key=lambda each: each[1][-1][0])
        return {key: value for key, own in latest if isinstance(value := own[-1][1], kind)}

    def rubric(self, check: str) -> dict[str, RubricItem]:
        """Return a check's rubric items by id, in the order in which they were made."""
        latest = ((key, own[-1][1]) for key, own in self._values[RubricItem].items() if key[0] == check)
        return {key[1]: item for key, item in latest if isinstance(item, RubricItem)}

    def correction(
        self, mark: Mark | None, check: str, worth: float, automatic: float | None = None
    ) -> Correction | None:
        """Return the points that a mark sets, if any. Remarks that cost nothing leave the `automatic` points."""
        if mark is None:
            return None
        items = (
            [item for name, item in self.rubric(check).items() if name in mark.items] if mark.items else []
        )
        start, cost = mark.start, sum(item.cost for item in items)
        if (
            start is None
            and not cost
            and automatic is not None
            and (items or (mark.comment and not mark.extra))
        ):
            start = points(automatic)
        if start is None and not mark.items:
            return None
        left = (worth if start is None else start) - cost
        return Correction(points(min(max(left, 0), worth)), items, mark.comment, start in (None, worth))

    def worth_of(self, mark: Mark, check: str) -> Points:
        """Return what the check was worth when a mark was given."""
        former = self.value(FormerWorth, [check])
        return mark.worth if mark.worth is not None else former.points if former else 0

    def described(self, value: RowValue | None, key: Key) -> Message:
        """Say in a few words what a mark, an extension or a submission's owners are."""
        match value:
            case Extension(due=due):
                return text("Due {time}", time=due.isoformat(" ", "minutes"))
            case Owners(students=students) if students == (NOBODY,):
                return text("Nobody on the roster")
            case Owners(students=students):
                return text("Belongs to: {students}", students="; ".join(students))
            case Mark():
                row = self.correction(value, key[1], self.worth_of(value, key[1]))
                parts = [text("{points}", points=row.points)] if row else []
                parts += [text("extra {points}", points=f"{value.extra:+g}")] if value.extra else []
                parts += [text("excused")] if value.is_excused else []
                given, comment = joined(parts or [text("no points")], ", "), (row or value).comment
                return text("{points} “{comment}”", points=given, comment=comment) if comment else given
        return text("nothing")

    def _forget(self) -> None:
        self.entries: list[Entry] = []
        # By kind and key, each value in turn with its place among all changes. None stands for a removal.
        self._values: dict[type, dict[Key, list[tuple[int, AnyValue | None]]]] = defaultdict(dict)
        self._length = self._changes = 0

    def _apply(self, entry: Entry) -> None:
        self.entries.append(entry)
        for change in entry.changes:
            self._changes += 1
            self._values[change.kind].setdefault(change.key, []).append((self._changes, change.after))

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

    def _append(self, entries: Sequence[Entry]) -> None:
        if not (content := b"".join(msgspec.json.encode(entry) + b"\n" for entry in entries)):
            return
        try:
            with self.path.open("ab") as file:
                file.truncate(self._length)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            self._length += len(content)
        except OSError as error:
            raise InputError(
                text("{file} cannot be written: {why}.", file=self.path, why=error.strerror)
            ) from None
