"""Run a check that a teacher wrote as a Python function, and turn its best verdict into an outcome."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from grader.checks.check import Outcome
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.definitions.own_work import flag_finite_differences, penalise_forbidden_libraries
from grader.checks.definitions.secrecy import without_inputs
from grader.checks.definitions.selection import JudgedAttempt, best_of, judged_attempts
from grader.checks.definitions.verdict import Verdict
from grader.checks.student import NeedsWholeRun
from grader.checks.work import Work
from grader.code.inspection import is_unfinished
from grader.feedback.crashes import kind_of
from grader.gradients.judge import gradients_asked_for
from grader.model.messages import text
from grader.model.result import CheckResult, Note, note, unscored

if TYPE_CHECKING:
    from grader.code.program import SourceFile
    from grader.feedback.repair.finder import PastSearch

HAS_DEF = re.compile(r"^\s*def ", re.MULTILINE)


@dataclass(frozen=True, kw_only=True, eq=False)
class DefinitionCheck(DeclaredCheck):
    # The searches for a line to fix that have been made for this check, by a hash of the student's code.
    _searches: "dict[bytes, PastSearch]" = field(default_factory=dict, init=False, repr=False)

    def run(self, work: Work) -> Outcome:
        with gradients_asked_for() as gradients:
            outcome = self._outcome(work)
        work.note_verdict(self, outcome.result)
        outcome = penalise_forbidden_libraries(outcome, self.needs, self.declared.forbidden, work)
        outcome = flag_finite_differences(outcome, self.needs, gradients, work)
        result = outcome.result.changed(title=self.declared.title)
        return replace(outcome, result=result, notes=() if self.hidden else outcome.notes)

    def can_search(self, result: CheckResult) -> bool:
        """Whether a function or a class lost points. An edit of a variable would be a guess at the answer."""
        return result.status in ("failed", "partial") and bool(HAS_DEF.search(result.source))

    def searched(self, work: Work, result: CheckResult, seconds: float) -> CheckResult:
        from grader.feedback.repair.finder import find_repair

        return find_repair(self, work, result, seconds, self._searches)

    def progress_in(self, source: "SourceFile") -> int:
        name = self.needs.global_names[0]
        binders = [statement for statement in source.statements if name in statement.names.binds]
        return any(not is_unfinished(statement, self.needs.judged) for statement in binders)

    def _outcome(self, work: Work) -> Outcome:
        if not work.submission.main:
            return Outcome(CheckResult(id=self.id, status="missing", text=text("No code was handed in.")))
        if not work.runs_code:
            return Outcome(unscored(self.id, "not_run", text("The notebook was not run.")))
        judged = judged_attempts(self, work)
        attempt, verdict = best_of(judged)
        seed_flags = _seed_flags(attempt, verdict)
        verdict = _told(attempt, verdict)
        result, notes, flags = verdict.result, list(verdict.notes), [*verdict.flags, *seed_flags]
        if verdict.definition and _definitions_disagree(judged):
            place = verdict.definition.place()
            message = text(
                "{name} is defined more than once, and the definitions disagree. The best one counts: {where}.",
                name=self.needs.judged,
                where=place.describe(),
            )
            notes.append(note("several_definitions", message))
            flags.append(note("definitions_disagree", message, place))
        return Outcome(result, notes, flags)


def _told(attempt: Attempt, verdict: Verdict) -> Verdict:
    """Return the verdict as the student is told it: a failure is shown on a public input, or on none."""
    is_about_inputs = verdict.subject is not None and verdict.result.status != "missing"
    if not (attempt.has_secret_inputs and is_about_inputs) or attempt.check.hidden:
        return replace(verdict, result=_explained(attempt, verdict))
    public = replace(attempt, is_public=True)
    with suppress(NeedsWholeRun):
        shown = public.verdict()
        if (shown.result.status, shown.result.fraction) == (verdict.result.status, verdict.result.fraction):
            return replace(shown, result=_explained(public, shown))
    result, flag = without_inputs(verdict.result)
    return replace(
        verdict, result=result, notes=(), flags=verdict.flags if result.cause == "question" else [flag]
    )


def _explained(attempt: Attempt, verdict: Verdict) -> CheckResult:
    """Return the result with a snippet and a name for a crash. Only the verdict that counts needs them."""
    result = verdict.result
    if verdict.subject is None or (result.status not in ("failed", "partial") and result.cause != "question"):
        return result
    if verdict.crash and not result.mistake and (kind := kind_of(verdict.crash, verdict.subject.definition)):
        mistake, hint = kind
        result = result.changed(mistake=mistake, hint=result.hint or hint)
    if verdict.failure:
        # A snippet is made from what the student's process sent, which must not be able to undo a verdict.
        with suppress(Exception):
            result = result.changed(snippet=attempt.snippet(verdict.failure))
    return result


def _seed_flags(attempt: Attempt, verdict: Verdict) -> list[Note]:
    """Flag a wrong answer that earns other points on another seed. Even a comment changes a student's seed."""
    check = attempt.check
    if verdict.subject is None or verdict.was_stopped or not check.declared.uses_rng:
        return []
    for shift in range(1, attempt.work.seeds):
        fraction = verdict.result.fraction
        with suppress(NeedsWholeRun):
            fraction = replace(attempt, seed_shift=shift).verdict().result.fraction
        if fraction != verdict.result.fraction:
            message = text(
                "{check} gives {first} of its points on one seed, and {second} on another.",
                check=check.id,
                first=f"{verdict.result.fraction:.0%}",
                second=f"{fraction:.0%}",
            )
            return [note("depends_on_seed", message)]
    return []


def _definitions_disagree(judged: list[JudgedAttempt]) -> bool:
    """Whether two finished definitions earn different points."""
    results = {verdict.definition: verdict.result for _, verdict in judged if verdict.is_of_plan}
    return len({result.fraction for result in results.values() if result.status != "missing"}) > 1
