"""Decide which runs of the student's code a check is tried on, and which verdict counts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from grader.checks.check import Outcome
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.definitions.own_work import with_differences_flagged, without_libraries
from grader.checks.definitions.verdict import Verdict, not_defined
from grader.checks.student import NeedsWholeRun, parts_clash
from grader.checks.work import Work
from grader.code.inspection import is_unfinished
from grader.code.plan import Plan
from grader.code.skipping import Skipping
from grader.feedback.crashes import kind_of
from grader.gradients.judge import gradients_asked_for
from grader.model.messages import text
from grader.model.result import CheckResult, Note, note, unscored

if TYPE_CHECKING:
    from grader.code.program import SourceFile
    from grader.feedback.repair.finder import Searched

DEFINES = re.compile(r"^\s*def ", re.MULTILINE)


@dataclass(frozen=True, kw_only=True, eq=False)
class DefinitionCheck(DeclaredCheck):
    _searches: "dict[bytes, Searched]" = field(default_factory=dict, init=False, repr=False)

    def run(self, work: Work) -> Outcome:
        with gradients_asked_for() as gradients:
            outcome = self._outcome(work)
        work.note_verdict(self, is_passed=outcome.result.status == "passed")
        outcome = without_libraries(outcome, self.needs, self.declared.forbidden, work)
        outcome = with_differences_flagged(outcome, self.needs, gradients, work)
        result = outcome.result.changed(title=self.declared.title)
        return replace(outcome, result=result, notes=() if self.hidden else outcome.notes)

    def can_search(self, result: CheckResult) -> bool:
        """Only in a function or a class. To a variable, an edit would be a guess at the answer."""
        return result.status in ("failed", "partial") and bool(DEFINES.search(result.source))

    def searched(self, work: Work, result: CheckResult, seconds: float) -> CheckResult:
        from grader.feedback.repair.finder import find_repair

        def judge() -> Verdict:
            return _best(self._verdicts(work))

        return find_repair(self.needs, work, result, seconds, judge, self._searches)

    def progress_in(self, source: "SourceFile") -> int:
        name = self.needs.global_names[0]
        binders = [statement for statement in source.statements if name in statement.names.binds]
        return any(not is_unfinished(statement, self.needs.judged) for statement in binders)

    def _outcome(self, work: Work) -> Outcome:
        if not work.submission.main:
            return Outcome(CheckResult(id=self.id, status="missing", text=text("No code was handed in.")))
        if not work.runs_code:
            return Outcome(unscored(self.id, "not_run", text("The notebook was not run.")))
        verdicts = self._verdicts(work)
        best = _explained(_best(verdicts))
        best = replace(best, flags=[*best.flags, *self._seed_flags(best, work.seeds)])
        by_definition = {verdict.definition: verdict.result for verdict in verdicts if verdict.is_of_plan}
        fractions = {result.fraction for result in by_definition.values() if result.status != "missing"}
        if len(fractions) < 2 or best.definition is None:
            return Outcome(best.result, best.notes, best.flags)
        place = best.definition.place()
        message = text(
            "{name} is defined more than once, and the definitions disagree. The best one counts: {where}.",
            name=self.needs.judged,
            where=place.describe(),
        )
        notes = [*best.notes, note("several_definitions", message)]
        return Outcome(best.result, notes, [*best.flags, note("definitions_disagree", message, place)])

    def _seed_flags(self, verdict: Verdict, seeds: int) -> Iterator[Note]:
        """A wrong answer must lose the same points whatever its comments are, from which the seed comes."""
        is_stopped = verdict.crash and verdict.crash.fault.limit
        if verdict.subject is None or is_stopped or not self.declared.uses_rng:
            return
        for shift in range(1, seeds):
            fraction = replace(verdict.subject.attempt, seed_shift=shift).verdict().result.fraction
            if fraction != verdict.result.fraction:
                shares = {"first": f"{verdict.result.fraction:.0%}", "second": f"{fraction:.0%}"}
                sentence = "{check} gives {first} of its points on one seed, and {second} on another."
                yield note("depends_on_seed", text(sentence, check=self.id, **shares))
                return

    def _verdicts(self, work: Work) -> list[Verdict]:
        first, *others = work.holders(self.needs)
        verdicts = self._verdicts_in(first, work)
        # Another file may hold the right definition of a function. A variable gets one guess only.
        if any(verdict.is_of_plan for verdict in verdicts):
            verdicts += [
                each for other in others for each in self._verdicts_in(other, work) if each.is_of_plan
            ]
        return verdicts

    def _verdicts_in(self, source: "SourceFile", work: Work) -> list[Verdict]:
        """On each definition with what it needs and, if skipping the rest may have cost points, on all of it."""
        skipping = work.shared((source, Skipping), lambda: Skipping(source.statements))
        name, plans = self.needs.global_names[0], work.plans(source, self.needs)
        whole = Attempt(self, work, source)
        if name and not (source.planner.binds(name) or skipping.may_rebind(name)):
            return [not_defined(self.id, self.needs.judged, source)]
        if not plans:
            return [self._with_helpers(whole)]
        try:
            verdicts = [self._with_helpers(replace(whole, plan=plan, skipping=skipping)) for plan in plans]
            best = _best(verdicts)
            if best.result.status == "passed" or not self._skipping_may_matter(
                skipping, plans[-1], verdicts[-1]
            ):
                return verdicts
        except NeedsWholeRun:
            return [self._with_helpers(whole)]
        in_order = self._with_helpers(replace(whole, stale_in=plans[-1]))
        # On a tie, an error that only the skipping caused would not be the truth about the student's code.
        is_truer = _rank(in_order) == _rank(best) and best.crash and not best.result.mistake
        return [*verdicts, in_order] if is_truer or _rank(in_order) > _rank(best) else verdicts

    def _skipping_may_matter(self, skipping: Skipping, plan: Plan, verdict: Verdict) -> bool:
        if is_unfinished(plan.definition, self.needs.judged):
            return skipping.may_rebind(self.needs.global_names[0])
        return verdict.had_faults or (verdict.has_drawn and skipping.may_seed) or skipping.may_matter(plan)

    def _with_helpers(self, attempt: Attempt) -> Verdict:
        """With the student's own helpers or with working ones, whichever is better: one mistake costs once."""
        helpers = set(self.declared.working)
        if not helpers:
            return attempt.verdict()
        lend_first = bool(helpers & attempt.work.not_passed)
        first = replace(attempt, lends_helpers=lend_first).verdict()
        if first.result.status == "passed":
            return first
        second = replace(attempt, lends_helpers=not lend_first).verdict()
        lent, own = (first, second) if lend_first else (second, first)
        if lent.result.status == "passed" and own.crash and helpers <= attempt.work.passed:
            return replace(lent, notes=[*lent.notes, parts_clash(own.crash.message, own.crash.place)])
        # Working helpers may return a cache of another layout than the student's code expects.
        is_lending_to_blame = lent.is_beyond_recording or (
            lent.crash and not lent.crash.id and not (lend_first and own.crash)
        )
        # Where it comes to the same, a failure with their own helpers is the one that a student can repeat.
        is_named_alike = helpers <= attempt.work.passed and own.result.mistake == lent.result.mistake
        is_alike = _rank(own) == _rank(lent) and (is_named_alike or own.result.text == lent.result.text)
        counted = (
            own if own.result.fraction > lent.result.fraction or is_lending_to_blame or is_alike else lent
        )
        return replace(counted, has_drawn=own.has_drawn or lent.has_drawn)


def _explained(verdict: Verdict) -> Verdict:
    """With a snippet, and a name for a crash. Only the verdict that counts is worth that work."""
    result = verdict.result
    if result.status not in ("failed", "partial") or verdict.subject is None:
        return verdict
    if verdict.crash and not result.mistake and (kind := kind_of(verdict.crash, verdict.subject.definition)):
        result = result.changed(mistake=kind[0], hint=result.hint or kind[1])
    if verdict.failure:
        # It is made from what the student's process sent, which must not be able to undo a verdict.
        with suppress(Exception):
            result = result.changed(snippet=verdict.subject.attempt.snippet(verdict.failure))
    return replace(verdict, result=result)


def _best(verdicts: list[Verdict]) -> Verdict:
    """Of equals, the last."""
    return max(reversed(verdicts), key=_rank)


def _rank(verdict: Verdict) -> tuple[bool, bool, float, bool]:
    """A definition that could not be judged may be the right one, so only a full pass outranks it."""
    result = verdict.result
    return (
        result.status == "passed",
        result.status == "unscored",
        result.fraction,
        result.status != "missing",
    )
