"""One kernel: its folder, its process, and requests to it that end in a reply or at a limit."""

import contextlib
import json
import os
import secrets
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from grader.formats.code.statements import Statement
from grader.model.errors import SystemFault
from grader.model.limits import MEGABYTE, Limits
from grader.model.messages import Message, text
from grader.sandbox.guest import wire
from grader.sandbox.guest.folders import remove_tree
from grader.sandbox.host import protection
from grader.sandbox.host.jupyter import start_cell
from grader.sandbox.host.launcher import START_SECONDS, launcher
from grader.sandbox.host.meter import TICK_SECONDS, Meter, OverLimit
from grader.sandbox.host.protocol import Reply

INTERRUPT_SECONDS = 1


@dataclass(frozen=True)
class CourseFile:
    names: Sequence[str]
    drive_id: str
    content: bytes


@dataclass(frozen=True)
class Setup:
    limits: Limits
    seed: int
    trust: bool = False
    files: Sequence[CourseFile] = ()
    # Paths that stay unreadable even if they lie among the libraries.
    secrets: Sequence[Path] = ()
    # Libraries to import before forking.
    modules: list[str] = field(default_factory=list)
    watch: dict[str, Any] | None = None


class KernelLost(Exception):
    """The kernel died or had to be killed. `why` completes "it was stopped because…"."""

    def __init__(self, why: Message, limit: str | None = None) -> None:
        super().__init__(why)
        self.why = why
        self.limit = limit


class Kernel:
    def __init__(self, setup: Setup, statements: Sequence[Statement]) -> None:
        self._limits = setup.limits
        self._cleanup = contextlib.ExitStack()
        self.is_alive = False
        # Time that the grader spent answering callbacks is the student's to pay for.
        self._callback_seconds = 0.0
        try:
            self._start(setup, statements)
        except (OSError, EOFError) as error:
            self.close()
            raise SystemFault(
                text("The kernel would not start: {why}", why=str(error) or "it exited")
            ) from None
        except BaseException:
            self.close()
            raise

    def _start(self, setup: Setup, statements: Sequence[Statement]) -> None:
        starter = launcher(setup.modules)
        self.folder = Path(tempfile.mkdtemp(dir=starter.root))
        self._cleanup.callback(remove_tree, self.folder)
        for part in ("content", "course", "tmp"):
            (self.folder / part).mkdir()
        for file in setup.files:
            for part in ("content", "course"):
                (self.folder / part / file.names[0]).write_bytes(file.content)
        self._process = starter.launch(setup.modules)
        self.is_alive = True
        self._cleanup.enter_context(self._process.channel)
        key = secrets.token_hex(16)
        # An abstract socket leaves no file that student code could swap for a link.
        ipc = {"transport": "ipc", "ip": f"@grader-{secrets.token_hex(12)}"}
        connection = ipc if sys.platform == "linux" else {"transport": "tcp", "ip": "127.0.0.1"}
        ports = (
            {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4}
            if connection is ipc
            else {}
        )
        self._process.channel.settimeout(TICK_SECONDS)
        self._channel = wire.Channel(self._process.channel, (setup.limits.value_mb + 2) * MEGABYTE)
        deadline = time.monotonic() + START_SECONDS

        def waiting() -> None:
            if time.monotonic() > deadline:
                raise OSError("no answer")

        request = {
            "folder": str(self.folder),
            "connection": connection | ports,
            "key": key,
            "limits": msgspec.to_builtins(setup.limits),
            "confinement": None if setup.trust else protection.confinement([starter.root, *setup.secrets]),
            "libraries": protection.libraries(),
            "real_folders": protection.real_folders(),
            "files": [{"names": file.names, "drive_id": file.drive_id} for file in setup.files],
            "seed": setup.seed,
            "watch": setup.watch,
        }
        self._channel.send(request, waiting)
        greeting = self._channel.receive(waiting)
        if "failure" in greeting:
            raise OSError(greeting["failure"])
        # One request carries them all, since each would cost milliseconds.
        code = [{"code": each.code, "cell": each.cell.number or 0, "line": each.line} for each in statements]
        start_cell(
            "%%statements\n" + json.dumps(code),
            connection | greeting["ports"],
            key,
            lambda: self._channel.receive(waiting),
        )
        self._meter = Meter(self._process.pid, self.folder, setup.limits)

    @property
    def seconds(self) -> float:
        return self._meter.seconds + self._callback_seconds

    def reset(self) -> None:
        """Prepare for another plan, or else die: a kernel with anything still running in it is not used again."""
        with contextlib.suppress(EOFError, OverLimit, KernelLost):
            self._meter.read()
            if not (
                self._meter.has_strays
                or self.request({"do": "reset"}, {"check_seconds": self.seconds + 1}).error
            ):
                return
        self.kill()

    def request(
        self,
        request: dict[str, Any],
        deadlines: dict[str, float],
        answer_callback: Callable[[Reply], dict[str, Any]] | None = None,
        *,
        then_measure: bool = False,
    ) -> Reply:
        """`deadlines` maps a limit's name to the value of `seconds` at which it is reached."""

        def waiting() -> None:
            if self._meter.is_due:
                self._meter.read()
                for name, deadline in deadlines.items():
                    if self.seconds > deadline:
                        raise OverLimit(name)

        try:
            self._channel.send(request, waiting)
            while (reply := self._receive(waiting)).callback is not None:
                if answer_callback is None:
                    raise ValueError("no callback was handed over")
                started = time.thread_time()
                answer = answer_callback(reply)
                self._callback_seconds += time.thread_time() - started
                self._channel.send(answer, waiting)
            if then_measure or reply.error:
                # Blame a full disk or a crowd of processes on the code that caused it.
                self._meter.read()
        except OverLimit as over:
            if not (request["do"] == "run" and over.limit == "statement_seconds" and self._interrupt()):
                self.kill()
            raise KernelLost(self._limits.exceeded(over.limit), over.limit) from None
        except wire.TooLarge:
            raise self._lost_to("value_mb") from None
        except (EOFError, OSError):
            raise KernelLost(_ending(self.kill())) from None
        except (ValueError, TypeError, RecursionError, msgspec.ValidationError):
            raise self.garbled() from None
        if reply.error and reply.error.kind == "MemoryError":
            raise self._lost_to("memory_mb")
        return reply

    def garbled(self) -> KernelLost:
        self.kill()
        return KernelLost(text("it sent the grader something that is not an answer"))

    def _lost_to(self, limit: str) -> KernelLost:
        self.kill()
        return KernelLost(self._limits.exceeded(limit), limit)

    def _receive(self, waiting: Callable[[], None]) -> Reply:
        return msgspec.convert(self._channel.receive(waiting), Reply)

    def _interrupt(self) -> bool:
        """Try to stop a statement and keep the work done before it."""
        if sys.platform == "win32":
            return False
        deadline = self.seconds + INTERRUPT_SECONDS

        def waiting() -> None:
            self._meter.read()
            if self.seconds > deadline:
                raise EOFError

        try:
            os.killpg(self._process.pid, signal.SIGINT)
            self._receive(waiting)
        except Exception:
            return False
        return True

    def kill(self) -> int:
        if not self.is_alive:
            return 0
        self.is_alive = False
        return self._process.stop()

    def close(self) -> None:
        with self._cleanup:
            self.kill()


def _ending(status: int) -> Message:
    if status < 0 and -status != signal.SIGKILL:
        return text("it crashed Python ({signal})", signal=signal.strsignal(-status))
    return text("it shut Python down")
