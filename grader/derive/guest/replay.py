"""Set up a recorded call in a kernel, and read what it left. Nothing is judged here.

cases.json and recorded.json store the names of this module and its functions.
"""

from __future__ import annotations

import math
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from itertools import islice, permutations, product
from types import CodeType, FunctionType
from typing import Any

MOST_ITEMS, SAMPLE = 5000, 50
MOST_ORDERS = 24
CONTAINERS = (list, tuple, dict, set, frozenset)
# Of random, numpy, scipy, pandas, scikit-learn and torch.
RANDOM_FUNCTIONS = {
    "random", "rand", "randn", "randint", "randrange", "randperm", "rand_like", "randn_like", "randint_like",
    "random_sample", "random_", "default_rng", "integers", "choice", "choices", "sample", "rsample", "resample",
    "rvs", "shuffle", "permutation", "permuted", "train_test_split", "uniform", "uniform_", "normal", "normal_",
    "gauss", "standard_normal", "multivariate_normal", "trunc_normal_", "xavier_uniform_", "xavier_normal_",
    "kaiming_uniform_", "kaiming_normal_", "bernoulli", "bernoulli_", "binomial", "multinomial", "poisson",
    "dirichlet", "dropout", "dropout2d", "Dropout", "Dropout2d",
}  # fmt: skip


def function(source: str, name: str, variables: dict[str, Any]) -> Any:
    """Return the function that `source` defines as `name`. `variables` are its globals."""
    namespace = dict(variables)
    exec(compile(source, "<given>", "exec"), namespace)
    return namespace[name]


def scaled(original: Callable[..., Any], factor: float) -> Callable[..., Any]:
    """Return a function whose real results are `factor` times the original's."""

    def other(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        return result * factor if isinstance(result, float) or _is_real_array(result) else result

    return other


def small_model(dims: list[int], n_out: int, has_modes: bool) -> Any:
    """Return a stand-in for a network that is itself a task. With `has_modes`, `eval()` changes its output."""
    from torch import nn

    middle = [nn.Tanh(), nn.BatchNorm1d(6)] if has_modes else [nn.Tanh()]
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(dims), 6), *middle, nn.Linear(6, n_out))


def is_module(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)


def weights(model: Any) -> dict[str, Any]:
    """Return a torch module's parameters, or the arrays of real numbers among another object's attributes."""
    return dict(model.named_parameters() if is_module(model) else _arrays_in(vars(model), ""))


def named_shapes(model: Any) -> list[Any]:
    return [[name, list(each.shape)] for name, each in weights(model).items()]


def weight_shapes(model: Any, wanted: list[Any], turns_any: bool) -> list[list[int]]:
    """Return the shapes, in an order that does not depend on how the layers are named or arranged.

    A shape is laid out as one of those `wanted`, if it can be. Without `turns_any`, one in a library's layer is not.
    """
    free, shapes, left = own_matrices(model), [], [list(each) for each in wanted]
    for name, each in sorted(weights(model).items(), key=lambda pair: pair[0] in free):
        shape = list(each.shape)
        if (turns_any or name in free) and shape not in left:
            shape = next((other for other in left if _laid_out(each, other) is not None), shape)
        if shape in left:
            left.remove(shape)
        shapes.append(shape)
    return sorted(shapes)


def own_matrices(model: Any) -> list[str]:
    """Return the names of the matrices that lie in no layer of torch's, so that their author chose their layout."""
    owners = {name: type(each) for name, each in model.named_modules()} if is_module(model) else {}
    layers = {name for name, kind in owners.items() if kind.__module__.startswith("torch")}
    return [
        name
        for name, each in weights(model).items()
        if each.ndim == 2 and name.rpartition(".")[0] not in layers
    ]


def held(thing: Any) -> dict[str, Any]:
    """Return an object's attributes. A torch module's are kept in several places, and its mode is left out."""
    own = dict(getattr(thing, "__dict__", {}))
    if is_module(thing):
        own = {**own, **own.get("_buffers", {}), **own.get("_modules", {})}
        own.pop("training", None)
    return own


