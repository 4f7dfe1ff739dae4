"""Take the rows of the teacher's sheets, or of any other source, into the journal.

The journal remembers what each row said. So an old copy of a sheet, saved over a new one, changes no grade:

The row                                  What happens
says what it said last time              nothing, even if a later decision has replaced it
is new, or says something new            it is imported
says again what it said before that      the decision stands until the teacher confirms: a `Difference`
is gone, and its decision still counts   the same
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grader.classroom.decisions import Row, Source
from grader.classroom.journal import (
    Change,
    FormerWorth,
    Imported,
    Journal,
    Key,
    Mark,
    Owners,
    RowValue,
)
from grader.classroom.people_index import PeopleIndex
from grader.classroom.store import Store
from grader.files.tables import error_at
from grader.model.messages import Message, text
from grader.model.result import Result, points
from grader.model.submission import Submission


@dataclass(frozen=True)
class Difference:
    """A row that has gone, or has gone back to an earlier value. `decided` counts until the teacher says otherwise."""

    source: str
    key: Key
    decided: RowValue | None
    typed: RowValue | None
    # Records what the source says now.
    noted: Change
    message: Message

    def changes(self, *, accepts_source: bool) -> list[Change]:
        """Return the changes that settle it, one way or the other."""
        return [Change(self.key, self.decided, self.typed), self.noted] if accepts_source else [self.noted]


class Importer:
    """Imports sources, inside `Journal.writing`. The differences of those named in `accepted` are confirmed."""

    def __init__(
        self, journal: Journal, store: Store, worths: Mapping[str, float], accepted: Collection[str]
    ) -> None:
        self.differences: list[Difference] = []
        self._journal, self._store, self._worths, self._accepted = journal, store, worths, accepted
        self._index = PeopleIndex([])
        self._results: dict[str, Result | None] = {}
        if journal.entries and journal.entries[-1].format == 1:
            self._migrate()

    def import_owners(self, sources: Sequence[Source]) -> None:
        """Import whose each submission is. This comes first, as it decides who is in the class."""
        self._import(sources, of_people=False)

    def import_for(self, index: PeopleIndex, sources: Sequence[Source]) -> None:
        """Import the marks and the extensions of these people."""
        self._index = index
        self._import(sources, of_people=True)

    def _import(self, sources: Sequence[Source], *, of_people: bool) -> None:
        rows = {source.name: self._by_key(source, of_people=of_people) for source in sources}
        new: dict[Key, Row] = {}
        giving_way = {source.name for source in sources if source.gives_way}
        for source, own in rows.items():
            changes = []
            for key, row in own.items():
                if self._last_imported(source, key) != Imported(value=row.value):
                    if source not in giving_way:
                        _add_row(new, key, row)
                    changes += self._for_changed_row(source, key, row, gives_way=source in giving_way)
            self._journal.add(changes, source=source)
        imported = self._journal.values(Imported)
        for source, own in rows.items():
            keys = (
                key
                for stored, each in imported.items()
                if stored[-1] == source and isinstance(each.value, Owners) != of_people
                for key in (self._present_keys(stored[:-1]) if of_people else [stored[:-1]])
            )
            changes = []
            for key in (key for key in dict.fromkeys(keys) if key not in own):
                elsewhere = [other[key].value for other in rows.values() if key in other]
                changes += self._for_missing_row(source, key, elsewhere)
            self._journal.add(changes, source=source)

    def _by_key(self, source: Source, *, of_people: bool) -> dict[Key, Row]:
        """Return a source's rows under the keys that the journal has for them. A team's row is each member's."""
        found: dict[Key, Row] = {}
        for row in (each for each in source.rows if isinstance(each.value, Owners) != of_people):
            people = self._index.named(row.who, row.file, row.line) if of_people else []
            for name in [person.label for person in people] if of_people else [row.who.name]:
                _add_row(found, (name, row.check) if row.check else (name,), row)
        return found

    def _for_changed_row(self, source: str, key: Key, row: Row, *, gives_way: bool) -> list[Change]:
        decided, typed = self._decided(row.value, key), self._with_context(row.value, key)
        difference = self._difference(source, key, decided, typed, Imported(value=row.value))
        if self._as_row(decided, key) == row.value:
            return [difference.noted]
        if gives_way and decided and not difference.noted.before:
            return self._ask(difference)
        if difference.noted.after in self._journal.history(Imported, self._labels(key), *key[1:], source):
            return self._ask(difference)
        if isinstance(typed, Mark) and (typed.start or 0) > (typed.worth or 0):
            why = f"points must be a number from 0 to {typed.worth}, not {typed.start}"
            raise error_at(row.file, row.line, f"{why}; extra credit goes in a column called extra")
        return difference.changes(accepts_source=True)

    def _for_missing_row(self, source: str, key: Key, elsewhere: Sequence[RowValue]) -> list[Change]:
        if not (last := self._last_imported(source, key)):
            return []
        difference = self._difference(source, key, self._decided(last.value, key), None, None)
        still_counts = self._as_row(difference.decided, key) == last.value
        return self._ask(difference) if still_counts and last.value not in elsewhere else [difference.noted]

    def _ask(self, difference: Difference) -> list[Change]:
        """Leave a difference to the teacher, unless they have accepted its source."""
        if difference.source in self._accepted:
            return difference.changes(accepts_source=True)
        self.differences.append(difference)
        return []

    def _difference(
        self, source: str, key: Key, decided: RowValue | None, typed: RowValue | None, now: Imported | None
    ) -> Difference:
        message = text(
            "{subject}: what counts is {decided}, though {source} now has {typed}.",
            subject=", ".join(key),
            decided=self._journal.described(decided, key),
            source=source,
            typed=self._journal.described(typed, key),
        )
        noted = Change((*key, source), self._last_imported(source, key), now)
        return Difference(source, key, decided, typed, noted, message)

    def _labels(self, key: Key) -> list[str]:
        """Return every name under which the journal may have a key's person or submission."""
        return next((person.own_labels for person in self._index.called(key[0])), [key[0]])

    def _present_keys(self, key: Key) -> Iterator[Key]:
        """Yield a stored key under the present label of each person that it means, if its check still exists."""
        if all(check in self._worths for check in key[1:]):
            yield from ((person.label, *key[1:]) for person in self._index.called(key[0]))

    def _last_imported(self, source: str, key: Key) -> Imported | None:
        return self._journal.value(Imported, self._labels(key), *key[1:], source)

    def _decided(self, like: RowValue, key: Key) -> RowValue | None:
        return self._journal.value(type(like), self._labels(key), *key[1:])

    def _as_row(self, value: RowValue | None, key: Key) -> RowValue | None:
        """Return a decision as a row would have it: a mark has its points in place of its rubric items."""
        if not isinstance(value, Mark):
            return value
        row = self._journal.correction(value, key[1], self._journal.worth_of(value, key[1]))
        return (
            replace(value.as_typed, start=row.points, items=(), comment=row.comment)
            if row
            else value.as_typed
        )

    def _with_context(self, value: RowValue, key: Key) -> RowValue:
        """Record in a mark which submission it was given for, and out of how many points."""
        if not isinstance(value, Mark):
            return value
        (label, check), senders = key, self._index.called(key[0])[0].senders
        if label not in self._results:
            paths = map(self._store.result_path, self._labels(key))
            self._results[label] = min(
                filter(None, map(self._store.load, paths)), key=lambda each: each.is_absent, default=None
            )
        stored = self._results[label]
        own = stored.checks_by_id.get(check) if stored else None
        # An earlier version applied this row without the journal.
        if (
            own
            and own.override
            and (own.override.points, own.override.comment) == (value.start, value.comment)
        ):
            return replace(value, seen=own.override.submission_hash, worth=own.max_score)
        # The teacher was looking at the stored result, if there is one.
        latest = senders[0].attempts[-1].digest if senders else Submission("").digest
        return replace(
            value, seen=stored.submission_hash if stored else latest, worth=points(self._worths[check])
        )

    def _migrate(self) -> None:
        """Record what version 0.2 left out: what each check was worth, and that it wrote its decisions into the sheets."""
        journal, stored = (
            self._journal,
            next(filter(None, map(self._store.load, self._store.result_paths())), None),
        )
        worths = {
            **self._worths,
            **{check.id: check.max_score for check in (stored.checks if stored else ())},
        }
        earlier = [change for entry in journal.entries for change in entry.changes]
        journal.add(
            [Change((check,), None, FormerWorth(points=points(worth))) for check, worth in worths.items()],
            source="0.2",
        )
        for kind, source in ((Mark, "overrides.csv"), (Owners, "matches.csv")):
            changes, rows = [], dict[Key, Imported | None]()
            for change in (each for each in earlier if each.kind is kind):
                value = self._as_row(change.after, change.key) if isinstance(change.after, RowValue) else None
                has_row = not isinstance(value, Mark) or value.start is not None
                row = Imported(value=value) if value and has_row else None
                changes.append(Change((*change.key, source), rows.get(change.key), row))
                rows[change.key] = row
            journal.add(changes, source=source)


def _add_row(rows: dict[Key, Row], key: Key, row: Row) -> None:
    """Add a row under its key. Raise InputError if another there disagrees."""
    if rows.setdefault(key, row).value != row.value:
        other = rows[key]
        raise error_at(
            row.file, row.line, f"{key[0]} already has another value, in {other.file}, line {other.line}"
        )
