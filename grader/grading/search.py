"""The second pass over a graded submission, which shares a few seconds among its failed checks."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from grader.checks.check import Check
from grader.checks.work import Work
from grader.model.limits import Limits
from grader.model.result import Result


def searchable(result: Result, checks: Sequence[Check]) -> list[Check]:
    results = {each.id: each for each in result.checks}
    return [check for check in checks if check.id in results and check.can_search(results[check.id])]


def limits_for_search(limits: Limits) -> Limits:
    """A notebook or a call that is slow would use up the time, with no edit tried."""
    return msgspec.structs.replace(
        limits,
        submission_seconds=min(limits.submission_seconds, limits.search_seconds),
        check_seconds=min(limits.check_seconds, limits.search_seconds / 4),
    )


def with_lines_to_fix(result: Result, checks: Sequence[Check], work: Work) -> Result:
    results = {each.id: each for each in result.checks}
    for check in checks:
        work.note_verdict(check, is_passed=check.id in results and results[check.id].status == "passed")
    pending, end = searchable(result, checks), work.seconds + work.spec.limits.search_seconds
    for number, check in enumerate(pending):
        if (share := (end - work.seconds) / (len(pending) - number)) > 0:
            # Whatever goes wrong here, the grade stands.
            with suppress(Exception):
                results[check.id] = check.searched(work, results[check.id], share)
    return result.changed(checks=list(results.values()), awaits_search=False)
