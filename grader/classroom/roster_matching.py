"""Match submissions to the rows of a roster or of an LMS's table. A doubtful match is proposed, and never made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from grader.classroom.identity import Directory, Identity

# With more doubts than this, the roster is another class's, and looking for similar names is a waste of time.
MOST_PROPOSALS = 200


class MatchBasis(IntEnum):
    """What a match rests on. Of two claims to one row, the one with the higher basis wins."""

    NAME = 1
    ID = 2
    ANSWER = 3


@dataclass(frozen=True)
class Claimant:
    """A submission that is looking for its row."""

    identity: Identity
    # The run that last saw this work. Of two submissions by one person, the later counts.
    run: int = 0
    # Its owners according to matches.csv. Empty for nobody on the roster, and None if it has no answer there.
    answer: Sequence[str] | None = None
    # Whether its name is also that of someone who has left the table.
    has_former_namesake: bool = False
    # Of two submissions that the teacher gave to one person, the one with the later answer counts.
    answer_number: int = 0


@dataclass
class RowMatching:
    """The outcome of `match`. Rows and claimants are given by their positions."""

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
        """Return a row's claimants, starting with the one whose work counts."""
        return [self.counted[row], *self.replaced[row]] if row in self.counted else []

    def placed(self) -> set[int]:
        """Return the claimants that were given a row."""
        return {number for row in self.counted for number in self.work_of(row)}


def match(claimants: Sequence[Claimant], rows: Sequence[Identity], labels: Sequence[str] = ()) -> RowMatching:
    """Match claimants to rows. `labels` are the rows' names in the gradebook, which matches.csv may use."""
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
        """Record the rows that one claimant claims, or a doubt for the teacher.

        The first case that applies decides:

        The claimant                                            Claims
        has an answer in matches.csv                            the rows of the answer
        has a team's name                                       the team's rows
        fits no row, or several                                 nothing: a doubt
        fits by name, but so does someone who has left          nothing: a doubt
        fits one row by login or name                           that row
        has one row's id and another row's name                 nothing: a doubt
        has the id of a team's member, under another name       nothing: a doubt
        has one row's id, under another name                    that row, with a doubt
        has one row's id and name                               that row
        """
        claimant, directory = self._claimants[number], self._directory
        who = claimant.identity
        is_own_id = any(self._rows[row].resembles(who) for row in directory.with_id(who))
        answered = None if claimant.answer is None else self._answered(claimant.answer)
        # An answer of "nobody" no longer counts once the claimant's own id is on the roster.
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
        """Choose among the claims to one row.

        The rivals are the claims of the latest run, and earlier ones that are clearly another person's. The
        strongest rival wins, and replaces the remaining claims. On a tie, nobody wins, unless the teacher has
        answered for both.
        """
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
        last_answer = max(claimants[each].answer_number for each in strongest)
        if claims[strongest[0]] == MatchBasis.ANSWER:
            earlier = [each for each in strongest if claimants[each].answer_number < last_answer]
            rivals = [each for each in rivals if each not in earlier]
            strongest = [each for each in strongest if each not in earlier]
        if len(strongest) == 1:
            self.matching.counted[row] = strongest[0]
            self.matching.replaced[row] = [each for each in claims if each not in rivals]
        for each in claims if len(strongest) > 1 else set(rivals) - set(strongest):
            self.matching.contested.add(row)
            self.matching.doubts.setdefault(each, []).append(row)

    def _answered(self, answer: Sequence[str]) -> list[int] | None:
        """Return the rows that an answer names, or None unless each name means one row or a team."""
        rows = []
        for name in answer:
            found = self._by_label.get(name) or self._directory.find(Identity(name))
            if len(found) > 1 or not (found := found or self._directory.in_team(name)):
                return None
            rows += found
        return rows

    def _add(self, number: int, rows: list[int], basis: MatchBasis) -> None:
        for row in rows:
            self.claims[row][number] = basis

    def _doubt(self, number: int, rows: list[int]) -> None:
        """Record a doubt that proposes `rows` or, if there are none, the rows with similar names."""
        if not rows and len(self.matching.doubts) < MOST_PROPOSALS:
            rows = self._directory.similar(self._claimants[number].identity)
        self.matching.doubts[number] = list(rows)