def matched_weights(model: Any, wanted: list[Any], turns_squares: bool = False, order: int = 0) -> list[Any]:
    """Return the model's own array, or None, for each `[name, shape, ...]` of the reference.

    Names are the author's own choice, so where one differs, arrays are paired by shape. `order` picks one of
    the ways to do that.
    """
    own, orders = weights(model), _orders(model, wanted)
    left = {name: own[name] for name in orders[order % len(orders)]}
    found = []
    for _, shape, *_ in wanted:
        same = [name for name, each in left.items() if _squeezed(each.shape) == _squeezed(shape)]
        fitting = same or [name for name, each in left.items() if _laid_out(each, shape) is not None]
        array = _laid_out(left.pop(fitting[0]), shape) if fitting else None
        is_square = len(shape) == 2 and shape[0] == shape[1]
        found.append(array.T if array is not None and is_square and turns_squares else array)
    return found


def _laid_out(array: Any, shape: Any) -> Any:
    """Return a view of the array in that shape, or None unless it only takes a transpose or axes of length 1."""
    if list(array.shape) == list(shape):
        return array
    if array.ndim == 2 and list(array.shape)[::-1] == list(shape):
        return array.T
    return array.reshape(tuple(shape)) if _squeezed(array.shape) == _squeezed(shape) else None


def _squeezed(shape: Any) -> tuple[int, ...]:
    return tuple(each for each in shape if each != 1)


def _orders(model: Any, wanted: list[Any]) -> list[list[str]]:
    """Return the names of the model's weights, in each order in which its layers may be the reference's."""
    own = dict(named_shapes(model))
    if all(own.get(name) == list(shape) for name, shape, *_ in wanted):
        return [[name for name, *_ in wanted]]
    alike: dict[Any, list[Any]] = {}
    for layer in _layers(own.items()):
        alike.setdefault(tuple(layer.values()), []).append(layer)
    orders = []
    choices = product(*(islice(permutations(layers), MOST_ORDERS) for layers in alike.values()))
    for choice in islice(choices, MOST_ORDERS):
        left = dict(zip(alike, map(iter, choice)))
        paired = (next(left.get(tuple(layer.values()), iter(())), ()) for layer in _layers(wanted))
        orders.append(list(dict.fromkeys([*(name for layer in paired for name in layer), *own])))
    return orders


def _layers(shapes: Any) -> list[dict[str, Any]]:
    """Group each `[name, shape, ...]` by the layer that holds it."""
    layers: dict[str, dict[str, Any]] = {}
    for name, shape, *_ in shapes:
        layers.setdefault(name.rpartition(".")[0], {})[name] = _squeezed(shape)
    return list(layers.values())


def count_orders(model: Any, wanted: list[Any]) -> int:
    """Return how many values of `order` are worth a try, and 0 for anything but a torch module."""
    return len(_orders(model, wanted)) if is_module(model) else 0


def is_paired(model: Any, wanted: list[Any]) -> bool:
    """Return False for a torch module whose parameters do not pair up with the reference's."""
    if not is_module(model):
        return True
    return len(weights(model)) == len(wanted) and all(
        each is not None for each in matched_weights(model, wanted)
    )


def set_weights(model: Any, wanted: list[Any], turns_squares: bool = False, order: int = 0) -> None:
    """Give the model the same weights as any other of its design. Each is `[name, shape, mean, spread]`."""
    import numpy as np

    matched = matched_weights(model, wanted, turns_squares, order)
    for number, (own, (_, shape, mean, spread)) in enumerate(zip(matched, wanted)):
        values = np.asarray(np.random.mtrand.RandomState(number).normal(mean, spread, shape)).round(4)
        if isinstance(own, np.ndarray):
            own[...] = values
        elif own is not None:
            own.data.copy_(sys.modules["torch"].as_tensor(values))


def drawing(task: Any, other_tasks: list[str]) -> tuple[list[str], list[int]]:
    """Return the names of the random functions in the task's code, and a checksum of each generator's state."""
    words = RANDOM_FUNCTIONS.intersection(_words(task, set(other_tasks)))
    states: list[Any] = [random.getstate()[1]]
    if "numpy.random" in sys.modules:
        _, key, position, *_ = sys.modules["numpy.random"].get_state()
        states.append((key.tobytes(), position))
    if "torch" in sys.modules:
        states.append(sys.modules["torch"].get_rng_state().numpy().tobytes())
    return sorted(words), [zlib.crc32(repr(state).encode()) for state in states]


