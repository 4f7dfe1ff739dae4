"""Walk a nested value. An array, a table, or a flat list of numbers or words counts as one leaf."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from grader.checks.mistakes import Mistake
from grader.checks.readers import numbers_in
from grader.derive.checks.cases import Path


def is_container(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return isinstance(value, Mapping)
    kinds = {type(item) for item in value}
    is_flat = (
        isinstance(value, list) and len(kinds) == 1 and isinstance(value[0], int | float | str | np.generic)
    )
    return not is_flat


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield each leaf with its path.

    >>> list(leaves({"a": (1, [2, 3])}))
    [(('a', 0), 1), (('a', 1), [2, 3])]
    """
    if not is_container(value):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from leaves(item, (*path, key))


def with_leaves(value: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """Return a copy of `value` in which each leaf is replaced by `change(path, leaf)`."""
    if not is_container(value):
        return change(path, value)
    if isinstance(value, dict):
        twin = value.copy()
        for key, item in value.items():
            twin[key] = with_leaves(item, change, (*path, key))
        return twin
    items = [with_leaves(item, change, (*path, index)) for index, item in enumerate(value)]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def path_name(name: str, path: Path) -> str:
    """Return the expression for a part, such as `grads['w'][0]`."""
    return name + "".join(f"[{key!r}]" for key in path)


def as_numbers(value: Any) -> Any:
    """Return `value` as an array, or None if it is not numbers."""
    try:
        return numbers_in(value, "")
    except Mistake:
        return None
