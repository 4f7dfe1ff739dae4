"""Apply to a graded result what the teacher and the class decide: overrides, deadlines, and notes on files."""

from dataclasses import dataclass
from datetime import datetime

from grader.assignment.settings import Config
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
    config: Config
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
        notes = choice.notes if choice else []
        result.notes = [each for each in result.notes if each.id not in CLASS_NOTES] + notes
        result.flags = [each for each in result.flags if each.id not in CLASS_NOTES] + enrolled.flags
        result.flags += [each for each in notes if each.id != "file_chosen"]
        result.lms_id, result.submitted_at = enrolled.lms_id, attempt.time
        result.due = self.extensions.get(enrolled.student, self.config.late.due) if self.config.late else None
        # Scoring first adds the items that are graded by hand.
        self._override(score(result, self.config), before)
        return score(result, self.config)

    def _override(self, result: Result, before: Result | None) -> None:
        corrections = self.overrides.get(result.student, {})
        earlier = {check.id: check.override for check in before.checks} if before else {}
        for check in result.checks:
            check.override = None
            if correction := corrections.get(check.id):
                known = earlier.get(check.id)
                is_known = known and (known.points, known.comment) == (correction.points, correction.comment)
                # A new override was written while the teacher looked at the result that was stored then.
                seen = known.submission_hash if known and is_known else (before or result).submission_hash
                check.override = Override(correction.points, correction.comment, seen)
                if seen != result.submission_hash:
                    message = text(
                        "The submission has changed since its override of {check} was written.",
                        check=check.id,
                    )
                    result.flags.append(note("override_outdated", message))
