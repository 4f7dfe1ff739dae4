"""Choose the attempts that a check makes on a submission, and the one whose verdict counts.

A check is tried on each definition of its name, with only the statements that the definition needs (a plan).
If that fails, it may be tried on the whole file. Each of these may be tried twice: with the student's own
helpers, and with working ones.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.definitions.verdict import Verdict, not_defined
from grader.checks.outside_causes import OutsideCause
from grader.checks.student import NeedsWholeRun, parts_clash
from grader.checks.work import Needs, Work
from grader.code.inspection import is_unfinished
from grader.code.plan import Plan
from grader.code.program import SourceFile
from grader.code.skipping import Skipping
from grader.model.messages import text


class JudgedAttempt(NamedTuple):
    attempt: Attempt
    verdict: Verdict


def judged_attempts(check: DeclaredCheck, work: Work) -> list[JudgedAttempt]:
    """Try the check on the submission, and return every attempt that may count."""
    first, *others = work.holders(check.needs)
    judged = _attempts_in(first, check, work)
    # Another file may hold the right definition of a function. A variable gets one guess only.
    if check.needs.copies:
        judged += [each for other in others for each in _attempts_in(other, check, work)]
    elif any(each.verdict.is_of_plan for each in judged):
        for other in others:
            judged += [each for each in _attempts_in(other, check, work) if each.verdict.is_of_plan]
    return judged


def best_of(judged: Sequence[JudgedAttempt]) -> JudgedAttempt:
    """Return the attempt with the best verdict. On a tie, return the last one."""
    return max(reversed(judged), key=lambda each: _rank(each.verdict))


def _rank(verdict: Verdict) -> tuple[bool, bool, float, bool]:
    """Order verdicts, from the top: passed, unscored, by points, missing.

    A definition that could not be judged may be the right one, so only a full pass outranks it.
    """
    status = verdict.result.status
    return status == "passed", status == "unscored", verdict.result.fraction, status != "missing"


def _attempts_in(source: SourceFile, check: DeclaredCheck, work: Work) -> list[JudgedAttempt]:
    """Try each plan for one file and then, if skipping statements may have cost points, the whole file."""
    skipping = work.shared((source, Skipping), lambda: Skipping(source.statements))
    name, plans = check.needs.global_names[0], work.plans(source, check.needs)
    whole = Attempt(check, work, source)
    if name and not (source.index.binds(name) or skipping.may_rebind(name)):
        return [JudgedAttempt(whole, not_defined(check.id, check.needs.judged, source))]
    if not plans:
        return [_in_order(whole)]
    try:
        planned = [_with_best_helpers(replace(whole, plan=plan, skipping=skipping)) for plan in plans]
    except NeedsWholeRun:
        return [_in_order(whole)]
    best = best_of(planned).verdict
    if best.result.status == "passed":
        return planned
    if not _skipping_may_matter(check.needs, skipping, plans[-1], planned[-1].verdict):
        return planned
    in_order = _in_order(replace(whole, last_plan=plans[-1]))
    return [*planned, in_order] if _whole_run_counts(in_order.verdict, best) else planned


def _in_order(whole: Attempt) -> JudgedAttempt:
    """Judge after the whole file has run, less its training unless the check turns out to need that."""
    needs = whole.check.needs
    if needs.names and whole.work.can_skip_training(whole.source, needs.global_names):
        with suppress(NeedsWholeRun):
            return _with_best_helpers(replace(whole, skips_training=True))
    return _with_best_helpers(whole)


def _skipping_may_matter(needs: Needs, skipping: Skipping, plan: Plan, verdict: Verdict) -> bool:
    """Whether a plan that did not pass might pass after the statements that it skips."""
    if is_unfinished(plan.definition, needs.judged):
        return skipping.may_rebind(needs.global_names[0])
    return verdict.had_faults or (verdict.has_drawn and skipping.may_seed) or skipping.may_matter(plan)


def _whole_run_counts(whole: Verdict, planned: Verdict) -> bool:
    """Whether the verdict on the whole file replaces that on the best plan."""
    if _rank(whole) != _rank(planned):
        return _rank(whole) > _rank(planned)
    # The skipping itself may have caused a crash that has no name, and the student would never see that one.
    return planned.crash is not None and not planned.result.mistake


def _with_best_helpers(attempt: Attempt) -> JudgedAttempt:
    """Judge with the student's own helpers or with working ones, so that one mistake costs points once."""
    helpers, work = set(attempt.check.declared.working), attempt.work
    if not helpers:
        return _judged(attempt)
    any_failed, all_passed = bool(helpers & work.not_passed), helpers <= work.passed
    first = _judged(replace(attempt, lends_helpers=any_failed))
    if first.verdict.result.status == "passed":
        return first
    second = _judged(replace(attempt, lends_helpers=not any_failed))
    lent, own = (first, second) if any_failed else (second, first)
    if lent.verdict.result.status == "passed" and all_passed and (crash := own.verdict.crash):
        notes = [*lent.verdict.notes, parts_clash(crash.message, crash.place)]
        return JudgedAttempt(lent.attempt, replace(lent.verdict, notes=notes))
    if _only_own_helpers_fit(own, lent):
        # A helper that is right in another way has to stay the student's own.
        wrong = [name for name in attempt.check.declared.working if name in work.lost]
        if not wrong:
            return own
        check = replace(attempt.check, declared=replace(attempt.check.declared, working=wrong))
        lent = (
            _judged(replace(attempt, check=check, lends_helpers=True)) if len(wrong) < len(helpers) else lent
        )
    if _only_own_helpers_fit(own, lent):
        why = text(
            "{why} That may come from a mistake in another task, and the solution's version of that task does not fit this code.",
            why=own.verdict.result.text or "",
        )
        outcome = OutsideCause("assignment", why).outcome(attempt.check.id)
        return JudgedAttempt(own.attempt, Verdict(outcome.result, flags=outcome.flags))
    own_counts = _own_helpers_count(own.verdict, lent.verdict, any_failed=any_failed, all_passed=all_passed)
    counted = own if own_counts else lent
    has_drawn = own.verdict.has_drawn or lent.verdict.has_drawn
    return JudgedAttempt(counted.attempt, replace(counted.verdict, has_drawn=has_drawn))


