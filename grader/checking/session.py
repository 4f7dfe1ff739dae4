"""One check's conversation with one kernel: requests go out, Values come back, and callbacks are answered."""

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from grader.checking.arguments import sendable
from grader.checking.connection import READING_ACTIONS, Connection, RequestFailed
from grader.checking.guard import TookTooLong, guarded
from grader.checking.mistakes import EXPECTED_OF_CALLS, Mistake, crash_of, failed_assert
from grader.checking.readers import wrong_count
from grader.checking.snippets import call_source, source_of
from grader.checking.values import MOST_ITEMS, NOT_COPIED, Handle, Value, copy_of, handle_of
from grader.model.limits import MEGABYTE
from grader.model.messages import shortened
from grader.model.result import Place
from grader.sandbox.guest.codec import Encoder, decode
from grader.sandbox.guest.codec.parts import Parts
from grader.sandbox.host.protocol import Reply
from grader.sandbox.host.run import Fault

# An answer may be this many times the size of what the check has handed over, on top of `value_mb`.
ANSWER_FACTOR = 8
REFERENCE_BYTES = 1024 * MEGABYTE
LONGEST_RANGES = 10**7


class ReferenceFailed(Exception):
    """The reference raised an error, or was stopped."""


@dataclass(frozen=True)
class CallbackError:
    """An error in a function of the teacher's, and the arguments that the student's code had called it with."""

    error: Exception
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class Changed:
    """What a callback returns to have the student's arguments changed in place, as it changed its copies."""

    value: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]


