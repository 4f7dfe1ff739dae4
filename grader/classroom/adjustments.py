"""Adjust a graded result for what grading does not know: the journal's decisions, the class's flags, and holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grader.assignment.course_records import StudentRecord
from grader.assignment.folder import Assignment
from grader.classroom import course_records
from grader.classroom.concerns import HOLDS, concerns
from grader.classroom.decisions import read_sources
from grader.classroom.importing import Difference, Importer
from grader.classroom.input_signatures import decision_signatures, is_decision, journal_signature
from grader.classroom.journal import NOBODY, TOTAL, Dismissal, Extension, Journal, Mark, Owners
from grader.classroom.losses import loss_flags
from grader.classroom.options import ClassOptions
from grader.classroom.people import Person, departed, people_of
from grader.classroom.people_index import PeopleIndex
from grader.classroom.register import Register, StoredWork
from grader.classroom.store import Store
from grader.grading.scoring import score, totalled
from grader.model.errors import InputError
from grader.model.messages import Message, joined, text
from grader.model.result import Extra, Note, Override, Result, note, points

# These come from the class and not from grading, so every run writes them afresh.
CLASS_NOTES = {
    *course_records.NOTES,
    *("file_chosen", "close_choice", "file_skipped", "attempt_chosen", "name_clash", "marked_late"),
    *("not_on_roster", "override_outdated", "no_longer_sent", "shared_work", *HOLDS),
    *(
        "lost_to_limit",
        "lost_to_package",
        "lost_to_ending",
        "lost_to_form",
        "lost_to_clocks",
        "bad_timestamp",
        "several_submissions",
    ),
}


@dataclass(frozen=True)
class Adjustments:
    """The people of a class and the decisions about them, ready to be applied to results."""

    assignment: Assignment
    index: PeopleIndex
    journal: Journal
    differences: Sequence[Difference]
    # What nbgrader's gradebook.db has of each person, by label.
    records: dict[str, StudentRecord]

    @classmethod
    def read(
        cls, assignment: Assignment, register: Register, options: ClassOptions, journal: Journal
    ) -> "Adjustments":
        """Import the sheets into the journal, inside `Journal.writing`. This also records in `register` who is who."""
        assert register.last_run
        sources = read_sources(assignment, options)
        accepted = (
            [course_records.SOURCE, *(each.name for each in sources)]
            if options.accept_sheets
            else [f"--{each}" for each in options.forget]
        )
        importer = Importer(journal, Store(options.out), assignment.points | {TOTAL: 0}, accepted)
        importer.import_owners(sources)
        answers = {
            submission: [each for each in owners.students if each != NOBODY]
            for (submission,), owners in journal.values(Owners).items()
        }
        people = people_of(
            register, answers, register.last_run.unlisted, has_roster="roster" in register.settings
        )
        if not people:
            raise InputError(
                "The class has nobody in it: no submission is a student's, and no roster names anyone."
            )
        established = [person.identity for person in people if person.member or person.identity.lms_id]
        index = PeopleIndex(people, departed([*register.members, *register.senders], established))
        records = course_records.match_records(assignment.course_records, index)
        importer.import_for(index, [course_records.source_of(records, assignment), *sources])
        return cls(assignment, index, journal, importer.differences, records)

    @classmethod
    def for_update(cls, assignment: Assignment, register: Register, options: ClassOptions) -> "Adjustments":
        """Read the decisions, and save `register` as that of an update under way. A bad sheet changes nothing."""
        journal = Journal(options.out)
        with journal.locked():
            signatures = decision_signatures(options.out, register.settings)
            # The register is saved first, so that no label in the journal can pass to someone else.
            with journal.writing():
                adjustments = cls.read(assignment, register, options, journal)
                register.is_complete = False
                Store(options.out).save(register)
            others = {key: each for key, each in register.inputs.items() if not is_decision(key)}
            register.inputs = others | signatures | journal_signature(options.out)
        return adjustments

    def mark(self, person: Person, check: str) -> Mark | None:
        """Return a person's mark for a check or for TOTAL. Full marks and 0 stay so when the check's worth changes."""
        mark = self.journal.value(Mark, person.own_labels, check)
        worth = points(self.assignment.points.get(check, 0))
        if mark is None or (before := self.journal.worth_of(mark, check)) == worth:
            return mark
        given = self.journal.correction(mark, check, before)
        if given and given.points == before > 0:
            return replace(mark, start=mark.start and points(mark.start - before + worth), worth=worth)
        stays = not given or (before > 0 and mark.start == 0)
        return replace(mark, worth=worth if stays else before)

    def apply(self, result: Result, person: Person, work: StoredWork | None) -> Result:
        """Return a result with the person's label, times, marks, flags and holds, and its new total."""
        notes, late = work.notes if work else [], self.assignment.settings.late
        extension = self.journal.value(Extension, person.own_labels)
        roster_time = person.member.time if person.member else None
        result = result.changed(
            student=person.label,
            notes=[*(each for each in result.notes if each.id not in CLASS_NOTES), *notes],
            flags=[
                *(each for each in result.flags if each.id not in CLASS_NOTES),
                *person.flags,
                *(each for each in notes if each.id != "file_chosen"),
            ],
            lms_id=person.identity.lms_id,
            submitted_at=(work.time or roster_time or work.earlier_time) if work else None,
            due=(extension or late).due if late else None,
        )
        record = self.records.get(person.label)
        result = course_records.with_record(result, record, self.assignment.course_records)
        result = self._with_marks(result, person)
        return self.with_holds(
            result.changed(flags=[*result.flags, *loss_flags(result, self.assignment)]), person
        )

    def reapply(self, stored: Result, person: Person) -> Result:
        """Update a stored result with the marks and dismissals that have been made since."""
        common = [each for each in stored.flags if each.id == "common_fault"]
        return self.with_holds(self._with_marks(stored, person), person, common)

    def with_holds(self, result: Result, person: Person, common: Sequence[Note] = ()) -> Result:
        """Give a result its person's holds and the class's `common` ones, apply its dismissals, and total it.

        If the teacher has set all the points, it no longer matters whose work it is, so most holds are dropped.
        """
        holds = [
            each
            for each in (*person.holds, *common)
            if each.id == "may_be_meant" or not result.is_set_by_teacher
        ]
        holds += [] if result.excused else self._changed_worths(result, person)
        result = result.changed(flags=[*holds, *(each for each in result.flags if each.id not in HOLDS)])
        own = concerns(result)
        dismissed = [
            each.name
            for each in own
            if each.is_dismissible
            and self.journal.value(Dismissal, person.own_labels, each.name)
            == Dismissal(signature=each.signature)
        ]
        is_held = any(each.name in HOLDS and each.name not in dismissed for each in own)
        return totalled(result.changed(held=is_held, dismissed=dismissed), self.assignment.settings.late)

    def _changed_worths(self, result: Result, person: Person) -> Iterator[Note]:
        """Yield a hold for each partial mark that was given out of other points than the check has now."""
        for check in (each for each in result.checks if each.override):
            if (mark := self.mark(person, check.id)) and (
                before := self.journal.worth_of(mark, check.id)
            ) != check.max_score:
                message = text(
                    "You graded {check} out of {before}, and it is now worth {worth}. Give its points again, or release the score.",
                    check=check.id,
                    before=before,
                    worth=check.max_score,
                )
                yield note("worth_changed", message)

    def _with_marks(self, result: Result, person: Person) -> Result:
        """Score a result with its person's marks, and flag those that were given for another submission."""
        latest = [work for sender in person.senders[:1] for work in sender.attempts[-1:]]
        unchanged = {digest for work in latest for digest in (work.digest, work.earlier_digest) if digest}
        overrides, extras = {}, {}
        flags = [each for each in result.flags if each.id != "override_outdated"]
        for check, worth in (self.assignment.points | {TOTAL: 0}).items():
            if not (mark := self.mark(person, check)):
                continue
            own = (
                score(result, self.assignment, {}, {}).checks_by_id.get(check) if mark.start is None else None
            )
            automatic = own.auto_score if own and own.status != "unscored" else None
            given = self.journal.correction(mark, check, worth, automatic)
            if mark.extra:
                extras[check] = Extra(mark.extra, "" if given else mark.comment)
            if given:
                seen = result.submission_hash if mark.seen in unchanged else mark.seen
                overrides[check] = Override(given.points, given.lines, seen)
                if seen != result.submission_hash:
                    why = text(
                        "The submission has changed since its override of {check} was written.", check=check
                    )
                    flags.append(note("override_outdated", why))
        total = self.mark(person, TOTAL)
        result = result.changed(
            flags=flags, extra=extras.get(TOTAL), excused=bool(total and total.is_excused)
        )
        return score(result, self.assignment, overrides, extras)


def class_warnings(rows: Sequence[Result], register: Register, adjustments: Adjustments) -> Iterator[Message]:
    """Yield the warnings that concern the whole class."""
    if register.last_run and (unassigned_files := register.last_run.unassigned_files):
        files = joined((text("{file}", file=path) for path in unassigned_files), ", ")
        yield text("Files that are nobody's ({count}): {files}", count=len(unassigned_files), files=files)
    yield from adjustments.index.warnings
    untimed = sum(bool(row.files) and not row.submitted_at for row in rows)
    if adjustments.assignment.settings.late and untimed:
        yield text("No late rule was applied to {count} submissions whose time is unknown.", count=untimed)
    if inside := {check.id: None for row in rows for check in row.checks if check.ran_inside}:
        yield text("These tests ran inside students' own processes: {tests}.", tests=", ".join(inside))
