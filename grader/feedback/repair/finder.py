"""Start a search for the line to fix, and remember its outcome: many students write the same wrong code."""

import ast
import hashlib
from dataclasses import dataclass, replace

from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.definitions.selection import best_of, judged_attempts
from grader.checks.definitions.verdict import Verdict
from grader.checks.work import Needs, Work
from grader.feedback.repair.search import CandidateEdit, Search
from grader.feedback.repair.wording import with_repair
from grader.model.result import CheckResult

# The student's own helpers are quicker to call, so they get most of the time. Working ones may take more edits.
SHARE_WITH_OWN_HELPERS = 0.7


@dataclass(frozen=True)
class PastSearch:
    seconds: float
    # The position of the edit that was found, among all the candidates.
    position: int | None


def find_repair(
    check: DeclaredCheck, work: Work, result: CheckResult, seconds: float, earlier: dict[bytes, PastSearch]
) -> CheckResult:
    """Return `result` with the line to fix, if one is found within `seconds`.

    `earlier` holds the check's searches so far, by their code. An edit from there is confirmed like any other.
    """
    key = _code_key(check.needs, work)
    known = earlier.get(key)
    if known and known.position is None and seconds < 2 * known.seconds:
        return result
    attempt, verdict = best_of(judged_attempts(check, work))
    # A search allows less time than grading does, which may change the verdict.
    if verdict.result.status != result.status or (
        verdict.was_stopped and verdict.result.mistake != result.mistake
    ):
        return result
    found = _find_edit(attempt, verdict, seconds, known.position if known else None)
    earlier[key] = PastSearch(seconds, found.position if found else None)
    return with_repair(result, found) if found else result


def _find_edit(attempt: Attempt, verdict: Verdict, seconds: float, first: int | None) -> CandidateEdit | None:
    """Search with the helpers that the attempt used, and then with working ones if it used the student's."""
    subject, crash = verdict.subject, verdict.crash
    if subject is None:
        return None
    if attempt.lends_helpers or not attempt.check.declared.working:
        return Search(attempt, subject, crash, seconds).run(first)
    end = attempt.work.seconds + seconds
    found = Search(attempt, subject, crash, seconds * SHARE_WITH_OWN_HELPERS).run(first)
    left = min(end - attempt.work.seconds, seconds * (1 - SHARE_WITH_OWN_HELPERS))
    if found or left <= 0:
        return found
    return Search(replace(attempt, lends_helpers=True), subject, crash, left).run(first)


def _code_key(needs: Needs, work: Work) -> bytes:
    """Hash the code that the check needs, leaving out its comments and its layout."""
    statements = [each for module in work.spec.modules for each in module.statements]
    for source in work.holders(needs):
        plans = work.plans(source, needs)
        statements += [each for plan in plans for each in plan.statements] if plans else source.statements
    return hashlib.sha256(
        ascii([ast.dump(top) for each in statements for top in each.tree]).encode()
    ).digest()
