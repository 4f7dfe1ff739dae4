"""The reference solution as an oracle: live in a sandbox of its own, or played back from recorded cases.

`grade handout` wraps a LiveReference in a Recorder, and saves what it notes as a Recording. The student's
self-check, which must not hold the solution, plays that back through a RecordedReference.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import msgspec

from grader.checks.comparison import Comparison
from grader.checks.connection import Connection, KernelConnection, RequestFailed
from grader.checks.work import Needs, Reference, Work, with_given
from grader.code.plan import last_change
from grader.code.program import SourceFile, imported_modules
from grader.model.messages import text
from grader.model.settings import Limits
from grader.sandbox.guest.codec import decode
from grader.sandbox.host.kernel import CallbackHandler
from grader.sandbox.host.protocol import Fault, Reply
from grader.sandbox.host.sandbox import Sandbox


class NotRecorded(Exception):
    """The check asked the reference something that the recorded cases do not hold."""


class LiveReference:
    """Runs the solution. Each thread that grades runs it once, and keeps the sandbox for every student."""

    is_recorded = False

    def __init__(self, make_work: Callable[[], Work]) -> None:
        self._make_work = make_work
        self._by_thread: dict[int, Work] = {}

    @contextmanager
    def connect(self, check_id: str, needs: Needs, seed: int) -> Iterator[Connection]:
        if threading.get_ident() not in self._by_thread:
            self._by_thread[threading.get_ident()] = self._make_work()
        work = self._by_thread[threading.get_ident()]
        source = work.holders(needs)[0]
        if (needs.of_reference or needs.stops_before) and not source.package_module:
            key = (source, needs.of_reference, needs.stops_before, needs.libraries)
            sandbox = work.shared(key, lambda: _partial_sandbox(source, work, needs))
        elif needs.names and work.can_skip_training(source, needs.global_names):
            with ExitStack() as copies:
                yield _TrainsIfAsked(work, source, needs.given, copies)
            return
        else:
            sandbox = work.in_order(source, needs.given)
        with sandbox.copy() as run:
            yield KernelConnection(sandbox, run, work.modules_of(source))

    def close(self) -> None:
        while self._by_thread:
            self._by_thread.popitem()[1].close()


class _TrainsIfAsked:
    """A connection to a solution that skips its training, until a check looks up something that depends on it."""

    def __init__(self, work: Work, source: SourceFile, given: str, copies: ExitStack) -> None:
        self.limits = work.spec.limits
        self._work, self._source, self._given, self._copies = work, source, given, copies
        self._connection = self._connect(work.without_training(source))
        # The requests so far, or None once the training has run.
        self._asked: list[tuple[str, list[Any], float, CallbackHandler]] | None = []

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        if self._asked is not None:
            if action == "lookup" and not self._work.can_skip_training(self._source, arguments[:1]):
                asked, self._asked, self._connection = self._asked, None, self._connect(self._source)
                for earlier in asked:
                    with suppress(RequestFailed):
                        self._connection.request(*earlier)
            else:
                self._asked.append((action, arguments, max_bytes, on_callback))
        return self._connection.request(action, arguments, max_bytes, on_callback)

    def stop(self, limit: str | None) -> Fault:
        return self._connection.stop(limit)

    def _connect(self, source: SourceFile) -> KernelConnection:
        sandbox = self._work.in_order(source, self._given)
        return KernelConnection(
            sandbox, self._copies.enter_context(sandbox.copy()), self._work.modules_of(source)
        )


def _partial_sandbox(source: SourceFile, work: Work, needs: Needs) -> Sandbox:
    """Make a sandbox that runs only the part of `source` that `needs` asks for.

    A solution that was not written for grading may train for an hour between two definitions.
    """
    if needs.stops_before:
        statements = source.statements[: last_change(source.statements, needs.stops_before)]
        return work.sandbox_for(source, with_given(source, "", statements))
    plans = (plan for name in needs.of_reference for plan in source.planner.plans(name)[-1:])
    wanted = {statement for plan in plans for statement in plan.statements}
    statements = [statement for statement in source.statements if statement in wanted]
    return work.new_sandbox(
        {*imported_modules(statements), *needs.libraries}, with_given(source, "", statements)
    )


class Exchange(msgspec.Struct, array_like=True, frozen=True):
    """One request to the reference and its reply, as `recorded.json` stores them."""

    action: str
    arguments: list[Any]
    reply: Reply


class Recording(msgspec.Struct, frozen=True):
    """What `recorded.json` holds."""

    format: int = 1
    # For each check that asks the reference anything, its exchanges under each public seed.
    cases: dict[str, list[list[Exchange]]] = {}
    # The points of the hidden checks that were taken out.
    hidden: dict[str, float] = {}


class Recorder:
    """A reference that passes each request on to another, and keeps the exchanges in `cases`, by check id."""

    is_recorded = False

    def __init__(self, reference: Reference) -> None:
        self.cases: dict[str, list[Exchange]] = {}
        self._reference = reference

    @contextmanager
    def connect(self, check_id: str, needs: Needs, seed: int) -> Iterator[Connection]:
        with self._reference.connect(check_id, needs, seed) as connection:
            self.cases[check_id] = []
            yield _RecordingConnection(connection, self.cases[check_id])

    def close(self) -> None:
        self._reference.close()


class _RecordingConnection:
    def __init__(self, connection: Connection, exchanges: list[Exchange]) -> None:
        self.limits = connection.limits
        self.stop = connection.stop
        self._connection = connection
        self._exchanges = exchanges

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        reply = self._connection.request(action, arguments, max_bytes, on_callback)
        answer = Reply(reply.value, reply.handle, reply.withheld, reply.arguments, too_large=reply.too_large)
        self._exchanges.append(Exchange(action, _without_pickles(arguments), answer))
        return reply


class RecordedReference:
    """A reference that answers from a recording, and runs no code."""

    is_recorded = True

    def __init__(self, recording: Recording, limits: Limits) -> None:
        self._recording = recording
        self._limits = limits

    @contextmanager
    def connect(self, check_id: str, needs: Needs, seed: int) -> Iterator[Connection]:
        cases = self._recording.cases.get(check_id)
        yield _PlaybackConnection(cases[seed % len(cases)] if cases else [], self._limits)

    def close(self) -> None:
        """Do nothing: a recording has no kernel to stop."""


class _PlaybackConnection:
    """A connection that answers with the reply of an equal recorded request.

    It looks ahead of the latest match first, and then back from it. Numbers need only be equal up to rounding.
    """

    def __init__(self, exchanges: Sequence[Exchange], limits: Limits) -> None:
        self.limits = limits
        self._exchanges = exchanges
        self._next = 0

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        arguments = _without_pickles(arguments)
        for index in (*range(self._next, len(self._exchanges)), *reversed(range(self._next))):
            recorded = self._exchanges[index]
            if recorded.action == action and _are_same_arguments(arguments, recorded.arguments):
                self._next = index + 1
                return recorded.reply
        raise NotRecorded("the recorded cases do not cover this call")

    def stop(self, limit: str | None) -> Fault:
        return Fault(text("{error}", error="the recorded cases are damaged"), None)


def _are_same_arguments(arguments: list[Any], recorded: list[Any]) -> bool:
    if arguments == recorded:
        return True
    builders: dict[str, Callable[..., Any]] = {"handle": lambda *path: f"handle {path}"}
    builders |= dict.fromkeys(("callback", "iterator", "pickle"), lambda *parts: "other")
    return Comparison(tolerance=1e-7).is_same(decode(arguments, builders), decode(recorded, builders))


def _without_pickles(encoded: Any) -> Any:
    """Empty each pickle: it differs between versions of a library, and has no place in a data file."""
    if isinstance(encoded, Mapping):
        return {tag: [] if tag == "pickle" else _without_pickles(parts) for tag, parts in encoded.items()}
    return [_without_pickles(part) for part in encoded] if isinstance(encoded, list) else encoded
