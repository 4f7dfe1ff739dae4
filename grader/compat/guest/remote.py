"""Stand in, within a tester, for an object that stays in the student's kernel."""

from __future__ import annotations

import contextlib
import inspect
import logging
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from grader.compat.guest import plain
from grader.compat.guest.endpoint import name_of

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()  # noqa: SIM905
# Like an operator, each of these would let the student's object judge itself against the teacher's value.
COMPARING_METHODS = {
    *COMPARISONS, *(f"__{name}__" for name in COMPARISONS), "__contains__",
    "equals", "equal", "allclose", "isclose", "compare", "isin", "issubset", "issuperset", "startswith", "endswith",
}  # fmt: skip
LOGGING_METHODS = ("warning", "error", "exception", "critical")
# Libraries look for these to learn how to treat an object, and must not hear it from the student's.
PROBES = ("__array_", "__pandas_", "__torch_", "_typ")


class RemoteAccess(Protocol):
    """How a Remote reaches its object. `TesterEndpoint` implements it."""

    def ask(self, action: str, *arguments: Any) -> Any: ...

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def apply(self, module: str, function: str, /, *args: Any, **kwargs: Any) -> Any: ...

    def is_task(self, remote: Remote, other: Any = None) -> bool: ...


@dataclass(eq=False)
class RemoteInfo:
    """What is known of a Remote's object. The student's kernel reports it, so none of it may earn a point."""

    end: RemoteAccess
    number: int
    # The module and name of its class, and of each base.
    classes: list[list[str]]
    # The same for a function or a class itself.
    name: list[str] | None
    is_callable: bool
    has_copy: bool
    # Whether it is plain data, and only too large to be copied unasked.
    is_large: bool


