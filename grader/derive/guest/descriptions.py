"""Describe an object that is not plain data by how it can be made again, so that no pickle is needed."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from grader.sandbox.guest.codec import Encoder
from grader.sandbox.guest.codec.parts import Parts

MOST_ITEMS_SUMMARISED = 12


class NotPlain(Exception):
    """The value holds an object that the codec cannot carry."""


def plain(value: Any, max_bytes: float) -> Any:
    """Return the encoded value. Raises NotPlain or TooLarge."""

    def refuse(other: Any) -> Any:
        raise NotPlain

    return Encoder(refuse, max_bytes).encode(value)


def summary(value: Any, depth: int = 0) -> Any:
    """Return what two calls must share to count as the same example: shapes and settings, but not the data."""
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, str):
        return value[:200]
    if isinstance(getattr(value, "shape", None), tuple):
        return tuple(value.shape), str(getattr(value, "dtype", ""))
    if isinstance(value, dict) and depth < 3:
        items = list(value.items())[:MOST_ITEMS_SUMMARISED]
        return tuple((str(key), summary(item, depth + 1)) for key, item in items)
    if isinstance(value, (list, tuple)) and depth < 3:
        return len(value), tuple(summary(item, depth + 1) for item in value[:MOST_ITEMS_SUMMARISED])
    return getattr(value, "__qualname__", type(value).__name__)


def library_name(thing: Any) -> Parts | None:
    """Describe a module, or a function or class that a library exports. Return None for anything else."""
    if isinstance(thing, ModuleType):
        return Parts("library", thing.__name__, "")
    name = getattr(thing, "__name__", "")
    usual = ("numpy", "torch", "torch.nn", "torch.nn.functional", "torch.optim", "scipy.special")
    for module in (*usual, getattr(thing, "__module__", None)):
        if module in sys.modules and vars(sys.modules[module]).get(name) is thing:
            return Parts("library", module, name)
    return None


def library_object(thing: Any) -> Parts | None:
    """Describe an object that needs no history: a random generator, a device or a scikit-learn estimator."""
    kind = type(thing)
    if kind.__module__.startswith("numpy.random") and kind.__name__ in ("Generator", "RandomState"):
        maker = "default_rng" if kind.__name__ == "Generator" else "RandomState"
        return Parts("built", Parts("library", "numpy.random", maker), {"seed": 0}, {})
    if kind.__module__ == "torch" and kind.__name__ == "device":
        return Parts("built", library_name(kind), {"type": "cpu"}, {})
    if kind.__module__.startswith("sklearn") and hasattr(thing, "get_params"):
        settings = thing.get_params(deep=False)
        learnt = {name: value for name, value in vars(thing).items() if name not in settings}
        return Parts("built", library_name(kind), settings, learnt)
    return None


def function_source(function: FunctionType) -> Parts | None:
    """Describe a function by its source, its name in that source, and the variables that it reads."""
    name = "function" if function.__name__ == "<lambda>" else function.__name__
    source = _lambda_source(function.__code__) if name != function.__name__ else _def_source(function)
    if source is None:
        return None
    used = set(_global_names(function.__code__)) - {name}
    variables = {each: function.__globals__[each] for each in sorted(used & function.__globals__.keys())}
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    variables.update({each: cell.cell_contents for each, cell in cells if each != name})
    return Parts("source", source, name, variables)


def _def_source(function: FunctionType) -> str | None:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        return None


def _lambda_source(code: CodeType) -> str | None:
    """Find the lambda in its file. Several may share a line, so each is compiled and compared."""
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            compiled = compile(ast.Expression(node), "", "eval")
            twin = next(each for each in compiled.co_consts if isinstance(each, CodeType))
            if _content(twin) == _content(code) and (code.co_freevars or twin.co_code == code.co_code):
                return f"function = {ast.unparse(node)}"
    return None


def _content(code: CodeType) -> tuple[Any, ...]:
    constants = [each for each in code.co_consts if not isinstance(each, (CodeType, str))]
    return {*code.co_names, *code.co_freevars}, code.co_varnames, constants


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
