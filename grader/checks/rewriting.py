"""Lets a check treat a Value as the thing that it stands for, where no object could arrange that itself.

`x is None`, `isinstance(x, dict)` and `torch.equal(x, y)` would each see only the Value, and fail a right
answer. So a check's code is rewritten as it is imported, to put `is` and every call through this module.
"""

import ast
import sys
from collections.abc import Callable
from functools import partial
from types import UnionType
from typing import Any, Union, get_args, get_origin

from grader.checks.check import ASSIGNMENT_PACKAGE

# The global under which rewritten code finds this module.
OWN_NAME = "_grader_rewriting"
VALUES_MODULE = "grader.checks.values"
# These know Values, or only hold or step through them, so they get no copies.
TAKE_VALUES = ("grader.", ASSIGNMENT_PACKAGE, "builtins", "collections", "functools", "itertools", "types")


def rewritten(tree: ast.Module) -> ast.Module:
    """Rewrite a module of checks in place, and return it.

    `f(x)` becomes `callee(f)(x)`, and `x is not y` becomes `is_same(x, y) is not True`. `x in "text"` and `"%d
    %d" % x` never ask `x`, so there `x` becomes `contents(x)`.
    """
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Call) and (node.args or node.keywords):
            node.func = _call_into_this_module("callee", node.func, node.func)
        elif isinstance(node, ast.Compare) and [type(op) for op in node.ops] in ([ast.Is], [ast.IsNot]):
            node.left = _call_into_this_module("is_same", node, node.left, node.comparators[0])
            node.comparators = [ast.copy_location(ast.Constant(True), node)]
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            node.left = _call_into_this_module("contents", node, node.left)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            node.right = _call_into_this_module("contents", node, node.right)
    return tree


def _call_into_this_module(function: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    module = ast.copy_location(ast.Name(OWN_NAME, ast.Load()), place)
    attribute = ast.copy_location(ast.Attribute(module, function, ast.Load()), place)
    return ast.copy_location(ast.Call(attribute, list(arguments), []), place)


def callee(function: Any) -> Any:
    """Return what to call in place of `function`: a library's function is handed copies of any Values.

    Every call that a check makes comes through here, so this must be quick.
    """
    if VALUES_MODULE not in sys.modules:
        return function
    if id(function) in _TYPE_TESTS:
        return _TYPE_TESTS[id(function)]
    owner = getattr(function, "__module__", None) or type(getattr(function, "__self__", function)).__module__
    return function if str(owner).startswith(TAKE_VALUES) else partial(_on_copies, function)


def is_same(left: Any, right: Any) -> bool:
    """Evaluate `left is right`, where either may be a Value."""
    if left is right or not (_is_value(left) or _is_value(right)):
        return left is right
    value, other = (left, right) if _is_value(left) else (right, left)
    if isinstance(other, type) or (_is_value(other) and _handle(other).session is _handle(value).session):
        return contents(_in_kernel(value, "operator", "is_")(value, other)) is True
    return contents(value) is other


def _on_copies(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    value_type = sys.modules[VALUES_MODULE].Value
    for each in (*args, *kwargs.values()) if kwargs else args:
        if type(each) is value_type:
            return function(*map(contents, args), **{name: contents(own) for name, own in kwargs.items()})
    return function(*args, **kwargs)


def _isinstance(thing: Any, kinds: Any, /) -> bool:
    if not _is_value(thing):
        return not _is_value(kinds) and isinstance(thing, kinds)
    if isinstance(kinds, tuple) or get_origin(kinds) in (Union, UnionType):
        return any(_isinstance(thing, kind) for kind in get_args(kinds) or kinds)
    if kinds is type(thing):
        return True
    if _is_value(copy := contents(thing)):
        return contents(_in_kernel(thing, "builtins", "isinstance")(thing, kinds)) is True
    return _isinstance(copy, kinds)


def _type(thing: Any, /, *others: Any) -> Any:
    thing = contents(thing)
    return _in_kernel(thing, "builtins", "type")(thing) if _is_value(thing) else type(thing, *others)


def _callable(thing: Any, /) -> bool:
    return bool(_handle(thing).is_callable) if _is_value(thing) else callable(thing)


_TYPE_TESTS: dict[int, Any] = {id(isinstance): _isinstance, id(type): _type, id(callable): _callable}


def contents(thing: Any) -> Any:
    """Return a Value's copy, where it has one. An iterator is not used up, and stays a Value."""
    return _values_module().read(thing) if _is_value(thing) and not _handle(thing).is_iterator else thing


def _in_kernel(value: Any, module: str, function: str) -> Any:
    """Return `module.function` from the kernel that holds `value`."""
    return getattr(_handle(value).session.ask("import", module), function)


def _handle(value: Any) -> Any:
    return _values_module().handle_of(value)


def _is_value(thing: object) -> bool:
    return type(thing) is getattr(_values_module(), "Value", None)


def _values_module() -> Any:
    """Return values.py, or None while it is not imported, and so no Value can exist.

    Importing it here would bring in numpy, which grading a table does without.
    """
    return sys.modules.get(VALUES_MODULE)
