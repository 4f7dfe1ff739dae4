"""Runs a plan's statements, then calls the student's definitions for the grader. It judges nothing."""

import ast
import contextlib
import inspect
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, MappingView, Set
from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from types import FrameType, SimpleNamespace
from typing import Any

import numpy as np

from grader.sandbox.guest import signatures, wire
from grader.sandbox.guest.colab import Colab
from grader.sandbox.guest.state import CleanState
from grader.sandbox.guest.watcher import Watcher

MEGABYTE = 1 << 20
ABSENT = object()


class Agent:
    def __init__(self, channel: wire.Channel, shell: Any, setup: dict[str, Any]) -> None:
        self._channel = channel
        self._namespace: dict[str, Any] = shell.user_ns
        self._max_bytes = setup["limits"]["value_mb"] * MEGABYTE
        self._pid = os.getpid()
        self._colab = Colab(shell, setup)
        self._watcher = Watcher(setup["watch"], self._colab.course_files) if setup["watch"] else None
        self._state = CleanState(self._namespace, setup["seed"])
        self._interruptible = False
        self._statements: list[dict[str, Any]] = []
        self._objects: list[Any] = []
        self._replaced: list[tuple[Any, str, Any]] = []

    def serve(self, line: str, cell: str) -> None:
        """The `%%statements` magic. Its body lists statements, which run one by one as the grader says."""
        self._statements = json.loads(cell)
        self._reset()
        signal.signal(signal.SIGINT, self._interrupt)
        self._channel.send({})
        while True:
            self._channel.send(self._answer(self._channel.receive()))

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._interruptible:
            self._interruptible = False
            raise KeyboardInterrupt

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        reply: dict[str, Any] = {}
        output = self._state.fresh_output()
        try:
            value = getattr(self, "_" + request.pop("do"))(**self._decode({"dict": request}))
            self._objects.append(value)
            reply = {"value": self._encode(value), "handle": len(self._objects) - 1}
        except wire.TooLarge:
            reply = {"too_large": True}
        except BaseException as error:
            reply = {"error": _describe(error)}
        if os.getpid() != self._pid:
            # Student code forked, and this is the child. Two agents must not answer.
            os._exit(0)
        sys.settrace(None)
        reply.update(printed=output.count, wrote=self._colab.take_written())
        if self._watcher:
            reply["seen"] = wire.Encoder(str).encode(self._watcher.take_events(self._namespace))
        return reply

    def _reset(self) -> None:
        self._objects = []
        self._state.reset()

    def _run(self, index: int) -> None:
        statement = self._statements[index]
        tree = ast.increment_lineno(ast.parse(statement["code"]), statement["line"] - 1)
        if self._watcher:
            tree = self._watcher.instrument(tree)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        code = compile(tree, f"<cell {statement['cell']}>", "exec", flags, dont_inherit=True)
        self._colab.before_statement(statement["cell"])
        self._interruptible = True
        try:
            outcome = eval(code, self._namespace)
            if inspect.iscoroutine(outcome):
                import asyncio

                with ThreadPoolExecutor(1) as outside_the_kernels_loop:
                    outside_the_kernels_loop.submit(asyncio.run, outcome).result()
        finally:
            self._interruptible = False

    def _lookup(self, name: str) -> Any:
        if name not in self._namespace:
            raise NameError(f"name {name!r} is not defined", name=name)
        return self._namespace[name]

    def _keep(self, value: Any) -> Any:
        return value

    def _get(self, owner: Any, name: str) -> Any:
        return getattr(owner, name)

    def _set(self, owner: Any, name: str, value: Any) -> None:
        setattr(owner, name, value)

    def _call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return function(*args, **signatures.renamed(function, len(args), kwargs))

    def _replace(self, path: str, helper: Callable[..., Any], arity: int) -> None:
        owner_name, _, name = path.rpartition(".")
        owner = self._lookup(owner_name) if owner_name else sys.modules["__main__"]
        self._replaced.append((owner, name, vars(owner).get(name, ABSENT)))
        setattr(owner, name, signatures.standing_in(helper, arity, owner, name))

    def _restore(self) -> None:
        while self._replaced:
            owner, name, own = self._replaced.pop()
            with contextlib.suppress(AttributeError):
                delattr(owner, name) if own is ABSENT else setattr(owner, name, own)

    def _encode(self, value: Any) -> Any:
        return wire.Encoder(_made_plain, self._max_bytes).encode(value)

    def _decode(self, encoded: Any) -> Any:
        return wire.decode(encoded, self._from_grader)

    def _from_grader(self, tag: str, content: Any) -> Any:
        if tag == "handle":
            return self._objects[content]
        if tag == "namespace":
            return SimpleNamespace(**content)
        if tag == "iterator":
            return iter([tuple(item) if isinstance(item, list) else item for item in content])

        def callback(*args: Any, **kwargs: Any) -> Any:
            self._channel.send({"callback": content, "value": self._encode([args, kwargs])})
            reply = self._channel.receive()
            if "refusal" in reply:
                raise ValueError(reply["refusal"])
            return self._decode(reply["value"])

        return callback


def _made_plain(value: Any) -> Any:
    if not isinstance(value, type):
        if hasattr(type(value), "detach"):
            value = value.detach()
        if hasattr(type(value), "__array__"):
            return np.asarray(value)
        if isinstance(value, Iterator | range | Set | MappingView) or type(value).__name__ == "deque":
            return wire.Items(value)
        if isinstance(value, Real) or hasattr(type(value), "__float__"):
            with contextlib.suppress(TypeError):
                return float(value)
    return wire.Tagged("object", type(value).__name__[:100])


def _describe(error: BaseException) -> dict[str, Any]:
    try:
        message = str(error)[:1000]
    except BaseException:
        message = ""
    frames = [
        [int(frame.f_code.co_filename[6:-1]), line or 0, frame.f_code.co_name[:100]]
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith("<cell ") and frame.f_code.co_filename[6:-1].isdigit()
    ]
    kind = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__[:100]
    name = error.name if isinstance(error, NameError | ImportError) else None
    return {"kind": kind, "message": message, "frames": frames[-20:], "name": str(name or "")[:200]}
