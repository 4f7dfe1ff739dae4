"""Tell by reading a definition whether it is unfinished, is a literal, or reads a stale variable.

This shapes feedback, and never gives points.
"""

import ast
import re

from grader.code.plan import Plan
from grader.code.skipping import is_device
from grader.code.statements import BadSyntax, Statement

INVITES_CODE = re.compile(
    r"^\s*(pass|\.\.\.)\s*$|TODO|YOUR CODE|CODE HERE|NotImplemented", re.MULTILINE | re.IGNORECASE
)


def judged_node(definition: Statement, name: str) -> ast.stmt | None:
    """Return the `def` or `class` called `name`. For "Class.method" with no such method, return the class."""
    found, scope = None, definition.tree
    for part in name.split("."):
        named = [n for n in scope if isinstance(n, ast.FunctionDef | ast.ClassDef) and n.name == part]
        if not named:
            break
        found, scope = named[-1], named[-1].body
    return found


def is_unfinished(definition: Statement, name: str) -> bool:
    return bool(syntax_error(definition, name)) or is_stub(judged_node(definition, name))


def syntax_error(definition: Statement, name: str) -> BadSyntax | None:
    return definition.bad_syntax or definition.bad_methods.get(name.partition(".")[2])


def is_stub(node: ast.stmt | None) -> bool:
    """Return whether the function is still as a template leaves it: empty, or with a blank to fill in."""
    if not isinstance(node, ast.FunctionDef):
        return False
    results = [part.value for part in ast.walk(node) if isinstance(part, ast.Yield | ast.Return)]
    match node.body[-1]:
        case ast.Raise(
            exc=ast.Name(id="NotImplementedError") | ast.Call(func=ast.Name(id="NotImplementedError"))
        ) if not results:
            return True
    if results:
        return all(
            each is None or (isinstance(each, ast.Constant) and each.value in (None, ...)) for each in results
        )
    return all(
        isinstance(each, ast.Pass) or isinstance(getattr(each, "value", None), ast.Constant)
        for each in node.body
    )


def always_returns_value(node: ast.FunctionDef) -> bool:
    """Return whether the function ends in a `return`, and none of its returns is empty."""
    returns = [part for part in ast.walk(node) if isinstance(part, ast.Return)]
    return node.body[-1] in returns and all(each.value for each in returns)


def literal_of(name: str, node: ast.stmt) -> ast.expr | None:
    """Return what the statement assigns to `name`, if that is typed in, as `2**8` is, or is just another name."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            pairs = list(zip(targets, values, strict=False))
        case ast.Assign():
            pairs = [(target, node.value) for target in node.targets]
        case ast.AnnAssign(value=ast.expr() as assigned):
            pairs = [(node.target, assigned)]
        case _:
            return None
    for value in (value for target, value in pairs if ast.unparse(target) == name):
        parts = {type(part) for part in ast.walk(value)}
        if isinstance(value, ast.Name) or (ast.Constant in parts and not parts & {ast.Name, ast.Call}):
            return value
    return None


def stale_variable(node: ast.stmt | None, plan: Plan) -> str | None:
    """Return a notebook variable that the judged code reads where it most likely meant an argument."""
    if not isinstance(node, ast.FunctionDef):
        return None
    parts = list(ast.walk(node))
    local = {p.arg for p in parts if isinstance(p, ast.arg)}
    local |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    called = {p.func.id for p in parts if isinstance(p, ast.Call) and isinstance(p.func, ast.Name)}
    read = {p.id for p in parts if isinstance(p, ast.Name)} - local - called
    attributes_and_arguments = {
        getattr(p, "attr", None) or getattr(p, "arg", None) for p in plan.definition.walk()
    }
    for name in sorted(read & plan.variables.keys()):
        value = getattr(plan.variables[name].tree[0], "value", None)
        is_setting = isinstance(value, ast.Constant | ast.Name | ast.Attribute) or is_device(value)
        if not is_setting or name in attributes_and_arguments:
            return name
    return None
