"""Gather submissions whose code is all but the same. However many they are, such a ring counts as one."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from grader.similarity.authors import Profile
from grader.similarity.marks import Aspect, having

# The share of two submissions' uncommon statements that both have.
ALIKE = 0.8
KEYS, RINGS_FOR_KEY = 4, 3
Ring = list[Profile]


def rings_of(profiles: Sequence[Profile]) -> list[Ring]:
    """Every profile is in one ring, most of them alone. Names, spaces and comments make no difference."""
    equal: dict[object, Ring] = defaultdict(list)
    holders = Counter[int]()
    for profile in profiles:
        shapes = having(Aspect.SHAPE, profile.marks)
        ring = equal[hash(shapes) if shapes else profile.author.sources[0].digest]
        if not ring:
            holders.update(shapes)
        ring.append(profile)
    most = max(2, len(equal) // 2)
    rings: list[Ring] = []
    # Sets that are nearly equal have nearly the same rarest members, so each is compared with few others.
    by_key: dict[int, list[tuple[Ring, tuple[int, ...]]]] = defaultdict(list)
    for group in equal.values():
        own = {each for each in having(Aspect.SHAPE, group[0].marks) if holders[each] <= most}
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
