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

# matches.csv: for each sender's label or name, the people whose work it is.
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

    @property
    def labels(self) -> list[str]:
        known: list[RegisterEntry | None] = [self.member, *self.senders]
        return [self.label, *(label for each in known if each for label in each.labels)]


def people_of(
    register: Register, answers: Answers, unlisted: Sequence[str], *, has_roster: bool
) -> list[Person]:
    """Return everyone in the class, with flags and holds where it is unclear whose work is whose.

    This also labels each member and sender, and records the people in `register`. `unlisted` are the
    submissions that the manifest gives to nobody.
    """
    members = [each for each in register.members if each.is_active]
    senders = [each for each in register.senders if each.is_active]
    asked_about = _answer_keys(senders, answers)
    roster = [each.with_former_names for each in members]
    left = Directory([each.with_former_names for each in departed(register.members, roster)])
    claimants = [
        Claimant(
            each.identity, each.run, answers.get(asked_about.get(at, "")), bool(left.find(each.identity))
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
    off_roster = {at: Person(each.label, each.identity, senders=[each]) for at, each in alone.items()}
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
            message = text("matches.csv gives this submission to someone who is not on the roster.")
            person.flags.append(note("not_on_roster", message))
            person.doubts.setdefault(senders[at].label, [])
    everyone = [*people, *off_roster.values()]
    _flag_namesakes(everyone)
    # Without a roster, or where it says nobody, an answer is still of use to an export.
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
        # Someone who is not on the roster can still be found in an LMS, by their own id.
        if open_answers[name] or not (people[at].identity.lms_id or people[at].member)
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
            "It is not sure whose submission {name} is (perhaps: {people}). Answer in matches.csv.",
            name=sender.label,
            people="; ".join(person.label for person in proposed[:5]),
        )
    else:
        message = text("This student is not on the roster. Say in matches.csv whose submission it is.")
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
    names = [*(each.label for each in unmatched), *unlisted]
    message = text(
        "Not final while these submissions are unmatched ({count}): {names}.",
        count=len(names),
        names="; ".join(names[:5]),
    )
    without_id = [each.run for each in unmatched if not each.identity.lms_id.isdigit()]
    latest = run if unlisted else max(without_id, default=0)
    for row, person in enumerate(people if names else ()):
        if not person.senders or row in matching.contested or person.senders[0].run < latest:
            person.holds.append(note("may_be_unmatched", message))


def _hold_if_given_to_nobody(people: Sequence[Person], sender: Sender) -> None:
    """Hold an absentee's score if matches.csv gives a submission with their name to nobody.

    The teacher may have written that row before the person joined the roster.
    """
    absentees = [person for person in people if not person.senders]
    message = text(
        "matches.csv says that {name} is nobody's, yet it has this student's name. Change that row, or override the points.",
        name=sender.label,
    )
    for at in Directory([person.identity for person in absentees]).find(sender.identity):
        absentees[at].holds.append(note("may_be_unmatched", message))


def _flag_namesakes(people: Sequence[Person]) -> None:
    counts = Counter(name_key(person.identity.name) for person in people)
    for person in people:
        who = person.identity
        if who.name and counts[name_key(who.name)] > 1 and not (who.lms_id or who.logins):
            message = text(
                "Another submission is also called {name}. Each is graded on its own.", name=who.name
            )
            person.flags.append(note("name_clash", message))
