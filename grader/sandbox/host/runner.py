"""Run plans for one submission. When a statement takes the kernel down, go on in a new one without it."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from grader.formats.code.statements import BadSyntax, Statement
from grader.model.limits import MEGABYTE
from grader.model.messages import Message, shortened, text
from grader.model.result import Note, Place, note
from grader.sandbox.guest import wire
from grader.sandbox.host.kernel import Kernel, KernelLost, Setup
from grader.sandbox.host.protocol import Event, RaisedError, Reply

# What starting a kernel costs, so that a notebook which kills one after another still runs out of time.
RESTART_SECONDS = 0.25
INERT = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
MAX_EVENT_BYTES = 32 * MEGABYTE


@dataclass(frozen=True)
class Fault:
    """Why a piece of student code did not finish."""

    message: Message
    place: Place
    error: RaisedError | None = None
    limit: str | None = None


@dataclass
class Run:
    """What happened when a plan's statements ran."""

    statements: Sequence[Statement]
    faults: dict[Statement, Fault] = field(default_factory=dict)
    # Each file that was written, with the last statement to do so, in the order of those last writes.
    writers: dict[str, Statement] = field(default_factory=dict)
    events: list[tuple[Statement, Event]] = field(default_factory=list)
    event_bytes: int = 0

    def place(self, cell: int, line: int) -> Place | None:
        holders = (
            s for s in self.statements if (s.cell.number or 0) == cell and s.line <= line <= s.last_line
        )
        return next((statement.place(line) for statement in holders), None)

    def fault(self, error: RaisedError, fallback: Place) -> Fault:
        place = next(
            filter(None, (self.place(cell, line) for cell, line, _ in reversed(error.frames))), fallback
        )
        summary = shortened(" ".join(f"{error.kind}: {error.message}".removesuffix(": ").split()), 300)
        return Fault(text("{error}", error=summary), place, error)


def syntax_fault(statement: Statement, bad: BadSyntax) -> Fault:
    return Fault(text("{error}", error=f"SyntaxError: {bad.reason}"), statement.place(bad.line))


def stopped(lost: KernelLost, place: Place) -> Fault:
    return Fault(text("Your code was stopped: {why}.", why=lost.why), place, limit=lost.limit)


class Runner:
    def __init__(self, setup: Setup, statements: Iterable[Statement]) -> None:
        """`statements` are all that any plan will hold."""
        self._numbers = {statement: number for number, statement in enumerate(dict.fromkeys(statements))}
        self.setup = setup
        self.notes: dict[Statement, Note] = {}
        self.faults: dict[Statement, Fault] = {}
        self.ran: set[Statement] = set()
        self.is_kernel_reused = False
        self._kernel: Kernel | None = None
        self._guilty: dict[Statement, Fault] = {}
        self._seconds_in_closed_kernels = 0.0

    @property
    def kernel(self) -> Kernel:
        assert self._kernel
        return self._kernel

    def deadlines(self, limit: str) -> dict[str, float]:
        limits = self.setup.limits
        return {
            "submission_seconds": limits.submission_seconds - self._seconds_in_closed_kernels,
            limit: self.kernel.seconds + getattr(limits, limit),
        }

    def run(self, statements: Sequence[Statement]) -> Run:
        """Run `statements` from a clean state. The kernel then takes calls until the next plan."""
        if self._kernel and self._kernel.is_alive:
            self._kernel.reset()
        while (run := self._attempt(statements)) is None:
            pass
        self.faults.update(run.faults)
        return run

    def close(self) -> None:
        if self._kernel:
            self._seconds_in_closed_kernels += self._kernel.seconds + RESTART_SECONDS
            self._kernel.close()
            self._kernel = None

    def _attempt(self, statements: Sequence[Statement]) -> Run | None:
        run = Run(statements)
        limits = self.setup.limits
        self.is_kernel_reused = bool(self._kernel and self._kernel.is_alive)
        if not self.is_kernel_reused:
            self.close()
            self._kernel = Kernel(self.setup, list(self._numbers))
        for index, statement in enumerate(statements):
            if statement in self._guilty:
                run.faults[statement] = self._guilty[statement]
                continue
            if statement.bad_syntax:
                run.faults[statement] = syntax_fault(statement, statement.bad_syntax)
                if not statement.names.binds:
                    continue
            try:
                if self._seconds_in_closed_kernels + self.kernel.seconds > limits.submission_seconds:
                    self.kernel.kill()
                    raise KernelLost(limits.exceeded("submission_seconds"), "submission_seconds")
                is_inert = all(isinstance(node, INERT) for node in statement.tree)
                deadlines = self.deadlines("statement_seconds")
                reply = self.kernel.request(
                    {"do": "run", "index": self._numbers[statement]}, deadlines, then_measure=not is_inert
                )
                self._record(run, statement, reply)
            except KernelLost as lost:
                if self.is_kernel_reused:
                    # What an earlier plan did to the kernel may be to blame.
                    self.kernel.kill()
                    return None
                run.faults[statement] = self._guilty[statement] = stopped(lost, statement.place())
                if lost.limit == "submission_seconds":
                    run.faults.update(dict.fromkeys(statements[index:], run.faults[statement]))
                    return run
                if not self.kernel.is_alive:
                    return None
        return run

    def _record(self, run: Run, statement: Statement, reply: Reply) -> None:
        self.ran.add(statement)
        limits = self.setup.limits
        if reply.error:
            run.faults[statement] = run.fault(reply.error, statement.place())
        if reply.printed > limits.output_mb * MEGABYTE:
            message = text("Output was dropped, at no cost: {why}.", why=limits.exceeded("output_mb"))
            self.notes[statement] = note("output_limit", message, statement.place())
        for name in reply.wrote:
            run.writers.pop(name := name[:1000], None)
            if len(run.writers) < 10_000:
                run.writers[name] = statement
        if reply.seen and run.event_bytes < MAX_EVENT_BYTES:
            try:
                run.event_bytes += len(repr(reply.seen))
                events = msgspec.convert(wire.decode(reply.seen, lambda tag, content: None), list[Event])
            except (ValueError, TypeError, OverflowError, msgspec.ValidationError):
                return
            run.events += [(statement, event) for event in events[:100]]
