"""The result record. Reports read it and compute no grades; docs/results.md describes its JSON."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from grader.model.messages import Failure, Message, joined, text

__version__ = "0.3.0"
SCHEMA = 1
Status = Literal["passed", "partial", "failed", "missing", "unscored"]
# Why a check is unscored. A student checking their own work normally has no key and no hidden checks.
Cause = Literal["no_key", "hidden", "manual", "not_run", "environment", "assignment", "question"]
Points = int | float
# With a check's id after it, the flag that shows staff both answers, even where the student is told less.
QUESTION_FLAG = "question:"
NO_CODE_RUN = "no code run"
NOTHING_SUBMITTED = text("Nothing was submitted.")


class Place(msgspec.Struct, frozen=True):
    """A line of a submission. Cells count from 1, text cells included; a .py file has none."""

    cell: int | None
    line: int
    code: str = ""
    # Empty for the main file.
    file: str = ""
    # The nearest heading above the cell, and the cell's first line: Colab shows no cell numbers.
    heading: str = ""
    cell_start: str = ""

    def describe(self) -> Message:
        where = text("line {line}", line=self.line)
        if self.cell is not None:
            where = text("cell {cell}, line {line}", cell=self.cell, line=self.line)
        if self.file:
            where = text("{file}, {where}", file=self.file, where=where)
        signs = [text("under “{heading}”", heading=self.heading)] if self.heading else []
        if self.cell_start and self.line > 1:
            signs.append(text("the cell starts with “{code}”", code=self.cell_start))
        return text("{where} ({signs})", where=where, signs=joined(signs, "; ")) if signs else where


class Disagreement(msgspec.Struct, frozen=True):
    """What a question to the teacher shows. It is for staff, so its input may be a secret one."""

    snippet: str
    # The solution's answer and the student's, as Python prints them. Empty unless two values were compared.
    expected: str
    got: str


class Note(msgspec.Struct, kw_only=True, frozen=True):
    """Something worth knowing that changes no score."""

    id: str
    message: str
    text: Message
    place: Place | None = None
    disagreement: Disagreement | msgspec.UnsetType = msgspec.UNSET


def note(kind: str, message: Message, place: Place | None = None) -> Note:
    return Note(id=kind, message=str(message), text=message, place=place)


class Picture(msgspec.Struct, frozen=True):
    """Numbers to draw on the student's page: two vectors as `bars`, or two lists of points as a `path`.

    >>> Picture("path", expected=[[0, 0], [1, 1]], got=[[0, 0], [1, 2]]).kind
    'path'
    """

    kind: Literal["bars", "path"]
    expected: list[list[float]]
    got: list[list[float]]
    # Of the bars, such as ["w[0]", "w[1]", "b"]. Without them, bars are numbered.
    names: list[str] = []


class Repair(msgspec.Struct, kw_only=True, frozen=True):
    """One edit of the student's code, at the check's `place`, with which the check passes."""

    kind: str
    # The kind of change, for the student.
    text: Message
    # The lines that it changes. Only staff are shown these.
    before: str
    after: str


class Override(msgspec.Struct, frozen=True):
    """The teacher's points for a check."""

    points: Points
    comment: str
    # Of the submission that the teacher was looking at.
    submission_hash: str


class Extra(msgspec.Struct, frozen=True):
    """Points that the teacher adds to a check or to the total. A penalty is negative."""

    points: Points
    comment: str = ""


class CheckResult(msgspec.Struct, kw_only=True, frozen=True):
    id: str
    status: Status
    score: Points = 0
    max_score: Points = 0
    message: str = ""
    mistake: str | None = None
    # What points are derived from: the share earned, or a metric that the assignment's scale converts.
    fraction: float = 0
    metric: float | None = None
    # `score` is `auto_score` unless there is an override or an extra.
    auto_score: Points = 0
    override: Override | None = None
    extra: Extra | None = None
    cause: Cause | None = None
    # Whether it fails by a difference that tasks.toml rejects, and so by the teacher's own decision.
    is_rejected: bool = False
    hidden: bool = False
    # Whether an nbgrader or Otter test had to run in the student's own process, where it can be cheated.
    ran_inside: bool = False
    title: Message | None = None
    text: Message | None = None
    hint: Message | None = None
    place: Place | None = None
    source: str = ""
    # The number of its first line, counted as in `place`. 0 if it is not known.
    source_line: int = 0
    # Python that repeats the failing call, with its input, in the student's own notebook.
    snippet: str = ""
    picture: Picture | None = None
    repair: Repair | None = None

    @property
    def is_pending(self) -> bool:
        return self.status == "unscored" and self.override is None

    @property
    def is_lost(self) -> bool:
        """Whether it was judged, and did not earn all its points."""
        return self.status in ("failed", "missing", "partial")

    @property
    def failures(self) -> list[Failure]:
        return self.text.failures if self.text else []

    @property
    def final_status(self) -> Status:
        """`status`, or what the teacher's points make of it."""
        if self.override is None:
            return self.status
        given = self.override.points
        return "passed" if given >= self.max_score else "partial" if given else "failed"

    def __post_init__(self) -> None:
        if self.text:
            msgspec.structs.force_setattr(self, "message", str(self.text))

    def changed(self, **fields: Any) -> "CheckResult":
        """Return a copy with other values in some fields."""
        return CheckResult(**msgspec.structs.asdict(self) | fields)


