"""Recognise plain data, which can be copied between kernels with nothing lost, and update it in place."""

from __future__ import annotations

import collections
import contextlib
import datetime
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from grader.sandbox.guest.codec.builtin import DEFAULT_FACTORIES

SCALARS = {type(None), bool, int, float, str}
SEQUENCES = {list, tuple, set, frozenset}
MAPPINGS = {dict, collections.OrderedDict, collections.Counter, collections.defaultdict}
CONTAINERS = {*SEQUENCES, *MAPPINGS, collections.deque}
OTHER_BUILT_IN = {
    bytes, bytearray, complex, range, slice, type(...), Decimal, Fraction, type(Path()),
    datetime.datetime, datetime.date, datetime.time, datetime.timedelta,
}  # fmt: skip
PANDAS_TYPES = ("DataFrame", "Series", "Index", "Timestamp", "Timedelta", "Period", "Interval")
# The libraries whose classes a test compares with, as in `type(answer) == int`.
DATA_LIBRARIES = ("builtins", "collections", "datetime", "decimal", "fractions", "pathlib", "numpy", "pandas")


def library_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def is_plain(value: Any) -> bool:
    """Return whether the value's own type is plain. A subclass is not, as its copy would lack its methods."""
    kind = type(value)
    if kind is collections.defaultdict:
        return value.default_factory in (None, *DEFAULT_FACTORIES.values())
    if kind in SCALARS or kind in CONTAINERS or kind in OTHER_BUILT_IN:
        return True
    name = library_of(kind)
    library = sys.modules.get(name)
    if library and name == "numpy":
        return kind is library.ndarray or issubclass(kind, (library.generic, library.dtype))
    if library and name == "pandas":
        extensions = (library.api.extensions.ExtensionArray, library.api.extensions.ExtensionDtype)
        kinds = (*(getattr(library, each) for each in PANDAS_TYPES), *extensions)
        return issubclass(kind, kinds) or value is library.NA or value is library.NaT
    return bool(library and name == "torch" and kind in (library.Tensor, library.dtype))


def is_mutable(value: Any) -> bool:
    """Return whether a plain value can be changed in place."""
    if type(value) in CONTAINERS:
        return type(value) not in (tuple, frozenset)
    return type(value).__name__ in ("bytearray", "ndarray", "DataFrame", "Series", "Tensor")


def with_items(container: Any, change: Callable[[Any], Any]) -> Any:
    """Return a container of the same type, with `change` applied to each item, key and value."""
    kind = type(container)
    if kind not in MAPPINGS and set(map(type, container)) <= SCALARS:
        return container
    if kind in SEQUENCES:
        return kind(map(change, container))
    changed = container.copy()
    changed.clear()
    if kind in MAPPINGS:
        for key, value in container.items():
            changed[change(key)] = change(value)
    else:
        changed.extend(map(change, container))
    return changed


def replace_content(own: Any, new: Any) -> None:
    """Make a mutable value equal to `new`, in place."""
    kind = type(own)
    if kind is not type(new):
        return
    if kind in (list, bytearray):
        own[:] = new
    elif kind in CONTAINERS:
        own.clear()
        (own.extend if kind is collections.deque else own.update)(new)
    elif kind.__name__ in ("DataFrame", "Series"):
        # What pandas itself does for `inplace=True`.
        own._update_inplace(new)
        if kind.__name__ == "Series":
            own.name = new.name
    else:
        # An array may be read-only, or have changed its size.
        with contextlib.suppress(ValueError, RuntimeError, AttributeError):
            if kind.__name__ == "Tensor":
                own.detach().copy_(new.detach())
            else:
                if own.shape != new.shape:
                    own.shape = new.shape
                own[...] = new


def class_named(module: str, name: str) -> type | None:
    """Return the class, if its module is loaded here. Nothing is imported."""
    found: Any = sys.modules.get(module) if module != "__main__" else None
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    # Python has no name for the types of functions, generators and the like.
    candidates = [found, *object.__subclasses__()] if module == "builtins" and found is None else [found]
    for each in candidates:
        if isinstance(each, type) and (each.__module__, each.__qualname__) == (module, name):
            return each
    return None
