"""Derive points from a result's fractions and metrics. This is all that a change of points reruns."""

from collections.abc import Mapping

from grader.assignment.folder import Assignment
from grader.assignment.settings import Late
from grader.model.result import NOTHING_SUBMITTED, CheckResult, Extra, Override, Points, Result, points


def score(
    result: Result,
    assignment: Assignment,
    overrides: Mapping[str, Override] | None = None,
    extras: Mapping[str, Extra] | None = None,
) -> Result:
    """Work out each check's points and the totals. `overrides` and `extras`, by check, replace the result's own."""
    stored = {check.id: check for check in result.checks}
    if overrides is None:
        overrides = {check.id: check.override for check in result.checks if check.override}
    if extras is None:
        extras = {check.id: check.extra for check in result.checks if check.extra}
    checks = []
    for check in assignment.checks:
        fixed, earlier = check.result_without_work(), stored.get(check.id)
        if fixed and result.is_absent:
            fixed = CheckResult(id=check.id, status="missing", text=NOTHING_SUBMITTED)
        if own := fixed or earlier:
            own = check.rescored(own, result.metrics).changed(
                hidden=check.hidden, max_score=points(check.points)
            )
            checks.append(_with_points(own, overrides.get(check.id), extras.get(check.id)))
    # A result that outlived its submission may have checks that the assignment no longer has.
    known = {check.id for check in checks}
    checks += [
        _with_points(each, None, None)
        for each in result.checks
        if each.id not in known and each.cause != "manual"
    ]
    return totalled(result.changed(checks=checks), assignment.settings.late)


def totalled(result: Result, late: Late | None) -> Result:
    earned = sum(check.score for check in result.checks)
    penalty = points(min(earned * _late_share(result, late), max(0, earned - result.spared_if_late)))
    return result.changed(
        score=_with_extra(earned - penalty, result.extra),
        late_penalty=penalty,
        auto_score=points(sum(check.auto_score for check in result.checks)),
        max_score=points(sum(check.max_score for check in result.checks)),
        final=not result.held and not result.awaited_checks,
    )


def _with_extra(earned: float, extra: Extra | None) -> Points:
    """Add extra credit, or take a penalty, which stops at 0."""
    return points(max(earned + extra.points, 0) if extra else earned)


def _with_points(check: CheckResult, override: Override | None, extra: Extra | None) -> CheckResult:
    automatic = points(check.fraction * check.max_score)
    return check.changed(
        # As it is once it has been stored, so that the next run has nothing to rewrite.
        fraction=float(check.fraction),
        auto_score=automatic,
        override=override,
        extra=extra,
        score=_with_extra(override.points if override else automatic, extra),
    )


def _late_share(result: Result, rule: Late | None) -> float:
    if not (rule and result.due and result.submitted_at):
        return 0
    return min(rule.max_penalty, rule.penalty_per_day * rule.days_late(result.submitted_at, result.due))
