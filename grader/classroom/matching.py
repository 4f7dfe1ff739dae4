"""Find the student that a row of somebody else's table means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, Protocol, TypeVar


class Named(Protocol):
    @property
    def student(self) -> str: ...
    @property
    def lms_id(self) -> str: ...


T = TypeVar("T", bound=Named)


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("ё", "е").split())


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name_key(name))


# From strict to loose. Canvas writes "Ivanov, Ivan" in its tables and "ivanovivan" in its zips.
SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    name_key,
    lambda name: " ".join(sorted(_words(name))) if not re.search(r"\d", name) else name,
    lambda name: "".join(_words(name)) if not re.search(r"\d", name) else name,
)


class Finder(Generic[T]):
    def __init__(self, students: Iterable[T]) -> None:
        self._by_id: dict[str, T] = {}
        self._by_name: dict[tuple[int, str], list[T]] = defaultdict(list)
        for each in students:
            self._by_id[each.lms_id] = each
            for number, spelling in enumerate(SPELLINGS):
                self._by_name[number, spelling(each.student)].append(each)

    def find(self, name: str, lms_id: str = "") -> T | None:
        """None where it could be either of two, or where the ids contradict the name."""
        if lms_id and lms_id in self._by_id:
            return self._by_id[lms_id]
        for number, spelling in enumerate(SPELLINGS):
            if found := self._by_name.get((number, spelling(name))):
                return found[0] if len(found) == 1 and not (lms_id and found[0].lms_id) else None
        return None

    def find_each(self, names: list[str], lms_ids: list[str]) -> list[T | None]:
        """For each row of a table. Two rows never get the same student: namesakes get none."""
        found = [self.find(name, lms_id) for name, lms_id in zip(names, lms_ids, strict=True)]
        claims: dict[int, set[tuple[str, str]]] = defaultdict(set)
        for each, name, lms_id in zip(found, names, lms_ids, strict=True):
            claims[id(each)].add((name_key(name), lms_id))
        return [each if len(claims[id(each)]) == 1 else None for each in found]
