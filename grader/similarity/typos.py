"""Misspelt words. The class is the dictionary, so this works in any language, and for names in code."""

from collections import Counter
from collections.abc import Iterator, Sequence

from grader.similarity.authors import GivenMarks, Profile
from grader.similarity.census import most_holders
from grader.similarity.marks import Aspect, mark

# Words differ in their last letters by grammar: "weight" and "weights", "модель" and "модели".
ENDING = 3


def mark_typos(profiles: Sequence[Profile], template: GivenMarks) -> None:
    """A typo is a rare word that is a usual one with a letter added, lost or changed, or with two swapped."""
    most, users = most_holders(len(profiles)), Counter[str]()
    for profile in profiles:
        users.update(profile.words)
    usual = [*template.words, *(word for word, count in users.items() if count > 2 * most)]
    near = {each for word in usual for each in _shortened(word)}
    rare = (word for word, count in users.items() if 1 < count <= most)
    typos = {word for word in rare if not near.isdisjoint(_shortened(word))}
    for profile in profiles:
        profile.marks.extend(mark(Aspect.TYPO, word) for word in typos.intersection(profile.words))


def _shortened(word: str) -> Iterator[str]:
    yield word
    yield from (word[:at] + word[at + 1 :] for at in range(1, len(word) - ENDING + 1))
