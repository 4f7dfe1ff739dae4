"""Learn what a check would have expected of a call that crashed, by running the check on past it."""

from collections.abc import Callable, Sequence
from typing import Any

from grader.checks.connection import RequestFailed
from grader.checks.mistakes import Crash
from grader.checks.session import Session
from grader.checks.transcript import Request
from grader.feedback.snippets import Failure
from grader.model.messages import text
from grader.model.result import Place
from grader.model.settings import Limits
from grader.sandbox.host.kernel import CallbackHandler
from grader.sandbox.host.protocol import Fault, Reply

MOST_FURTHER_STEPS = 20
# Above the number of any real object.
FIRST_MADE_UP = 1 << 40


class Pretence:
    """A connection that repeats the replies before the crash. From there on, every answer is None."""

    def __init__(self, steps: Sequence[Request], limits: Limits) -> None:
        self.limits = limits
        self._steps = steps
        self._count = 0

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        self._count += 1
        if self._count > len(self._steps) + MOST_FURTHER_STEPS:
            raise RequestFailed(self.stop(None))
        if self._count > len(self._steps):
            number = FIRST_MADE_UP + 2 * self._count
            return Reply(handle=number, arguments=number + 1)
        step = self._steps[self._count - 1]
        if step.reply is None or (step.action, step.arguments) != (action, arguments):
            raise RequestFailed(step.error.fault if isinstance(step.error, Crash) else self.stop(None))
        return step.reply

    def stop(self, limit: str | None) -> Fault:
        return Fault(text("{error}", error=""), None)


def foreseen(
    crashed: Failure, limits: Limits, run_check: Callable[[Session], Failure | None]
) -> Failure | None:
    """The crash again, with what was expected of the call, if that is what the check went on to compare."""
    steps = crashed.session.transcript.steps
    position = steps.index(crashed.steps[-1])
    session = Session(lambda: Pretence(steps[:position], limits), Place(None, 0))
    later = run_check(session)
    if later is None or later.expected is None or later.path is None or len(later.path) > 1:
        return None
    is_of_that_call = later.steps[-1] in session.transcript.steps[position : position + 1]
    return (
        Failure(crashed.mistake, crashed.session, crashed.steps, None, later.expected)
        if is_of_that_call
        else None
    )
