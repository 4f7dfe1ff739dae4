"""Rewrite a test's code, to note the operands of each assert and, in a tester, to see through Remotes."""

from __future__ import annotations

import ast
import itertools

from grader.sandbox.guest.gpu_asserts import GpuAsserts

# The built-in name under which rewritten code finds its hooks.
HOOKS = "_grader_hooks"
SIGNS = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in", ast.And: "and", ast.Or: "or",
}  # fmt: skip
# Stands for an operand in the text of a condition.
GAP = "\0"
_operand_numbers = itertools.count()


def rewritten(tree: ast.Module, *, is_outside: bool) -> ast.Module:
    GpuAsserts().visit(tree)
    _Asserts().visit(tree)
    if is_outside:
        _Remotes().visit(tree)
    return ast.fix_missing_locations(tree)


def noted(condition: ast.expr, hook: str) -> ast.expr:
    """Wrap `condition` so that each operand is noted as it is evaluated, and `hook` gets the outcome and the text."""
    numbers: list[int] = []

    def operand(node: ast.expr) -> tuple[ast.expr, str]:
        if isinstance(node, (ast.Starred, ast.GeneratorExp, ast.Lambda)):
            return node, ast.unparse(node)
        numbers.append(next(_operand_numbers))
        return _hook("operand", node, ast.Constant(numbers[-1]), node), GAP

    def whole(node: ast.expr) -> tuple[ast.expr, str]:
        if isinstance(node, ast.Compare):
            (node.left, *node.comparators), texts = zip(*map(operand, [node.left, *node.comparators]))
            return node, texts[0] + "".join(
                f" {SIGNS[type(op)]} {text}" for op, text in zip(node.ops, texts[1:])
            )
        if isinstance(node, ast.BoolOp):
            node.values[:], texts = zip(*map(whole, node.values))
            return node, f" {SIGNS[type(node.op)]} ".join(texts)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand, text = whole(node.operand)
            return node, f"not ({text})"
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and not node.args:
            node.func.value, text = whole(node.func.value)
            return node, f"({text}).{node.func.attr}()"
        if isinstance(node, ast.Call) and node.args:
            function, keywords = ast.unparse(node.func), [ast.unparse(each) for each in node.keywords]
            parts = [whole(each) if isinstance(each, ast.Compare) else operand(each) for each in node.args]
            node.args[:], texts = zip(*parts)
            return node, f"{function}({', '.join([*texts, *keywords])})"
        return operand(node)

    condition, text = whole(condition)
    return _hook(hook, condition, condition, ast.Constant(text), *map(ast.Constant, numbers))


def settling(after: ast.stmt) -> ast.stmt:
    """Return a statement that calls the `settle` hook, placed at `after`."""
    return ast.copy_location(ast.Expr(_hook("settle", after)), after)


def _hook(name: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), place)


class _Asserts(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        node.test = noted(node.test, "asserted")
        return node


class _Remotes(ast.NodeTransformer):
    """Routes names, calls, `is` and `__class__` through the hooks."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _hook("current", node, node) if isinstance(node.ctx, ast.Load) and node.id != HOOKS else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        is_class = node.attr == "__class__" and isinstance(node.ctx, ast.Load)
        return _hook("type_of", node, node.value) if is_class else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if getattr(getattr(node.func, "value", None), "id", "") != HOOKS:
            node.func = _hook("callee", node.func, node.func)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) > 1 or not isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            return node
        same = _hook("is_same", node, node.left, node.comparators[0])
        return (
            same if isinstance(node.ops[0], ast.Is) else ast.copy_location(ast.UnaryOp(ast.Not(), same), node)
        )

    def visit_match_case(self, node: ast.AST) -> ast.AST:
        """Rewrite only the body, since a pattern cannot hold calls."""
        node.body = [self.visit(each) for each in node.body]  # type: ignore[attr-defined]
        return node
