"""The control run: the teacher's solution is graded as a student's work is, before any grade counts."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from grader.checks.check import Check, Outcome
from grader.checks.outside_causes import OutsideCause
from grader.model.errors import AssignmentError, GraderError, InputError
from grader.model.messages import text
from grader.model.result import CheckResult
from grader.model.submission import Submission
from grader.sandbox.host import protection
from grader.sandbox.host.environments import cache_folder
from grader.sandbox.host.protocol import SandboxSpec

NOT_GRADED = text(
    "This is not graded yet: your teacher's own solution does not pass it on the grading machine."
)


class Control:
    """Knows which checks the solution fails here. `run` grades it, and a clean run is remembered between commands."""

    def __init__(self, run: Callable[[], dict[Check, Outcome]], fingerprint: str, spec: SandboxSpec) -> None:
        self._run = run
        self._fingerprint = fingerprint
        self._spec = spec

    def run_first(self, checks: Sequence[Check]) -> None:
        """Run it before a student's code can weigh on the machine. A check of a table may never need it."""
        if not all(check.takes_table for check in checks):
            self._lost  # noqa: B018

    def applied(self, check: Check, outcome: Outcome, submission: Submission) -> Outcome:
        """Return `outcome`, or an unscored one if the solution shows that it cannot be trusted."""
        own = outcome.result
        # Predictions that were scored against the key, or handed in as a file, owe nothing to the solution.
        is_independent = check.takes_table and (submission.table or not _is_lost(check, own))
        if is_independent or own.status == "unscored" or not (control := self._lost.get(check.id)):
            return outcome
        # A solution that was not judged, or that leaves the task out, shows no fault in the check itself.
        if control.result.status == "unscored" and own.status == "passed":
            return outcome
        if control.result.status == "missing" and own.status != "missing":
            return outcome
        said = [control.result.message, *(flag.message for flag in control.flags)]
        for_staff = text(
            "Your solution does not pass {check} here (`grade verify` says more): {why}",
            check=check.id,
            why=" ".join(said),
        )
        held = OutsideCause("assignment", for_staff, NOT_GRADED).outcome(check.id)
        return Outcome(held.result.changed(title=own.title), flags=held.flags)

    @cached_property
    def _lost(self) -> dict[str, Outcome]:
        """The checks that the solution does not pass, by id."""
        # Only a clean run is kept. Whatever was mended since a failed one may lie outside the fingerprint.
        record = self._record_of_success()
        if record.exists():
            return {}
        try:
            lost = {check.id: each for check, each in self._run().items() if _is_lost(check, each.result)}
        except InputError as error:
            raise AssignmentError(error.message) from None
        if not lost:
            with suppress(OSError):
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()
        return lost

    def _record_of_success(self) -> Path:
        python, confinement = self._spec.python, ""
        # Installing or removing any package changes its folder's time.
        installed = [Path(each).stat().st_mtime_ns for each in python.packages if Path(each).is_dir()]
        with suppress(GraderError):
            confinement = protection.describe(trust=self._spec.trust)
        machine = (python.executable, installed, confinement, os.environ.get("GRADER_OWN_ROOT"))
        return (
            cache_folder()
            / "controls"
            / hashlib.sha256(repr((self._fingerprint, machine)).encode()).hexdigest()
        )


def _is_lost(check: Check, result: CheckResult) -> bool:
    if result.status == "unscored":
        return result.cause in ("environment", "assignment")
    if check.takes_table:
        return result.status == "failed" and result.metric is None
    if check.metric:
        # The teacher's model need not be the best. If it earns nothing, the hidden inputs are in doubt.
        return not result.fraction
    # A solution that only supplies the right answers may use what students must not.
    return result.fraction < 1 and result.mistake != "forbidden_library"
