"""Rewrites code that insists on a GPU, so that the CPU will do. gpu.py does the work in its place."""

from __future__ import annotations

import ast
import re

MAY_ASK = re.compile(r"cuda|is_mps|\bmps|\.device\b|is_pinned")
# These are matched against the whole of a condition, as `ast.unparse` writes it.
AVAILABLE = r"[\w.]*\b(cuda|mps)\.(is_available|is_built|device_count)\(\)( (>|>=|==|!=|<) [01])?"
DEVICE = r".+\.(device|type)\)?"
GPU = r"[\w.]*[(\[]?'(cuda|mps)[^ ]*( '\w+'[)\]]| 0\))?"
ASKS_FOR_GPU = re.compile(
    rf"{AVAILABLE}|.+\.is_pinned\(\)|{DEVICE} (==|!=|in|not in) {GPU}"
    rf"|{GPU} (==|!=|in|not in) {DEVICE}|{DEVICE}\.startswith\({GPU}"
)
COMPARES_DEVICES = re.compile(r".+\.device(\.type)?\)? [=!]= [^ ]+")
GIVES_UP = re.compile(r"raise\b|(sys\.)?(exit|quit)\(")
# The built-in name of the kernel's `Gpu`.
STAND_IN = "__gpu__"


class GpuAsserts(ast.NodeTransformer):
    """In an `assert`, or an `if` that guards a `raise`, gives each question about the GPU the answer that passes."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = _answered(node.test, wanted=True)
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        self.generic_visit(node)
        if _gives_up(node.body) != _gives_up(node.orelse):
            node.test = _answered(node.test, wanted=_gives_up(node.orelse))
        elif not node.orelse and re.fullmatch(AVAILABLE, ast.unparse(node.test)):
            # With no `else`, what only this block defines would be missing.
            targets = (each for part in node.body if isinstance(part, ast.Assign) for each in part.targets)
            names = [each.id for each in targets if isinstance(each, ast.Name)]
            node.test = _filled(f"... or not {{*{names}}} <= {{*globals(), *locals()}}", node.test)
        return node

    def visit(self, node: ast.AST) -> ast.AST:
        visited: ast.AST = node if isinstance(node, ast.expr) else super().visit(node)
        return visited


def parsed(code: str, file: str) -> ast.Module:
    """Parse `code`, and rewrite it wherever it insists on a GPU."""
    tree = ast.parse(code, file)
    if MAY_ASK.search(code):
        GpuAsserts().visit(tree)
    return tree


def _gives_up(block: list[ast.stmt]) -> bool:
    return any(
        isinstance(each, (ast.Raise, ast.Expr)) and GIVES_UP.match(ast.unparse(each)) for each in block
    )


def _answered(condition: ast.expr, *, wanted: bool) -> ast.expr:
    """Return `condition`, in which each question about the GPU is still evaluated, and then comes out as `wanted`."""
    inner, source = getattr(condition, "args", [])[:1], ast.unparse(condition)
    if isinstance(condition, ast.BoolOp):
        condition.values = [_answered(each, wanted=wanted) for each in condition.values]
    elif isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
        condition.operand = _answered(condition.operand, wanted=not wanted)
    elif inner and isinstance(inner[0], (ast.GeneratorExp, ast.ListComp)):
        if source.startswith(("all(", "any(")):
            inner[0].elt = _answered(inner[0].elt, wanted=wanted)
    elif getattr(condition, "attr", "") in ("is_cuda", "is_mps") or ASKS_FOR_GPU.fullmatch(source):
        return _filled("... or True" if wanted else "... and False", condition)
    elif COMPARES_DEVICES.fullmatch(source):
        return _filled(f"... {'or' if wanted else 'and not'} {STAND_IN}.was_used", condition)
    return condition


def _filled(template: str, condition: ast.expr) -> ast.expr:
    """Return the expression `template`, with `condition` for the `...` that it starts with."""
    expression = ast.parse(template, mode="eval").body
    assert isinstance(expression, ast.BoolOp)
    for part in ast.walk(expression):
        ast.copy_location(part, condition)
    expression.values[0] = condition
    return expression
