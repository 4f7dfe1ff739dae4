"""Count how many in the class have each fingerprint, and so how much it means that two of them share it."""

import heapq
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from grader.similarity.authors import GivenContent, Profile
from grader.similarity.fingerprints import Aspect, aspect_of, fingerprint, size_of, with_aspect

# Two submissions are in one ring if both have this share of their uncommon statements.
ALIKE = 0.8
# A submission is looked up by this many of its rarest statements, and each leads to this many rings.
KEYS, RINGS_FOR_KEY = 4, 3
# Submissions with nearly the same code.
Ring = list[Profile]
# What more than this many have is not rare. In a class of under 30, it is two.
MOST_HOLDERS = 4
# The weight of a fingerprint of full size that only two have. A statement has the first three, and so weighs 1.4.
WEIGHTS = {
    Aspect.SHAPE: 0.4,
    Aspect.CODE: 0.6,
    Aspect.SPACING: 0.4,
    Aspect.COMMENT: 1.5,
    Aspect.TEXT: 1.5,
    Aspect.OUTPUT: 1.5,
    Aspect.TYPO: 1.5,
    Aspect.TABLE: 1.5,
}
# In tokens or words.
FULL_SIZE = 12
MOST_NEIGHBOURS = 20
GAPS_OF_BLANK = 3
# Equal predictions, or equal code, stand out only where this share of the class is unlike the rest.
SHARE_OF_UNIQUE = 0.75
# Words differ in their last letters by grammar: "weight" and "weights", "модель" and "модели".
ENDING = 3


