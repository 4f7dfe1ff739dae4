"""Compare the names, ids and logins that file names and table rows give, and look people up by them."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec

ALIKE_ENOUGH = 0.85
MOST_SIMILAR = 3
# Otter's `grader.export` puts this after the notebook's name: "hw_2027_02_01T10_11_12_000001.zip".
OTTER_TIME = re.compile(r"_\d{4}_\d\d_\d\dT\d\d_\d\d_\d\d_\d{6}")


class Identity(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of who somebody is: `Identity("Lee, Ann", "11", ("ann@example.org",))`. Any part may be empty."""

    name: str = ""
    lms_id: str = ""
    # E-mail addresses, logins and student numbers.
    logins: tuple[str, ...] = ()
    team: str = ""
    former_names: tuple[str, ...] = ()

    @property
    def shown(self) -> str:
        """The name or, without one, the first login or the id."""
        return next(filter(None, (self.name, *self.logins, self.lms_id)), "")

    def contradicts(self, other: "Identity") -> bool:
        """Return whether the two must be different people: their ids differ or, without ids, their logins do."""
        if self.lms_id and other.lms_id:
            return self.lms_id != other.lms_id
        return bool(self.logins and other.logins) and not set(_logins(self)) & set(_logins(other))

    def resembles(self, other: "Identity") -> bool:
        """Return whether the names have a word in common. A missing name resembles any other."""
        own, others = (_words(" ".join((each.name, *each.former_names))) for each in (self, other))
        pairs = ((own, others), (others, own))
        return not (own and others) or any(
            len(word) > 1 and word in "".join(whole) for words, whole in pairs for word in words
        )


class Directory:
    """An index of people by id, login, team and name. Its methods return positions in `people`."""

    def __init__(self, people: Sequence[Identity]) -> None:
        self._people = people
        self._index: dict[tuple[str, str], list[int]] = defaultdict(list)
        for position, person in enumerate(people):
            keys = {("id", person.lms_id), ("team", "".join(_words(person.team)))}
            keys |= {("login", login) for login in _logins(person)}
            keys |= {key for name in (person.name, *person.former_names) for key in _name_keys(name)}
            for key in keys:
                self._index[key].append(position)

    def find(self, who: Identity) -> list[int]:
        """Look someone up by id, then by login, then by name. Several results are namesakes."""
        by_login = self._under(*(("login", login) for login in _logins(who)))
        return self.with_id(who) or self._agreeing(who, by_login) or self._agreeing(who, self.called(who))

    def with_id(self, who: Identity) -> list[int]:
        return self._under(("id", who.lms_id))

    def in_team(self, name: str) -> list[int]:
        return self._under(("team", "".join(_words(name))))

    def called(self, who: Identity) -> list[int]:
        """Look someone up by name, even where ids differ. A login or an id may stand in for the name."""
        opposite = {"joined": "single", "single": "joined"}
        keys = []
        for name in {who.name, OTTER_TIME.sub("", who.name)}:
            keys += [(opposite.get(kind, kind), key) for kind, key in _name_keys(name)]
            keys += [("login", name_key(name)), ("id", "" if who.lms_id else name)]
        return self._under(*keys, *(("words", each) for each in (who.lms_id, *map(_in_order, who.logins))))

    def similar(self, who: Identity) -> list[int]:
        """Return the closest near matches: with a word more or less, without accents, or with a typo."""
        words = _plain_words(who.name)
        near = {each for end in _ends(words) for each in self._plain_names.get(end, ())}
        matcher, scores = difflib.SequenceMatcher(b=" ".join(sorted(words))), {}
        for position, spelled in sorted(near, key=lambda each: each[0]):
            matcher.set_seq1(" ".join(sorted(spelled)))
            if words <= spelled or spelled <= words or _starts_alike(words, spelled):
                scores[position] = 1.0
            elif not re.search(r"\d", who.name) and matcher.quick_ratio() > ALIKE_ENOUGH:
                scores[position] = max(scores.get(position, 0), matcher.ratio())
        best = sorted(
            (each for each in scores if scores[each] > ALIKE_ENOUGH), key=lambda each: -scores[each]
        )
        return best[:MOST_SIMILAR]

    @cached_property
    def _plain_names(self) -> dict[str, list[tuple[int, frozenset[str]]]]:
        """The names, indexed by how their words begin and end, so that each is compared with few others."""
        index = defaultdict(list)
        for position, person in enumerate(self._people):
            for words in map(
                _plain_words, (person.name, *(each.partition("@")[0] for each in person.logins))
            ):
                for end in _ends(words):
                    index[end].append((position, words))
        return index

    def _under(self, *keys: tuple[str, str]) -> list[int]:
        return sorted({position for key in keys if key[1] for position in self._index.get(key, ())})

    def _agreeing(self, who: Identity, positions: list[int]) -> list[int]:
        return [position for position in positions if not who.contradicts(self._people[position])]


def ids_count_rows(people: Sequence[Identity]) -> bool:
    """Return whether the ids are 1, 2, 3 or 0, 1, 2 and so on. Such ids number rows, and identify nobody."""
    return any(
        [who.lms_id for who in people] == [str(first + at) for at in range(len(people))] for first in (0, 1)
    )


def name_key(name: str) -> str:
    """Normalise a name's case, spaces and Unicode form, for comparing and sorting."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("ё", "е").split())


def _logins(person: Identity) -> Iterator[str]:
    return map(name_key, person.logins)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name_key(name))


def _in_order(name: str) -> str:
    """Return a name's words in sorted order. A name with digits keeps its order, as "1-2" is not "2-1"."""
    words = _words(name)
    return " ".join(words if re.search(r"\d", name) else sorted(words)) or name


def _name_keys(name: str) -> Iterator[tuple[str, str]]:
    """Yield the keys under which a name is indexed.

    Canvas writes "Ivanov, Ivan" in its tables and "ivanovivan" in its zips, so the words are also joined.
    """
    words = _words(name)
    yield "words", _in_order(name)
    if len(words) == 1:
        yield "single", words[0]
    elif not re.search(r"\d", name):
        yield from (("joined", "".join(words[at:] + words[:at])) for at in range(len(words)))


def _ends(words: frozenset[str]) -> set[str]:
    return {end for word in words for end in (word[:3], word[-3:])}


def _plain_words(name: str) -> frozenset[str]:
    """Return a name's words without accents."""
    letters = unicodedata.normalize("NFKD", name)
    return frozenset(_words("".join(letter for letter in letters if not unicodedata.combining(letter))))


def _starts_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    """Return whether two names share a word, and the rest of one abbreviates the other: "A. Lee", "Ann Lee"."""
    shorter, longer = sorted((one, other), key=lambda words: len("".join(words)))
    return any(len(word) > 1 for word in one & other) and all(
        any(each.startswith(word) for each in longer) for word in shorter
    )
