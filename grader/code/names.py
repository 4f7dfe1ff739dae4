"""Which of the notebook's global names a statement binds, changes and reads."""

import ast
import symtable
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# `from module import *` binds names that cannot be known without running it.
ANY_NAME = "*"
_parsing = threading.Lock()


@contextmanager
def quiet_parser() -> Iterator[None]:
    """Neither the warning filters nor Python 3.11's parser can be used by two threads at once."""
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@dataclass
class Names:
    code: str
    # Bound on some path through the statement, and the part of those that is bound on every path.
    binds: set[str] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)
    # Bound by `def`, `class`, `lambda` or `import`, as opposed to data.
    defines: set[str] = field(default_factory=set)
    # Bound name -> the module that it comes from.
    imports: dict[str, str] = field(default_factory=dict)
    # `name.x = ...`, `name[i] = ...`, `setattr(name, ...)`.
    patches: set[str] = field(default_factory=set)
    # `name.method(...)` with its result unused, which is then most likely done for its effect.
    calls_on: set[str] = field(default_factory=set)

    @cached_property
    def scopes(self) -> "Scopes":
        return _scopes(self.code)


@dataclass
class Scopes:
    reads_now: set[str] = field(default_factory=set)
    # Inside functions, so looked up only when they are called.
    reads_later: set[str] = field(default_factory=set)


def names_in(tree: list[ast.stmt], code: str) -> Names:
    names = Names(code)
    for top in tree:
        is_plain = isinstance(top, Definition | ast.Assign | ast.AnnAssign)
        pending: list[ast.AST] = [top]
        while pending:
            node = pending.pop()
            bound = _record(node, names)
            if bound:
                names.binds.add(bound)
                if is_plain:
                    names.replaces.add(bound)
            if not isinstance(node, Definition | ast.Lambda | ast.comprehension):
                pending.extend(ast.iter_child_nodes(node))
    return names


def _record(node: ast.AST, names: Names) -> str | None:
    """Note what one node does, and return the name that it binds."""
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            names.defines.add(node.name)
            return node.name
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
            names.defines.add(name)
        case ast.Import() | ast.ImportFrom():
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                names.imports[name] = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
                names.binds.add(name)
                names.defines.add(name)
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            names.patches.update(_root(node))
        case ast.Call(func=ast.Name(id="setattr"), args=[target, *_]):
            names.patches.update(_root(target))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target))):
            names.calls_on.update(_root(target))
    return None


def _root(node: ast.expr) -> list[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []


def _scopes(code: str) -> Scopes:
    scopes = Scopes()
    try:
        with quiet_parser():
            top = symtable.symtable(code, "", "exec")
    except (SyntaxError, RecursionError, MemoryError):
        return scopes
    pending = [(top, False)]
    while pending:
        table, deferred = pending.pop()
        for symbol in table.get_symbols():
            if symbol.is_referenced() and (symbol.is_global() or table.get_type() == "class"):
                (scopes.reads_later if deferred else scopes.reads_now).add(symbol.get_name())
        for child in table.get_children():
            is_function = child.get_type() == "function" and ".0" not in child.get_identifiers()
            pending.append((child, deferred or is_function))
    return scopes
