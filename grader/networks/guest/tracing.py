"""Runs a network once, and lists the operations that it did, each with the student's line."""

from __future__ import annotations

import contextlib
import functools
import sys
import traceback
import weakref
from collections.abc import Callable
from typing import Any

from grader.sandbox.guest.patches import when_imported


class Lines:
    """Tells which line of the student's is running, and where each layer was made."""

    def __init__(self) -> None:
        self._cell_of: Callable[[str], int | None] = lambda file: None
        self._made_at: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def install(self, cell_of: Callable[[str], int | None]) -> None:
        self._cell_of = cell_of
        when_imported("torch", self._watch_layers)

    def current(self) -> Any:
        """Return the cell and the line. A layer within a container is known by the line that made it."""
        layers: dict[int, Any] = {}
        for frame, line in traceback.walk_stack(sys._getframe()):
            if (cell := self._cell_of(frame.f_code.co_filename)) is not None:
                return (self.of_layer(next(iter(layers.values()))) if len(layers) > 1 else None) or (
                    cell,
                    line,
                )
            if frame.f_code.co_name == "forward":
                layers[id(frame.f_locals.get("self"))] = frame.f_locals.get("self")
        return None

    def of_layer(self, layer: Any) -> Any:
        with contextlib.suppress(TypeError):
            return self._made_at.get(layer)

    def _watch_layers(self, torch: Any) -> None:
        make = torch.nn.Module.__init__

        @functools.wraps(make)
        def __init__(layer: Any, *args: Any, **kwargs: Any) -> None:
            make(layer, *args, **kwargs)
            # A class with its own `__eq__` or `__hash__` may be unfit for a key.
            with contextlib.suppress(Exception):
                self._made_at[layer] = self.current()

        torch.nn.Module.__init__ = __init__


LINES = Lines()


def as_tensor(array: Any) -> Any:
    """Return a numpy array as a network takes it: floats as float32, and integers as int64."""
    tensor = sys.modules["torch"].tensor(array)
    return tensor.float() if tensor.is_floating_point() else tensor.long()


def tensors_in(value: Any) -> list[Any]:
    """Return the tensors in a value that may be a tuple, a list or a dict of them, nested in any way."""
    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in tensors_in(item)]
    return [value] if isinstance(value, sys.modules["torch"].Tensor) else []


class Tracer:
    """Collects a `networks.trace.Step` for each input, each parameter and each tensor that is computed."""

    def __init__(self, inputs: list[Any]) -> None:
        self.steps: list[dict[str, Any]] = []
        self.parameters: dict[int, Any] = {}
        self.step_of = sys.modules["torch"].utils.weak.WeakIdKeyDictionary()
        for each in inputs:
            self._add("input", each, [])

    def watching(self) -> Any:
        methods = {"__torch_function__": lambda mode, *call: self._operation(*call)}
        return type("Tracing", (sys.modules["torch"].overrides.TorchFunctionMode,), methods)()

    def _operation(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "").strip("_")
        operands = tensors_in([args, kwargs])
        made = operands[:1] if name == "setitem" else tensors_in(result)
        # These take only a shape or a dtype from their last operand.
        if name.endswith(("_as", "_like")) or name.startswith("new_"):
            operands = operands[:-1]
        for each in operands if made else ():
            is_weight = each.is_leaf and each.requires_grad
            if each not in self.step_of and (
                is_weight or isinstance(each, sys.modules["torch"].nn.Parameter)
            ):
                self.parameters[len(self.steps)] = each
                self._add("parameter", each, [])
        sources = sorted({self.step_of[each] for each in operands if each in self.step_of})
        for each in made:
            self._add(name, each, sources)
        return result

    def _add(self, name: str, tensor: Any, sources: list[int]) -> None:
        self.step_of[tensor] = len(self.steps)
        step = {"name": name, "sources": sources, "shape": list(tensor.shape), "line": LINES.current()}
        if tensor.is_floating_point() and tensor.ndim and not tensor.is_sparse:
            step["first_row"] = float(tensor.detach()[:1].abs().sum())
        self.steps.append({**step, "is_index": not (tensor.is_floating_point() or tensor.is_complex())})


def trace(model: Any, arrays: list[Any], is_training: bool, differentiates: bool) -> dict[str, Any]:
    """Run the network on `arrays`, and return the fields of a `networks.trace.Trace`."""
    import torch.utils.weak

    model.train(is_training)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        if any(map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
            model(*map(as_tensor, arrays))
        # A first run shows which parameters last from one run to the next.
        earlier = _run(model, arrays)[0].parameters if differentiates else {}
    before = {name: each.clone() for name, each in model.named_buffers()}
    with torch.set_grad_enabled(differentiates):
        tracer, outputs = _run(model, arrays)
    if differentiates:
        _describe_parameters(model, tracer, outputs, set(map(id, earlier.values())))
    after = dict(model.named_buffers())
    return {
        "steps": tracer.steps,
        "outputs": [each.detach().float().numpy() for each in outputs],
        "ends": [tracer.step_of.get(each, 0) for each in outputs],
        "changed_buffers": [name for name in before if name in after and not before[name].equal(after[name])],
    }


def _run(model: Any, arrays: list[Any]) -> tuple[Tracer, list[Any]]:
    inputs = [as_tensor(each) for each in arrays]
    tracer = Tracer(inputs)
    with tracer.watching():
        return tracer, tensors_in(model(*inputs))


def _describe_parameters(model: Any, tracer: Tracer, outputs: list[Any], earlier: set[int]) -> None:
    """Add to each parameter's step what backpropagation makes of it. An unused one gets a step of its own."""
    torch = sys.modules["torch"]
    layers = {id(each): layer for layer in model.modules() for each in layer.parameters(recurse=False)}
    used = {id(each) for each in tracer.parameters.values()}
    for each in model.parameters():
        if id(each) not in used:
            tracer.parameters[len(tracer.steps)] = each
            tracer.steps.append({"name": "unused"})
    weights = {index: each for index, each in tracer.parameters.items() if each.requires_grad}
    for each in weights.values():
        each.grad = None
    torch.autograd.backward([each.sum() for each in outputs if each.requires_grad])
    for index, each in weights.items():
        step, layer = tracer.steps[index], layers.get(id(each))
        if step["name"] == "parameter" and id(each) not in earlier:
            # A plain tensor, such as a first hidden state, may well be made in each run.
            step["weight"] = "new" if isinstance(each, torch.nn.Parameter) else ""
        else:
            step["weight"] = "unregistered" if layer is None else "cut" if each.grad is None else "trained"
        step["line"] = (layer is not model and LINES.of_layer(layer)) or step.get("line")
