"""Answers the grader's requests inside a kernel: runs statements, and calls what they define."""

from __future__ import annotations

import io
import os
import random
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from grader.compat.guest import actions as compat_actions
from grader.feedback.guest.edit_trials import FunctionPatcher
from grader.networks.guest.tracing import LINES
from grader.sandbox.guest import colab, processes
from grader.sandbox.guest.calls import Calls
from grader.sandbox.guest.channel import Channel, ForkSafeLock, TooLarge
from grader.sandbox.guest.codec import Encoder
from grader.sandbox.guest.colab import Colab
from grader.sandbox.guest.interpreter import Interpreter
from grader.sandbox.guest.ipython import IPythonSession
from grader.sandbox.guest.randomness import Randomness

try:
    from grader.predictions.guest.watcher import Watcher
except ImportError:
    # It needs numpy, which a course's own Python may lack.
    Watcher = None  # type: ignore[assignment, misc]

# The exit status of a fork that was told to leave.
LEFT_FORK = 77
Action = Callable[..., dict[str, Any]]


class CountedOutput(io.TextIOBase):
    """Standard output that is counted and dropped."""

    count = 0
    encoding = "utf-8"

    def write(self, content: str) -> int:
        self.count += len(content)
        return len(content)

    def close(self) -> None:
        pass

    def fileno(self) -> int:
        return 1


class Agent:
    """Sets up the notebook's surroundings from `setup`, which `host.kernel.Kernel` sends, and serves requests."""

    def __init__(self, channel: Channel, setup: dict[str, Any]) -> None:
        self._channel = channel
        self._channel_lock = ForkSafeLock()
        self._pid = os.getpid()
        self._output = CountedOutput()
        self._is_interruptible = False
        self._interpreter = Interpreter(setup)
        self.colab = Colab(setup)
        # A run in Jupyter has a shell of its own.
        if not setup["in_jupyter"]:
            self._ipython = IPythonSession(self.colab.commands, keeps_history=setup["uses_ipython"])
        self._watcher = None
        if setup["watch"] and Watcher is not None:
            self._watcher = Watcher(setup["watch"], self.colab.course_files)
        self._calls = Calls(
            self._ask_grader, Randomness(setup["seed"]), FunctionPatcher(self._interpreter.cell_of)
        )
        self._actions: dict[str, Action] = {"fork": self._fork, "leave": self._leave}
        compat_actions.install(self._actions, self._ask_grader, self._interpreter, self.colab.paths)
        LINES.install(self._interpreter.cell_of)
        processes.let_torch_workers_run()

    def serve(self, run: Action | None = None) -> NoReturn:
        """Answer requests until the process ends. `run` replaces the way in which code is run."""
        self._actions["run"] = run or self._run
        # Between requests the agent holds the lock, so that a thread left running cannot take a request.
        self._channel_lock.acquire()
        self._channel.send({})
        while True:
            request = self._channel.receive()
            self._channel_lock.release()
            reply = self._answer(request)
            self._channel_lock.acquire()
            self._channel.send(reply)

    def interrupt(self, number: int, frame: FrameType | None) -> None:
        """Handle SIGINT, which the grader sends to stop a statement."""
        if self._is_interruptible:
            self._is_interruptible = False
            raise KeyboardInterrupt

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Do a request, and add to its outcome what else happened meanwhile."""
        self._output.count = 0
        reply = self._outcome(request)
        if os.getpid() != self._pid:
            # Student code forked, and this is the child. Two agents must not answer.
            os._exit(0)
        sys.settrace(None)
        reply.update(printed=self._output.count, wrote=self.colab.take_written())
        reply["wanted"] = self.colab.course_files.take_wanted()
        reply["used_gpu"] = self.colab.gpu.was_used
        reply["module_errors"] = self._interpreter.take_module_errors()
        reply["keywords"] = self._calls.take_keywords()
        if self._watcher:
            reply["seen"] = Encoder(str).encode(self._watcher.take_events(self._interpreter.namespace))
        return reply

    def _outcome(self, request: dict[str, Any]) -> dict[str, Any]:
        action = request.pop("do")
        handler = self._actions.get(action)
        if not handler:
            self._drop_output()
        try:
            return handler(**request) if handler else self._calls.answer(action, **request)
        except TooLarge:
            return {"too_large": True}
        except BaseException as error:
            return {"error": self._interpreter.describe(error)}

    def _drop_output(self) -> None:
        sys.stdout = sys.stderr = self._output  # type: ignore[assignment, unused-ignore]

    def _ask_grader(self, question: dict[str, Any]) -> dict[str, Any]:
        """Call a function that the check handed over. That function may itself make requests."""
        with self._channel_lock:
            self._channel.send(question)
            while "do" in (message := self._channel.receive()):
                self._channel.send(self._outcome(message))
        answer: dict[str, Any] = message
        return answer

    def _run(
        self,
        code: str,
        cell: int,
        line: int,
        starts_cell: tuple[int, str] | None = None,
        ends_cell: bool = False,
    ) -> dict[str, Any]:
        """Run one statement. `starts_cell` is the count and the source of a cell that begins with it."""
        self._drop_output()
        self._is_interruptible = True
        try:
            if starts_cell:
                colab.close_figures()
                self._ipython.start_cell(*starts_cell)
            value = self._interpreter.run(
                code, cell, line, self._watcher.instrument if self._watcher else None
            )
            if ends_cell:
                self._ipython.show_value(value)
        finally:
            self._is_interruptible = False
        return {}

    def _fork(self) -> dict[str, Any]:
        """Go on in a copy of this process. Once the copy leaves, everything is as it was before."""
        state = random.getstate()
        child = os.fork()
        if not child:
            # Python gives every child a new seed.
            random.setstate(state)
            self._pid = os.getpid()
            return {"pid": self._pid}
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == LEFT_FORK:
            return {}
        # End as the copy did, so that the grader learns how.
        if status < 0:
            signal.raise_signal(-status)
        os._exit(1)

    def _leave(self) -> NoReturn:
        os._exit(LEFT_FORK)
