"""Where a check's requests go: to a kernel, or to a recording of one."""

from collections.abc import Sequence
from typing import Any, Protocol

from grader.model.result import Place
from grader.model.settings import Limits
from grader.sandbox.host.kernel import CallbackHandler
from grader.sandbox.host.protocol import Fault, KernelLost, Reply, Run
from grader.sandbox.host.sandbox import Sandbox

# These leave the student's objects as they are, unless the student has written them not to.
READING_ACTIONS = ("lookup", "get", "item", "len", "has_drawn")
# These take, as their last argument, the modules in which the student's names are looked up.
ACTIONS_WITH_MODULES = ("lookup", "replace", "replay", "trace")


class RequestFailed(Exception):
    """The code raised an error or was stopped. `keywords` are as in `Reply`."""

    def __init__(self, fault: Fault, keywords: Sequence[str] = ()) -> None:
        super().__init__(fault.message)
        self.fault = fault
        self.keywords = keywords


class Connection(Protocol):
    limits: Limits

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        """Have the kernel do `action`. Raise RequestFailed if the code raised an error or was stopped."""

    def stop(self, limit: str | None) -> Fault:
        """End the kernel, for passing `limit` or, with None, for sending something that is no answer."""


class KernelConnection:
    """A connection to a sandbox's kernel. All of its requests together may take `check_seconds`."""

    def __init__(self, sandbox: Sandbox, run: Run, modules: list[str], place: Place | None = None) -> None:
        """`modules` are where names are looked up. `place` is for an error that has none of its own."""
        self.limits = sandbox.spec.limits
        self._sandbox = sandbox
        self._kernel = sandbox.kernel
        self._run = run
        self._modules = modules
        self._place = place
        self.number_of, self.place_of = sandbox.number_of, sandbox.place
        self.allow(self.limits.check_seconds)

    @property
    def is_alive(self) -> bool:
        return self._kernel.is_alive

    def allow(self, seconds: float, limit: str = "check_seconds") -> None:
        """Restart the clock: the requests from here on may take this long together."""
        self._deadlines = {limit: self._kernel.seconds + seconds}

    def request(
        self, action: str, arguments: list[Any], max_bytes: float, on_callback: CallbackHandler
    ) -> Reply:
        if action in ACTIONS_WITH_MODULES:
            arguments = [*arguments, self._modules]
        self._kernel.was_called |= action not in READING_ACTIONS
        request = {"do": action, "arguments": arguments, "max_bytes": max_bytes}
        try:
            reply = self._kernel.request(request, self._deadlines, on_callback)
        except KernelLost as lost:
            raise RequestFailed(Fault.of_stop(lost, self._place)) from None
        self._sandbox.note_module_errors(reply, self._run)
        if reply.error:
            raise RequestFailed(self._sandbox.fault(reply.error, self._place), reply.keywords)
        return reply

    def stop(self, limit: str | None) -> Fault:
        return Fault.of_stop(self._kernel.lost_to(limit) if limit else self._kernel.garbled(), self._place)
