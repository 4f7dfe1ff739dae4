"""Read the teacher's sheets: overrides.csv, extensions.csv, and matches.csv, which says whose a submission is."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from grader.assignment.settings import Late
from grader.classroom.identity import Directory, Identity, name_key
from grader.classroom.journal import Correction
from grader.classroom.people import Answers, Person
from grader.classroom.register import RegisterEntry
from grader.classroom.sheets import WHO, identities_in, read_sheet, times_in, without_guard
from grader.files.tables import Table, cell_value, error_at
from grader.model.messages import Message, text
from grader.model.result import note, points

T = TypeVar("T")
HEADERS = {
    "overrides": ("student", "check", "points", "comment"),
    "extensions": ("student", "due"),
    "matches": ("submission", "student"),
}
POINTS, DUE = ("points", "score"), ("due", "deadline", "срок")
# In matches.csv, this says that a submission belongs to nobody on the roster.
NOBODY = "-"
# The apostrophe that keeps a spreadsheet from taking a comment for a formula.
GUARD = re.compile(r"^'(?=[-=+@＝＋－＠])")


def blank_sheet(name: str) -> bytes:
    """Return overrides.csv, extensions.csv or matches.csv with only its header."""
    return BOM_UTF8 + ",".join(HEADERS[name]).encode() + b"\r\n"


@dataclass(frozen=True)
class AnswerRow:
    """A row of matches.csv."""

    path: Path
    line: int
    submission: str
    student: str


def answer_rows(paths: Sequence[Path]) -> Iterator[AnswerRow]:
    for path in paths:
        table = read_sheet(path, HEADERS["matches"])
        for line, submission, student in zip(table.lines, *map(table.named, HEADERS["matches"]), strict=True):
            if student:
                yield AnswerRow(path, line, without_guard(submission), without_guard(student))


def read_answers(paths: Sequence[Path]) -> Answers:
    """Read matches.csv, and return the owners of each submission. An empty list means nobody on the roster."""
    answers: dict[str, list[str]] = defaultdict(list)
    for row in answer_rows(paths):
        own = answers[row.submission]
        own.append(row.student)
        if NOBODY in own and set(own) != {NOBODY}:
            raise error_at(row.path.name, row.line, f"an earlier row says otherwise of {row.submission}")
    return {submission: [each for each in own if each != NOBODY] for submission, own in answers.items()}


@dataclass
class Decisions:
    """The overrides and extensions of a class, by each person's label. The `read_` methods fill it in."""

    people: Sequence[Person]
    # Those who were dropped from the class. A row that names one of them must not reach a namesake.
    departed: Sequence[RegisterEntry] = ()
    overrides: dict[str, dict[str, Correction]] = field(default_factory=lambda: defaultdict(dict))
    # The sheets and lines in which each override stands, by label and check.
    override_rows: dict[tuple[str, str], list[tuple[Path, int]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    extensions: dict[str, datetime] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._directory = Directory([person.identity for person in self.people])
        self._by_label: dict[str, list[Person]] = defaultdict(list)
        for person in self.people:
            for label in set(person.labels):
                self._by_label[label].append(person)
        self._by_label |= {person.label: [person] for person in self.people}
        self._by_label_key = {name_key(label): people for label, people in self._by_label.items()}
        self._departed = Directory([each.with_former_names for each in self.departed])
        self._departed_by_label = {label: each.identity for each in self.departed for label in each.labels}

    def called(self, label: str) -> list[Person]:
        """Return whoever has or had this label: one person, or the members of a team."""
        return self._by_label.get(label, [])

    def labels_of(self, person: Person) -> list[str]:
        """Return a person's present label, and then the former ones that mean nobody else."""
        return [label for label in person.labels if any(each is person for each in self.called(label))]

    def read_extensions(self, path: Path, late: Late | None) -> None:
        table = read_sheet(path, (*WHO, *DUE))
        for line, person, due in self._rows_by_person(table, times_in(table, DUE, late, is_deadline=True)):
            if self.extensions.setdefault(person.label, due) != due:
                raise error_at(table.name, line, f"{person.label} already has another date")

    def read_overrides(self, path: Path, worths: Mapping[str, float]) -> None:
        table = read_sheet(path, (*WHO, "check", *POINTS, "comment"))
        for line, person, (check, correction) in self._rows_by_person(
            table, list(_corrections(table, worths))
        ):
            if self.overrides[person.label].setdefault(check, correction) != correction:
                raise error_at(table.name, line, f"{person.label} already has another override of {check}")
            self.override_rows[person.label, check].append((path, line))

    def _rows_by_person(self, table: Table, values: Sequence[T | None]) -> Iterator[tuple[int, Person, T]]:
        """Pair each row's value with the people that the row names. Rows without a value are skipped."""
        for line, who, value in zip(table.lines, identities_in(table), values, strict=True):
            if value is not None:
                yield from ((line, person, value) for person in self._people_named(who, table.name, line))

    def _people_named(self, who: Identity, sheet: str, line: int) -> list[Person]:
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


def _corrections(table: Table, worths: Mapping[str, float]) -> Iterator[tuple[str, Correction] | None]:
    """Yield the check and the correction in each row of overrides.csv, or None where the points are blank."""
    by_lower_case = {check_id.lower(): check_id for check_id in worths}
    columns = (table.named("check"), table.named(*POINTS), table.named("comment", required=False))
    after_points = (table.position(*POINTS) or 0) + 1
    is_comment_next = table.delimiter == "," and table.position("comment") == after_points
    for line, check, amount, comment in zip(table.lines, *columns, strict=True):
        check_id, value = by_lower_case.get(check.lower()), cell_value(amount)
        if check_id is None:
            raise error_at(
                table.name, line, f"there is no check {check!r}; the checks are {', '.join(worths)}"
            )
        if is_comment_next and amount.isdigit() and comment.isdigit():
            why = f"{amount},{comment} reads as {amount} with the comment {comment}; write {amount}.{comment}"
            raise error_at(table.name, line, why)
        later_cells = re.split(rf"\s*{re.escape(table.delimiter)}\s*", comment.lower().partition("\n")[2])
        if by_lower_case.keys() & later_cells[1:-1]:
            raise error_at(
                table.name, line, "a quote is not closed, so its comment runs on into the next row"
            )
        if value == "":
            yield None
        elif isinstance(value, str) or not 0 <= value <= worths[check_id]:
            why = f"points must be a number from 0 to {points(worths[check_id])}, not {amount!r}"
            raise error_at(table.name, line, why)
        else:
            yield check_id, Correction(points(value), GUARD.sub("", comment))
