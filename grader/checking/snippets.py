"""Python that repeats a check's call in the student's own notebook."""

import ast
import copy
import inspect
import linecache
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from grader.checking.values import NOT_COPIED, Value, handle_of

LONGEST_SNIPPET, MOST_NUMBERS = 20_000, 4000
# Stands for an argument that is too large to show. A snippet that holds it is left out.
TOO_LARGE = "\0"
IMPORTS = {
    "np.": "import numpy as np\n",
    "pd.": "import pandas as pd\n",
    "torch.": "import torch\n",
    "SimpleNamespace(": "from types import SimpleNamespace\n",
}


def shown_as(source: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Say how a function that a check hands over is written in the student's snippet. A lambda needs none.

    Example::

        student.integrate(shown_as("np.square", square), 0, 1)
    """
    vars(function)["source"] = source
    return function


def snippet(value: Value) -> str:
    handle = handle_of(value)
    shown = f"list({handle.expression})" if handle.is_iterator else handle.expression
    code = "\n".join([*handle.script, f"print({shown})"])
    if len(code) > LONGEST_SNIPPET or TOO_LARGE in code:
        return ""
    return "".join(line for use, line in IMPORTS.items() if use in code) + code


def call_source(function: str, args: Any, kwargs: dict[str, Any]) -> str:
    arguments = [*map(source_of, args), *(f"{name}={source_of(value)}" for name, value in kwargs.items())]
    return f"{function}({', '.join(arguments)})"


def source_of(value: Any) -> str:
    if isinstance(value, Value):
        handle = handle_of(value)
        is_own = handle.session and not handle.session.is_reference
        return handle.expression if is_own or handle.copy is NOT_COPIED else source_of(handle.copy)
    library, shape = type(value).__module__.partition(".")[0], getattr(value, "shape", None)
    if isinstance(shape, tuple) and library in ("numpy", "pandas", "torch"):
        return _array_source(value, library) if np.prod(shape) <= MOST_NUMBERS else TOO_LARGE
    if isinstance(value, list | tuple | dict | set | str | bytes) and len(value) > MOST_NUMBERS:
        return TOO_LARGE
    if type(value) is list:
        return f"[{', '.join(map(source_of, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(source_of, value))}{',' if len(value) == 1 else ''})"
    if type(value) is dict:
        return "{" + ", ".join(f"{source_of(key)}: {source_of(item)}" for key, item in value.items()) + "}"
    if isinstance(value, SimpleNamespace):
        return call_source("SimpleNamespace", (), vars(value))
    if isinstance(value, int) and value.bit_length() > MOST_NUMBERS:
        return TOO_LARGE
    return _function_source(value) if callable(value) else repr(value)


def _array_source(value: Any, library: str) -> str:
    if library == "torch":
        return f"torch.tensor({value.tolist()!r}, dtype={value.dtype}, requires_grad={value.requires_grad})"
    if library == "pandas" and hasattr(value, "iloc"):
        values = (
            value.to_dict("list")
            if value.ndim == 2 and value.columns.is_unique
            else value.to_numpy().tolist()
        )
        return f"pd.{type(value).__name__}({values!r}, index={value.index.tolist()!r})"
    return repr(value.item()) if isinstance(value, np.generic) else f"np.array({value.tolist()!r})"


def _function_source(function: Any) -> str:
    if isinstance(source := getattr(function, "source", None), str):
        return source
    if type(function).__module__.startswith("numpy") and hasattr(function, "__name__"):
        return f"np.{function.__name__}"
    node = _lambda_of(function.__code__) if isinstance(function, FunctionType) else None
    if node is None:
        return "..."
    used = inspect.getclosurevars(function)
    return ast.unparse(_WithValues({**used.globals, **used.nonlocals}).visit(copy.deepcopy(node)))


class _WithValues(ast.NodeTransformer):
    """Writes out the values of the variables that a lambda reads."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._values.get(node.id, ast)
        if isinstance(value, ModuleType) or callable(value):
            return node
        try:
            return ast.parse(source_of(value), mode="eval").body
        except (SyntaxError, ValueError):
            return node


@lru_cache(maxsize=256)
def _lambda_of(code: CodeType) -> ast.Lambda | None:
    """The innermost lambda in its file that holds all of this code's instructions."""
    if code.co_name != "<lambda>":
        return None
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and c is not None and d]
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        return None
    holders = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno and spans
        if all(
            (node.lineno, node.col_offset) <= start and end <= (node.end_lineno, node.end_col_offset)
            for start, end in spans
        )
    ]
    return holders[-1] if holders else None