class Result(msgspec.Struct, kw_only=True, frozen=True):
    """All that is known about one graded submission. It never changes, and every report is made from it.

    Example::

        result = grader.grade("hw.ipynb")
        if result.final:
            print(result.score, [check.mistake for check in result.checks])
    """

    schema: int = SCHEMA
    student: str
    assignment: str
    score: Points = 0
    max_score: Points = 0
    # Before overrides and the late penalty.
    auto_score: Points = 0
    late_penalty: Points = 0
    # It is added after the late penalty.
    extra: Extra | None = None
    # Whether the teacher has excused the student. The result is then final, and `score` is no grade.
    excused: bool = False
    # False while any check is unscored: `score` is then only a lower bound.
    final: bool = True
    # Whether a class run keeps the score from being final until the teacher answers a question in `flags`.
    held: bool = False
    checks: list[CheckResult] = []
    metrics: dict[str, float] = {}
    notes: list[Note] = []
    # For staff only.
    flags: list[Note] = []
    # The ids of those that the teacher has dismissed.
    dismissed: list[str] = []
    cells_run: list[int] = []
    errors: list[Note] = []
    files: list[str] = []
    # What a class run knows from the LMS, the manifest and the teacher's extensions.
    lms_id: str = ""
    submitted_at: datetime | None = None
    due: datetime | None = None
    # The points that a late penalty leaves alone, because nbgrader's did.
    spared_if_late: Points = 0
    submission_hash: str = ""
    seed: int = 0
    data: Literal["real", "practice", "none"] = "none"
    protection: str = NO_CODE_RUN
    versions: dict[str, str] = {}
    # Whether the search for the lines to fix is still to come. It changes no points.
    awaits_search: bool = False
    # A hash of all that the verdicts depend on. A class run regrades when it changes.
    fingerprint: str = ""

    @property
    def checks_by_id(self) -> dict[str, CheckResult]:
        return {check.id: check for check in self.checks}

    @property
    def is_set_by_teacher(self) -> bool:
        """Whether the student is excused, or every check that is worth anything has an override."""
        worthy = [check for check in self.checks if check.max_score]
        return self.excused or (bool(worthy) and all(check.override for check in worthy))

    @property
    def awaited_checks(self) -> list[CheckResult]:
        """The checks that keep the score from being final."""
        return [] if self.is_set_by_teacher else [check for check in self.checks if check.is_pending]

    @property
    def has_fault(self) -> bool:
        """Whether the grader, its machine or the assignment kept a check from being scored."""
        return any(check.cause in ("environment", "assignment") for check in self.checks)

    @property
    def may_have_been_killed(self) -> bool:
        """Whether a kernel ended unexplained. Only a second run tells if it was killed from outside."""
        failures = [failure for check in self.checks for failure in check.failures]
        failures += [failure for error in self.errors for failure in error.text.failures]
        return any(each.kind == "ended" for each in failures)

    @property
    def is_absent(self) -> bool:
        """Whether the student is on the roster, and handed in nothing."""
        return any(flag.text == NOTHING_SUBMITTED for flag in self.flags)

    def changed(self, **fields: object) -> "Result":
        """Return a copy with other values in some fields."""
        return msgspec.structs.replace(self, **fields)

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def unscored(check_id: str, cause: Cause, message: Message) -> CheckResult:
    return CheckResult(id=check_id, status="unscored", cause=cause, text=message)


def points(amount: float) -> Points:
    rounded = round(float(amount), 4)
    return int(rounded) if rounded.is_integer() else rounded
