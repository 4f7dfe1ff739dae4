"""Bring what nbgrader's gradebook.db holds into a class: a roster, rows for the journal, comments and flags."""

from collections.abc import Iterator, Mapping, Sequence

from grader.assignment.course_records import CourseRecords, StudentRecord
from grader.assignment.folder import Assignment
from grader.classroom.decisions import Row, Source
from grader.classroom.identity import Directory, Identity
from grader.classroom.journal import Extension, Mark
from grader.classroom.layouts import Arrival
from grader.classroom.people import Person
from grader.classroom.people_index import PeopleIndex
from grader.classroom.register import Member
from grader.model.messages import text
from grader.model.result import Note, Result, note, points

SOURCE = "gradebook.db"
NOTES = ("recorded_comment", "flagged_in_nbgrader", "changed_since_nbgrader")


def roster_of(records: CourseRecords, arrivals: Sequence[Arrival]) -> list[Member]:
    """Return the course's students, called by their ids. As in nbgrader, a folder in `submitted/` enrols one too."""
    members = {}
    for student in records.students:
        logins = (student.email,) if student.email else ()
        who = Identity(student.id, student.lms_id, logins, former_names=(student.name,))
        members[student.id] = Member(identity=who, time=student.submitted_at)
    for each in arrivals:
        if each.place.endswith("/"):
            members.setdefault(each.identity.name, Member(identity=each.identity))
    return list(members.values())


def match_records(records: CourseRecords, index: PeopleIndex) -> dict[str, StudentRecord]:
    """Return each person's record by label. This also gives people their flags, and `index` its warnings."""
    found = {person.label: each for each in records.students for person in index.called(each.id)}
    directory = Directory([person.identity for person in index.people])
    for each in (each for each in records.students if not index.called(each.id)):
        same = directory.find(Identity(each.name, each.lms_id, tuple(filter(None, (each.id, each.email)))))
        is_placed = len(same) == 1 and found.setdefault(index.people[same[0]].label, each) is each
        if not is_placed and (each.marks or each.extension):
            index.warnings.append(
                text("{file} names {student}, who is not in this class.", file=SOURCE, student=each.id)
            )
    for person, record in ((each, found[each.label]) for each in index.people if each.label in found):
        person.flags += _flags(record, person)
        if record.score and not person.senders:
            message = text("nbgrader has graded a submission by this student, and its files are not here.")
            person.holds.append(note("may_be_unmatched", message))
    return found


def _flags(record: StudentRecord, person: Person) -> Iterator[Note]:
    if record.is_flagged:
        yield note("flagged_in_nbgrader", text("This submission is flagged in nbgrader."))
    times = {work.time for sender in person.senders[:1] for work in sender.attempts[-1:]}
    if record.marks and record.submitted_at and times - {None, record.submitted_at}:
        yield note(
            "changed_since_nbgrader", text("The points given in nbgrader were for another submission.")
        )


def source_of(records: Mapping[str, StudentRecord], assignment: Assignment) -> Source:
    """Return the extensions and the marks in each person's record, as rows for the journal."""
    rows, late = [], assignment.settings.late
    for label, record in records.items():
        if late and record.extension:
            rows.append(Row(SOURCE, 0, Identity(label), Extension(due=late.due + record.extension)))
        for check in (each for each in record.marks if each in assignment.points):
            given = record.marks[check]
            start, extra = given.points, given.extra_credit
            if start is not None:
                # nbgrader lets a manual score exceed what the cell is worth.
                within = points(min(max(start, 0), assignment.points[check]))
                start, extra = within, extra + start - within
            mark = Mark(start=start, extra=points(extra), comment=given.comment)
            rows.append(Row(SOURCE, 0, Identity(label), mark, check))
    return Source(SOURCE, rows, gives_way=True)


def with_record(result: Result, record: StudentRecord | None, records: CourseRecords) -> Result:
    """Return a result with the record's comments, and with the points that its late penalty left.

    nbgrader fixes a penalty as it autogrades, so a late student keeps what was given by hand after that.
    """
    if record is None:
        return result.changed(spared_if_late=0)
    comments = [
        note("recorded_comment", text("Your teacher's comment on {cell}: {comment}", cell=cell, comment=said))
        for cell, said in record.comments.items()
    ]
    is_fixed = records.late and record.late_penalty is not None and record.submitted_at == result.submitted_at
    return result.changed(
        notes=[*result.notes, *comments], spared_if_late=points(record.score) if is_fixed else 0
    )
