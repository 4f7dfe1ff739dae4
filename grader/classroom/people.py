"""Combine the roster and the submissions, of this run and earlier ones, into one person for each gradebook row."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.classroom.identity import Directory, Identity, name_key
from grader.classroom.labels import give_labels
from grader.classroom.register import Member, Register, RegisterEntry, Sender
from grader.classroom.roster_matching import Claimant, RowMatching, match
from grader.model.messages import text
from grader.model.result import Note, note

# For each sender's label or name, the people whose work it is. The latest answer is last.
Answers = Mapping[str, Sequence[str]]


@dataclass
class Person:
    """One row of the gradebook: a member of the roster, or a sender who matches none."""

    label: str
    identity: Identity
    member: Member | None = None
    # The one whose work counts comes first. Empty for someone who handed in nothing.
    senders: list[Sender] = field(default_factory=list)
    flags: list[Note] = field(default_factory=list)
    # Questions for the teacher. The score is not final until they are answered.
    holds: list[Note] = field(default_factory=list)
    # For each submission that a flag of theirs asks about, the people whose it may be.
    doubts: dict[str, list[str]] = field(default_factory=dict)
    # Those of `labels` that mean nobody else, and so find their decisions. `PeopleIndex` sets them.
    own_labels: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        known: list[RegisterEntry | None] = [self.member, *self.senders]
        return [self.label, *(label for each in known if each for label in each.labels)]


def people_of(
    register: Register, answers: Answers, unlisted: Sequence[str], *, has_roster: bool
) -> list[Person]:
    """Return everyone in the class, with flags and holds where it is unclear whose work is whose.

    This also labels each member and sender, and records the people in `register`. `unlisted` are the
    submissions that the manifest gives to nobody. One that the teacher has given to nobody makes no person.
    """
    members = [each for each in register.members if each.is_active]
    senders = [each for each in register.senders if each.is_active]
    asked_about = _answer_keys(senders, answers)
    roster = [each.with_former_names for each in members]
    left = Directory([each.with_former_names for each in departed(register.members, roster)])
    numbers = {name: number for number, name in enumerate(answers, 1)}
    claimants = [
        Claimant(
            each.identity,
            each.run,
            answers.get(name := asked_about.get(at, "")),
            bool(left.find(each.identity)),
            numbers.get(name, 0),
        )
        for at, each in enumerate(senders)
    ]
    matching = match(claimants, roster, [each.label for each in members])
    work_of = [(member, [senders[at] for at in matching.work_of(row)]) for row, member in enumerate(members)]
    placed = matching.placed()
    alone = {at: each for at, each in enumerate(senders) if at not in placed}
    give_labels(register, work_of, list(alone.values()))
    people = [
        _person(*pair, matching.counted.get(row) in matching.stand_ins) for row, pair in enumerate(work_of)
    ]
    off_roster = {
        at: Person(each.label, each.identity, senders=[each])
        for at, each in alone.items()
        if at not in matching.answered
    }
    doubts = {at: rows for at, rows in matching.doubts.items() if has_roster or rows}
    for at, rows in doubts.items():
        for person in [off_roster[at]] if at in alone else [people[row] for row in rows]:
            person.flags.append(_owner_question(senders[at], [people[row] for row in rows]))
            person.doubts[senders[at].label] = [people[row].label for row in rows]
    _hold_for_unmatched(people, matching, [senders[at] for at in doubts], unlisted, register.run)
    for at in matching.answered - placed:
        if not claimants[at].has_former_namesake:
            _hold_if_given_to_nobody(people, senders[at])
    for at in asked_about.keys() - matching.answered if has_roster else ():
        for person in (each for each in people if senders[at] in each.senders and claimants[at].answer):
            message = text("You gave this submission to someone who is not on the roster.")
            person.flags.append(note("not_on_roster", message))
            person.doubts.setdefault(senders[at].label, [])
    everyone = [*people, *off_roster.values()]
    _flag_namesakes(everyone)
    _flag_several_submissions(people)
    # Without a roster, an answer is still of use to an export.
    settled = {asked_about[at] for at in matching.answered if at in placed}
    _record(everyone, {name: answer for name, answer in answers.items() if name not in settled}, register)
    return everyone


def departed(known: Sequence[RegisterEntry], present: Sequence[Identity]) -> list[RegisterEntry]:
    """Return those who have been dropped from the class. A namesake must not inherit their files or overrides."""
    directory = Directory(present)
    return [each for each in known if not each.is_active and not directory.find(each.identity)]


def _answer_keys(known: Sequence[RegisterEntry | Person], answers: Answers) -> dict[int, str]:
    """Map positions in `known` to the key in `answers` that names them. A key that fits two names neither."""
    directory, by_label = Directory([each.identity for each in known]), defaultdict(list)
    for at, each in enumerate(known):
        for label in set(each.labels):
            by_label[label].append(at)
    found = {name: by_label.get(name) or directory.find(Identity(name)) for name in answers}
    return {positions[0]: name for name, positions in found.items() if len(positions) == 1}


def _record(people: Sequence[Person], open_answers: Answers, register: Register) -> None:
    """Store in `register` who each row is, whose work it has, and the answers that an export may still need."""
    register.people = {person.label: person.identity for person in people}
    register.senders_of = {person.label: [sender.label for sender in person.senders] for person in people}
    register.open_answers = {
        people[at].label: list(open_answers[name])
        for at, name in _answer_keys(people, open_answers).items()
        if open_answers[name]
    }


def _person(member: Member, senders: list[Sender], is_stand_in: bool) -> Person:
    """Make a member's row. It takes the id on their submission, unless that is a team's or someone else's."""
    who = member.identity
    if senders and not is_stand_in:
        who = replace(who, lms_id=who.lms_id or senders[0].identity.lms_id)
    return Person(member.label, who, member, senders)


