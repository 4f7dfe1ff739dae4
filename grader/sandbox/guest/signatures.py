"""Calls that still work when a student has renamed parameters."""

import inspect
from collections.abc import Callable
from typing import Any


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def renamed(function: Any, positional: int, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Give each keyword that `function` lacks to its next parameter that no keyword names."""
    signature = _signature(function)
    if signature is None:
        return kwargs
    parameters = list(signature.parameters.values())[positional:]
    free = (p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.name not in kwargs)
    return {
        name if name in signature.parameters else next(free, name): value for name, value in kwargs.items()
    }


def standing_in(helper: Callable[..., Any], arity: int, owner: Any, name: str) -> Any:
    """`helper`, callable in the ways that the student's own `owner.name` is."""
    own = inspect.getattr_static(owner, name, None)
    skipped = int(isinstance(owner, type) and not isinstance(own, staticmethod))
    signature = _signature(getattr(own, "__func__", own))

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if signature is not None:
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError:
                pass
            else:
                bound.apply_defaults()
                return helper(
                    *bound.args[skipped : skipped + arity],
                    **({} if len(bound.args) >= skipped + arity else bound.kwargs),
                )
        return helper(*args[skipped:], **kwargs)

    return staticmethod(stand_in) if isinstance(own, staticmethod) else stand_in
