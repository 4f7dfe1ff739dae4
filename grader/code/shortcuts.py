"""Recognise code that stands in for the student's own work: a library's function, or finite differences."""

import ast
from collections.abc import Iterator, Sequence

from grader.code.bindings import ScopedNode
from grader.code.flow import is_blank

NUMERIC_DERIVATIVES = (
    "numpy.gradient", "scipy.optimize.approx_fprime", "scipy.optimize._numdiff", "scipy.misc.derivative",
    "scipy.differentiate", "numdifftools", "statsmodels.tools.numdiff",
)  # fmt: skip
LARGEST_STEP = 0.02
# How many names deep a step or a difference is looked for.
DEPTH = 3


def library_used(code: ScopedNode, libraries: Sequence[str]) -> str:
    """Return the full name of `code` if it can only be one of `libraries` or a part of one, and otherwise ""."""
    names = code.library_names()
    is_only_imported = all(isinstance(each.node, ast.alias) for each in code.meanings())
    is_listed = all(f"{name}.".startswith(tuple(f"{each}." for each in libraries)) for name in names)
    return names[0] if names and is_only_imported and is_listed else ""


def finite_differences(code: ScopedNode) -> str:
    """Return the source of a quotient such as `(f(x + h) - f(x)) / h`, or the name of a library's numeric derivative.

    For any other code, return "".
    """
    match code.node:
        case ast.BinOp(left=change, op=ast.Div(), right=step):
            for left, right in _differences(code.at(change), DEPTH):
                if _is_tiny(code.at(step), DEPTH) or _is_step_between(step, left, right):
                    return ast.unparse(code.node)
    return library_used(code, NUMERIC_DERIVATIVES)


def _differences(code: ScopedNode, depth: int) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield both sides of each subtraction that the value of `code` is computed from."""
    match code.node:
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            yield left, right
        case ast.BinOp(left=left, right=right):
            yield from _differences(code.at(left), depth)
            yield from _differences(code.at(right), depth)
    for meaning in code.meanings()[:DEPTH] if depth else ():
        yield from _differences(meaning, depth - 1)


def _is_step_between(step: ast.expr, first: ast.expr, second: ast.expr) -> bool:
    """Return whether both call one function, and one of them on something plus or minus the step."""
    if not (isinstance(first, ast.Call) and isinstance(second, ast.Call)):
        return False
    sums = [
        node
        for node in (*ast.walk(first), *ast.walk(second))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    ]
    is_same_function = ast.dump(first.func) == ast.dump(second.func)
    return is_same_function and any(_names(step) & _names(each.right) for each in sums)


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _is_tiny(code: ScopedNode, depth: int) -> bool:
    """Return whether `code` is a small step, such as `1e-6`, `10**-5`, `2 * eps` or a name for one."""
    match code.node:
        case ast.Constant(value=float(value)):
            return 0 < value <= LARGEST_STEP
        case ast.BinOp(left=ast.Constant(), op=ast.Pow(), right=ast.UnaryOp(op=ast.USub())):
            return True
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _is_tiny(code.at(left), depth) or _is_tiny(code.at(right), depth)
        case ast.Subscript(value=whole):
            return _is_tiny(code.at(whole), depth)
    values = [each for each in code.meanings() if not (is_blank(each.node) or isinstance(each.node, ast.arg))]
    return depth > 0 and 0 < len(values) <= DEPTH and all(_is_tiny(each, depth - 1) for each in values)
