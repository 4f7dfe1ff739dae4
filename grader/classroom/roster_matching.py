"""Say which rows of a roster or of an LMS's table each submission belongs to. A doubtful match is never made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from grader.classroom.identity import Directory, Identity

# With more doubts than this, the roster is another class's, and looking for similar names is a waste of time.
MOST_PROPOSALS = 200


class MatchBasis(IntEnum):
    NAME = 1
    ID = 2
    ANSWER = 3


@dataclass(frozen=True)
class Claimant:
    identity: Identity
    # The run that last saw this work. Of two submissions by one person, the later counts.
    run: int = 0
    # Whose it is by the teacher's word: nobody's on the roster, one person's, or a team's.
    answer: Sequence[str] | None = None
    # Whether its name is also that of someone who has left the table.
    has_former_namesake: bool = False


@dataclass
class RowMatching:
    """Rows and claimants are given by their positions."""

    # For each row, whose work counts, and the earlier work that it replaces.
    counted: dict[int, int] = field(default_factory=dict)
    replaced: dict[int, list[int]] = field(default_factory=dict)
    # Claimants whose name and id are not a person's own: teams, and those that the teacher had to explain.
    stand_ins: set[int] = field(default_factory=set)
    # Claimants whose answer names rows of this table, or nobody.
    answered: set[int] = field(default_factory=set)
    # For each claimant that the teacher has to be asked about, the rows that it may mean.
    doubts: dict[int, list[int]] = field(default_factory=dict)
    # Rows that one of those names exactly.
    contested: set[int] = field(default_factory=set)

    def work_of(self, row: int) -> list[int]:
        return [self.counted[row], *self.replaced[row]] if row in self.counted else []

    def placed(self) -> set[int]:
        return {number for row in self.counted for number in self.work_of(row)}


def match(claimants: Sequence[Claimant], rows: Sequence[Identity], labels: Sequence[str] = ()) -> RowMatching:
    """`labels` are what the gradebook calls the rows, which an answer may use."""
    matcher = _RowMatcher(claimants, rows, labels)
    for number in range(len(claimants)):
        matcher.claim(number)
    for row in matcher.claims:
        matcher.settle(row)
    return matcher.matching


class _RowMatcher:
    def __init__(
        self, claimants: Sequence[Claimant], rows: Sequence[Identity], labels: Sequence[str]
    ) -> None:
        self.matching = RowMatching()
        self.claims: dict[int, dict[int, MatchBasis]] = defaultdict(dict)
        self._claimants, self._rows = claimants, rows
        self._directory = Directory(rows)
        self._by_label = {label: [row] for row, label in enumerate(labels)}

    def claim(self, number: int) -> None:
        claimant, directory = self._claimants[number], self._directory
        who = claimant.identity
        is_own_id = any(self._rows[row].resembles(who) for row in directory.with_id(who))
        answered = None if claimant.answer is None else self._answered(claimant.answer)
        # "Nobody's" was said before they joined the roster.
        if answered or (answered is not None and not is_own_id):
            self.matching.stand_ins.add(number)
            self.matching.answered.add(number)
            return self._add(number, answered, MatchBasis.ANSWER)
        found = directory.find(who)
        is_persons_name = is_own_id and set(found) & set(directory.called(who))
        if (members := directory.in_team(who.name)) and not is_persons_name:
            self.matching.stand_ins.add(number)
            return self._add(number, members, MatchBasis.NAME)
        if len(found) != 1 or (claimant.has_former_namesake and not directory.with_id(who)):
            self.matching.contested.update(found)
            return self._doubt(number, found or directory.called(who))
        if not directory.with_id(who):
            return self._add(number, found, MatchBasis.NAME)
        namesakes = directory.called(who)
        # Moodle numbers teams and participants apart, so a team's number is often somebody's too.
        if (namesakes and found[0] not in namesakes) or (self._rows[found[0]].team and not is_own_id):
            return self._doubt(number, [*namesakes, *found])
        if not is_own_id:
            # Canvas gives a group's work the id of one member. That member is sure, and the others are not known.
            self._doubt(number, found)
        return self._add(number, found, MatchBasis.ID)

    def settle(self, row: int) -> None:
        claims, claimants = self.claims[row], self._claimants
        last_run = max(claimants[each].run for each in claims)
        latest = [each for each in claims if claimants[each].run == last_run]
        people = [claimants[each].identity for each in latest if each not in self.matching.stand_ins]
        rivals = [
            each
            for each in claims
            if each in latest
            or (
                each not in self.matching.stand_ins and any(map(claimants[each].identity.contradicts, people))
            )
        ]
        strongest = [each for each in rivals if claims[each] == max(map(claims.__getitem__, rivals))]
        if len(strongest) == 1:
            self.matching.counted[row] = strongest[0]
            self.matching.replaced[row] = [each for each in claims if each not in rivals]
        for each in claims if len(strongest) > 1 else set(rivals) - set(strongest):
            self.matching.contested.add(row)
            self.matching.doubts.setdefault(each, []).append(row)

    def _answered(self, answer: Sequence[str]) -> list[int] | None:
        """None unless each name means one row, or a team."""
        rows = []
        for name in answer:
            found = self._by_label.get(name) or self._directory.find(Identity(name))
            if len(found) > 1 or not (found := found or self._directory.in_team(name)):
                return None
            rows += found
        return rows

    def _add(self, number: int, rows: list[int], evidence: MatchBasis) -> None:
        for row in rows:
            self.claims[row][number] = evidence

    def _doubt(self, number: int, rows: list[int]) -> None:
        if not rows and len(self.matching.doubts) < MOST_PROPOSALS:
            rows = self._directory.similar(self._claimants[number].identity)
        self.matching.doubts[number] = list(rows)
