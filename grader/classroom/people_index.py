"""Find the people that a label in the journal, or a row of a sheet, stands for."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from grader.classroom.identity import Directory, Identity, name_key
from grader.classroom.people import Person
from grader.classroom.register import RegisterEntry
from grader.files.tables import error_at
from grader.model.messages import Message, text
from grader.model.result import note


class PeopleIndex:
    """The people of a class. `departed` were dropped from it, and their rows must not reach a namesake."""

    def __init__(self, people: Sequence[Person], departed: Sequence[RegisterEntry] = ()) -> None:
        self.people, self.departed = people, departed
        self.warnings: list[Message] = []
        self._directory = Directory([person.identity for person in self.people])
        self._by_label: dict[str, list[Person]] = defaultdict(list)
        for person in self.people:
            for label in set(person.labels):
                self._by_label[label].append(person)
        self._by_label |= {person.label: [person] for person in self.people}
        self._by_label_key = {name_key(label): people for label, people in self._by_label.items()}
        self._departed = Directory([each.with_former_names for each in self.departed])
        self._departed_by_label = {label: each.identity for each in self.departed for label in each.labels}
        for person in people:
            labels = dict.fromkeys(person.labels)
            person.own_labels = [
                label for label in labels if any(each is person for each in self.called(label))
            ]

    def called(self, label: str) -> list[Person]:
        """Return whoever has or had this label: one person, or the members of a team."""
        return self._by_label.get(label, [])

    def named(self, who: Identity, sheet: str, line: int) -> list[Person]:
        """Return the people that a row names: one person, or the members of a team.

        The first case that applies decides:

        The row has                                        It means
        one person's id and another's name                 an error
        a label from the gradebook, and no known id        whoever has or had that label
        the label of someone who left, and no known id     nobody
        an id, login or name that fits several people      an error
        an id, login or name that fits one person          that person
        a team's name                                      its members
        a label in another case or spacing, and no id      whoever has or had that label
        none of these                                      nobody
        """
        if not who.shown:
            raise error_at(sheet, line, "the student is blank")
        by_id = [self.people[at] for at in self._directory.with_id(who)]
        labelled = [each for each in self._by_label.get(who.name, ()) if not who.contradicts(each.identity)]
        if by_id and who.name and by_id[0] not in labelled and not who.resembles(by_id[0].identity):
            raise error_at(sheet, line, f"the id {who.lms_id} is that of {by_id[0].label}, not of {who.name}")
        if labelled and not by_id:
            return labelled
        if not by_id and (gone := self._departed_by_label.get(who.name)):
            return self._report_unknown(who, sheet, line, lambda person: not gone.contradicts(person))
        found = [self.people[at] for at in self._directory.find(who)]
        if len({person.identity.lms_id for person in found}) == 1 and found[0].identity.lms_id:
            # An unmatched submission may carry the id of someone on the roster.
            found = [person for person in found if person.member] or found
        names = [
            *(each.label for each in found),
            *(self.departed[at].label for at in self._departed.find(who)),
        ]
        if found and len(names) > 1:
            why = f"{who.shown} could be {' or '.join(names[:5])}; write it as the gradebook does"
            raise error_at(sheet, line, why)
        team = [self.people[at] for at in self._directory.in_team(who.name)]
        respelled = [] if who.lms_id else self._by_label_key.get(name_key(who.name), [])
        return found or team or respelled or self._report_unknown(who, sheet, line, lambda person: True)

    def _report_unknown(
        self, who: Identity, sheet: str, line: int, may_be: Callable[[Identity], bool]
    ) -> list[Person]:
        """Warn that a row names nobody, hold the scores of those it may have meant, and return no people."""
        self.warnings.append(
            text("{file} names {student}, who is not in this class.", file=sheet, student=who.shown)
        )
        doubt = text(
            "{file}, line {line} names {student}, which may mean this student. Correct the row, or remove it.",
            file=sheet,
            line=line,
            student=who.shown,
        )
        for at in self._directory.called(who) or self._directory.similar(who):
            if may_be(self.people[at].identity):
                self.people[at].holds.append(note("may_be_meant", doubt))
        return []
