"""Derive points from a result's fractions and metrics. This is all that a change of weights reruns."""

from grader.assignment.config import Config
from grader.checks.metrics import fraction_on_scale
from grader.messages import Message, text
from grader.result import Cause, CheckResult, Result, points

CHANCE_Z = 2.33


def unscored(check_id: str, cause: Cause, message: Message) -> CheckResult:
    return CheckResult(id=check_id, status="unscored", cause=cause, text=message)


def score(result: Result, config: Config) -> Result:
    for check in result.checks:
        if config.predictions and check.metric is not None:
            _apply_scale(check, result, config)
        worth = config.points.get(check.id, check.max_score)
        check.score, check.max_score = points(check.fraction * worth), points(worth)
        check.hidden = check.id in config.hidden_checks
    result.score = points(sum(check.score for check in result.checks))
    result.max_score = points(sum(check.max_score for check in result.checks))
    result.final = all(check.status != "unscored" for check in result.checks)
    return result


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
