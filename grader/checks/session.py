"""One check's conversation with one kernel: requests go out, Values come back, and callbacks are answered."""

import itertools
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from grader.checks.arguments import sendable
from grader.checks.callbacks import Callbacks
from grader.checks.connection import READING_ACTIONS, Connection, KernelConnection, RequestFailed
from grader.checks.guard import TookTooLong, guarded
from grader.checks.mistakes import EXPECTED_OF_CALLS, Crash, Mistake, crash_of
from grader.checks.readers import wrong_count
from grader.checks.transcript import Path, Request, Transcript
from grader.checks.values import MOST_ITEMS, NOT_COPIED, Handle, Value, copy_of, handle_of
from grader.model.messages import text
from grader.model.result import Place
from grader.model.settings import MEGABYTE
from grader.sandbox.guest.codec import Encoder, decode
from grader.sandbox.guest.codec.parts import Parts
from grader.sandbox.host.protocol import Fault, Reply

# An answer may be this many times the size of what the check has handed over, on top of `value_mb`.
ANSWER_FACTOR = 8
REFERENCE_BYTES = 1024 * MEGABYTE
# A range costs its sender nothing, so those in one value are limited in total length and in number.
LONGEST_RANGES, MOST_RANGES = 10**7, 10_000


class ReferenceFailed(Exception):
    """The reference raised an error, or was stopped. `kind` is the name of the error's class."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class Session:
    """Makes one check's requests to one kernel, the student's or the reference's.

    `connect` is called at the first request. `place` is where to show an error that has no place of its own,
    and is None for the reference. An error raises Crash for the student, and ReferenceFailed for the reference.
    """

    def __init__(self, connect: Callable[[], Connection], place: Place | None) -> None:
        self._connect = connect
        self._place = place
        self.is_reference = place is None
        # The answer to the latest call.
        self.latest: Value | None = None
        # Whether the check has passed data of its own. If not, the right answer is one that could be pasted in.
        self.has_inputs = False
        # The next three help to tell whose fault an error in the teacher's code is.
        # Whether the check has used a value without a reader that would have checked its type.
        self.was_read_unchecked = False
        # The arguments of the latest calls, and the latest thing that was encoded.
        self.handed_over: list[Any] = []
        self.last_sent: Any = None
        self.transcript = Transcript()
        self.callbacks = Callbacks()
        self._is_in_callback = False
        self._sent_bytes = 0.0
        self._uncopied = weakref.WeakSet[Handle]()

    @cached_property
    def _connection(self) -> Connection:
        return self._connect()

    def reconnect(self, connection: Connection) -> None:
        """Go on in another kernel, which holds none of the objects so far. The transcript ends here."""
        vars(self)["_connection"] = connection
        self.transcript.is_complete = False
        self._uncopied.clear()

    def place_of(self, cell: int, line: int) -> Place | None:
        """Return the place of a line that the kernel has named."""
        return (
            self._connection.place_of(cell, line) if isinstance(self._connection, KernelConnection) else None
        )

    def ask(self, action: str, *arguments: object, handle: Handle | None = None) -> Value:
        """Have the kernel do one of its actions. `handle` says what the result is called."""
        self.has_inputs |= action in ("keep", "set") and not isinstance(arguments[-1], Value)
        return self._request_value(action, self._encode(list(arguments)), handle or Handle(action))

    def get(self, owner: Value, name: str) -> Value:
        """Return an attribute of `owner`, even a special one such as `__len__`."""
        try:
            return self.ask("get", owner, name, handle=Handle(name))
        except Crash as crash:
            if crash.kind == "AttributeError" and not crash.functions:
                whose = handle_of(owner)
                crash.absent_attribute = name
                owner_name = whose.label if whose.class_name in ("", "type", "module") else whose.class_name
                crash.message = text(
                    "{owner} has no attribute or method {name}.", owner=owner_name, name=name
                )
            raise

    def iterate(self, owner: Value) -> Iterator[Value]:
        """Yield the items of `owner`, each fetched only when it is asked for."""
        iterator = self.ask("iter", owner)
        for count in itertools.count():
            if count > MOST_ITEMS:
                raise wrong_count(handle_of(owner).label, count, f"≤ {MOST_ITEMS}")
            found = self.ask("next", iterator, handle=Handle(handle_of(owner).label))
            # The item comes in a list, which is empty at the end.
            if handle_of(found).encoded == []:
                return
            yield self.ask("item", found, 0, handle=Handle(handle_of(owner).label))

    def call(self, function: Value, args: Sequence[object], kwargs: dict[str, object]) -> Value:
        """Call `function` in the kernel. The answer becomes `latest`, even if the call crashes."""
        handle = Handle(handle_of(function).label)
        self.latest = Value(handle)
        self.handed_over = [*args, *kwargs.values(), *self.handed_over[:20]]
        self.has_inputs |= not all(isinstance(each, Value) for each in self.handed_over)
        return self._request_value("call", self._encode([function, list(args), kwargs]), handle)

    def fetch(self, value: Value, room: float) -> Any:
        """Return the copy of `value`, which may take `room` bytes beyond the limit."""
        handle = handle_of(value)
        if handle.encoded is NOT_COPIED:
            reply = self._request("read", self._encode([value, True]), room)
            if reply.too_large:
                raise self._failure(self._connection.stop("value_mb"))
            handle.encoded, handle.path = reply.value, (reply.handle,)
        return self._decode(handle.encoded, handle)

    def _request_value(self, action: str, arguments: list[Any], handle: Handle) -> Value:
        """Send a request whose arguments are encoded, and fill in `handle` from the reply."""
        if self._uncopied and action not in READING_ACTIONS:
            self._copy_large_values()
        reply = self._request(action, arguments)
        handle.session, handle.path = self, (reply.handle,)
        handle.is_iterator, handle.is_set_view = reply.withheld == "iterator", reply.withheld == "set_view"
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
        """Copy the large Values that the check still holds, before a request that may change them.

        A Value must read as it was when the check got it.
        """
        for handle in sorted(self._uncopied, key=lambda each: each.path):
            if not handle.is_copied:
                reply = self._request("read", self._encode([Value(handle), False]))
                if not (reply.too_large or reply.withheld):
                    handle.encoded = reply.value
        self._uncopied.clear()

    def _request(self, action: str, arguments: list[Any], room: float = 0) -> Reply:
        """Send a request, and note it and its outcome in the transcript."""
        step = Request(action, arguments)
        if not (self.is_reference or self._is_in_callback):
            self.transcript.add(step, self._sent_bytes)
        try:
            step.reply = self._reply_to(step, room)
        except Mistake as mistake:
            step.error = mistake
            raise
        return step.reply

    def _reply_to(self, step: Request, room: float) -> Reply:
        """Wait for the reply, answering callbacks meanwhile. A mistake that one raised outranks the reply."""
        mistakes: list[Mistake] = []
        limit = REFERENCE_BYTES if self.is_reference else self._connection.limits.value_mb * MEGABYTE
        max_bytes = limit + room + ANSWER_FACTOR * self._sent_bytes

        def on_callback(call: Reply) -> dict[str, Any]:
            was_in_callback, self._is_in_callback = self._is_in_callback, True
            try:
                answer = self._answer_callback(call, mistakes)
            finally:
                self._is_in_callback = was_in_callback
            self.transcript.add_callback(step, call, answer)
            return answer

        try:
            reply = self._connection.request(step.action, step.arguments, max_bytes, on_callback)
        except RequestFailed as failure:
            step.keywords = failure.keywords
            raise mistakes[0] if mistakes else self._failure(failure.fault, step.action) from None
        step.keywords = reply.keywords
        if mistakes:
            raise mistakes[0]
        if reply.too_large and step.action != "read":
            raise self._failure(self._connection.stop("value_mb"))
        return reply

    def _failure(self, fault: Fault, action: str = "") -> Exception:
        if self._place is None:
            where = f"{fault.place.describe()}: " if fault.place else ""
            return ReferenceFailed(f"{where}{fault.message}", fault.kind)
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
        """Return what to encode in place of an object that is not plain data.

        A Value of this kernel goes by its handle. One of another kernel goes as a copy or, if it has none, as a
        callback.
        """
        if not isinstance(value, Value):
            return sendable(value, self.callbacks.add)
        handle = handle_of(value)
        if handle.session is self and handle.path:
            return Parts("handle", *handle.path)
        if handle.session and self.is_reference:
            handle.session.was_read_unchecked = True
        if handle.is_iterator and not handle.is_copied:
            return iter(value)
        copy = copy_of(value)
        return self.callbacks.add(copy) if isinstance(copy, Value) else copy

    def _decode(self, encoded: Any, whole: Handle) -> Any:
        """Build the copy of `whole`. Stop the kernel if what it sent is malformed or would be vast."""
        range_lengths, objects = [], []

        def bounded_range(*bounds: int) -> range:
            range_lengths.append(len(range(*bounds)))
            if sum(range_lengths) > LONGEST_RANGES or len(range_lengths) > MOST_RANGES:
                raise OverflowError
            return range(*bounds)

        def student_object(number: int, class_name: str, is_callable: bool) -> Value:
            handle = Handle(whole.label, self, (int(number),))
            objects.append(handle)
            handle.class_name, handle.is_callable = str(class_name) or "object", bool(is_callable)
            return Value(handle)

        builders: dict[str, Callable[..., Any]] = {
            "object": student_object,
            "callback": lambda number: self.callbacks.handed_over[number][0],
            "range": bounded_range,
        }
        try:
            copy = decode(encoded, builders)
        except ValueError as error:
            limit = "value_mb" if isinstance(error.__cause__, OverflowError) else None
            raise self._failure(self._connection.stop(limit)) from None
        if objects and whole.path:
            self.transcript.inner_paths.update(
                _objects_in(copy, self.transcript.from_step(whole.path), set(objects))
            )
        return copy

    def _answer_callback(self, call: Reply, mistakes: list[Mistake]) -> dict[str, Any]:
        """Run a function that the check handed over, on the arguments that the student's code gave it."""
        number, encode = call.callback or 0, partial(self._encode, is_for_callback=True)
        match self._decode(call.value, Handle("the argument")):
            case [tuple(args), dict(kwargs)] if number < len(self.callbacks.handed_over):
                try:
                    with np.errstate(all="ignore"), guarded(self._connection.limits.check_seconds):
                        return self.callbacks.answer(number, args, kwargs, encode, mistakes)
                except TookTooLong:
                    raise self._failure(self._connection.stop("check_seconds")) from None
                except MemoryError:
                    raise self._failure(self._connection.stop("memory_mb")) from None
        raise self._failure(self._connection.stop(None))


def _objects_in(copy: Any, path: Path, objects: Collection[Handle]) -> Iterator[tuple[int, Path]]:
    """Yield the number of each of `objects` within `copy`, and the path to it."""
    if isinstance(copy, Value) and handle_of(copy) in objects:
        yield handle_of(copy).path[0], path
    elif isinstance(copy, list | tuple | dict):
        for key, item in copy.items() if isinstance(copy, dict) else enumerate(copy):
            if type(key) in (int, str):
                yield from _objects_in(item, (*path, key), objects)