class Remote:
    """A student's object, as a test sees it.

    The object answers for its attributes, calls, indexes and iteration. For operators, see `operate`. Every
    attribute is forwarded, so the Remote's own state is read with `info_of`.
    """

    def __init__(self, details: RemoteInfo) -> None:
        object.__setattr__(self, "info", details)

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":
            return _library_class(self)
        if name in ("__array__", "__deepcopy__"):
            return object.__getattribute__(self, name)
        if name == "__signature__" and info_of(self).name:
            return _signature(self)
        # A test may fail a student by what it logs, so that has to be seen here.
        if name in LOGGING_METHODS and ["logging", "Logger"] in info_of(self).classes:
            return getattr(logging.getLogger(), name)
        if name.startswith(PROBES):
            raise AttributeError(name)
        if name in COMPARING_METHODS and not info_of(self).end.is_task(self):
            if info_of(self).has_copy and not is_remote(copy := copy_of(self)):
                return getattr(copy, name)
            if not info_of(self).name:
                raise AttributeError(
                    f"{info_of(self).classes[0][1]!r} object cannot be compared with {name!r}"
                )
        return _applied("builtins", "getattr")(self, name)

    def __iter__(self) -> Iterator[Any]:
        iterator: Iterator[Any] = (
            iter(copy_of(self)) if info_of(self).is_large else _applied("builtins", "iter")(self)
        )
        return iterator

    def __contains__(self, item: Any) -> bool:
        if info_of(self).end.is_task(self) or is_remote(item):
            return bool(_applied("operator", "contains")(self, item))
        return _holds(self, item)

    def __hash__(self) -> int:
        own = plain.class_named(*name) if (name := info_of(self).name) else None
        return hash(own) if own else int(_applied("builtins", "hash")(self))

    def __deepcopy__(self, memo: Any) -> Any:
        return _applied("copy", "deepcopy")(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy as np

        if not is_remote(content := copy_of(self)) or not is_remote(content := _equal_copy(self, [])):
            return np.asarray(content, dtype)
        holder = np.empty((), object)
        holder.fill(self)
        return holder if dtype is None else holder.astype(dtype)

    def __instancecheck__(self, thing: Any) -> bool:
        return bool(info_of(self).end.apply("builtins", "isinstance", thing, self))

    def __subclasscheck__(self, kind: Any) -> bool:
        return bool(info_of(self).end.apply("builtins", "issubclass", kind, self))

    # `with` looks these two up on the class. Through `self` they are forwarded, so neither calls itself.
    def __enter__(self) -> Any:
        return self.__enter__()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        return self.__exit__(kind, error, None)


class CallableRemote(Remote):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return info_of(self).end.call(self, args, kwargs)


def info_of(remote: Any) -> RemoteInfo:
    details: RemoteInfo = object.__getattribute__(remote, "info")
    return details


def is_remote(thing: Any) -> bool:
    return issubclass(type(thing), Remote)


def copy_of(thing: Any) -> Any:
    """Return plain data for a Remote that holds some, such as a named tuple. Return anything else as it is."""
    if not is_remote(thing) or not info_of(thing).has_copy:
        return thing
    copy = info_of(thing).end.ask("copy", thing)
    # These two compare as sets do.
    if info_of(thing).classes[0][1].endswith(("dict_keys", "KeysView")):
        return dict.fromkeys(copy).keys()
    return dict(copy).items() if info_of(thing).classes[0][1].endswith(("dict_items", "ItemsView")) else copy


def is_same(left: Any, right: Any) -> bool:
    """Return `left is right`. A library's class or function is the same in both kernels."""
    if left is right or is_remote(left) == is_remote(right):
        return left is right
    remote, own = (left, right) if is_remote(left) else (right, left)
    return callable(own) and info_of(remote).name == name_of(own) and name_of(own)[0] != "__main__"


def operate(name: str, left: Any, right: Any) -> Any:
    """Apply an operator to two operands, of which at least one is a Remote.

    The student's object must not judge itself against the teacher's value. So it answers only between two of the
    student's objects, or where the task is to write its class:

    Operands                  Comparison                  Arithmetic
    two Remotes               the object                  the object
    one, of a task's class    its copy, or the object     the object
    one, of another class     its copy, or unsupported    its copy, or unsupported
    """
    remotes = [each for each in (left, right) if is_remote(each)]
    end, is_comparison = info_of(remotes[0]).end, name in COMPARISONS
    if name in ("eq", "ne") and len(remotes) == 1 and is_same(left, right):
        return name == "eq"
    is_task = end.is_task(remotes[0], right if is_remote(left) else left)
    if len(remotes) == 1 and (is_comparison or not is_task):
        copies = copy_of(left), copy_of(right)
        if not is_task:
            copies = _equal_copy(copies[0], right), _equal_copy(copies[1], left)
        if not any(map(is_remote, copies)):
            return getattr(operator, f"__{name}__")(*copies)
        if not is_task:
            return NotImplemented
    answer = end.apply("operator", f"__{name}__", left, right)
    return False if name == "eq" and answer is True and _equals_anything(remotes) else answer


def _equal_copy(thing: Any, other: Any) -> Any:
    """Return a collection of the student's own class as one of the type of `other`, if it says that it equals that.

    It is never shown `other`, so it gains nothing that returning such a collection would not.
    """
    if is_remote(thing) and type(other) in (list, tuple, set, frozenset, dict, str):
        end = info_of(thing).end
        with contextlib.suppress(Exception):
            # This keeps an iterator from being used up.
            len(thing)
            copy = end.apply("builtins", type(other).__name__, thing)
            if end.apply("operator", "eq", thing, copy) is True:
                return copy_of(copy)
    return thing


def _holds(remote: Remote, item: Any) -> bool:
    copy = copy_of(remote)
    return any(each == item for each in remote) if is_remote(copy) else item in copy


def _equals_anything(remotes: list[Remote]) -> bool:
    """Return whether any of the objects claims to equal even `...`, so that its `==` proves nothing."""
    for remote in remotes:
        try:
            if info_of(remote).end.apply("operator", "eq", remote, ...) is True:
                return True
        except Exception:
            continue
    return False


def _signature(function: Remote) -> inspect.Signature:
    """Return the function's parameters, for a library that counts them, as `curve_fit` does."""
    parameters = _applied("inspect", "signature")(function).parameters.values()
    own = [inspect.Parameter(each.name, int(each.kind)) for each in parameters]  # type: ignore[arg-type]
    return inspect.Signature(own)


def _library_class(remote: Remote) -> type:
    """Return the `__class__` that lets a library's `isinstance` accept an estimator or a figure, but never data."""
    for module, name in info_of(remote).classes:
        found = plain.class_named(module, name)
        if found and plain.library_of(found) not in plain.DATA_LIBRARIES and not info_of(remote).has_copy:
            return found
    return type(remote)


def _applied(module: str, function: str) -> Callable[..., Any]:
    """Return a method that applies a library's function to the object, in the student's kernel."""

    def method(remote: Any, *arguments: Any) -> Any:
        return info_of(remote).end.apply(module, function, remote, *arguments)

    return method


def _operator(name: str, *, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    return lambda own, other: operate(name, other, own) if is_reflected else operate(name, own, other)


for _name in "len bool repr str format int float complex round abs next reversed dir setattr delattr".split():  # noqa: SIM905
    setattr(Remote, f"__{_name}__", _applied("builtins", _name))
for _name in ("getitem", "setitem", "delitem", "neg", "pos", "invert", "index"):
    setattr(Remote, f"__{_name}__", _applied("operator", _name))
for _name in (*COMPARISONS, *ARITHMETIC):
    setattr(Remote, f"__{_name}__", _operator(_name))
for _name in ARITHMETIC:
    setattr(Remote, f"__r{_name}__", _operator(_name, is_reflected=True))
    setattr(Remote, f"__i{_name}__", _operator(f"i{_name}"))