class Session:
    """`place` is where an error is shown that has no place of its own. The reference has None."""

    def __init__(self, connect: Callable[[], Connection], place: Place | None) -> None:
        self._connect = connect
        self._place = place
        self.is_reference = place is None
        self.latest: Value | None = None
        # The next five help to tell whose fault an error in the teacher's code is.
        self.was_read_unchecked = False
        self.callback_error: CallbackError | None = None
        self.working_callbacks: set[int] = set()
        self.handed_over: list[Any] = []
        self.last_sent: Any = None
        self._callbacks: list[Any] = []
        self._sent_bytes = 0.0
        self._uncopied = weakref.WeakSet[Handle]()

    @cached_property
    def _connection(self) -> Connection:
        return self._connect()

    def ask(self, action: str, *arguments: object, handle: Handle | None = None) -> Value:
        """Have the kernel do one of its actions. `handle` says what the result is called."""
        return self._asked(action, self._encode(list(arguments)), handle or Handle(action))

    def get(self, owner: Value, name: str) -> Value:
        return self.ask("get", owner, name, handle=_derived(owner, name, f".{name}"))

    def set(self, owner: Value, name: str, value: object) -> None:
        handle_of(owner).script.append(f"{handle_of(owner).expression}.{name} = {source_of(value)}")
        self.ask("set", owner, name, value)

    def item(self, owner: Value, key: object) -> Value:
        index = f"[{source_of(key)}]"
        return self.ask(
            "item", owner, key, handle=_derived(owner, handle_of(owner).label + index[:60], index)
        )

    def set_item(self, owner: Value, key: object, value: object) -> None:
        handle_of(owner).script.append(
            f"{handle_of(owner).expression}[{source_of(key)}] = {source_of(value)}"
        )
        self.ask("set_item", owner, key, value)

    def length(self, owner: Value) -> Any:
        return copy_of(self.ask("len", owner))

    def iterate(self, owner: Value) -> Iterator[Value]:
        iterator = self.ask("iter", owner)
        for count in itertools.count():
            if count > MOST_ITEMS:
                raise wrong_count(handle_of(owner).label, count, f"≤ {MOST_ITEMS}")
            found = self.ask("next", iterator, handle=_derived(owner, handle_of(owner).label, ""))
            # The item comes in a list, which is empty at the end.
            if handle_of(found).encoded == []:
                return
            yield self.ask("item", found, 0, handle=_derived(owner, handle_of(owner).label, ""))

    def call(self, function: Value, args: Sequence[object], kwargs: dict[str, object]) -> Value:
        called = handle_of(function)
        expression = call_source(called.expression, args, kwargs)
        handle = Handle(called.label, expression=expression, script=list(called.script))
        self.latest = Value(handle)
        self.handed_over = [*args, *kwargs.values(), *self.handed_over[:20]]
        # A method may change its object, so the call is part of whatever is asked of the object later.
        if called.script:
            called.script.append(expression)
        answer = self._asked("call", self._encode([function, list(args), kwargs]), handle)
        if handle.class_name and not called.script:
            handle.script, handle.expression = [f"model = {expression}"], "model"
        self.latest = answer
        return answer

    def arguments_of(self, answer: Value) -> list[Value]:
        whole = handle_of(answer)
        if whole.call is None:
            raise TypeError("only the answer to a call has arguments")
        path, (_, args, kwargs) = whole.call
        count = len(args) + len(kwargs["dict"][0])
        parts = (Value(Handle("", self, (*path, index))) for index in range(count))
        return [self.ask("keep", part, handle=_derived(answer, "the argument", "")) for part in parts]

    def sent_arguments(self, answer: Value) -> list[Any]:
        """Copies of what was sent. Whatever is not plain data is some other object in them."""
        call = handle_of(answer).call
        assert call
        others = dict.fromkeys(("handle", "callback", "iterator", "pickle"), lambda *parts: object())
        _, args, kwargs = decode(call[1], others)
        return [*args, *kwargs.values()]

    def fetch(self, value: Value, room: float) -> Any:
        """The copy of `value`."""
        handle = handle_of(value)
        if handle.encoded is NOT_COPIED:
            reply = self._request("read", self._encode([value, True]), room)
            if reply.too_large:
                raise self._failure(self._connection.stop("value_mb"))
            handle.encoded, handle.path = reply.value, (reply.handle,)
        return self._decode(handle.encoded, handle)

    def _asked(self, action: str, arguments: list[Any], handle: Handle) -> Value:
        if action not in READING_ACTIONS:
            self._copy_large_values()
        reply = self._request(action, arguments)
        handle.session, handle.path = self, (reply.handle,)
        handle.is_iterator = reply.withheld == "iterator"
        if action == "call":
            handle.call = ((reply.arguments,), arguments)
        match reply.value:
            case _ if reply.withheld == "large":
                self._uncopied.add(handle)
            case {"object": [_, str(class_name), is_callable]}:
                handle.class_name, handle.is_callable = class_name or "object", bool(is_callable)
            case _ if not reply.withheld:
                handle.encoded = reply.value
        return Value(handle)

    def _copy_large_values(self) -> None:
        """A Value reads as it was when the check got it, so those still held are copied before any change."""
        for handle in sorted(self._uncopied, key=lambda each: each.path):
            if not handle.is_copied:
                reply = self._request("read", self._encode([Value(handle), False]))
                if not (reply.too_large or reply.withheld):
                    handle.encoded = reply.value
        self._uncopied.clear()

    def _request(self, action: str, arguments: list[Any], room: float = 0) -> Reply:
        mistakes: list[Mistake] = []
        limit = REFERENCE_BYTES if self.is_reference else self._connection.limits.value_mb * MEGABYTE
        max_bytes = limit + room + ANSWER_FACTOR * self._sent_bytes
        try:
            reply = self._connection.request(
                action, arguments, max_bytes, lambda call: self._answer(call, mistakes)
            )
        except RequestFailed as failure:
            raise mistakes[0] if mistakes else self._failure(failure.fault, action) from None
        if mistakes:
            raise mistakes[0]
        if reply.too_large and action != "read":
            raise self._failure(self._connection.stop("value_mb"))
        return reply

    def _failure(self, fault: Fault, action: str = "") -> Exception:
        if self._place is None:
            where = f"{fault.place.describe()}: " if fault.place else ""
            return ReferenceFailed(f"{where}{fault.message}")
        # An AttributeError lets a check ask `hasattr(student.model, "coef_")`.
        kinds = {"call": EXPECTED_OF_CALLS, "get": (AttributeError,)}.get(action, ())
        return crash_of(fault, self._place, kinds)

    def _encode(self, value: object, *, is_for_callback: bool = False) -> Any:
        encoder = Encoder(self._sendable)
        encoded = self.last_sent = encoder.encode(value)
        # The student decides how often a callback is answered, so that must not make room.
        self._sent_bytes += 0 if is_for_callback else encoder.size
        return encoded

    def _sendable(self, value: Any) -> object:
        if not isinstance(value, Value):
            return sendable(value, self._as_callback)
        handle = handle_of(value)
        if handle.session is self and handle.path:
            return Parts("handle", *handle.path)
        if handle.session and self.is_reference:
            handle.session.was_read_unchecked = True
        if handle.is_iterator and not handle.is_copied:
            return iter(value)
        copy = copy_of(value)
        return self._as_callback(copy) if isinstance(copy, Value) else copy

    def _as_callback(self, function: Any) -> Parts:
        self._callbacks.append(function)
        name = "function" if isinstance(function, Value) else getattr(function, "__name__", "function")
        return Parts("callback", len(self._callbacks) - 1, name)

    def _decode(self, encoded: Any, whole: Handle) -> Any:
        range_lengths = []

        def bounded_range(*bounds: int) -> range:
            range_lengths.append(len(range(*bounds)))
            if sum(range_lengths) > LONGEST_RANGES or len(range_lengths) > 10_000:
                raise OverflowError
            return range(*bounds)

        def student_object(number: int, class_name: str, is_callable: bool) -> Value:
            handle = Handle(
                whole.label, self, (int(number),), expression=whole.expression, script=whole.script
            )
            handle.class_name, handle.is_callable = str(class_name) or "object", bool(is_callable)
            return Value(handle)

        builders = {"object": student_object, "callback": self._callbacks.__getitem__, "range": bounded_range}
        try:
            return decode(encoded, builders)  # type: ignore[arg-type]
        except ValueError as error:
            limit = "value_mb" if isinstance(error.__cause__, OverflowError) else None
            raise self._failure(self._connection.stop(limit)) from None

    def _answer(self, call: Reply, mistakes: list[Mistake]) -> dict[str, Any]:
        """Run a function that the check handed over, on the arguments that the student's code gave it."""
        match self._decode(call.value, Handle("the argument")):
            case [tuple(args), dict(kwargs)] if (call.callback or 0) < len(self._callbacks):
                function = self._callbacks[call.callback or 0]
            case _:
                raise self._failure(self._connection.stop(None))
        try:
            with np.errstate(all="ignore"), guarded(self._connection.limits.check_seconds):
                answer = self._encoded_answer(function(*args, **kwargs))
        except TookTooLong:
            raise self._failure(self._connection.stop("check_seconds")) from None
        except MemoryError:
            raise self._failure(self._connection.stop("memory_mb")) from None
        except (Mistake, AssertionError) as error:
            mistakes.append(failed_assert(error))
            del mistakes[1:]
            return {"refusal": str(mistakes[0].message)}
        except Exception as error:
            self.callback_error = self.callback_error or CallbackError(error, function, args, kwargs)
            return {
                "refusal": shortened(
                    f"a function of the grader's could not use these arguments: {error}", 300
                )
            }
        self.working_callbacks.add(id(function))
        return answer

    def _encoded_answer(self, returned: Any) -> dict[str, Any]:
        if not isinstance(returned, Changed):
            return {"value": self._encode(returned, is_for_callback=True)}
        value, changed = self._encode(
            [returned.value, [tuple(returned.args), returned.kwargs]], is_for_callback=True
        )
        return {"value": value, "changed": changed}


def _derived(owner: Value, label: str, suffix: str) -> Handle:
    whole = handle_of(owner)
    return Handle(label, expression=whole.expression + suffix, script=whole.script)
