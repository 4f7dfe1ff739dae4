"""Guess how long each submission will take, so that a long one does not start last and keep one core alone."""

from contextlib import suppress

import msgspec

from grader.classroom.people import Person
from grader.classroom.store import Store

FILE_NAME = ".seconds.json"
# Shorter times are not worth keeping, or telling of.
LONG_SECONDS = 10
# Searches for parameters, in scikit-learn, Optuna, Hyperopt and CatBoost.
SEARCHES = (b"SearchCV(", b".optimize(", b"fmin(", b"_search(")
SECONDS_FOR_A_SEARCH = 60


class Durations:
    """The long times of earlier runs, by student. They decide only the order of grading.

    Example::

        longest_first = sorted(people, key=Durations(store).expected, reverse=True)
    """

    def __init__(self, store: Store) -> None:
        self._store, self._path = store, store.folder / FILE_NAME
        self._seconds: dict[str, int] = {}
        with suppress(OSError, ValueError):
            self._seconds = msgspec.json.decode(self._path.read_bytes(), type=dict[str, int])

    def expected(self, person: Person) -> float:
        """What the student's work took last time or, if it is new, what its code suggests."""
        known = self._seconds.get(person.label, 0)
        work = person.senders[0].attempts[-1] if person.senders and person.senders[0].attempts else None
        if not work or work.main not in work.files:
            return known
        code, result = self._store.kept_path(work.files[work.main]), self._store.result_path(person.label)
        with suppress(OSError):
            if not result.exists() or result.stat().st_mtime < code.stat().st_mtime:
                return max(known, SECONDS_FOR_A_SEARCH * sum(map(code.read_bytes().count, SEARCHES)))
        return known

    def note(self, student: str, seconds: float) -> None:
        if seconds >= LONG_SECONDS:
            self._seconds[student] = round(seconds)
        elif self._seconds.pop(student, None) is None:
            return
        self._store.write(self._path, msgspec.json.encode(self._seconds))
