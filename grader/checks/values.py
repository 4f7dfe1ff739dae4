"""A Value is something of the student's. It stays in their kernel, and a check can use it or read a copy."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from grader.checks.guard import guarded
from grader.checks.mistakes import Mistake
from grader.model.messages import text
from grader.sandbox.guest.codec.arrays import is_tensor_copy

NOT_COPIED: Any = object()
MOST_ITEMS = 100_000
# Python and numpy probe for special names, so only these are asked of the student's object.
SPECIAL_ATTRIBUTES = ("__name__", "__dict__", "__bases__", "__mro__")


class ValueSource(Protocol):
    """What a Value needs of the `Session` that it came from. The methods are described there."""

    is_reference: bool
    was_read_unchecked: bool

    def ask(self, action: str, *arguments: object, handle: "Handle | None" = None) -> "Value": ...

    def get(self, owner: "Value", name: str) -> "Value": ...

    def call(self, function: "Value", args: Sequence[object], kwargs: dict[str, object]) -> "Value": ...

    def iterate(self, owner: "Value") -> Iterator["Value"]: ...

    def fetch(self, value: "Value", room: float) -> Any: ...


@dataclass(eq=False)
class Handle:
    """All that the grader knows about one Value."""

    # What the student calls it, for messages.
    label: str
    session: ValueSource | None = None
    # Its number in the kernel, then the indexes that lead to it within that object.
    path: tuple[int, ...] = ()
    # Its plain data in the grader, once the check has read it.
    copy: Any = NOT_COPIED
    # The kernel's reply, until it is decoded into `copy`.
    encoded: Any = NOT_COPIED
    # The name of its class, if it is not plain data and so has no copy.
    class_name: str = ""
    is_callable: bool = False
    is_iterator: bool = False
    # Such as `dict.keys()`, whose copy is a list.
    is_set_view: bool = False
    # For the answer to a call: the path of its list of arguments, and those arguments as they were sent.
    call: tuple[tuple[int, ...], Any] | None = None

    @property
    def is_copied(self) -> bool:
        return self.copy is not NOT_COPIED or self.encoded is not NOT_COPIED


def _on_copies(operation: Callable[..., Any], *, is_reflected: bool = False) -> Any:
    """Make a method of Value that applies `operation` to copies of its operands."""

    def method(*operands: Any) -> Any:
        copies = _with_views_as_sets(operands, [_as_operand(each) for each in operands])
        with guarded():
            return operation(*(reversed(copies) if is_reflected else copies))

    return method


def _on_either_side(operation: Callable[..., Any]) -> tuple[Any, Any]:
    """Make an operator's method and its reflected one, such as `__add__` and `__radd__`."""
    return _on_copies(operation), _on_copies(operation, is_reflected=True)


def _with_views_as_sets(operands: Sequence[Any], copies: list[Any]) -> list[Any]:
    """Turn the copy of a view such as `dict.keys()` into a set, if every operand is a set or a view."""
    are_views = [isinstance(each, Value) and handle_of(each).is_set_view for each in operands]
    with suppress(TypeError):
        if all(is_view or isinstance(copy, Set) for is_view, copy in zip(are_views, copies, strict=True)):
            return [set(copy) if is_view else copy for is_view, copy in zip(are_views, copies, strict=True)]
    return copies


def _as_operand(operand: Any) -> Any:
    """Return the copy of a Value. Raise a Mistake if it is not plain data."""
    if not isinstance(operand, Value):
        return operand
    if isinstance(copy := read(operand), Value):
        raise wrong_type(operand, copy, text("plain data"))
    return copy


