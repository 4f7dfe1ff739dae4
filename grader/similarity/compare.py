"""Compare a class's files, and return the pairs that are worth a look, with their evidence."""

from collections.abc import Sequence
from dataclasses import replace

from grader.model.settings import Limits
from grader.similarity.authors import Author, GivenContent, Profile, profile_of
from grader.similarity.census import add_typos
from grader.similarity.handed_out import TeachersFiles
from grader.similarity.pairs import Match, matches_of, rings_from
from grader.similarity.signs import Pair, SharedWork, signs_of


def compare(authors: Sequence[Author], teachers: TeachersFiles, limits: Limits) -> SharedWork:
    """Compare all authors with each other, and with the teacher's own code.

    It runs no code, and holds one file at a time. The order of `authors` makes no difference.

    Example::

        authors = [Author(path.stem, [LazyFile.of(path.name, path.read_bytes())]) for path in paths]
        for pair in compare(authors, TeachersFiles(), Limits()).pairs:
            print(pair.left, pair.right, pair.signs[0].kind)
    """
    given = GivenContent.of(teachers.handouts, teachers.given)
    everyone = [*teachers.shipped, *sorted(authors, key=lambda each: (each.is_in_class, each.label))]
    profiles = [profile_of(author, given, limits) for author in everyone if author.sources]
    profiles = [each for each in profiles if each.fingerprints]
    add_typos(profiles, given)
    matches = matches_of(profiles)
    rings = rings_from(profiles, [each for each in matches if each.is_whole])
    pairs = [
        Pair(
            left=match.left.author.label,
            right=None if match.right.author.is_shipped else match.right.author.label,
            signs=signs_of(match, limits),
            is_earlier=match.right.author.is_earlier,
        )
        for match in map(_student_first, _one_of_each_ring_first(matches, rings))
    ]
    labels = (sorted(each.author.label for each in ring if not each.author.is_shipped) for ring in rings)
    return SharedWork(
        pairs=[each for each in pairs if each.signs], rings=[each for each in labels if len(each) > 2]
    )


def _one_of_each_ring_first(matches: Sequence[Match], rings: Sequence[Sequence[Profile]]) -> list[Match]:
    """Put one match from each ring before the rest, so that a ring of thirty hides no other pair."""
    first_of = {profile: ring[0] for ring in rings for profile in ring}
    seen, first, later = set(), list[Match](), list[Match]()
    for match in matches:
        key = (first_of[match.left], first_of[match.right])
        (later if key in seen else first).append(match)
        seen.add(key)
    return first + later


def _student_first(match: Match) -> Match:
    return match if match.left.author.is_in_class else replace(match, left=match.right, right=match.left)
