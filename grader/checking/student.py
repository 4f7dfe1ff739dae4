"""The student's definitions as a check sees them: values that live in the kernel and are called from here."""

import inspect
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from grader.checking.mistakes import Crash, Mistake
from grader.checking.values import Facts, Opaque, Value, facts
from grader.model.messages import Message, as_message, shortened, text
from grader.model.result import Note, Place, note
from grader.sandbox.guest import wire
from grader.sandbox.host.kernel import KernelLost
from grader.sandbox.host.protocol import Reply
from grader.sandbox.host.runner import Fault, Run, Runner, stopped

# Never reused, so that a callback which student code kept cannot reach a later one.
_callback_ids = itertools.count()


def shown_as(source: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function that a check hands over the Python to stand for it in the student's snippet."""
    vars(function)["source"] = source
    return function


class FaultCrash(Crash):
    def __init__(self, fault: Fault) -> None:
        error = fault.error
        super().__init__(
            fault.message,
            fault.place,
            error.kind if error else "",
            [f[2] for f in error.frames] if error else [],
        )
        self.fault = fault
        self.id = fault.limit and f"over_{fault.limit}"


class Session:
    """Requests to the kernel for one check, under that check's limits."""

    def __init__(self, runner: Runner, run: Run, place: Place) -> None:
        self._runner = runner
        self._run = run
        self._place = place
        self._deadlines = runner.deadlines("check_seconds")
        self._lost: Fault | None = None
        self.callbacks: dict[int, Callable[..., Any]] = {}
        self.latest: Value | None = None

    def request(self, about: Facts, do: str, *, keep_callbacks: bool = False, **arguments: object) -> Value:
        if self._lost:
            raise FaultCrash(self._lost)
        before = dict(self.callbacks)
        raised: list[Mistake] = []
        request = {"do": do, **{name: self._encode(value) for name, value in arguments.items()}}
        kernel = self._runner.kernel
        try:
            reply = kernel.request(request, self._deadlines, lambda call: self._answer(call, raised))
            try:
                plain = _decode(reply.value)
            except (ValueError, TypeError, OverflowError):
                raise kernel.garbled() from None
            if reply.too_large:
                raise KernelLost(self._runner.setup.limits.exceeded("value_mb"), "value_mb")
        except KernelLost as lost:
            self._lost = stopped(lost, self._place)
            raise FaultCrash(self._lost) from None
        finally:
            if not keep_callbacks:
                self.callbacks = before
        if raised:
            raise raised[0]
        if reply.error:
            raise FaultCrash(self._run.fault(reply.error, self._place))
        return Value(replace(about, plain=plain, link=self, handle=reply.handle))

    def get(self, owner: Value, name: str) -> Value:
        about = replace(facts(owner), label=name, expression=f"{facts(owner).expression}.{name}")
        return self.request(about, "get", owner=owner, name=name)

    def set(self, owner: Value, name: str, value: object) -> None:
        facts(owner).script.append(f"{facts(owner).expression}.{name} = {_source(value)}")
        self.request(facts(owner), "set", owner=owner, name=name, value=value)

    def call(self, function: Value, args: Sequence[object], kwargs: dict[str, object]) -> Value:
        called = facts(function)
        arguments = [*map(_source, args), *(f"{name}={_source(value)}" for name, value in kwargs.items())]
        expression = f"{called.expression}({', '.join(arguments)})"
        about = replace(called, expression=expression, script=list(called.script))
        self.latest = Value(about)
        # A method may change its object, so the call is part of whatever is asked of the object later.
        if called.script:
            called.script.append(expression)
        answer = self.request(about, "call", function=function, args=args, kwargs=kwargs)
        if isinstance(facts(answer).plain, Opaque) and not called.script:
            facts(answer).script, facts(answer).expression = [f"model = {expression}"], "model"
        self.latest = answer
        return answer

    def _encode(self, value: object) -> Any:
        return wire.Encoder(self._tagged).encode(value)

    def _tagged(self, value: Any) -> object:
        if isinstance(value, Value):
            return (
                facts(value).plain
                if facts(value).handle is None
                else wire.Tagged("handle", facts(value).handle)
            )
        if isinstance(value, SimpleNamespace):
            return wire.Tagged("namespace", vars(value))
        if isinstance(value, Iterator):
            return wire.Tagged("iterator", list(value))
        if not callable(value):
            raise TypeError(f"a {type(value).__name__} cannot be handed to student code")
        number = next(_callback_ids)
        self.callbacks[number] = value
        return wire.Tagged("callback", number)

    def _answer(self, call: Reply, raised: list[Mistake]) -> dict[str, Any]:
        if call.callback not in self.callbacks:
            return {"refusal": "this function was valid only during the call that it was handed to"}
        try:
            args, kwargs = _decode(call.value)
            with np.errstate(all="ignore"):
                return {"value": self._encode(self.callbacks[call.callback](*args, **kwargs))}
        except Mistake as mistake:
            raised[:] = raised or [mistake]
            return {"refusal": str(mistake.message)}
        except Exception as error:
            # The arguments are the student's, so whatever they break is the student's error.
            return {
                "refusal": shortened(
                    f"a function of the grader's could not use these arguments: {error}", 300
                )
            }


class Student:
    """`student.name` is whatever the notebook binds to `name`."""

    def __init__(self, session: Session, passed: Collection[str]) -> None:
        self._session = session
        self._passed = passed
        # Saves a round trip for each call.
        self._definitions: dict[str, Value] = {}
        self.notes: list[Note] = []

    def __getattr__(self, name: str) -> Value:
        if name in self._definitions:
            return self._definitions[name]
        value = self._session.request(Facts(None, name, expression=name), "lookup", name=name)
        if isinstance(facts(value).plain, Opaque) and facts(value).plain.type_name in ("function", "type"):
            self._definitions[name] = value
        return value

    def keep(self, value: object) -> Value:
        """A copy of `value` in the kernel, to pass to a function and then `reread`."""
        return self._session.request(
            Facts(None, "the argument", expression=_source(value)), "keep", value=value
        )

    def reread(self, value: Value) -> Value:
        """`value` as it is now, after calls that may have changed it."""
        return self._session.request(facts(value), "keep", value=value)

    def with_working(
        self,
        helpers: Mapping[str, Callable[..., Any]],
        judge: Callable[[], None],
        *,
        own_checks: Sequence[str] = (),
    ) -> None:
        """Run `judge` with working helpers in place of the student's own, so that one mistake costs once.

        Helpers are named "function" or "Class.method". Work that is right only with the student's own
        helpers passes too. If the checks in `own_checks` passed and yet the parts crash together, a note says so.
        """
        try:
            with self._replaced(helpers):
                judge()
        except Mistake as mistake:
            mistake.about = self._session.latest if mistake.about is None else mistake.about
            try:
                judge()
            except Mistake:
                raise mistake from None
            return
        if own_checks and all(check_id in self._passed for check_id in own_checks):
            try:
                judge()
            except Crash as crash:
                message = text(
                    "Each part is right alone, but together they crash: {error}", error=crash.message
                )
                self.note("parts_clash", message, crash.place)
            except Mistake:
                pass

    @contextmanager
    def _replaced(self, helpers: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
        session, nothing = self._session, Facts(None, "")
        before = dict(session.callbacks)
        self._definitions.clear()
        for path, helper in helpers.items():
            arity = len(inspect.signature(helper).parameters)
            session.request(nothing, "replace", keep_callbacks=True, path=path, helper=helper, arity=arity)
        try:
            yield
        finally:
            session.callbacks = before
            self._definitions.clear()
            session.request(nothing, "restore")

    def note(self, id: str, message: Message | str, place: Place | None = None) -> None:
        self.notes.append(note(id, as_message(message), place))


def _decode(encoded: Any) -> Any:
    return wire.decode(encoded, lambda tag, content: Opaque(str(content)))


def _source(value: object) -> str:
    if isinstance(value, Value):
        return facts(value).expression
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()!r})"
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, SimpleNamespace):
        return (
            f"SimpleNamespace({', '.join(f'{name}={_source(part)}' for name, part in vars(value).items())})"
        )
    return str(getattr(value, "source", "...")) if callable(value) else repr(value)


def snippet(value: Value) -> str:
    """Python that shows `value` again in the student's notebook."""
    about = facts(value)
    shown = f"list({about.expression})" if isinstance(about.plain, list) else about.expression
    code = "\n".join([*about.script, f"print({shown})"])
    imports = {"np.": "import numpy as np\n", "SimpleNamespace(": "from types import SimpleNamespace\n"}
    return "".join(line for use, line in imports.items() if use in code) + code if len(code) < 20_000 else ""
