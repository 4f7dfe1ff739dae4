"""Record a teacher's decisions. Each is written whole to the journal, or not at all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from grader.classroom.concerns import concerns
from grader.classroom.identity import Directory, Identity
from grader.classroom.journal import (
    NOBODY,
    AnyValue,
    Change,
    Dismissal,
    Extension,
    Imported,
    Key,
    Mark,
    Owners,
    Prompt,
    RubricItem,
    Ruling,
)
from grader.classroom.people import Person
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import Result, points
from grader.review import rulings
from grader.review.open_class import OpenClass


class Outdated(InputError):
    """The decision was made on a page that no longer shows how things stand."""


class Decider:
    """Makes decisions in an open class.

    Each method returns the decision's number, which `undo` takes, or None if nothing changed. It raises
    `Outdated` if the page that the teacher was looking at no longer shows how things stand.
    """

    def __init__(self, opened: OpenClass) -> None:
        self._opened = opened

    def give(self, check: str, seen: Mapping[str, str], shown: Mark | None, mark: Mark | None) -> int | None:
        """Give a group of students a mark for one check or for TOTAL, or remove theirs.

        `seen` has the hash of each student's submission, and `shown` their mark, as the page showed them.
        """
        with self._deciding():
            changes, worth = [], points(self._opened.assignment.points.get(check, 0))
            for student, submission_hash in seen.items():
                if self._result(student).submission_hash != submission_hash:
                    raise Outdated(text("A new submission has come in since this page was opened."))
                now = self._opened.adjustments.mark(self._person(student), check)
                if (now and now.as_typed) not in (shown and shown.as_typed, mark):
                    raise Outdated(
                        text("These points have been changed in another tab, or in overrides.csv.")
                    )
                after = mark and replace(mark, seen=submission_hash, worth=worth)
                changes.append(Change((student, check), self._current(Mark, (student, check)), after))
            return self._commit(changes)

    def set_item(
        self, check: str, name: str, shown: RubricItem | None, item: RubricItem | None
    ) -> int | None:
        """Add, change or remove a rubric item, for everyone who has it."""
        with self._deciding():
            if self._current(RubricItem, (check, name)) != shown:
                raise Outdated(text("This rubric item has been changed in another tab."))
            return self._commit([Change((check, name), shown, item)])

    def dismiss(self, name: str, signatures: Mapping[str, str], *, is_dismissed: bool) -> int | None:
        """Dismiss a concern, or put it back. `signatures` are by student, as the page showed them."""
        with self._deciding():
            changes = []
            for student, signature in signatures.items():
                now = next((each for each in concerns(self._result(student)) if each.name == name), None)
                if now and now.signature != signature:
                    raise Outdated(text("This has changed since the page was opened. Look at it again."))
                if now and is_dismissed and not now.is_dismissible:
                    raise InputError(text("This needs an answer, and cannot be dismissed."))
                after = Dismissal(signature=signature) if is_dismissed else None
                changes.append(Change((student, name), self._current(Dismissal, (student, name)), after))
            return self._commit(changes)

    def assign(self, submission: str, students: Sequence[str]) -> int | None:
        """Say whose a submission is: one person's, a team's, or with no `students` nobody's on the roster."""
        with self._deciding():
            people = self._opened.people
            if not any(submission in person.doubts for person in people.values()):
                raise Outdated(text("This has changed since the page was opened. Look at it again."))
            labels = (person.label for student in students for person in self._on_roster(student))
            owners = Owners(students=tuple(dict.fromkeys(labels)) or (NOBODY,))
            return self._commit([Change((submission,), self._current(Owners, (submission,)), owners)])

    def set_prompt(self, check: str, source: str) -> int | None:
        """Choose the text cell under which a check's answer stands. An empty `source` removes the choice."""
        with self._deciding():
            after = Prompt(source=source) if source else None
            return self._commit([Change((check,), self._current(Prompt, (check,)), after)])

    def answer(self, check: str, key: str, ruling: Ruling) -> int | None:
        """Answer an open question of a derived check, for everyone."""
        with self._deciding():
            if not any((each.check, each.key) == (check, key) for each in self._opened.graded().questions):
                raise Outdated(text("This has changed since the page was opened. Look at it again."))
            return self._commit([Change((check, key), self._current(Ruling, (check, key)), ruling)])

    def settle_differences(self, keys: Sequence[Key], *, accepts_source: bool) -> int | None:
        """Keep decisions whose rows have gone or gone back, or accept what the sheets say. `keys` end with the source."""
        with self._deciding():
            chosen = [each for each in self._opened.adjustments.differences if each.noted.key in keys]
            return self._commit(
                [change for each in chosen for change in each.changes(accepts_source=accepts_source)]
            )

    def undo(self, number: int) -> int | None:
        """Reverse a decision by making a new one, unless a later decision has changed the same things."""
        with self._deciding():
            entries = self._opened.journal.entries
            if not 1 <= number <= len(entries):
                raise Outdated(text("There is nothing to undo."))
            changes = []
            for change in entries[number - 1].decisions:
                keys = [change.key]
                if _is_of_person(change.before or change.after):
                    people = self._opened.adjustments.index.called(change.key[0])
                    keys = [(each.label, *change.key[1:]) for each in people]
                if not keys or any(self._current(change.kind, key) != change.after for key in keys):
                    raise Outdated(text("A later decision has changed this. Undo that one first."))
                changes += [Change(key, change.after, change.before) for key in keys]
            return self._commit(changes, undoes=number)

    @contextmanager
    def _deciding(self) -> Iterator[None]:
        """Hold a lock and catch up with the folder, since two apps may be open on it."""
        with self._opened.journal.locked():
            self._opened.catch_up()
            yield

    def _current(self, kind: type, key: tuple[str, ...]) -> AnyValue | None:
        """Return the present value of this kind under this key."""
        opened = self._opened
        if kind is Ruling:
            return rulings.read_ruling(opened.assignment, *key)
        is_of_person = kind in (Mark, Dismissal, Extension, Imported) and key[0] in opened.people
        found: AnyValue | None = opened.journal.value(
            kind, opened.people[key[0]].own_labels if is_of_person else key[:1], *key[1:]
        )
        return found

    def _commit(self, changes: Sequence[Change], undoes: int | None = None) -> int | None:
        """Add the changes to the journal, and write the rulings among them into tasks.toml."""
        opened = self._opened
        with opened.journal.writing():
            number = opened.journal.add(changes, undoes=undoes)
            for change in (each for each in changes if each.kind is Ruling and each.before != each.after):
                ruling = change.after if isinstance(change.after, Ruling) else None
                rulings.write_ruling(opened.assignment, change.key[0], change.key[1], ruling)
        opened.catch_up()
        return number

    def _on_roster(self, typed: str) -> list[Person]:
        """Return who is meant by a label, or by a name in any order, an e-mail or an id."""
        roster = [person for person in self._opened.people.values() if person.member]
        by_identity = Directory([person.identity for person in roster]).find(Identity(typed))
        found = [each for each in roster if each.label == typed] or [roster[at] for at in by_identity]
        if len(found) > 1:
            names = "; ".join(each.label for each in found[:5])
            raise InputError(text("{student} could be any of: {names}.", student=typed, names=names))
        if not found:
            raise InputError(text("{student} is not on the roster.", student=typed))
        return found

    def _person(self, student: str) -> Person:
        self._result(student)
        return self._opened.people[student]

    def _result(self, student: str) -> Result:
        if result := self._opened.result(student):
            return result
        raise Outdated(text("{student} is no longer in this class.", student=student))


def _is_of_person(value: AnyValue | None) -> bool:
    """Return whether a value's key starts with a person's label."""
    return isinstance(value.value if isinstance(value, Imported) else value, Mark | Dismissal | Extension)
