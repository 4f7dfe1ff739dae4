"""The base class of every kind of check, and the outcome that a check returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from grader.model.messages import Message, text
from grader.model.result import Cause, CheckResult, Note, unscored
from grader.model.submission import File

if TYPE_CHECKING:
    from grader.checks.work import Needs, Work
    from grader.code.program import SourceFile

# An assignment's folder is imported as a package whose name starts with this.
ASSIGNMENT_PACKAGE = "_assignment_"
# The id of the flag that tells staff why a check is unscored, where the student is told less.
STAFF_CAUSE = "unscored"
BY_HAND = text("Your teacher grades this by hand.")


@dataclass(frozen=True)
class Outcome:
    """A check's result, with all else that running it has produced."""

    result: CheckResult
    # For the student.
    notes: Sequence[Note] = ()
    # For staff only.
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
    """One scored item of an assignment. A new kind of check must define `run`, and may override the rest."""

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
        """Grade `work`. May raise AssignmentError or SystemFault, which leave the check unscored."""

    def can_search(self, result: CheckResult) -> bool:
        """Whether `searched` might find the line to fix."""
        return False

    def searched(self, work: "Work", result: CheckResult, seconds: float) -> CheckResult:
        """Return `result`, with the line to fix if that is found in time. Its points stay as they are."""
        return result

    def rescored(self, result: CheckResult, metrics: Mapping[str, float]) -> CheckResult:
        """Return a stored result under today's settings, as far as that needs no new run."""
        return result

    def result_without_work(self) -> CheckResult | None:
        """Return the result, if it is the same whatever was handed in. It is then never stored or rerun."""
        return None

    def progress_in(self, source: "SourceFile") -> int:
        """Estimate how much work on this check a file holds. This only helps to choose among files."""
        return 0

    def rank_table(self, table: File) -> TableRank:
        """Say how well `table` serves this check. This only helps to choose among files."""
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


@dataclass(frozen=True, kw_only=True, eq=False)
class ManualCheck(Check):
    """An item that a teacher grades by hand. It stays unscored until an override gives it points."""

    def run(self, work: "Work") -> Outcome:
        return Outcome(unscored(self.id, "manual", BY_HAND))

    def result_without_work(self) -> CheckResult | None:
        return unscored(self.id, "manual", BY_HAND)
