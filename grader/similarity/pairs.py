"""Decide which pairs are worth a look."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from grader.similarity.authors import Profile
from grader.similarity.census import SHARE_OF_UNIQUE, Census, Ring, is_long_sentence, rings_of
from grader.similarity.fingerprints import Aspect, with_aspect

# Thresholds on a pair's total weight. A statement or a sentence that only two have weighs about 1.5.
WEAK, STRONG = 2.0, 6.0
# The penalty for each statement that only one of two near-copies has.
DIFFERENCE = 2
# Weak pairs are kept, the best first, until they name this share of the class.
SHARE_IN_WEAK_PAIRS = 0.07
# A large class shows by itself what was handed out. A tiny one shows nothing.
LARGE_CLASS, TINY_CLASS = 30, 4
# So many rare sentences in common may be those of a handout that the assignment does not have.
SENTENCES_OF_HANDOUT = 3
# So many long sentences in common are enough, however much else the two have written.
COPIED_SENTENCES = 3
FEW_STATEMENTS = 3
LEAST_TABLES = 10


@dataclass(frozen=True)
class Match:
    """Two profiles that have rare things in common."""

    left: Profile
    right: Profile
    # The weight of each fingerprint that counts.
    fingerprints: dict[int, float]
    # 1 is just enough for a look.
    strength: float
    # Whether the two have nearly the same code throughout.
    is_whole: bool = False


def matches_of(profiles: Sequence[Profile]) -> list[Match]:
    """Return the matches, strongest first. A ring's members are each matched with one other, not with all."""
    census = Census(rings_of(profiles))
    whole = [each for ring, near in census.rings_with_neighbours() for each in _in_ring(ring, near, census)]
    # Those who are alike only by being right, or blank, count one by one from here on.
    rings = rings_from(profiles, whole)
    if len(rings) != len(census.rings):
        census = Census(rings)
    found = [*whole, *_fragments(census), *_equal_tables(census)]
    return sorted(found, key=lambda each: (-each.strength, each.left.author.label, each.right.author.label))


def rings_from(profiles: Sequence[Profile], whole: Sequence[Match]) -> list[Ring]:
    """Return the rings that these matches make. Everyone else is a ring of one."""
    ring_of = {profile: [profile] for profile in profiles}
    for match in whole:
        kept, other = sorted((ring_of[match.left], ring_of[match.right]), key=len, reverse=True)
        if kept is not other:
            kept += other
            ring_of |= dict.fromkeys(other, kept)
    return list({id(ring): ring for ring in ring_of.values()}.values())


def _in_ring(ring: Ring, neighbours: Sequence[Profile], census: Census) -> Iterator[Match]:
    """Match each member of a ring with the first who has the same file, or else the same code, or else any."""
    firsts: dict[object, Profile] = {}
    for member in ring:
        codes = (hash(with_aspect(each, member.fingerprints)) for each in (Aspect.CODE, Aspect.SHAPE))
        earlier = [firsts.setdefault(key, member) for key in (member.author.sources[0].digest, *codes, None)]
        partner = next((each for each in earlier if _may_pair(each, member)), None)
        if member is not ring[0]:
            partner = partner or next((each for each in ring if _may_pair(each, member)), None)
        if partner and (match := _whole_match(partner, member, ring, neighbours, census)):
            yield match