class Value:
    """Something of the student's: a function, a variable, or what a call returned.

    Calls, attributes, indexes, `len` and iteration are answered by the student's own object, and copy no more
    than they need. Comparisons, arithmetic and numpy work on a copy. Passed back to the student's code, a Value
    is the student's own object.

    Example::

        model = student.Model(depth=3)
        loss, cache = model.forward(X)
        assert model.backward(cache).shape == X.shape
    """

    # Has a long name, so as not to hide an attribute of the student's.
    _grader_handle: Handle
    # With a Value on their right, numpy and pandas leave the operator to it.
    __array_priority__ = __pandas_priority__ = 10_000

    def __init__(self, handle: Handle) -> None:
        object.__setattr__(self, "_grader_handle", handle)

    def __call__(self, /, *args: object, **kwargs: object) -> "Value":
        return _session(self).call(self, args, kwargs)

    def __getattr__(self, name: str) -> "Value":
        if name.startswith("__") and name.endswith("__") and name not in SPECIAL_ATTRIBUTES:
            raise AttributeError(name)
        return _session(self).get(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        _session(self).ask("set", self, name, value)

    def __getitem__(self, key: object) -> "Value":
        index = f"[{key!r}]" if isinstance(key, str) or np.isscalar(key) else "[…]"
        return _session(self).ask("item", self, key, handle=Handle(handle_of(self).label + index[:60]))

    def __setitem__(self, key: object, value: object) -> None:
        _session(self).ask("set_item", self, key, value)

    def __len__(self) -> int:
        length = copy_of(_session(self).ask("len", self))
        if type(length) is not int or not 0 <= length < 2**62:
            raise wrong_type(self, length, text("a sequence"))
        return length

    def __iter__(self) -> Iterator["Value"]:
        handle = handle_of(self)
        if handle.session:
            handle.session.was_read_unchecked = True
        if handle.is_copied and isinstance(copy := copy_of(self), list | tuple):
            return iter(parts_of(self, copy))
        return _session(self).iterate(self)

    def __next__(self) -> "Value":
        return next(iter(self))

    def __contains__(self, item: object) -> bool:
        return bool(_on_copies(operator.contains)(self, item))

    def __eq__(self, other: object) -> Any:
        """Compare copies. An object that is not plain data equals nothing, whatever its own `__eq__` says."""
        own, others = _with_views_as_sets((self, other), [read(self), read(other)])
        return not isinstance(own, Value) and not isinstance(others, Value) and own == others

    def __ne__(self, other: object) -> Any:
        is_equal = self == other
        return not is_equal if isinstance(is_equal, bool) else ~is_equal

    def __hash__(self) -> int:
        return id(self) if handle_of(self).class_name or isinstance(read(self), Value) else hash(read(self))

    def __bool__(self) -> bool:
        return isinstance(copy := read(self), Value) or bool(copy)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        with guarded():
            return np.array(without_tensors(_as_operand(self)), dtype)

    def __repr__(self) -> str:
        handle = handle_of(self)
        if handle.class_name or not handle.is_copied:
            return f"<{handle.class_name or handle.label}>"
        return repr(copy_of(self))

    def __str__(self) -> str:
        return repr(copy) if isinstance(copy := read(self), Value) else str(copy)

    __format__ = _on_copies(format)
    __float__, __int__, __index__ = _on_copies(float), _on_copies(int), _on_copies(operator.index)
    __complex__, __bytes__, __round__ = _on_copies(complex), _on_copies(bytes), _on_copies(round)
    __floor__, __ceil__, __trunc__ = _on_copies(math.floor), _on_copies(math.ceil), _on_copies(math.trunc)
    __abs__, __invert__ = _on_copies(abs), _on_copies(operator.invert)
    __neg__, __pos__ = _on_copies(operator.neg), _on_copies(operator.pos)
    __lt__, __gt__ = _on_copies(operator.lt), _on_copies(operator.gt)
    __le__, __ge__ = _on_copies(operator.le), _on_copies(operator.ge)
    __add__, __radd__ = _on_either_side(operator.add)
    __sub__, __rsub__ = _on_either_side(operator.sub)
    __mul__, __rmul__ = _on_either_side(operator.mul)
    __matmul__, __rmatmul__ = _on_either_side(operator.matmul)
    __truediv__, __rtruediv__ = _on_either_side(operator.truediv)
    __floordiv__, __rfloordiv__ = _on_either_side(operator.floordiv)
    __mod__, __rmod__ = _on_either_side(operator.mod)
    __divmod__, __rdivmod__ = _on_either_side(divmod)
    __pow__, __rpow__ = _on_either_side(pow)
    __lshift__, __rlshift__ = _on_either_side(operator.lshift)
    __rshift__, __rrshift__ = _on_either_side(operator.rshift)
    __and__, __rand__ = _on_either_side(operator.and_)
    __or__, __ror__ = _on_either_side(operator.or_)
    __xor__, __rxor__ = _on_either_side(operator.xor)


def read(value: object) -> Any:
    """A faithful copy of a Value, as it was when the check got it. An iterator is used up, and gives a list.

    Objects that are not plain data stay Values, also inside a list or a dict. The copy may be of any type, so
    prefer `expect_same` or `as_array`, which tell the student what was expected.

    Example::

        counts = read(student.count_words("a b a"))   # Counter({'a': 2, 'b': 1})
    """
    if isinstance(value, Value) and (session := handle_of(value).session):
        session.was_read_unchecked = True
    return copy_of(value)


def arguments_of(answer: Value) -> list[Value]:
    """The arguments of the call that gave `answer`, as they are now in the student's kernel.

    Example::

        answer = student.sort_in_place([3, 1, 2])
        expect_same(arguments_of(answer)[0], [1, 2, 3])
    """
    session, call = _session(answer), handle_of(answer).call
    if call is None:
        raise TypeError("only the answer to a call has arguments")
    path, (_, args, kwargs) = call
    count = len(args) + len(kwargs["dict"][0])
    parts = (Value(Handle("", session, (*path, index))) for index in range(count))
    return [session.ask("keep", part, handle=Handle("the argument")) for part in parts]


def copy_of(value: object, room: float = 0) -> Any:
    """Return the copy of a Value, or anything else as it is. It may take `room` bytes beyond the limit.

    Unlike `read`, this is for code that goes on to check the copy's type, and so leaves `was_read_unchecked`
    alone.
    """
    if not isinstance(value, Value):
        return value
    handle = handle_of(value)
    if handle.class_name:
        return value
    if handle.copy is NOT_COPIED:
        handle.copy = _session(value).fetch(value, room)
    return handle.copy


def parts_of(value: Value, items: Sequence[Any]) -> list[Value]:
    """Return a Value for each of `items`, which is the copy of `value`."""
    whole = handle_of(value)
    can_be_indexed = bool(whole.path) and isinstance(items, list | tuple)

    def part(index: int, item: Any) -> Value:
        path = (*whole.path, index) if can_be_indexed else ()
        return Value(Handle(f"{whole.label}[{index}]", whole.session, path, item))

    return [item if isinstance(item, Value) else part(index, item) for index, item in enumerate(items)]


def value_of(copy: Any, label: str) -> Value:
    """Wrap `copy` in a Value that lives in no kernel."""
    return Value(Handle(label, copy=copy))


def handle_of(value: Value) -> Handle:
    return value._grader_handle


def label_of(value: object) -> str:
    return handle_of(value).label if isinstance(value, Value) else "the answer"


def without_tensors(copy: Any) -> Any:
    """Replace tensors with numpy arrays, also inside lists and tuples, which both become lists."""
    if isinstance(copy, list | tuple):
        return [without_tensors(item) for item in copy]
    if is_tensor_copy(copy):
        return np.asarray(copy)
    if type(copy).__module__.startswith("torch") and hasattr(copy, "detach"):
        return (copy.float() if "bfloat16" in str(copy.dtype) else copy).detach().cpu().numpy()
    return copy


def wrong_type(value: object, got: Any, wanted: object, name: str = "", *, is_whole: bool = True) -> Mistake:
    """Return the mistake of giving `got`, which is the copy of `value` or, unless `is_whole`, a part of it."""
    name = name or label_of(value)
    about = value if isinstance(value, Value) else None
    if got is None and is_whole:
        hint = "Is a return statement missing or empty?"
        return Mistake("returns_none", text("{name} gives None.", name=name), hint, about=about)
    kind = handle_of(got).class_name if isinstance(got, Value) else type(got).__name__
    message = text(
        "{name} gives a value of type {got}. Expected: {wanted}.", name=name, got=kind[:60], wanted=wanted
    )
    return Mistake("wrong_type", message, about=about)


def _session(value: Value) -> ValueSource:
    session = handle_of(value).session
    if session is None:
        raise TypeError("this value lives in no kernel")
    return session
