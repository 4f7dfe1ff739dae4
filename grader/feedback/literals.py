"""Write values as Python source, laid out in lines of a given width."""

import ast
import base64
import collections
import copy
import inspect
import linecache
import math
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from grader.checks.readers import is_pandas, is_sparse
from grader.sandbox.guest.codec.arrays import is_tensor_copy

WIDTH, INDENT, LONGEST_WORD, MOST_NUMBERS = 120, "    ", 60, 4000
# What a piece of source may use, and the line that provides it.
IMPORTS = {
    "np.": "import numpy as np",
    "pd.": "import pandas as pd",
    "torch.": "import torch",
    "scipy.sparse.": "import scipy.sparse",
    "pickle.": "import base64, pickle",
    "datetime.": "import datetime",
    "Decimal(": "from decimal import Decimal",
    "Fraction(": "from fractions import Fraction",
    "SimpleNamespace(": "from types import SimpleNamespace",
}
WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S)+""")


class CannotBeWritten(Exception):
    """The value is too large to show, or no source gives it."""


@dataclass(frozen=True)
class Bracketed:
    """Source in brackets, which may be broken between its items."""

    opening: str
    items: "Sequence[SourceText]"
    closing: str
    separator: str = ","


@dataclass(frozen=True)
class KnownSource:
    """A value whose source is known already."""

    code: "SourceText"


SourceText = str | Bracketed


def flat(code: SourceText) -> str:
    """Return `code` on one line."""
    if isinstance(code, str):
        return code
    return code.opening + f"{code.separator} ".join(map(flat, code.items)) + code.closing


def prefixed(prefix: str, code: SourceText) -> SourceText:
    return prefix + code if isinstance(code, str) else replace(code, opening=prefix + code.opening)


def call(function: str, args: Iterable[object] = (), kwargs: Mapping[str, object] | None = None) -> Bracketed:
    """Return source that calls `function` on these values.

    >>> flat(call("f", [1.5], {"w": np.zeros(2)}))
    'f(1.5, w=np.array([0.0, 0.0]))'
    """
    named = (prefixed(f"{name}=", literal(value)) for name, value in (kwargs or {}).items())
    return Bracketed(f"{function}(", [*map(literal, args), *named], ")")


def laid_out(code: SourceText, margin: str = "", ending: str = "") -> Iterator[str]:
    """Yield `code` in lines of at most WIDTH, broken between the items of its brackets."""
    line = margin + flat(code) + ending
    if isinstance(code, str) or len(line) <= WIDTH:
        yield line
        return
    yield margin + code.opening
    line = ""
    for number, item in enumerate(code.items, 1):
        separator = code.separator if number < len(code.items) else ""
        if line and len(line) + 1 + len(flat(item) + separator) <= WIDTH:
            line += " " + flat(item) + separator
            continue
        yield from [line] if line else []
        *full, line = laid_out(item, margin + INDENT, separator)
        if full:
            yield from (*full, line)
            line = ""
    yield from [line] if line else []
    yield margin + code.closing + ending


def breakable(source: str) -> SourceText:
    """Put a long expression in brackets, so that it can be broken at any space."""
    return source if len(source) <= LONGEST_WORD else Bracketed("(", WORD.findall(source), ")", "")


def literal(value: Any) -> SourceText:
    """Return source that gives `value`, or raise CannotBeWritten."""
    if isinstance(value, KnownSource):
        return value.code
    if isinstance(shape := getattr(value, "shape", None), tuple) and not isinstance(value, type):
        _require_small(int(np.prod(shape)), MOST_NUMBERS)
        return _array(value)
    if isinstance(value, list | tuple | dict | set | frozenset | collections.deque):
        _require_small(len(value), MOST_NUMBERS)
        return _container(value)
    if isinstance(value, str | bytes):
        _require_small(len(value), MOST_NUMBERS * 4)
        return _text(value)
    if isinstance(value, SimpleNamespace):
        return call("SimpleNamespace", (), vars(value))
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, int) and value.bit_length() > 3 * LONGEST_WORD:
        _require_small(value.bit_length(), MOST_NUMBERS - 1)
        return call("int", [str(value)])
    return _scalar(value)


def _require_small(size: int, most: int) -> None:
    if size > most:
        raise CannotBeWritten("it is too large")


def _text(value: Any) -> SourceText:
    """Write a long string as adjacent pieces, which are shorter if it has many escapes."""
    step = LONGEST_WORD if len(repr(value)) <= len(value) * 1.3 + 3 else LONGEST_WORD // 6
    pieces = [repr(value[start : start + step]) for start in range(0, len(value), step)]
    return repr(value) if len(repr(value)) <= LONGEST_WORD else Bracketed("(", pieces, ")", "")


def _container(value: Any) -> SourceText:
    if isinstance(value, dict):
        pairs = [prefixed(f"{flat(literal(key))}: ", literal(item)) for key, item in value.items()]
        return Bracketed("{", pairs, "}")
    items = [literal(item) for item in value]
    if isinstance(value, tuple):
        return Bracketed("(", items, ",)" if len(items) == 1 else ")")
    if isinstance(value, set | frozenset):
        return Bracketed(f"{type(value).__name__}([", items, "])")
    return Bracketed("[", items, "]")


def _array(value: Any) -> SourceText:
    if is_sparse(value):
        return call(f"scipy.sparse.{type(value).__name__}", [value.toarray()])
    if is_pandas(value):
        return _pandas(value)
    if type(value).__module__.startswith("torch") or is_tensor_copy(value):
        settings = {
            "dtype": KnownSource(f"torch.{str(value.dtype).removeprefix('torch.')}"),
            **({"requires_grad": True} if value.requires_grad else {}),
        }
        return call("torch.tensor", [value.tolist()], settings)
    if isinstance(value, np.generic):
        return literal(value.item())
    if not value.size:
        return call("np.zeros", [value.shape], {"dtype": str(value.dtype)})
    is_usual = value.dtype in (np.float64, np.int64, np.bool_) or value.dtype.kind == "U"
    items = value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    return call("np.array", [items], {} if is_usual else {"dtype": str(value.dtype)})


def _pandas(value: Any) -> SourceText:
    if not hasattr(value, "iloc"):
        return call("pd.Index", [value.tolist()], {"name": value.name} if value.name is not None else {})
    labels = {} if value.index.tolist() == list(range(len(value))) else {"index": value.index}
    if value.ndim == 1:
        named = {"name": value.name} if value.name is not None else {}
        return call("pd.Series", [value.tolist()], {**labels, **named, **_unusual_dtype(value)})
    if not value.columns.is_unique:
        return call("pd.DataFrame", [value.to_numpy()], {**labels, "columns": value.columns.tolist()})
    columns = {
        name: KnownSource(call("pd.array", [column.tolist()], dtype))
        if (dtype := _unusual_dtype(column))
        else column.tolist()
        for name, column in value.items()
    }
    return call("pd.DataFrame", [columns], labels)


def _unusual_dtype(column: Any) -> dict[str, str]:
    """Return the `dtype` keyword, unless pandas would infer it."""
    return {} if str(column.dtype) in ("float64", "int64", "bool", "object") else {"dtype": str(column.dtype)}


def _scalar(value: Any) -> SourceText:
    module = type(value).__module__
    if module.startswith("pandas"):
        return "pd.NA" if type(value).__name__ == "NAType" else f"pd.{value!r}"
    if module in ("builtins", "datetime", "decimal", "fractions") and not repr(value).startswith("<"):
        return repr(value)
    raise CannotBeWritten(f"it is a {type(value).__name__}")


def library_object(pickled: str) -> KnownSource:
    """Return source for an object that the check itself pickled to hand over: its name, if it has one."""
    value = pickle.loads(base64.b64decode(pickled))
    name = getattr(value, "__name__", "")
    if name and getattr(np, name, None) is value:
        return KnownSource(f"np.{name}")
    if name and (module := getattr(value, "__module__", None)):
        return KnownSource(name if module == "builtins" else f"{_imported(module)}.{name}")
    return KnownSource(call("pickle.loads", [KnownSource(call("base64.b64decode", [pickled]))]))


def _imported(module: str) -> str:
    return f"__import__('importlib').import_module({module!r})"


def variables_of(function: object) -> list[Any]:
    """Return what a function's closure holds now. A loop may rebind it before a snippet is written."""
    try:
        return [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    except ValueError:
        return []


def function_source(function: Callable[..., Any], variables: Sequence[Any]) -> SourceText:
    """Return a lambda's source, with its variables filled in. Any other function may be a solution."""
    if isinstance(function, FunctionType) and isinstance(source := vars(function).get("source"), str):
        return breakable(source)
    node = _lambda_of(function.__code__) if isinstance(function, FunctionType) else None
    if node is None:
        raise CannotBeWritten("it is not a lambda")
    values = {
        **inspect.getclosurevars(function).globals,
        **dict(zip(function.__code__.co_freevars, variables, strict=False)),
    }
    node = copy.deepcopy(node)
    node.body = _ValueInliner(values).visit(node.body)
    node.args.defaults = [_parsed(default) for default in function.__defaults__ or ()]
    return breakable(ast.unparse(node))


def _parsed(value: object) -> ast.expr:
    return ast.parse(flat(literal(value)), mode="eval").body


class _ValueInliner(ast.NodeTransformer):
    """Replaces each name in `values` with source for its value."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._values:
            return node
        if not isinstance(value := self._values[node.id], ModuleType):
            return _parsed(value)
        is_imported = f"{node.id}." in IMPORTS
        return node if is_imported else _parsed(KnownSource(_imported(value.__name__)))


@lru_cache(maxsize=256)
def _lambda_of(code: CodeType) -> ast.Lambda | None:
    """Find the innermost lambda in the code's file that holds all of its instructions."""
    if code.co_name != "<lambda>":
        return None
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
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