def rings_of(profiles: Sequence[Profile]) -> list[Ring]:
    """Group the profiles into rings, most of which have one member. Names, spaces and comments are ignored."""
    equal: dict[object, Ring] = defaultdict(list)
    holders = Counter[int]()
    for profile in profiles:
        shapes = with_aspect(Aspect.SHAPE, profile.fingerprints)
        ring = equal[hash(shapes) if shapes else profile.author.sources[0].digest]
        if not ring:
            holders.update(shapes)
        ring.append(profile)
    most = max(2, len(equal) // 2)
    rings: list[Ring] = []
    # Sets that are nearly equal have nearly the same rarest members, so each is compared with few others.
    by_key: dict[int, list[tuple[Ring, tuple[int, ...]]]] = defaultdict(list)
    for group in equal.values():
        own = {each for each in with_aspect(Aspect.SHAPE, group[0].fingerprints) if holders[each] <= most}
        keys = heapq.nsmallest(
            KEYS, (each for each in own if holders[each] > 1), key=lambda each: (holders[each], each)
        )
        alike = (ring for key in keys for ring, other in by_key[key] if _are_alike(own, other))
        if found := next(alike, None):
            found += group
            continue
        rings.append(group)
        entry = (group, tuple(own))
        for key in keys:
            by_key[key] = [*by_key[key][1 - RINGS_FOR_KEY :], entry]
    return rings


def _are_alike(one: set[int], other: Sequence[int]) -> bool:
    both = len(one.intersection(other))
    return both >= ALIKE * (len(one) + len(other) - both)


def weight(fingerprint: int) -> float:
    return WEIGHTS[aspect_of(fingerprint)] * _fullness(fingerprint)


def _fullness(fingerprint: int) -> float:
    """Return a factor from 0 to 1 by which a short line counts for less."""
    return min(size_of(fingerprint) / FULL_SIZE, 1) if aspect_of(fingerprint) <= Aspect.TEXT else 1


def is_long_sentence(fingerprint: int) -> bool:
    return aspect_of(fingerprint) == Aspect.TEXT and size_of(fingerprint) >= FULL_SIZE


def most_holders(class_size: int) -> int:
    """Return how many in a class of this size may have a fingerprint for it to still be rare."""
    return max(2, min(MOST_HOLDERS, class_size // 10))


class Census:
    """How many rings have each fingerprint. Were students counted, copying a line often would make it common."""

    def __init__(self, rings: Sequence[Ring]) -> None:
        self.rings = rings
        self.holders = Counter[int]()
        for ring in rings:
            self.holders.update(
                ring[0].fingerprints if len(ring) == 1 else set().union(*(p.fingerprints for p in ring))
            )
        self.size = max(1, sum(not ring[-1].author.is_shipped for ring in rings))
        self._gaps = sorted(profile.gaps for ring in rings for profile in ring)
        self._most = most_holders(self.size)

    def rare_weight(self, profile: Profile) -> float:
        """Return the weight of all that is rare in a profile. The more there is, the more is shared by chance."""
        return math.fsum(weight(each) for each in profile.fingerprints if self.holders[each] <= self._most)

    def rarely_shared(self) -> Iterator[tuple[Profile, Profile, dict[int, float]]]:
        """Yield each pair that shares rare fingerprints, with their weights.

        In a ring, the first member who has a fingerprint stands for the others.
        """
        # Nobody writes a long sentence by chance, so it stays rare until it is a quarter of the class's.
        most_writers = min(MOST_HOLDERS, self.size // 4)
        rare = {
            each
            for each, count in self.holders.items()
            if count > 1 and (count <= self._most or (count <= most_writers and is_long_sentence(each)))
        }
        holders: dict[int, list[Profile]] = defaultdict(list)
        for ring in self.rings:
            firsts = {
                each: profile for profile in ring[::-1] for each in rare.intersection(profile.fingerprints)
            }
            for each, profile in firsts.items():
                holders[each].append(profile)
        shared: dict[tuple[Profile, Profile], dict[int, float]] = defaultdict(dict)
        for each, profiles in sorted(holders.items()):
            for pair in combinations(profiles, 2):
                shared[pair][each] = weight(each) / (len(profiles) - 1)
        return ((left, right, fingerprints) for (left, right), fingerprints in shared.items())

    def rings_with_neighbours(self) -> Iterator[tuple[Ring, list[Profile]]]:
        """Yield each ring of two or more, with the outsiders who have its rarest fingerprints."""
        rings = [ring for ring in self.rings if len(ring) > 1]
        wanted = set().union(*(ring[0].fingerprints for ring in rings))
        holders: dict[int, list[Profile]] = defaultdict(list)
        for first, *_ in self.rings if rings else ():
            for each in wanted.intersection(first.fingerprints):
                holders[each].append(first)
                if len(holders[each]) > MOST_NEIGHBOURS:
                    wanted.remove(each)
        for ring in rings:
            found: dict[Profile, None] = {}
            for each in sorted(ring[0].fingerprints, key=lambda each: (self.holders[each], each)):
                found |= dict.fromkeys(other for other in holders[each] if other is not ring[0])
                if len(found) >= MOST_NEIGHBOURS:
                    break
            yield ring, list(found)

    def unexplained(self, shared: set[int], neighbours: Sequence[Profile]) -> dict[int, float]:
        """Return the shared fingerprints that the nearest outsider lacks, each with its `_surprise`.

        A blank handout has almost none, and neither has an answer that many would give.
        """
        surprises = {each: self._surprise(each) for each in sorted(shared)}
        lacking = [shared.difference(each.fingerprints) for each in neighbours] or [shared]
        least = min(lacking, key=lambda fingerprints: math.fsum(map(surprises.__getitem__, fingerprints)))
        return {each: surprise for each, surprise in surprises.items() if each in least}

    def _surprise(self, fingerprint: int) -> float:
        """Return the logarithm of how rare a fingerprint is, scaled by the line's length.

        A long statement that no outsider has is rarer than a class of this size can show, so its length has no cap.
        """
        is_own_code = self.holders[fingerprint] == 1 and aspect_of(fingerprint) == Aspect.CODE
        length = size_of(fingerprint) / FULL_SIZE if is_own_code else _fullness(fingerprint)
        return math.log((self.size + 2) / self.holders[fingerprint]) * length

    def do_twins_stand_out(self, ring: Ring) -> bool:
        """Return whether this ring is small, in a class where nearly everyone's code is their own."""
        return len(ring) <= self._most and len(self.rings) >= SHARE_OF_UNIQUE * len(self._gaps)

    def looks_blank(self, profile: Profile) -> bool:
        """Return whether a profile has places left to fill in, and hardly anyone has more."""
        with_more = len(self._gaps) - bisect_right(self._gaps, profile.gaps)
        return profile.gaps >= GAPS_OF_BLANK and with_more < max(2, self.size // 50)


def add_typos(profiles: Sequence[Profile], given: GivenContent) -> None:
    """Add a fingerprint to each profile for each of its typos.

    A typo is a rare word that is a usual one with a letter added, lost or changed, or with two swapped.
    """
    most, users = most_holders(len(profiles)), Counter[str]()
    for profile in profiles:
        users.update(profile.words)
    usual = [*given.words, *(word for word, count in users.items() if count > 2 * most)]
    near = {each for word in usual for each in _with_a_letter_dropped(word)}
    rare = (word for word, count in users.items() if 1 < count <= most)
    typos = {word for word in rare if not near.isdisjoint(_with_a_letter_dropped(word))}
    for profile in profiles:
        profile.fingerprints.extend(
            fingerprint(Aspect.TYPO, word) for word in typos.intersection(profile.words)
        )


def _with_a_letter_dropped(word: str) -> Iterator[str]:
    """Yield a word, and each form of it with one letter left out, keeping its first letter and its ending."""
    yield word
    yield from (word[:at] + word[at + 1 :] for at in range(1, len(word) - ENDING + 1))