def _owner_question(sender: Sender, proposed: Sequence[Person]) -> Note:
    """Return the flag that asks whose a submission is."""
    if proposed:
        message = text(
            "It is not sure whose submission {name} is (perhaps: {people}).",
            name=sender.label,
            people="; ".join(person.label for person in proposed[:5]),
        )
    else:
        message = text("This student is not on the roster.")
    return note("not_on_roster", message)


def _hold_for_unmatched(
    people: Sequence[Person],
    matching: RowMatching,
    unmatched: Sequence[Sender],
    unlisted: Sequence[str],
    run: int,
) -> None:
    """Hold the score of everyone to whom an unmatched submission may belong.

    It may be an absentee's. If it has no id, it may also replace what someone sent in an earlier download.
    """
    without_id = [each.run for each in unmatched if not each.identity.lms_id.isdigit()]
    for hold, names, latest in (
        ("may_be_unmatched", [each.label for each in unmatched], max(without_id, default=0)),
        ("may_be_unassigned", unlisted, run),
    ):
        message = text(
            "Not final while these submissions are unmatched ({count}): {names}.",
            count=len(names),
            names="; ".join(names[:5]),
        )
        for row, person in enumerate(people if names else ()):
            if not person.senders or row in matching.contested or person.senders[0].run < latest:
                person.holds.append(note(hold, message))


def _hold_if_given_to_nobody(people: Sequence[Person], sender: Sender) -> None:
    """Hold an absentee's score if the teacher gave a submission with their name to nobody.

    That may have been before the person joined the roster.
    """
    absentees = [person for person in people if not person.senders]
    message = text(
        "You said that {name} is nobody's, yet it has this student's name. Change that answer, or override the points.",
        name=sender.label,
    )
    for at in Directory([person.identity for person in absentees]).find(sender.identity):
        absentees[at].holds.append(note("may_be_unassigned", message))


def _flag_several_submissions(people: Sequence[Person]) -> None:
    """Flag those to whom the teacher has given several submissions of one download."""
    for person in people:
        labels = [each.label for each in person.senders if each.run == person.senders[0].run]
        if len(labels) > 1:
            message = text(
                "{name} counts, in place of {others}. To count another, say that this one is nobody's.",
                name=labels[0],
                others="; ".join(labels[1:]),
            )
            person.flags.append(note("several_submissions", message))
            person.doubts = {label: [] for label in labels} | person.doubts


def _flag_namesakes(people: Sequence[Person]) -> None:
    counts = Counter(name_key(person.identity.name) for person in people)
    for person in people:
        who = person.identity
        if who.name and counts[name_key(who.name)] > 1 and not (who.lms_id or who.logins):
            message = text(
                "Another submission is also called {name}. Each is graded on its own.", name=who.name
            )
            person.flags.append(note("name_clash", message))
