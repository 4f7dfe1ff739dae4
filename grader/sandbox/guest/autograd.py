"""Lets torch differentiate through a working helper, whose own code runs in the reference's kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

# The keyword that asks a helper for its gradients in place of its result.
UPSTREAM = "upstream gradients"


def differentiable(helper: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Call the helper, and join its result to the graph of its arguments. Runs in the student's kernel."""
    torch, tracked = sys.modules.get("torch"), _tracked(args, kwargs)
    if torch is None or not tracked or not torch.is_grad_enabled():
        return helper(*args, **kwargs)

    def forward(context: Any, *tensors: Any) -> Any:
        return result

    def backward(context: Any, *upstream: Any) -> Any:
        return tuple(helper(*args, **kwargs, **{UPSTREAM: upstream}))

    result = helper(*args, **kwargs)
    if not _tracked(result if isinstance(result, tuple) else [result], {}):
        return result
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("WorkingHelper", (torch.autograd.Function,), methods).apply(*tracked)  # type: ignore[attr-defined]


def gradients(function: Callable[..., Any], args: Any, kwargs: dict[str, Any], upstream: Any) -> Any:
    """Return the gradient by each argument that requires one. Runs in the reference's kernel."""
    result = function(*args, **kwargs)
    pairs = [
        pair
        for pair in zip(result if isinstance(result, tuple) else [result], upstream)
        if _tracked(pair[:1], {})
    ]
    outputs, weights = zip(*pairs)
    return sys.modules["torch"].autograd.grad(outputs, _tracked(args, kwargs), weights, allow_unused=True)


def _tracked(args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return [each for each in (*args, *kwargs.values()) if getattr(each, "requires_grad", None) is True]
