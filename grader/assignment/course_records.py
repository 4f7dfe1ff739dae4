"""What another tool's gradebook holds about one assignment, as plain rows that a class run takes in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from grader.assignment.settings import Late


@dataclass(frozen=True)
class RecordedMark:
    """What a teacher gave one check by hand."""

    # None leaves the automatic score.
    points: float | None
    extra_credit: float
    comment: str


@dataclass(frozen=True)
class StudentRecord:
    """One student of the course. All that follows `lms_id` is about their submission, if they have one."""

    id: str
    name: str
    email: str
    lms_id: str
    submitted_at: datetime | None = None
    extension: timedelta | None = None
    # By check.
    marks: Mapping[str, RecordedMark] = field(default_factory=dict)
    # The comments that came with no points, by check or cell.
    comments: Mapping[str, str] = field(default_factory=dict)
    is_flagged: bool = False
    # The points that were taken for lateness, or None, and the score after that.
    late_penalty: float | None = None
    score: float = 0


@dataclass(frozen=True)
class CourseRecords:
    """The records of a course. An assignment with no such gradebook has empty ones."""

    students: Sequence[StudentRecord] = ()
    # The course's deadline and late rule. None if it has no deadline, or assignment.toml has its own.
    late: Late | None = None
    # Why a class cannot be graded as the course would have it. Handouts and single submissions do not mind.
    refusal: str = ""
