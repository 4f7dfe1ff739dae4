"""What happened when code ran in a sandbox."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from grader.code.statements import BadSyntax, Statement
from grader.model.messages import Message, text
from grader.model.result import Place
from grader.sandbox.host.kernel import KernelLost
from grader.sandbox.host.protocol import Event, RaisedError


@dataclass(frozen=True)
class Fault:
    """Why a piece of student code did not finish."""

    message: Message
    place: Place | None
    error: RaisedError | None = None
    limit: str | None = None

    @classmethod
    def of_syntax(cls, statement: Statement, bad: BadSyntax) -> "Fault":
        return cls(text("{error}", error=f"SyntaxError: {bad.reason}"), statement.place(bad.line))

    @classmethod
    def of_stop(cls, lost: KernelLost, place: Place | None) -> "Fault":
        return cls(text("Your code was stopped: {why}.", why=lost.why), place, limit=lost.limit)

    @property
    def kind(self) -> str:
        """The exception's class, or "" if the code did not raise one."""
        return self.error.kind if self.error else ""


@dataclass
class Run:
    statements: Sequence[Statement] = ()
    # Those of the student's own modules are here too, once an import has run them.
    faults: dict[Statement, Fault] = field(default_factory=dict)
    # Each file that was written, with the last statement to do so, in the order of those last writes.
    writers: dict[str, Statement] = field(default_factory=dict)
    events: list[tuple[Place, Event]] = field(default_factory=list)
    event_bytes: int = 0
    # What each cell showed, in a run with Jupyter, until there is too much.
    outputs: dict[Statement, list[dict[str, Any]]] = field(default_factory=dict)
    output_bytes: int = 0

    def continued(self, statements: Sequence[Statement]) -> "Run":
        """A record for more statements, which leaves this one as it is."""
        return Run([*self.statements, *statements], dict(self.faults))