def _words(task: Any, seen: set[str]) -> Iterator[str]:
    """Yield the names that a function uses, itself or through the author's own helpers."""
    own = getattr(task, "__func__", task)
    pending = [own.__code__] if isinstance(own, FunctionType) else []
    while pending:
        code = pending.pop()
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
        for word in set(code.co_names) - seen:
            seen.add(word)
            helper = own.__globals__.get(word)
            if isinstance(helper, FunctionType) and helper.__globals__ is own.__globals__:
                yield from _words(helper, seen)
            else:
                yield word


def _arrays_in(holder: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if _is_real_array(value) and value.ndim:
            yield f"{prefix}{key}", value
        elif isinstance(value, (dict, list, tuple)) and prefix.count(".") < 3:
            yield from _arrays_in(value, f"{prefix}{key}.")
        elif type(value).__module__ == "__main__" and hasattr(value, "__dict__") and prefix.count(".") < 3:
            yield from _arrays_in(vars(value), f"{prefix}{key}.")


def _is_real_array(value: Any) -> bool:
    return type(value).__module__.startswith(("numpy", "torch")) and "float" in str(
        getattr(value, "dtype", "")
    )


def digest(value: Any) -> Any:
    """Return the summary of a large array, table or container, and anything else as it is."""
    shape = (len(value),) if isinstance(value, CONTAINERS) else getattr(value, "shape", None)
    is_large = isinstance(shape, tuple) and math.prod(shape) > MOST_ITEMS
    return (summary(value) or value) if is_large else value


def summary(value: Any) -> dict[str, Any] | None:
    """Reduce an array, a table or a container to its shape, a sample and its sums. Return None for anything else.

    One that holds only numbers is also summarised as an array, to be compared with an answer of another type.
    """
    import numpy as np

    if isinstance(value, CONTAINERS):
        found = _summary_of_container(value)
        is_numeric = isinstance(value, (list, tuple)) and all(
            isinstance(each, (int, float, np.number)) for each in value
        )
    elif not isinstance(getattr(value, "shape", None), tuple) or not hasattr(value, "sum"):
        return None
    elif hasattr(value, "iloc"):
        table = value.to_frame(0) if value.ndim == 1 else value
        numbers = table.select_dtypes(["number", "bool"])
        sample = value.iloc[:: max(1, len(value) // SAMPLE)]
        sums, sizes = numbers.sum(), numbers.astype(float).abs().sum()
        # The sum of a centred column is only rounding. Cases of version 0.2 hold the plain sums.
        totals = sums.astype(float).mask(sums.abs() < 1e-6 * sizes, 0)
        found = {"shape": value.shape, "sample": sample, "totals": totals, "sums": sums}
        is_numeric = numbers.shape == table.shape
    else:
        flat = np.asarray(_dense(value)).ravel()
        sample = (
            flat[np.random.mtrand.RandomState(0).randint(len(flat), size=SAMPLE * 10)] if len(flat) else flat
        )
        total = np.nansum(np.abs(flat.astype(float))) if flat.dtype.kind in "biuf" else None
        return {"shape": tuple(value.shape), "sample": sample, "sum of sizes": total}
    return {**found, "as array": summary(np.asarray(value))} if is_numeric else found


def _summary_of_container(value: Any) -> dict[str, Any]:
    """The sums do not depend on the order. Dicts and sets are sampled in the order of their keys."""
    step = max(1, len(value) // SAMPLE)
    if isinstance(value, (list, tuple)):
        sample: Any = value[::step]
    else:
        keys = sorted(value, key=lambda key: list(map(str, _atoms(key))))[::step]
        sample = {key: value[key] for key in keys} if isinstance(value, dict) else set(keys)
    atoms = list(_atoms(value))
    return {
        "length": len(value),
        "sample": sample,
        "checksum": sum(zlib.crc32(each.encode(errors="replace")) for each in atoms if isinstance(each, str)),
        "sum of sizes": math.fsum(abs(each) for each in atoms if isinstance(each, float)),
    }


def _atoms(value: Any) -> Iterator[str | float]:
    """Yield the words and the numbers that a value holds, whatever their types."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, CONTAINERS):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _atoms(each)
    elif isinstance(value, str):
        yield value
    elif isinstance(value, (int, float)) and abs(value) < 1e300:
        yield float(value)


def _dense(value: Any) -> Any:
    if hasattr(value, "detach"):
        return value.detach().numpy()
    return value.toarray() if hasattr(value, "toarray") else value
