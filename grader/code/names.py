"""Which of the notebook's global names a statement binds, changes and reads."""

import ast
import symtable
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

from grader.code.imports import imports_of

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# `from module import *` binds names that cannot be known without running it.
ANY_NAME = "*"
_parsing = threading.Lock()


@contextmanager
def quiet_parser() -> Iterator[None]:
    """Silence the parser's warnings, and let one thread parse at a time.

    Neither the warning filters nor Python 3.11's parser can be used by two threads at once.
    """
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@dataclass
class Names:
    """What one statement does with global names. What it reads is worked out from `code`, when first asked."""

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
    def scopes(self) -> "Reads":
        return _reads_in(self.code)

    @property
    def reads_now(self) -> set[str]:
        """The names that are looked up when the statement runs."""
        return self.scopes.reads_now

    @property
    def reads_later(self) -> set[str]:
        """The names inside its functions, which are looked up only when those are called."""
        return self.scopes.reads_later

    @property
    def reads(self) -> set[str]:
        return self.reads_now | self.reads_later


@dataclass
class Reads:
    reads_now: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)


def names_in(tree: list[ast.stmt], code: str = "") -> Names:
    """Return what `tree` does with names. Without its source, `code`, it counts as reading none."""
    names = Names(code)
    for top in tree:
        always_binds = isinstance(top, Definition | ast.Assign | ast.AnnAssign)
        pending: list[ast.AST] = [top]
        while pending:
            node = pending.pop()
            bound = _record(node, names)
            if bound:
                names.binds.add(bound)
                if always_binds:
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
            for imported in imports_of(node):
                names.imports[imported.name] = imported.module
                names.binds.add(imported.name)
                names.defines.add(imported.name)
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            names.patches.update(_root(node))
        case ast.Call(func=ast.Name(id="setattr"), args=[target, *_]):
            names.patches.update(_root(target))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target))):
            names.calls_on.update(_root(target))
    return None


def _root(node: ast.expr) -> list[str]:
    """Return ["a"] for `a.b[0].c`, and [] if the chain does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []


class _AsGenerators(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        match node := self.generic_visit(node):
            case ast.ListComp(item, loops) | ast.SetComp(item, loops):
                return ast.GeneratorExp(item, loops)
            case ast.DictComp(key, value, loops):
                return ast.GeneratorExp(ast.Tuple([key, value]), loops)
        return node


def _with_own_scopes(code: str) -> str:
    """Rewrite comprehensions as generators. From Python 3.12, symtable takes their variables for global ones."""
    if "for" in code and not code.startswith("def "):
        with suppress(RecursionError):
            return ast.unparse(_AsGenerators().visit(ast.parse(code)))
    return code


def _reads_in(code: str) -> Reads:
    reads = Reads()
    try:
        with quiet_parser():
            top = symtable.symtable(_with_own_scopes(code), "", "exec")
    except (SyntaxError, RecursionError, MemoryError):
        return reads
    pending = [(top, False)]
    while pending:
        table, deferred = pending.pop()
        for symbol in table.get_symbols():
            if symbol.is_referenced() and (symbol.is_global() or table.get_type() == "class"):
                (reads.reads_later if deferred else reads.reads_now).add(symbol.get_name())
        for child in table.get_children():
            # A comprehension is a function with the parameter ".0", but it runs at once.
            is_function = child.get_type() == "function" and ".0" not in child.get_identifiers()
            pending.append((child, deferred or is_function))
    return reads