def _whole_match(
    left: Profile, right: Profile, ring: Ring, neighbours: Sequence[Profile], census: Census
) -> Match | None:
    """Return a match if two near-copies are more alike than two honest answers would be, and None otherwise."""
    shared = set(left.fingerprints).intersection(right.fingerprints)
    differing = len(
        with_aspect(Aspect.SHAPE, set(left.fingerprints).symmetric_difference(right.fingerprints))
    )
    fingerprints = census.unexplained(shared, neighbours)
    is_blank = census.looks_blank(left) and census.looks_blank(right)
    if _may_be_handout(left, right, fingerprints, census) and (is_blank or differing > FEW_STATEMENTS):
        return None
    totals = {
        aspect: math.fsum(map(fingerprints.__getitem__, with_aspect(aspect, fingerprints)))
        for aspect in Aspect
    }
    # A statement counts once, though it has three fingerprints.
    code = max(totals.pop(each) for each in (Aspect.SHAPE, Aspect.CODE, Aspect.SPACING))
    surprise = max(code + sum(totals.values()) - DIFFERENCE * differing, 0)
    # A large class has more twins by chance. In a tiny one, it says little that no outsider has a line.
    strength = surprise / (math.log(census.size) + 2 + 12 / census.size)
    main = left.author.sources[0]
    # Two notebooks that were worked in are never the same to the byte, however usual their answers.
    is_same_file = main.digest == right.author.sources[0].digest and main.name.lower().endswith(".ipynb")
    # Where nearly everyone's code is their own, two whose every statement is the same stand out as well.
    is_same_code = with_aspect(Aspect.CODE, left.fingerprints) == with_aspect(Aspect.CODE, right.fingerprints)
    twins_stand_out = census.size >= LARGE_CLASS and census.do_twins_stand_out(ring)
    if is_same_file or (is_same_code and twins_stand_out):
        strength += bool(with_aspect(Aspect.CODE, shared) and not is_blank)
        # An outsider may have each of its lines, and there must still be something to show.
        fingerprints = (
            fingerprints if with_aspect(Aspect.CODE, fingerprints) else census.unexplained(shared, ())
        )
    return (
        Match(left, right, fingerprints, STRONG / WEAK * strength, is_whole=True) if strength >= 1 else None
    )


def _fragments(census: Census) -> Iterator[Match]:
    """Yield the pairs that share parts of their work: all strong ones, and the best of the weak ones."""
    size, rare_weight = census.size, cache(census.rare_weight)
    weak = []
    for left, right, fingerprints in census.rarely_shared():
        total = sum(fingerprints.values())
        is_copied_text = sum(map(is_long_sentence, fingerprints)) >= COPIED_SENTENCES and not _may_be_handout(
            left, right, fingerprints, census
        )
        if (total < WEAK and not is_copied_text) or not _may_pair(left, right):
            continue
        if size < LARGE_CLASS and _may_be_handout(left, right, fingerprints, census):
            continue
        own = min(rare_weight(left), rare_weight(right))
        match = Match(left, right, fingerprints, total / (WEAK + 0.04 * own))
        if is_copied_text or total >= STRONG + (0.08 + 0.6 / max(size - 1, 1)) * own:
            yield match
        elif match.strength >= 1:
            weak.append(match)
    named, earlier = set[Profile](), sum(ring[-1].author.is_earlier for ring in census.rings)
    for match in sorted(weak, key=lambda each: -each.strength):
        named |= {each for each in (match.left, match.right) if not each.author.is_earlier}
        if len(named) > SHARE_IN_WEAK_PAIRS * (size - earlier):
            break
        yield match


def _equal_tables(census: Census) -> Iterator[Match]:
    """Yield pairs with the same table, where one of the two handed in nothing else.

    This counts only if most tables are unique, since everyone who keeps a model's defaults gets the same one.
    """
    tables = with_aspect(Aspect.TABLE, census.holders)
    count = sum(census.holders[each] for each in tables)
    unique = sum(census.holders[each] == 1 for each in tables)
    if count < LEAST_TABLES or unique < SHARE_OF_UNIQUE * count:
        return
    for left, right, fingerprints in census.rarely_shared():
        is_table_alone = tables.issuperset(left.fingerprints) or tables.issuperset(right.fingerprints)
        if is_table_alone and _may_pair(left, right):
            yield Match(left, right, fingerprints, 1)


def _may_pair(left: Profile, right: Profile) -> bool:
    has_student = left.author.is_in_class or right.author.is_in_class
    return has_student and left is not right and not left.author.is_teammate_of(right.author)


def _may_be_handout(left: Profile, right: Profile, fingerprints: dict[int, float], census: Census) -> bool:
    """Return whether what the two share may have been handed out, to them and not to the rest."""
    if all(each.has_known_handout or each.author.is_shipped for each in (left, right)):
        return False
    return census.size < TINY_CLASS or len(with_aspect(Aspect.TEXT, fingerprints)) >= SENTENCES_OF_HANDOUT
