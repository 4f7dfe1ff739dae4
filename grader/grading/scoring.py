"""Derive points from a result's fractions and metrics. This is all that a change of weights reruns."""

import math
from datetime import timedelta

from grader.assignment.settings import Config, Late
from grader.kinds.predictions.metrics import fraction_on_scale
from grader.model.messages import Message, text
from grader.model.result import Cause, CheckResult, Result, points

CHANCE_Z = 2.33


def unscored(check_id: str, cause: Cause, message: Message) -> CheckResult:
    return CheckResult(id=check_id, status="unscored", cause=cause, text=message)


def score(result: Result, config: Config) -> Result:
    automatic = [check for check in result.checks if check.cause != "manual"]
    overrides = {check.id: check.override for check in result.checks}
    result.checks = automatic + [
        unscored(item, "manual", text("Your teacher grades this by hand.")) for item in config.manual
    ]
    worths = config.points | config.manual
    for check in result.checks:
        if config.predictions and check.metric is not None:
            _apply_scale(check, result, config)
        check.max_score = points(worths.get(check.id, check.max_score))
        check.auto_score = points(check.fraction * check.max_score)
        check.override = overrides.get(check.id)
        check.score = check.override.points if check.override else check.auto_score
        check.hidden = check.id in config.hidden_checks
    earned = sum(check.score for check in result.checks)
    result.late_penalty = points(earned * _late_share(result, config.late))
    result.score = points(earned - result.late_penalty)
    result.auto_score = points(sum(check.auto_score for check in result.checks))
    result.max_score = points(sum(check.max_score for check in result.checks))
    result.final = not any(check.is_pending for check in result.checks)
    return result


def _late_share(result: Result, rule: Late | None) -> float:
    if not (rule and result.due and result.submitted_at):
        return 0
    lateness = result.submitted_at - result.due
    if lateness <= timedelta(minutes=rule.grace_minutes):
        return 0
    return min(rule.max_penalty, rule.penalty_per_day * math.ceil(lateness / timedelta(days=1)))


def _apply_scale(check: CheckResult, result: Result, config: Config) -> None:
    settings = config.predictions
    assert settings and check.metric is not None
    check.fraction = fraction_on_scale(settings.metric, check.metric, settings.scale)
    reached = text("The {metric} is {value}.", metric=Message(settings.metric), value=f"{check.metric:.4f}")
    best = max(settings.scale, key=lambda step: step[1])[0]
    check.hint = None if check.fraction == 1 else text("Full marks start at {bound}.", bound=best)
    check.mistake = None
    if settings.zero_at_chance and result.metrics.get("z_over_chance", CHANCE_Z) < CHANCE_Z:
        check.fraction, check.mistake = 0, "no_better_than_chance"
        check.hint = text("Predictions that are no better than chance earn nothing in this assignment.")
    check.status = "passed" if check.fraction == 1 else "partial" if check.fraction else "failed"
    check.text, check.message = reached, str(reached)
