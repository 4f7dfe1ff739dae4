"""Adjust a graded result for what grading does not know: overrides, deadlines, the class's flags, and holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from grader.assignment.folder import Assignment
from grader.classroom.concerns import HOLDS, concerns
from grader.classroom.decisions import Decisions, read_answers
from grader.classroom.journal import Dismissal, Journal, Mark
from grader.classroom.losses import loss_flags
from grader.classroom.options import ClassOptions
from grader.classroom.people import Person, departed, people_of
from grader.classroom.register import Register, StoredWork
from grader.grading.scoring import score, totalled
from grader.model.messages import Message, joined, text
from grader.model.result import Note, Override, Result, note

# These come from the class and not from grading, so every run writes them afresh.
CLASS_NOTES = {
    *("file_chosen", "close_choice", "file_skipped", "attempt_chosen", "name_clash", "marked_late"),
    *("not_on_roster", "override_outdated", "no_longer_sent", "shared_work", *HOLDS),
    *(
        "lost_to_limit",
        "lost_to_package",
        "lost_to_ending",
        "lost_to_form",
        "lost_to_clocks",
        "bad_timestamp",
    ),
}


@dataclass(frozen=True)
class Adjustments:
    """The teacher's sheets and the journal, ready to be applied to results."""

    assignment: Assignment
    decisions: Decisions
    journal: Journal

    @classmethod
    def read(
        cls, assignment: Assignment, register: Register, options: ClassOptions, journal: Journal | None = None
    ) -> "Adjustments":
        """Read the sheets and the journal. This also records in `register` who is who."""
        assert register.last_run
        answers, has_roster = read_answers(options.sheets("matches")), "roster" in register.settings
        people = people_of(register, answers, register.last_run.unlisted, has_roster=has_roster)
        established = [person.identity for person in people if person.member or person.identity.lms_id]
        decisions = Decisions(people, departed([*register.members, *register.senders], established))
        for path in options.sheets("overrides"):
            decisions.read_overrides(path, assignment.points)
        for path in options.sheets("extensions"):
            decisions.read_extensions(path, assignment.settings.late)
        return cls(assignment, decisions, journal or Journal(options.out))

    def apply(
        self,
        result: Result,
        person: Person,
        work: StoredWork | None,
        before: Result | None,
        old_digest: str = "",
    ) -> Result:
        """Return a result with the person's label, times, overrides, flags and holds, and its new total.

        `before` is their stored result, and `old_digest` is the digest that version 0.1.0 gave this submission.
        """
        notes, late = work.notes if work else [], self.assignment.settings.late
        overrides = self._overrides(result, person, before, old_digest)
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
            due=self.decisions.extensions.get(person.label, late.due) if late else None,
        )
        result = self._with_overrides(result, overrides)
        flags = [*result.flags, *loss_flags(result, self.assignment)]
        return self.with_holds(result.changed(flags=flags), person, person.holds)

    def reapply(self, stored: Result, person: Person) -> Result:
        """Update a stored result with the overrides and dismissals that have been made since."""
        result = self._with_overrides(stored, self._overrides(stored, person, stored, ""))
        common = [each for each in stored.flags if each.id == "common_fault"]
        return self.with_holds(result, person, [*person.holds, *common])

    def with_holds(self, result: Result, person: Person, holds: Sequence[Note]) -> Result:
        """Replace a result's holds, apply its dismissals, and total it.

        If the teacher has set all the points, it no longer matters whose work it is, so most holds are dropped.
        """
        if result.is_set_by_teacher:
            holds = [each for each in holds if each.id == "may_be_meant"]
        flags = [*holds, *(each for each in result.flags if each.id not in HOLDS)]
        result = result.changed(flags=flags, final=False)
        labels = self.decisions.labels_of(person)
        dismissed = [
            each.name
            for each in concerns(result)
            if (dismissal := self.journal.value(Dismissal, labels, each.name))
            and dismissal.signature == each.signature
        ]
        is_held = any(each.id not in dismissed for each in holds)
        return totalled(result.changed(held=is_held, dismissed=dismissed), self.assignment.settings.late)

    def journal_mark(self, person: Person, check: str) -> tuple[Mark | None, bool]:
        """Return the last mark given in `grade review`, and whether overrides.csv still agrees with it."""
        mark = self.journal.value(Mark, self.decisions.labels_of(person), check)
        row = self.decisions.overrides.get(person.label, {}).get(check)
        return mark, row == (mark and self.journal.correction(mark, check, self.assignment.points[check]))

    def _with_overrides(self, result: Result, overrides: dict[str, Override]) -> Result:
        """Score a result with its overrides, and flag those that were written for another submission."""
        outdated = [
            note(
                "override_outdated",
                text("The submission has changed since its override of {check} was written.", check=check),
            )
            for check, override in overrides.items()
            if override.submission_hash != result.submission_hash
        ]
        flags = [*(each for each in result.flags if each.id != "override_outdated"), *outdated]
        return score(result.changed(flags=flags), self.assignment, overrides)

    def _overrides(
        self, result: Result, person: Person, before: Result | None, old_digest: str
    ) -> dict[str, Override]:
        """Return a person's overrides by check, each with the hash of the submission it was written for."""
        earlier = {check.id: check.override for check in before.checks} if before else {}
        overrides = {}
        for check_id, correction in self.decisions.overrides.get(person.label, {}).items():
            known = earlier.get(check_id)
            is_known = known and (known.points, known.comment) == (correction.points, correction.comment)
            # A new override was written while the teacher looked at the result that was stored then.
            seen = known.submission_hash if known and is_known else (before or result).submission_hash
            if before and before.versions.get("grader") == "0.1.0" and seen == old_digest:
                seen = result.submission_hash
            mark, is_current = self.journal_mark(person, check_id)
            seen = mark.seen if mark and is_current else seen
            overrides[check_id] = Override(correction.points, correction.comment, seen)
        return overrides


def class_warnings(rows: Sequence[Result], register: Register, adjustments: Adjustments) -> Iterator[Message]:
    """Yield the warnings that concern the whole class."""
    if register.last_run and (unassigned_files := register.last_run.unassigned_files):
        files = joined((text("{file}", file=path) for path in unassigned_files), ", ")
        yield text("Files that are nobody's ({count}): {files}", count=len(unassigned_files), files=files)
    yield from adjustments.decisions.warnings
    untimed = sum(bool(row.files) and not row.submitted_at for row in rows)
    if adjustments.assignment.settings.late and untimed:
        yield text("No late rule was applied to {count} submissions whose time is unknown.", count=untimed)
    if inside := {check.id: None for row in rows for check in row.checks if check.ran_inside}:
        yield text("These tests ran inside students' own processes: {tests}.", tests=", ".join(inside))
