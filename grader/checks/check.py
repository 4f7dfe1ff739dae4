"""The one shape that every kind of check has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from grader.checks.work import Needs as Needs
from grader.model.messages import Message, text
from grader.model.result import Cause, CheckResult, Note, unscored
from grader.model.submission import File

if TYPE_CHECKING:
    from grader.checks.work import Work
    from grader.code.program import SourceFile

# An assignment's folder is imported as a package whose name starts with this.
ASSIGNMENT_PACKAGE = "_assignment_"
# The id of the flag that tells staff why a check is unscored, where the student is told less.
STAFF_CAUSE = "unscored"


@dataclass(frozen=True)
class Outcome:
    result: CheckResult
    # For the student, and for staff only.
    notes: Sequence[Note] = ()
    flags: Sequence[Note] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class TableRank:
    """How well a file serves as the table that a check grades. It never depends on the score."""

    is_valid: bool
    is_filled_in: bool
    is_attempt: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Check(ABC):
    id: str
    points: float
    hidden: bool = False
    # None for a check that can do without the student's code.
    needs: "Needs | None" = None
    # The entry of a result's `metrics` that the points depend on.
    metric: str | None = None
    lower_is_better: bool = False
    takes_table: bool = False
    uses_reference: bool = False

    @abstractmethod
    def run(self, work: "Work") -> Outcome:
        """May raise AssignmentError or SystemFault, which leave the check unscored."""

    def can_search(self, result: CheckResult) -> bool:
        """Whether `searched` might find the line to fix."""
        return False

    def searched(self, work: "Work", result: CheckResult, seconds: float) -> CheckResult:
        """`result`, with the line to fix if that is found in time. Its points stay as they are."""
        return result

    def rescored(self, result: CheckResult, metrics: Mapping[str, float]) -> CheckResult:
        """A stored result under today's settings, as far as that needs no new run."""
        return result

    def result_without_work(self) -> CheckResult | None:
        """Its result, if that is the same whatever was handed in. It is then never stored or rerun."""
        return None

    def progress_in(self, source: "SourceFile") -> int:
        """How much work on this check a file seems to hold. It only helps to choose among files."""
        return 0

    def rank_table(self, table: File) -> TableRank:
        return TableRank(is_valid=False, is_filled_in=False, is_attempt=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class UnavailableCheck(Check):
    """Stands for a check that this copy of the assignment lacks, or cannot load."""

    cause: Cause = "hidden"
    reason: Message = field(default_factory=lambda: text("This check is hidden. Your teacher will run it."))

    def run(self, work: "Work") -> Outcome:
        return Outcome(unscored(self.id, self.cause, self.reason))


def assignment_fault(why: Message) -> Message:
    return text("The assignment has a fault, which is not yours: {why}", why=why)
