"""A sandbox runs some statements once, then lends each check a fresh copy of the state that they left."""

import ast
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from grader.code.statements import CellInput, Statement
from grader.code.training import Training
from grader.files.notebooks import Cell
from grader.model.messages import error_text, shortened, text
from grader.model.result import Note, Place, note
from grader.model.settings import MEGABYTE
from grader.sandbox.guest.codec import decode
from grader.sandbox.host.folder import MAX_ENTRIES, entries_in, read_within
from grader.sandbox.host.kernel import Kernel
from grader.sandbox.host.protocol import Event, Fault, KernelLost, RaisedError, Reply, Run, SandboxSpec

# What starting a kernel costs, so that a notebook which kills one after another still runs out of time.
RESTART_SECONDS = 0.25
DEFINITIONS = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
TRAINING_LIMITS = ("statement_seconds", "submission_seconds", "memory_mb")
MAX_EVENT_BYTES = MAX_OUTPUT_BYTES = 32 * MEGABYTE


class Sandbox:
    """Runs the `base` statements in a kernel, which starts only when it is first needed.

    When a statement takes the kernel down, everything runs again in a new one, without that statement.
    """

    def __init__(self, spec: SandboxSpec, base: Sequence[Statement]) -> None:
        self.spec = spec
        # What happened over the sandbox's whole life, for the result.
        self.ran: set[Statement] = set()
        self.faults: dict[Statement, Fault] = {}
        self.notes: dict[Statement, Note] = {}
        self._base = base
        self._base_run: Run | None = None
        self._kernel: Kernel | None = None
        self._earlier_seconds = 0.0
        self._used_gpu_earlier = False
        self._measures_each = True
        self._cell_input: CellInput | None = None
        # Statements that were stopped or killed a kernel, and so are not run again.
        self._stopped: dict[Statement, Fault] = {}
        self._seconds_left = spec.limits.submission_seconds
        self._seconds_of: dict[Statement, float] = {}
        self._trained_too_long: bool | None = None
        # A kernel knows a cell by its position here.
        self._cells = [module.cells[0] for module in spec.modules]
        self._numbers = {cell: number for number, cell in enumerate(self._cells)}

    @property
    def kernel(self) -> Kernel:
        assert self._kernel
        return self._kernel

    @property
    def seconds(self) -> float:
        """The time that all its kernels have used."""
        return self._earlier_seconds + (self._kernel.seconds if self._kernel else 0)

    @property
    def used_gpu(self) -> bool:
        """Whether the CPU has stood in for a GPU, in any of its kernels."""
        return self._used_gpu_earlier or bool(self._kernel and self._kernel.used_gpu)

    def run_base(self) -> Run:
        """Run the base, unless a live kernel has done so already. Afterwards it is dead only if the time is up."""
        if self._base_run and (self.kernel.is_alive or self._seconds_left <= 0):
            return self._base_run
        # Running it again is the grader's own need, so the student does not pay for it twice.
        seconds_before = self._seconds_left if self._base_run else None
        if self._base_run:
            self._seconds_left = self.spec.limits.submission_seconds
        while True:
            self._start_kernel()
            self._base_run = Run(self._base)
            if self._run_all(self._base, self._base_run):
                break
        if seconds_before is not None:
            self._seconds_left = min(self._seconds_left, seconds_before)
        return self._base_run

    @contextmanager
    def copy(self, statements: Sequence[Statement] = ()) -> Iterator[Run]:
        """Run `statements` after the base. Nothing that is done within outlasts the `with` block."""
        while True:
            run = self.run_base().continued(statements)
            is_forked = self.kernel.fork()
            if self._run_all(statements, run):
                break
        try:
            yield run
        finally:
            if is_forked:
                self.kernel.leave_fork()
            elif statements or self.kernel.was_called:
                self.kernel.kill()

    def run_next(self, statement: Statement, run: Run) -> None:
        """Run one more statement, for good. If that takes the kernel down, `run_base` starts a new one."""
        # Running it again in a new kernel is the grader's own need.
        seconds_before = self._seconds_left if statement in self.ran else None
        # Such a kernel is never forked, so the meter's own ticks are enough.
        self._measures_each = False
        self._run_all([statement], run)
        if seconds_before is not None and self.kernel.is_alive:
            self._seconds_left = seconds_before

    def written_files(self) -> dict[str, bytes]:
        """Run the base to its end, and return each file that is new or changed, by its path from the working folder."""
        self.run_base()
        self.kernel.kill()
        folder, at_start = self.kernel.folder, {**self.spec.files, **self.spec.given, **self.spec.written}
        at_start |= {file.names[0]: file.content for file in self.spec.course_files}
        room, written = self.spec.limits.disk_mb * MEGABYTE, {}
        with suppress(OSError):
            for entry in entries_in(folder, 2 * (MAX_ENTRIES + len(at_start))):
                name = Path(entry).relative_to(folder).as_posix()
                path = name.removeprefix("content/") if name.startswith("content/") else f"../{name}"
                if entry.is_file(follow_symlinks=False) and not name.startswith("."):
                    content = read_within(folder, name, int(room))
                    if content is not None and content != at_start.get(path):
                        written[path], room = content, room - len(content)
        return written

    def fault(self, error: RaisedError, fallback: Place | None) -> Fault:
        """Turn a kernel's error into a Fault, placed at the innermost line of the student's own."""
        places = (self.place(cell, line) for cell, line, _ in reversed(error.frames))
        summary = shortened(" ".join(f"{error.kind}: {error.message}".removesuffix(": ").split()), 300)
        return Fault(error_text(summary), next(filter(None, places), fallback), error)

    def place(self, cell_number: int, line: int) -> Place | None:
        """Return the place that a kernel has named, or None if there is no such line."""
        cell = self._cells[cell_number] if cell_number < len(self._cells) else None
        return cell.place(line) if cell and cell.kind == "code" and cell.has_line(line) else None

    def note_module_errors(self, reply: Reply, run: Run) -> None:
        """Record each error met in importing a student's module, under the statement that raised it."""
        for error in reply.module_errors:
            if not error.frames:
                continue
            cell, line, _ = error.frames[0]
            for statement in self.spec.modules[cell].statements if cell < len(self.spec.modules) else ():
                if statement.line <= line <= statement.last_line:
                    run.faults[statement] = self.faults[statement] = self.fault(error, statement.place())

    def close(self) -> None:
        if self._kernel:
            self._kernel.close()

    def _start_kernel(self) -> None:
        self.close()
        self._used_gpu_earlier = self.used_gpu
        self._earlier_seconds, self._kernel, self._cell_input = self.seconds, None, None
        modules = {
            module.path: {
                "cell": number,
                "checksum": zlib.crc32(self.spec.files[module.path]),
                "statements": [(each.line, each.code) for each in module.statements],
            }
            for number, module in enumerate(self.spec.modules)
        }
        self._kernel = Kernel(self.spec, modules)

    def _run_all(self, statements: Sequence[Statement], run: Run) -> bool:
        """Run `statements`. Return False if one took the kernel down, and there is time to start again."""
        for index, statement in enumerate(statements):
            if self._seconds_left <= 0:
                lost = KernelLost(self.spec.limits.exceeded("submission_seconds"), "submission_seconds")
                fault = replace(
                    Fault.of_stop(lost, statement.place()), is_training=self._has_trained_too_long(run)
                )
                run.faults |= dict.fromkeys(statements[index:], fault)
                break
            self._run_one(statement, run)
            if not self.kernel.is_alive and self._seconds_left > 0:
                return False
        self.faults |= run.faults
        return True

    def _run_one(self, statement: Statement, run: Run) -> None:
        only_defines = statement.tree and all(isinstance(node, DEFINITIONS) for node in statement.tree)
        pace = None if only_defines or statement.cell.kind == "given" else self.spec.pace
        seconds = min(self.spec.limits.statement_seconds, pace.seconds_for(statement) if pace else math.inf)
        if not seconds:
            lost = KernelLost(self.spec.limits.exceeded("statement_seconds"), "statement_seconds")
            self._stopped[statement] = Fault.of_stop(lost, statement.place())
        if statement in self._stopped:
            run.faults[statement] = self._stopped[statement]
            return
        if statement.bad_syntax:
            run.faults[statement] = Fault.of_syntax(statement, statement.bad_syntax)
            if not statement.names.binds:
                return
        started = self.kernel.seconds
        deadlines = {
            "submission_seconds": started + self._seconds_left,
            "statement_seconds": started + seconds,
        }
        # The reading after the base's last statement decides whether the kernel can be forked.
        then_measure = (self._measures_each and not only_defines) or statement in self._base[-1:]
        try:
            reply = self.kernel.run(self._request(statement), deadlines, then_measure=then_measure)
            self._record(run, statement, reply)
        except KernelLost as lost:
            run.faults[statement] = self._stopped[statement] = self._stop(lost, statement, run)
            if pace and lost.limit:
                pace.note_stopped(statement)
            if not self.kernel.is_alive:
                self._seconds_left -= RESTART_SECONDS
        self._seconds_of[statement] = self.kernel.seconds - started
        self._seconds_left -= self._seconds_of[statement]

    def _stop(self, lost: KernelLost, statement: Statement, run: Run) -> Fault:
        """Return the fault of a statement that was stopped. The grader's own reading of it tells if it trains."""
        fault = Fault.of_stop(lost, statement.place())
        if lost.limit in TRAINING_LIMITS and (training := self._training(run)).trains(statement):
            return replace(fault, is_training=True, half_trained=training.results_of(statement))
        return replace(
            fault, is_training=lost.limit == "submission_seconds" and self._has_trained_too_long(run)
        )

    def _has_trained_too_long(self, run: Run) -> bool:
        """Return whether training took most of the submission's time, which is now up."""
        if self._trained_too_long is None:
            trains = self._training(run).trains
            seconds = sum(each for statement, each in self._seconds_of.items() if trains(statement))
            self._trained_too_long = seconds > self.spec.limits.submission_seconds / 2
        return self._trained_too_long

    def _training(self, run: Run) -> Training:
        modules = (*self.spec.modules, *self.spec.given_modules)
        return Training(run.statements, (each for module in modules for each in module.statements))

    def _request(self, statement: Statement) -> dict[str, Any]:
        request = {"code": statement.code, "cell": self.number_of(statement.cell), "line": statement.line}
        if cell_input := statement.cell_input:
            request["ends_cell"] = statement.ends_cell
            if cell_input is not self._cell_input:
                self._cell_input = cell_input
                request["starts_cell"] = (cell_input.count, cell_input.source)
        return request

    def number_of(self, cell: Cell) -> int:
        """Return the number by which the kernel knows `cell`."""
        if cell not in self._numbers:
            self._numbers[cell] = len(self._cells)
            self._cells.append(cell)
        return self._numbers[cell]

    def _record(self, run: Run, statement: Statement, reply: Reply) -> None:
        self.ran.add(statement)
        self.note_module_errors(reply, run)
        limits = self.spec.limits
        if reply.error:
            run.faults[statement] = self.fault(reply.error, statement.place())
        if reply.printed > limits.output_mb * MEGABYTE:
            message = text("Output was dropped, at no cost: {why}.", why=limits.exceeded("output_mb"))
            self.notes[statement] = note("output_limit", message, statement.place())
        if len(run.wanted) < 1000:
            run.wanted.update(reply.wanted)
        for name in reply.wrote:
            run.writers.pop(name := name[:1000], None)
            if len(run.writers) < 10_000:
                run.writers[name] = statement
        if self.spec.in_jupyter and run.output_bytes < MAX_OUTPUT_BYTES:
            run.output_bytes += len(repr(reply.outputs))
            run.outputs[statement] = reply.outputs
        if reply.seen and run.event_bytes < MAX_EVENT_BYTES:
            run.event_bytes += len(repr(reply.seen))
            with suppress(ValueError, msgspec.ValidationError):
                for event in msgspec.convert(decode(reply.seen, {}), list[Event])[:100]:
                    run.events.append((self.place(event.cell, event.line) or statement.place(), event))
