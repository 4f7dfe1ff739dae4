"""Items that a teacher grades by hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from grader.checks.check import Check, Outcome
from grader.model.messages import text
from grader.model.result import CheckResult, unscored

if TYPE_CHECKING:
    from grader.checks.work import Work
    from grader.compat.worksheets import Worksheet


@dataclass(frozen=True, kw_only=True, eq=False)
class ManualCheck(Check):
    """Stays unscored until an override gives it points."""

    # In an nbgrader or Otter assignment: its notebook, and the positions there of its prompt and its answer.
    worksheet: "Worksheet | None" = None
    cells: Sequence[int] = ()

    def run(self, work: "Work") -> Outcome:
        return Outcome(self.result_without_work())

    def result_without_work(self) -> CheckResult:
        return unscored(self.id, "manual", text("Your teacher grades this by hand."))
