"""Prepare a check's argument for sending to a kernel, where it is not plain data."""

import base64
import dataclasses
import inspect
import io
import pickle
import sys
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from grader.checks.check import ASSIGNMENT_PACKAGE
from grader.model.errors import AssignmentError
from grader.sandbox.guest.codec.parts import Parts


def sendable(value: Any, as_callback: Callable[[Any], Parts]) -> object:
    """Return what to encode in place of `value`. Raise AssignmentError if it cannot be sent.

    An object of a library is pickled and rebuilt in the kernel. The teacher's own code never goes there: a
    function stays in the grader, and is sent as a callback.
    """
    if isinstance(value, Iterator):
        return Parts("iterator", as_callback(lambda: next(([item] for item in value), [])))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, KeysView | ValuesView | ItemsView):
        return list(value)
    if (not callable(value) or _is_library_callable(value)) and (pickled := _pickled(value)):
        return Parts("pickle", base64.b64encode(pickled).decode())
    if callable(value):
        return as_callback(value)
    if dataclasses.is_dataclass(value):
        return SimpleNamespace(**{each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    raise AssignmentError(
        f"a {type(value).__name__} cannot be handed to student code, which lacks its class. Hand over a "
        "SimpleNamespace of its data and methods, or define the class with `given`."
    )


def _is_library_callable(value: Any) -> bool:
    """Whether it is worth trying to pickle, as `np.sin`, `int` or a torch module is.

    A bound method stays in the grader, and so does the object behind it.
    """
    if isinstance(value, BuiltinFunctionType):
        return value.__self__ is None or isinstance(value.__self__, ModuleType)
    is_module = "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)
    is_numpy_function = type(value).__module__.startswith("numpy") and hasattr(value, "__name__")
    return is_module or is_numpy_function or isinstance(value, FunctionType) or inspect.isclass(value)


class _LibraryPickler(pickle.Pickler):
    """Refuses anything that is defined in the assignment or in the grader."""

    def reducer_override(self, value: Any) -> Any:
        module = getattr(value, "__module__", None) or type(value).__module__
        if str(module).startswith((ASSIGNMENT_PACKAGE, "grader.", "__main__")):
            raise pickle.PicklingError("the kernel has no such module")
        return NotImplemented


def _pickled(value: Any) -> bytes | None:
    """Return the pickle of `value`, or None if it has none.

    Pickles only ever go from the grader to a kernel. Nothing that comes back is unpickled.
    """
    content = io.BytesIO()
    try:
        _LibraryPickler(content, protocol=4).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError):
        return None
    return content.getvalue()
