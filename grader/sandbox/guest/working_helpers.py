"""Puts working helpers in place of the student's own, and adapts calls to renamed parameters."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from grader.sandbox.guest.autograd import differentiable

ABSENT = object()


class WorkingHelpers:
    def __init__(self) -> None:
        self._replaced: list[tuple[Any, str, Any]] = []

    def replace(self, path: str, helper: Callable[..., Any], arity: int, modules: list[str]) -> None:
        """Put `helper` in place of `path`, which is "function" or "Class.method", in each module that has it.

        `arity` is the number of arguments that the helper takes, or -1 for a helper of the reference.
        """
        class_name, _, name = path.rpartition(".")
        loaded = [sys.modules[module] for module in modules if module in sys.modules]
        holders = [module for module in loaded if (class_name or name) in vars(module)]
        owners = {vars(each)[class_name] for each in holders} if class_name else {loaded[0], *holders}
        for owner in owners:
            self._replaced.append((owner, name, vars(owner).get(name, ABSENT)))
            setattr(owner, name, _stand_in(helper, arity, owner, name))

    def restore(self) -> None:
        while self._replaced:
            owner, name, own = self._replaced.pop()
            with contextlib.suppress(AttributeError):
                if own is ABSENT:
                    delattr(owner, name)
                else:
                    setattr(owner, name, own)


def with_own_keywords(function: Any, positional: int, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return `kwargs` with the keywords that `function` has.

    A keyword that it lacks is given to its next parameter that no other argument fills.
    """
    signature = _signature(function) if kwargs else None
    if signature is None or any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        return kwargs
    parameters = list(signature.parameters.values())[positional:]
    free = (p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.name not in kwargs)
    return {
        name if name in signature.parameters else next(free, name): value for name, value in kwargs.items()
    }


def update_in_place(own: Any, changed: Any) -> Any:
    """Make `own` equal to `changed`, keeping every list, dict and array that can be kept. Returns it."""
    if own is changed or type(own) is not type(changed):
        return changed
    if isinstance(own, dict):
        merged = {key: update_in_place(own.get(key), value) for key, value in changed.items()}
        own.clear()
        own.update(merged)
        return own
    if isinstance(own, (list, tuple)) and len(own) == len(changed):
        items = [update_in_place(*pair) for pair in zip(own, changed)]
        if isinstance(own, tuple):
            return own if all(a is b for a, b in zip(own, items)) else changed
        changed = items
    if isinstance(own, list):
        own[:] = changed
        return own
    if type(own).__name__ == "ndarray" and (own.shape, own.dtype) == (changed.shape, changed.dtype):
        own[...] = changed
        return own
    return changed


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def _sendable(value: Any) -> Any:
    """Turn a class such as `np.float32` into its dtype, which unlike a class can leave this kernel."""
    numpy = sys.modules.get("numpy")
    return (
        numpy.dtype(value)
        if numpy and isinstance(value, type) and issubclass(value, numpy.generic)
        else value
    )


def _stand_in(helper: Callable[..., Any], arity: int, owner: Any, name: str) -> Any:
    """Wrap `helper`, so that it can be called in every way that the student's own `owner.name` can."""
    own = inspect.getattr_static(owner, name, None)
    is_method = isinstance(owner, type) and not isinstance(own, staticmethod)
    signature = _signature(getattr(own, "__func__", own))
    is_of_reference = arity < 0

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if signature is not None:
            with contextlib.suppress(TypeError):
                bound = signature.bind(*args, **kwargs)
                given = set(bound.arguments)
                bound.apply_defaults()
                # The reference has defaults of its own, and may lack a last parameter that the student added.
                while is_of_reference and bound.arguments and list(bound.arguments)[-1] not in given:
                    bound.arguments.popitem()
                args, kwargs = bound.args, bound.kwargs
        if not is_of_reference:
            args = args[is_method:]
            return helper(*args[:arity]) if len(args) >= arity else helper(*args, **kwargs)
        args, kwargs = tuple(map(_sendable, args)), {key: _sendable(each) for key, each in kwargs.items()}
        if not isinstance(owner, type):
            return differentiable(helper, args, kwargs)
        # A method of the reference works on the attributes of the student's object.
        attributes = vars(args[0]) if is_method else None
        return helper(attributes, *args[is_method:], **kwargs)

    return staticmethod(stand_in) if isinstance(own, staticmethod) else stand_in