def _only_own_helpers_fit(own: JudgedAttempt, lent: JudgedAttempt) -> bool:
    """Whether the code gives wrong numbers with its own helpers, and crashes only on the reference's.

    That happens when the two lay out a cache in different ways. If a helper is wrong, neither run proves a mistake.
    """
    is_lent_by_reference = not isinstance(own.attempt.check.declared.working, Mapping)
    gives_wrong_answer = own.verdict.result.status == "failed" and not own.verdict.crash
    crash = lent.verdict.crash
    return is_lent_by_reference and gives_wrong_answer and bool(crash and crash.kind and not crash.id)


def _own_helpers_count(own: Verdict, lent: Verdict, *, any_failed: bool, all_passed: bool) -> bool:
    """Whether the verdict with the student's own helpers counts, and not the one with lent (working) helpers.

    `any_failed` and `all_passed` say how the student's helpers did in their own checks. The first case that
    applies decides:

        own earns more points                                       own
        lent asked for more than the recorded reference holds       own
        lent has a crash with no name                               own, unless a helper failed and own crashed
        the ranks differ                                            lent
        the messages are the same                                   own
        the mistakes are the same, and all the helpers passed       own
        anything else                                               lent
    """
    if own.result.fraction > lent.result.fraction or lent.is_beyond_recording:
        return True
    # Lending may itself cause a crash: a working helper may return a cache that is laid out another way.
    if lent.crash and not lent.crash.id and not (any_failed and own.crash):
        return True
    if _rank(own) != _rank(lent):
        return False
    # Of two failures that say the same, the student can repeat the one with their own helpers.
    return own.result.text == lent.result.text or (all_passed and own.result.mistake == lent.result.mistake)


def _judged(attempt: Attempt) -> JudgedAttempt:
    return JudgedAttempt(attempt, attempt.verdict())
