"""Apply to a graded result what the teacher and the class decide: overrides, deadlines, and notes on files."""

from dataclasses import dataclass
from datetime import datetime

from grader.assignment.folder import Assignment
from grader.classroom.choose import Choice
from grader.classroom.sheets import Correction
from grader.classroom.students import Attempt, Enrolled
from grader.grading.scoring import score
from grader.model.messages import text
from grader.model.result import Override, Result, note

# These come from the class and not from grading, so every run writes them afresh.
CLASS_NOTES = {
    *("file_chosen", "close_choice", "file_skipped", "attempt_chosen", "name_clash", "marked_late"),
    *("not_on_roster", "override_outdated", "no_longer_sent"),
}


@dataclass(frozen=True)
class Review:
    assignment: Assignment
    overrides: dict[str, dict[str, Correction]]
    extensions: dict[str, datetime]

    def apply(
        self,
        result: Result,
        enrolled: Enrolled,
        attempt: Attempt,
        choice: Choice | None,
        before: Result | None,
    ) -> Result:
        notes, late = choice.notes if choice else [], self.assignment.settings.late
        overrides = self._overrides(result, before, choice)
        outdated = [
            note(
                "override_outdated",
                text("The submission has changed since its override of {check} was written.", check=check),
            )
            for check, override in overrides.items()
            if override.submission_hash != result.submission_hash
        ]
        own_flags = [each for each in result.flags if each.id not in CLASS_NOTES]
        result = result.changed(
            notes=[*(each for each in result.notes if each.id not in CLASS_NOTES), *notes],
            flags=[
                *own_flags,
                *enrolled.flags,
                *(each for each in notes if each.id != "file_chosen"),
                *outdated,
            ],
            lms_id=enrolled.lms_id,
            submitted_at=attempt.time,
            due=self.extensions.get(enrolled.student, late.due) if late else None,
        )
        return score(result, self.assignment, overrides)

    def _overrides(self, result: Result, before: Result | None, choice: Choice | None) -> dict[str, Override]:
        earlier = {check.id: check.override for check in before.checks} if before else {}
        overrides = {}
        for check_id, correction in self.overrides.get(result.student, {}).items():
            known = earlier.get(check_id)
            is_known = known and (known.points, known.comment) == (correction.points, correction.comment)
            # A new override was written while the teacher looked at the result that was stored then.
            seen = known.submission_hash if known and is_known else (before or result).submission_hash
            # Version 0.1.0 hashed only the main file and the table.
            if before and choice and before.versions.get("grader") == "0.1.0":
                seen = result.submission_hash if seen == choice.submission.chosen_digest else seen
            overrides[check_id] = Override(correction.points, correction.comment, seen)
        return overrides
