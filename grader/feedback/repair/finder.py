"""One check's searches over a class, where many students write the same wrong code."""

import ast
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from grader.checks.check import Needs
from grader.checks.definitions.verdict import Verdict
from grader.checks.work import Work
from grader.feedback.repair.search import CandidateEdit, Search
from grader.feedback.repair.wording import with_repair
from grader.model.result import CheckResult

# The student's own helpers are quicker to call, so they get most of the time. Working ones may take more edits.
SHARE_WITH_OWN_HELPERS = 0.7


@dataclass(frozen=True)
class Searched:
    seconds: float
    # The position of the edit that was found, among all the candidates.
    position: int | None


def find_repair(
    needs: Needs,
    work: Work,
    result: CheckResult,
    seconds: float,
    judge: Callable[[], Verdict],
    earlier: dict[bytes, Searched],
) -> CheckResult:
    """`earlier` holds the searches so far, by their code. An edit from there is confirmed like any other."""
    key = _code_key(needs, work)
    known = earlier.get(key)
    if known and known.position is None and seconds < 2 * known.seconds:
        return result
    verdict = judge()
    is_stopped = verdict.crash and verdict.crash.fault.limit
    # Less time is allowed now, which may have changed what happens.
    if verdict.result.status != result.status or (is_stopped and verdict.result.mistake != result.mistake):
        return result
    found = _searched(verdict, seconds, known.position if known else None)
    earlier[key] = Searched(seconds, found.position if found else None)
    return with_repair(result, found) if found else result


def _searched(verdict: Verdict, seconds: float, first: int | None) -> CandidateEdit | None:
    if verdict.subject is None:
        return None
    subject, attempt = verdict.subject, verdict.subject.attempt
    end = attempt.work.seconds + seconds
    can_lend = bool(attempt.check.declared.working) and not attempt.lends_helpers
    found = Search(subject, verdict.crash, seconds * (SHARE_WITH_OWN_HELPERS if can_lend else 1)).found(first)
    left = min(end - attempt.work.seconds, seconds * (1 - SHARE_WITH_OWN_HELPERS))
    if found or not can_lend or left <= 0:
        return found
    lent = replace(subject, attempt=replace(attempt, lends_helpers=True))
    return Search(lent, verdict.crash, left).found(first)


def _code_key(needs: Needs, work: Work) -> bytes:
    """The same for code that differs only in its comments, its layout, or cells that the check does not need."""
    statements = [each for module in work.spec.modules for each in module.statements]
    for source in work.holders(needs):
        plans = work.plans(source, needs)
        statements += [each for plan in plans for each in plan.statements] if plans else source.statements
    return hashlib.sha256(
        ascii([ast.dump(top) for each in statements for top in each.tree]).encode()
    ).digest()
