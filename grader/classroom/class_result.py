"""What a class run returns: a short row for each student, and the whole results on demand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from grader.assignment.folder import Assignment
from grader.classroom.concerns import Concern, attention, queue
from grader.classroom.importing import Difference
from grader.classroom.open_questions import OpenQuestion, open_questions
from grader.classroom.store import Store, read_result
from grader.model.messages import Message, joined
from grader.model.result import Points, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ScoreChange:
    student: str
    # None while the score is not final.
    before: Points | None
    after: Points | None


@dataclass
class ClassResult:
    """A graded class. Iterate over it, or index it by student, for the whole results.

    Example::

        graded = grader.grade_class("submissions")
        print(graded["ivanov"].score, graded.to_dataframe()["score"].mean())
    """

    assignment: Assignment
    store: Store
    # Each student's result without its evidence, in order of name.
    rows: list[Result] = field(default_factory=list)
    changes: list[ScoreChange] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    # Where a sheet no longer says what the journal does.
    differences: list[Difference] = field(default_factory=list)
    # Why most of the class is held, if it is.
    alarm: Message | None = None
    # How many submissions this run had to grade. The rest were stored already.
    graded: int = 0

    def __iter__(self) -> Iterator[Result]:
        return (self[row.student] for row in self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, student: str) -> Result:
        if not self.store.result_path(student).is_file():
            raise KeyError(student)
        return read_result(self.store.result_path(student))

    @property
    def questions(self) -> list[OpenQuestion]:
        """What derived checks ask the teacher to accept or reject."""
        return open_questions(self.rows, self.assignment)

    @property
    def queue(self) -> list[list[Concern]]:
        """The open concerns, grouped by name. Those who wait for one of `questions` are listed there instead."""
        asked = {row.student for each in self.questions if each.is_blocking for row in each.results}
        groups = (
            [c for c in own if c.name != "question" or c.student not in asked] for own in queue(self.rows)
        )
        return list(filter(None, groups))

    @property
    def needs_a_person(self) -> bool:
        """Whether any score is not final, or any flag or difference is not settled."""
        return bool(self.differences or queue(self.rows))

    def table(self) -> list[dict[str, object]]:
        """Return the gradebook's rows. A score that is not final is None, so it cannot pass for a grade."""
        metric = self.assignment.metric
        has_ids = any(row.lms_id for row in self.rows)
        table, differences = [], defaultdict(list)
        for difference in self.differences:
            differences[difference.key[0]].append(difference.message)
        for row in self.rows:
            before: dict[str, object] = {
                "student": row.student,
                **({"lms_id": row.lms_id} if has_ids else {}),
                "score": final_score(row),
                "max_score": row.max_score,
                "status": "practice" if row.data == "practice" else status_of(row),
            }
            after: dict[str, object] = {
                "auto_score": _auto_score(row),
                "late_penalty": row.late_penalty,
                **({metric: row.metrics.get(metric)} if metric else {}),
                "attention": str(joined([*attention(row, with_questions=True), *differences[row.student]])),
            }
            scores = check_scores(row)
            checks = {
                f"{each} (check)" if each in before | after else each: scores.get(each)
                for each in self.assignment.points
            }
            table.append(before | checks | after)
        return table

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.table()).set_index("student")


def final_score(result: Result) -> Points | None:
    """Return the score if it is final. An excused student has none."""
    return result.score if result.final and not result.excused else None


def status_of(result: Result) -> str:
    return "excused" if result.excused else "final" if result.final else "not final"


def check_scores(result: Result) -> dict[str, Points]:
    """Return the scores that a gradebook may show, by check. Pending checks, and held or excused results, have none."""
    shown = [] if result.held or result.excused else result.checks
    return {check.id: check.score for check in shown if not check.is_pending}


def _auto_score(result: Result) -> Points | None:
    is_incomplete = any(check.cause not in (None, "manual") for check in result.checks)
    return None if result.held or is_incomplete else result.auto_score


def is_unmatched(result: Result) -> bool:
    return any(flag.id == "not_on_roster" for flag in result.flags)


def without_evidence(result: Result) -> Result:
    """Drop a result's code, pictures and errors, so that a whole class fits in memory."""
    checks = [check.changed(source="", snippet="", picture=None, title=None) for check in result.checks]
    return result.changed(checks=checks, errors=[], cells_run=[], versions={})
