"""Watch who sees what a task leaves: where the parts of its result go, and which attributes given code reads."""

from __future__ import annotations

import linecache
import sys
from collections import OrderedDict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

# How many parts are remembered, how many makers of one object, and how long a tuple of separate results may be.
MOST_REMEMBERED, MOST_MAKERS, MOST_PARTS = 500, 4, 8
MOST_DEPTH, MOST_ITEMS = 4, 30


class Part(NamedTuple):
    """One of the later parts of a tuple that a task returned."""

    value: Any
    first_part: Any
    task: str
    place: int
    # The number of the call's note, if it has one, and how many tasks were running.
    note: int | None
    depth: int
    # Whether it holds an argument of the call, or its first result, as a cache does.
    holds_input: bool


class ResultParts:
    """Follows parts of results by identity. `inspected` gives, by task, the places that given code looks into."""

    def __init__(self, inspected: dict[str, list[int]]) -> None:
        # Each is a task, a place in its result, and "bundle", "holds input", "handed" or "goes with first".
        self.facts: set[tuple[str, int, str]] = set()
        self._inspected = inspected
        self._parts: OrderedDict[int, list[Part]] = OrderedDict()

    def follow(self, result: Any, task: str, inputs: list[Any], note: int | None, depth: int) -> Any:
        """Remember the parts of a result, and return it. `inputs` are the arguments that the call left unchanged."""
        if type(result) is not tuple or not 1 < len(result) <= MOST_PARTS:
            return result
        parts = list(result)
        for place, value in enumerate(result[1:], 1):
            is_input = any(value is each for each in inputs)
            if is_input and _is_array(value):
                # A view tells this part from the argument itself, which other calls may get too.
                value = parts[place] = value[...]
            elif is_input or isinstance(value, (int, str, type(None))):
                continue
            is_bundle = is_input or _is_bundle(value)
            # Plain data may be a cache, as a mask is. That another task passes it on shows nothing, though.
            if not (is_bundle or (len(result) == 2 and not depth)):
                continue
            known = {id(each) for each in (*inputs, result[0]) if _is_array(each) or _is_bundle(each)}
            holds_input = is_input or any(id(each) in known for each in _within(value, MOST_DEPTH))
            facts = {"bundle": is_bundle, "holds input": holds_input}
            self.facts.update((task, place, fact) for fact, holds in facts.items() if holds)
            makers = self._parts.pop(id(value), [])[1 - MOST_MAKERS :]
            self._parts[id(value)] = [*makers, Part(value, result[0], task, place, note, depth, holds_input)]
        while len(self._parts) > MOST_REMEMBERED:
            self._parts.popitem(last=False)
        return tuple(parts)

    def hand_over(self, task: str, arguments: Collection[Any]) -> None:
        """Note that a task is called with these arguments."""
        for part in (part for each in arguments for part in self._parts.get(id(each), ())):
            if part.task != task:
                self.facts.add((part.task, part.place, "handed"))
            # Labels go with their rows, and a bias with its weights. Such a part is data.
            if not _is_bundle(part.value) and any(each is part.first_part for each in arguments):
                self.facts.add((part.task, part.place, "goes with first"))

    def maker_of(self, value: Any, task: str, depth: int) -> Part | None:
        """Return where an argument of `task` came from, if students must be given their own version of it."""
        makers = [each for each in self._parts.get(id(value), ()) if each.task != task]
        part = min(reversed(makers), key=lambda each: abs(each.depth - depth), default=None)
        if part is None or (part.task, part.place, "goes with first") in self.facts:
            return None
        may_be_private = part.note is not None and part.place not in self._inspected.get(part.task, ())
        return part if part.holds_input or may_be_private else None


def sum_of(value: Any) -> str:
    """Return what shows, cheaply, whether a call has changed an array."""
    is_numeric = _is_array(value) and getattr(value.dtype, "kind", "f") in "biuf"
    return repr(value.sum().item()) if is_numeric else ""


def _is_array(value: Any) -> bool:
    return type(value).__name__ in ("ndarray", "Tensor", "Parameter") and value.ndim > 0


def _is_bundle(value: Any) -> bool:
    """Return whether it is a container or an object. A list of numbers or words is data, and so is a table."""
    if isinstance(value, list):
        return not all(isinstance(each, str) or _is_number(each) for each in value[:MOST_ITEMS])
    return isinstance(value, (tuple, dict)) or (hasattr(value, "__dict__") and not hasattr(value, "shape"))


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) or getattr(value, "shape", None) == ()


def _within(value: Any, depth: int) -> Iterator[Any]:
    if depth and _is_bundle(value):
        items = value if isinstance(value, (list, tuple, dict)) else vars(value)
        for each in list(items.values() if isinstance(items, dict) else items)[:MOST_ITEMS]:
            yield each
            yield from _within(each, depth - 1)


class AttributeReads:
    """Sees given code read attributes. `lines` has, by class and attribute, the given lines that may read it."""

    def __init__(self, lines: dict[str, dict[str, list[str]]]) -> None:
        # Each is a class and an attribute.
        self.seen: set[tuple[str, str]] = set()
        self._lines = lines

    def watch(self, kind: type) -> None:
        lines = dict(self._lines.get(kind.__name__, {}))
        if not lines or "__getattribute__" in vars(kind):
            return
        inherited: Any = kind.__getattribute__

        def get(thing: Any, name: str) -> Any:
            if name in lines:
                reader = sys._getframe(1)
                if linecache.getline(reader.f_code.co_filename, reader.f_lineno).strip() in lines[name]:
                    self.seen.add((kind.__name__, name))
                    del lines[name]
            return inherited(thing, name)

        kind.__getattribute__ = get  # type: ignore[assignment,method-assign]
