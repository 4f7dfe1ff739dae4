"""Find the call that a mistake is about, and what it should have given, for snippets and the search."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from grader.checks.connection import RequestFailed
from grader.checks.mistakes import Crash, Expected, Mistake
from grader.checks.session import Session
from grader.checks.transcript import Path, Request
from grader.checks.values import Value, handle_of
from grader.model.messages import text
from grader.model.result import Place
from grader.model.settings import Limits
from grader.sandbox.host.kernel import CallbackHandler
from grader.sandbox.host.protocol import Fault, Reply

MOST_STUBBED_STEPS = 20
# Above the number of any real object.
FIRST_STUB_NUMBER = 1 << 40


@dataclass(frozen=True)
class FailedCall:
    """A mistake, with the steps of the check that lead to the wrong answer."""

    mistake: Mistake
    session: Session
    steps: list[Request]
    # Where the wrong answer is. None if the last step crashed.
    path: Path | None
    expected: Expected | None

    @classmethod
    def of(cls, error: BaseException | None, session: Session) -> "FailedCall | None":
        """Return the failure, or None unless `error` is a mistake about something in the transcript."""
        transcript = session.transcript
        if not (isinstance(error, Mistake) and transcript.is_complete):
            return None
        causes = list(_with_causes(error))
        compared = (each for each in causes if each.expected and each.expected.is_same)
        detailed = next(itertools.chain(compared, (each for each in causes if each.expected)), error)
        expected = detailed.expected
        crashed = next(
            (step for step in transcript.steps if any(step.error is each for each in causes)), None
        )
        if crashed and (crashed.error is error or not _path(error.about)):
            return cls(error, session, transcript.leading_to(crashed), None, expected)
        path = _path(detailed.about) or _path(error.about) or _path(session.latest)
        if not path:
            return None
        path = transcript.from_step(path)
        if expected and expected.is_of_whole:
            path = path[:1]
        last = transcript.step_that_made(path)
        return cls(error, session, transcript.leading_to(last), path, expected) if last else None

    def with_expected(
        self, run_check: Callable[[Session], BaseException | None], limits: Limits
    ) -> "FailedCall":
        """Add the expected value to a failure whose call crashed before the check could compare anything.

        The check is run again with no kernel, and this time the call returns None. If the check then finds
        fault with that very answer, it says what it expected. `run_check` returns what the check raises.
        """
        if self.expected or self.path:
            return self
        steps = self.session.transcript.steps
        position = steps.index(self.steps[-1])
        session = Session(lambda: _StubConnection(steps[:position], limits), Place(None, 0))
        later = FailedCall.of(run_check(session), session)
        if later is None or later.path is None or len(later.path) > 1:
            return self
        is_same_call = later.steps[-1] in session.transcript.steps[position : position + 1]
        return replace(self, expected=later.expected) if is_same_call else self


def _with_causes(error: BaseException | None) -> Iterator[Mistake]:
    """Yield a mistake and those behind it. A check may catch one, and raise another that words it better."""
    while error:
        if isinstance(error, Mistake):
            yield error
        error = error.__context__


def _path(value: object) -> Path:
    return handle_of(value).path if isinstance(value, Value) else ()


class _StubConnection:
    """Repeats the replies to `steps`, and answers None to the requests after them."""

    def __init__(self, steps: Sequence[Request], limits: Limits) -> None:
        self.limits = limits
        self._steps = steps
        self._count = 0

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        self._count += 1
        if self._count > len(self._steps) + MOST_STUBBED_STEPS:
            raise RequestFailed(self.stop(None))
        if self._count > len(self._steps):
            number = FIRST_STUB_NUMBER + 2 * self._count
            return Reply(handle=number, arguments=number + 1)
        step = self._steps[self._count - 1]
        if step.reply is None or (step.action, step.arguments) != (action, arguments):
            raise RequestFailed(step.error.fault if isinstance(step.error, Crash) else self.stop(None))
        return step.reply

    def stop(self, limit: str | None) -> Fault:
        return Fault(text("{error}", error=""), None)
