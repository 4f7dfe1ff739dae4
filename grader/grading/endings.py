"""A kernel that was killed from outside looks like one that ended itself. Only a second run tells them apart."""

from collections.abc import Callable

from grader.model.result import Result
from grader.model.submission import Submission

UNEXPLAINED_ENDINGS = ("it shut Python down", "it crashed Python")


def may_have_been_killed(result: Result) -> bool:
    messages = [*(check.message for check in result.checks), *(error.message for error in result.errors)]
    return any(ending in message for message in messages for ending in UNEXPLAINED_ENDINGS)


def again_if_killed(grade: Callable[[Submission], Result], submission: Submission) -> Result:
    """The second result counts whatever it is, so code that ends its own kernel gains nothing."""
    result = grade(submission)
    return grade(submission) if may_have_been_killed(result) else result
