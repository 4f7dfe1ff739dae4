"""Examine the reference while checks are derived: is it random behind a fixed seed, and does it break a tie?"""

from __future__ import annotations

import builtins
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from grader.derive.guest.replay import held, is_module
from grader.sandbox.guest import platforms

MOST_DEPTH, MOST_OBJECTS = 5, 30
# Empty until seeding is patched. Then it holds the arguments of the latest `shift_seeds`.
_shift: list[int] = []
_max, _min = max, min
_seen = {"ties": 0, "calls": 0}
_limits = {"calls": float("inf")}


class TooLong(BaseException):
    """The solution has passed a limit of `stop_after`. Its own `except Exception` must not swallow this."""


def stop_after(calls: float, seconds: float) -> None:
    """Have the solution raise TooLong after so many calls while it is watched, or so much processor time from now."""

    def on_timer(number: int, frame: FrameType | None) -> None:
        # Between two calls of the solution, the error would end the kernel.
        while frame and not _is_solution(frame):
            frame = frame.f_back
        if frame:
            raise TooLong

    _limits["calls"] = calls
    platforms.set_processor_timer(on_timer, seconds, 0.05)


def shift_seeds(shift: int, in_libraries: bool) -> None:
    """Make `seed(42)` mean another seed, until the shift is 0. `in_libraries` extends that to `random_state=42`."""
    if not _shift:
        _patch_seeding()
    _shift[:] = [shift, in_libraries]


def _patch_seeding() -> None:
    import numpy as np

    def shifted(seed: Any) -> Any:
        caller = sys._getframe(2).f_code.co_filename
        is_teachers = "-packages" not in caller or caller.endswith("calls.py")
        if _shift[0] and isinstance(seed, (int, np.integer)) and (is_teachers or _shift[1]):
            return zlib.crc32(f"{seed} {_shift[0]}".encode())
        return seed

    def patch(module: Any, name: str) -> None:
        real = getattr(module, name)
        setattr(module, name, lambda seed=None: real(shifted(seed)))

    real_state = np.random.RandomState

    class SameInstances(type):
        def __instancecheck__(cls, thing: object) -> bool:
            return isinstance(thing, real_state)

    class RandomState(metaclass=SameInstances):
        def __new__(cls, seed: Any = None) -> Any:
            return real_state(shifted(seed))

    vars(np.random)["RandomState"] = RandomState
    patch(random, "seed")
    patch(np.random, "seed")
    patch(np.random, "default_rng")
    if "torch" in sys.modules:
        patch(sys.modules["torch"], "manual_seed")


def attributes(thing: Any, levels: dict[str, dict[str, str]]) -> dict[str, Any]:
    """Return the level and value of what can be seen in an object, by a path such as "layers[0].w.grad".

    `levels` has, by class and attribute, "compared", "unsure", or "given" for one that is only looked into.
    """

    def within(value: Any, path: str, level: str, depth: int) -> Iterator[tuple[str, Any]]:
        own = levels.get(type(value).__name__, {})
        items = list(value.items() if isinstance(value, dict) else enumerate(value)) if _is_few(value) else []
        objects = [(key, each) for key, each in items if type(each).__name__ in levels]
        if level != "given" and not isinstance(value, getattr(sys.modules.get("torch.nn"), "Parameter", ())):
            yield path, (level, value)
        for key, each in objects if depth else ():
            yield from within(each, f"{path}[{key!r}]", "given", depth - 1)
        members = {**held(value), **(value._parameters if is_module(value) else {})}
        if "grad" in own and getattr(value, "is_leaf", False):
            members["grad"] = value.grad
        for name in (name for name in members if name in own and depth):
            yield from within(members[name], f"{path}.{name}".lstrip("."), own[name], depth - 1)

    return dict(within(thing, "", "given", MOST_DEPTH))


def _is_few(value: Any) -> bool:
    """Return whether it is a small container whose keys can be written in a path."""
    keys = value if isinstance(value, dict) else ()
    is_small = isinstance(value, (list, tuple, dict)) and len(value) <= MOST_OBJECTS
    return is_small and all(type(key) in (int, str) for key in keys)


def watch() -> None:
    """Start counting the solution's own calls and the ties that it breaks.

    Calls measure time in a way that is the same on any machine.
    """
    _seen.update(ties=0, calls=0)
    vars(builtins).update(max=_counting_ties(_max), min=_counting_ties(_min))
    sys.setprofile(_on_call)


def watched() -> dict[str, int]:
    """Stop counting, and return the number of "calls" and of "ties"."""
    sys.setprofile(None)
    vars(builtins).update(max=_max, min=_min)
    return _seen


def _counting_ties(extreme: Any) -> Any:
    """Wrap `max` or `min`, to count each time that its `key` rates different items as the best."""

    def choose(*args: Any, **kwargs: Any) -> Any:
        if not (kwargs.get("key") and len(args) == 1 and _is_solution(sys._getframe(1))):
            return extreme(*args, **kwargs)
        items = list(args[0])
        best = extreme(items, **kwargs)
        _seen["ties"] += len({repr(each) for each in items if kwargs["key"](each) == kwargs["key"](best)}) > 1
        return best

    return choose


def _is_solution(frame: FrameType | None) -> bool:
    return frame is not None and (
        frame.f_code.co_filename.startswith("<cell") or "/content/" in frame.f_code.co_filename
    )


def _on_call(frame: FrameType, event: str, called: Callable[..., Any]) -> None:
    if _seen["calls"] > _limits["calls"] and _is_solution(frame):
        raise TooLong
    if event == "call" and _is_solution(frame.f_back):
        _seen["calls"] += 1
        name = frame.f_code.co_name
        if name == "most_common":
            _seen["ties"] += _has_tie(list(frame.f_locals["self"].values()), "argmax", -1)
        elif name in ("argmax", "argmin", "argsort", "idxmax", "idxmin"):
            own = frame.f_locals
            _seen["ties"] += _has_tie(
                own.get("a", own.get("self")), name.replace("idx", "arg"), own.get("axis")
            )
    elif event == "c_call" and _is_solution(frame):
        _seen["calls"] += 1
        # The axis of a method's call cannot be seen, and is most often the last.
        if (
            called.__name__ in ("argmax", "argmin", "argsort")
            and type(getattr(called, "__self__", None)).__name__ == "ndarray"
        ):
            _seen["ties"] += _has_tie(called.__self__, called.__name__, -1)  # type: ignore[attr-defined]


def _has_tie(values: Any, method: str, axis: Any) -> bool:
    import numpy as np

    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.size < 2 or isinstance(axis, str):
        return False
    steps = np.diff(np.moveaxis(np.sort(array, axis), -1 if axis is None else axis, -1))
    compared = {"argmax": steps[..., -1:], "argmin": steps[..., :1]}.get(method, steps)
    return bool((compared == 0).any())
