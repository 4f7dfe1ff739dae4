"""One kernel: its folder, its process, and requests to it that end in a reply or at a limit."""

import contextlib
import os
import signal
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from grader.model.errors import SystemFault
from grader.model.messages import Failure, Message, text
from grader.model.settings import MEGABYTE, Limits
from grader.sandbox.guest import platforms
from grader.sandbox.guest.channel import Channel, TooLarge
from grader.sandbox.host import protection
from grader.sandbox.host.folder import fill_folder
from grader.sandbox.host.launcher import START_SECONDS, launcher
from grader.sandbox.host.machine import Machine
from grader.sandbox.host.meter import TICK_SECONDS, Meter, OverLimit
from grader.sandbox.host.protocol import CourseFile, KernelLost, Reply, SandboxSpec
from grader.sandbox.host.python import Python

INTERRUPT_SECONDS = 1
# Room in a reply for what comes with a value.
SPARE_BYTES = 2 * MEGABYTE
# Maps the name of a limit to the value of `Kernel.seconds` at which it is reached.
Deadlines = dict[str, float]
CallbackHandler = Callable[[Reply], dict[str, Any]]


class Kernel:
    """A confined process that runs student code. `modules` are as `guest.interpreter.Interpreter` takes them."""

    def __init__(self, spec: SandboxSpec, modules: dict[str, Any]) -> None:
        self._limits = spec.limits
        self._cleanup = contextlib.ExitStack()
        self.is_alive = False
        # Whether a check has asked for anything that may have changed the student's objects.
        self.was_called = False
        self.used_gpu = False
        # What a request raises once the kernel is dead.
        self._loss = KernelLost(_why_it_exited(0))
        # Time that the grader spent answering callbacks is the student's to pay for.
        self._callback_seconds = 0.0
        try:
            self._start(spec, modules)
        except (OSError, EOFError) as error:
            self.close()
            raise SystemFault(
                text("The kernel would not start: {why}", why=str(error) or "it exited")
            ) from None
        except BaseException:
            self.close()
            raise

    def _start(self, spec: SandboxSpec, modules: dict[str, Any]) -> None:
        protection.describe(trust=spec.trust)
        starter = launcher(spec.python)
        self.folder = Path(tempfile.mkdtemp(dir=starter.root))
        self._cleanup.callback(starter.remove, self.folder)
        # Only confinement keeps a run from changing the teacher's own files.
        can_share = not spec.trust and not protection.fallback_user()
        shared = [path for file in spec.course_files for path in (file.shared, file.unpacked) if path]
        fill_folder(self.folder, spec, can_share=can_share)
        self._machine = Machine(self.folder, spec.limits)
        secrets = (starter.root, *spec.secrets)
        folders = protection.readable_folders(spec.python, secrets)
        confinement = None if spec.trust else protection.confinement(spec.python, folders, secrets, shared)
        self._process = starter.launch(spec.libraries, self.folder, confinement)
        self.is_alive = True
        self._cleanup.enter_context(self._process.channel)
        self._process.channel.settimeout(TICK_SECONDS)
        self._channel = Channel(self._process.channel)
        deadline = time.monotonic() + START_SECONDS

        def waiting() -> None:
            if time.monotonic() > deadline:
                raise OSError("no answer")

        setup = {
            "folder": str(self.folder),
            "limits": msgspec.to_builtins(spec.limits),
            "confinement": confinement,
            "probe": confinement and starter.probe,
            "standard_library": spec.python.standard_library,
            "packages": spec.python.packages,
            "real_folders": folders,
            "files": [_setup_of(file, can_share=can_share) for file in spec.course_files],
            "downloads": [(address, file.name) for address, file in spec.downloads.items()],
            "given": [*spec.given, *spec.files, *spec.written],
            "modules": modules,
            "owed_packages": spec.owed_packages,
            "seed": spec.seed,
            "uses_ipython": "IPython" in spec.libraries,
            "watch": spec.watch,
            "in_jupyter": spec.in_jupyter,
        }
        self._channel.send(setup, waiting)
        greeting = self._channel.receive(waiting)
        if "escapes" in greeting:
            raise protection.failed_probe(greeting["escapes"])
        if "failure" in greeting:
            raise OSError(greeting["failure"])
        self._meter = Meter(self._process.pid, self.folder, spec.limits, spec.course_files)

    @property
    def seconds(self) -> float:
        """The time that counts against the limits so far."""
        return self._meter.seconds + self._callback_seconds

    def run(self, statement: dict[str, Any], deadlines: Deadlines, *, then_measure: bool) -> Reply:
        """Run one statement. If it takes too long it is interrupted, and the kernel lives on if it can."""
        return self.request({"do": "run", **statement}, deadlines, then_measure=then_measure)

    def fork(self) -> bool:
        """Go on in a copy of the kernel. Return False where that is unsafe, as it is while threads run."""
        if not platforms.CAN_FORK or not self.is_alive or self._meter.has_background_work:
            return False
        with contextlib.suppress(KernelLost):
            reply = self.request({"do": "fork"}, self._short_deadline())
            self._meter.follow_fork(reply.pid)
            return not reply.error
        return False

    def leave_fork(self) -> None:
        """Go back to the kernel as it was. If the copy left anything running, kill it all instead."""
        with contextlib.suppress(EOFError, OverLimit, KernelLost):
            self.request({"do": "leave"}, self._short_deadline())
            self._meter.follow_fork(None)
            self._meter.read()
            if not self._meter.has_background_work:
                return
        self.kill()

    def request(
        self,
        request: dict[str, Any],
        deadlines: Deadlines,
        answer_callback: CallbackHandler | None = None,
        *,
        then_measure: bool = False,
    ) -> Reply:
        """Send a request and return the reply. Raise KernelLost if the code is stopped or the kernel dies.

        `then_measure` checks the limits once more after the reply.
        """
        if not self.is_alive:
            raise self._loss
        self._meter.start_waiting()
        max_bytes = request.get("max_bytes", self._limits.value_mb * MEGABYTE) + SPARE_BYTES

        def waiting() -> None:
            if self._meter.is_due:
                self._meter.read()
                for name, deadline in deadlines.items():
                    if self.seconds > deadline:
                        raise OverLimit(name)

        try:
            self._channel.send(request, waiting)
            while (reply := self._receive(waiting, max_bytes)).callback is not None:
                self._answer(reply, answer_callback, waiting)
            if then_measure or reply.error:
                # Blame a full disk or a crowd of processes on the code that caused it.
                self._meter.read()
                self._require_room(reply.error.message if reply.error else "")
        except OverLimit as over:
            if request.get("do") == "run" and over.limit in deadlines and self._interrupt():
                raise KernelLost(self._limits.exceeded(over.limit), over.limit) from None
            raise self.lost_to(over.limit) from None
        except TooLarge:
            raise self.lost_to("value_mb") from None
        except (EOFError, OSError):
            raise self._died() from None
        except (ValueError, TypeError, RecursionError, msgspec.ValidationError):
            raise self.garbled() from None
        self.used_gpu |= reply.used_gpu
        if reply.error and reply.error.kind == "MemoryError":
            raise self.lost_to("memory_mb")
        return reply

    def garbled(self) -> KernelLost:
        """Kill the kernel for sending something malformed, and return the error to raise."""
        return self._kill_with(KernelLost(text("it sent the grader something that is not an answer")))

    def lost_to(self, limit: str) -> KernelLost:
        """Kill the kernel for passing `limit`, and return the error to raise."""
        return self._kill_with(KernelLost(self._limits.exceeded(limit), limit))

    def kill(self) -> int | None:
        """Stop the process. Return its exit status, or None if the fork server is gone."""
        if not self.is_alive:
            return 0
        self.is_alive = False
        return self._process.stop()

    def close(self) -> None:
        with self._cleanup:
            self.kill()

    def _kill_with(self, loss: KernelLost) -> KernelLost:
        self.kill()
        self._loss = loss
        return loss

    def _died(self) -> KernelLost:
        """Return the error for a kernel that died, or raise SystemFault if the machine is the cause.

        That takes evidence which the grader finds itself. What the kernel says is never enough.
        """
        status = self.kill()
        if status is None:
            raise SystemFault(text("The process that starts kernels was stopped. Grade again."))
        if self._machine.ran_out_of_memory():
            raise SystemFault(text("This machine ran out of memory. Grade again, with fewer --jobs."))
        self._require_room("")
        return self._kill_with(KernelLost(_why_it_exited(status)))

    def _require_room(self, error: str) -> None:
        """If the disk is full, raise SystemFault or, if the student's code filled it, KernelLost."""
        if not self._machine.seems_full(error):
            return
        self.kill()
        if self._machine.lacked_room():
            raise SystemFault(text("This machine's disk is full. Make room, and grade again."))
        raise self.lost_to("disk_mb")

    def _short_deadline(self) -> Deadlines:
        return {"check_seconds": self.seconds + self._limits.check_seconds}

    def _answer(
        self, call: Reply, answer_callback: CallbackHandler | None, waiting: Callable[[], None]
    ) -> None:
        if answer_callback is None:
            raise ValueError("no callback was handed over")
        started = time.thread_time()
        answer = answer_callback(call)
        self._callback_seconds += time.thread_time() - started
        if not self.is_alive:
            raise self._loss
        self._meter.start_waiting()
        self._channel.send(answer, waiting)

    def _receive(self, waiting: Callable[[], None], max_bytes: float) -> Reply:
        return msgspec.convert(self._channel.receive(waiting, max_bytes), Reply)

    def _interrupt(self) -> bool:
        """Try to stop a statement and keep the work done before it."""
        if not platforms.IS_POSIX:
            return False
        deadline = self.seconds + INTERRUPT_SECONDS

        def waiting() -> None:
            if self._meter.is_due:
                self._meter.read()
            if self.seconds > deadline:
                raise EOFError

        try:
            os.killpg(self._process.pid, signal.SIGINT)
            self._receive(waiting, SPARE_BYTES)
            self._meter.read()
        except Exception:
            return False
        return True


@cache
def prove_confinement(python: Python) -> None:
    """Raise SystemFault unless a kernel starts and passes its probe. Every later kernel is probed too."""
    Kernel(SandboxSpec(python, Limits(), seed=0, trust=False), {}).close()


def _setup_of(file: CourseFile, *, can_share: bool) -> dict[str, Any]:
    """Describe a course file as `guest.paths.CourseFiles` takes it."""
    paths = {"shared": file.shared, "unpacked": file.unpacked}
    return {
        "names": file.names,
        "drive_id": file.drive_id,
        "is_folder": bool(file.shared and file.shared.is_dir()),
        **{key: str(path) if path and can_share else "" for key, path in paths.items()},
    }


def _why_it_exited(status: int) -> Message:
    if status < 0 and -status != signal.SIGKILL:
        name = signal.strsignal(-status) or str(-status)
        return text("it crashed Python ({signal})", signal=name).telling_of(Failure("ended", name))
    return text("it shut Python down").telling_of(Failure("ended"))
