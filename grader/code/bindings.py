"""Find every value that a name in the student's code may be bound to, scope by scope.

Order and branches are ignored. Unlike `index`, this looks inside functions and classes.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from grader.code.imports import imports_of
from grader.code.program import SourceFile, module_name
from grader.code.statements import Statement
from grader.model.result import Place

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
ADDING_METHODS = ("append", "extend", "insert", "add", "update")


@dataclass(frozen=True)
class ScopedNode:
    """A node, with the statement and the scope that it stands in. An import is an `ast.alias` with the full dotted name."""

    node: ast.AST
    statement: Statement
    scope: "Scope"

    def at(self, node: ast.AST) -> "ScopedNode":
        """Return another node in the same statement and scope."""
        return replace(self, node=node)

    @property
    def place(self) -> Place:
        return self.statement.place(getattr(self.node, "lineno", None))

    def meanings(self) -> list["ScopedNode"]:
        """Return every value that is bound to this name, or to this attribute of `self`."""
        scope: Scope | None = self.scope
        name = _bound_name(self.node)
        while scope and name not in scope.bound:
            scope = scope.parent
        return scope.bound[name] if scope else []

    def library_names(self) -> list[str]:
        """Return ["numpy.linalg.solve"] for `np.linalg.solve`, and [] for what does not come from an import."""
        match self.node:
            case ast.alias(name=name):
                return [name]
            case ast.Attribute(value=owner, attr=attribute):
                return [f"{name}.{attribute}" for name in self.at(owner).library_names()]
        return [each.node.name for each in self.meanings() if isinstance(each.node, ast.alias)]

    def results(self) -> list["ScopedNode"]:
        """Return the expressions that this function returns or yields. For a class, return its methods."""
        inside = replace(self, scope=self.scope.inside(self))
        if isinstance(self.node, ast.Lambda):
            return [inside.at(self.node.body)]
        nodes = list(_own_nodes(getattr(self.node, "body", [])))
        if isinstance(self.node, ast.ClassDef):
            return [inside.at(node) for node in nodes if isinstance(node, ast.FunctionDef)]
        exits = (node for node in nodes if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom))
        return [inside.at(node.value) for node in exits if node.value]


class Scope:
    """The names of a file, a class or a function. A class holds those of its objects, as "self.name"."""

    def __init__(self, parent: "Scope | None" = None) -> None:
        self.parent = parent
        self.bound: dict[str, list[ScopedNode]] = defaultdict(list)
        self._inner: dict[ast.AST, Scope] = {}

    def inside(self, definition: ScopedNode) -> "Scope":
        """Return the scope of a function or a class that is defined in this one."""
        node = definition.node
        if node not in self._inner:
            scope = self._inner[node] = Scope(self)
            if isinstance(node, Function):
                scope._add_parameters(definition, node.args)
            body = getattr(node, "body", [])
            scope.add(body if isinstance(body, list) else [body], definition.statement)
            if isinstance(node, ast.ClassDef):
                scope._become_class()
        return self._inner[node]

    def add(self, body: Sequence[ast.AST], statement: Statement) -> None:
        """Record what `body` binds. A method's `self.name` goes to the scope of its class."""
        for node in _own_nodes(body):
            for name, value in _bindings(node):
                owner = self.parent if name.startswith("self.") and self.parent else self
                owner.bound[name].append(ScopedNode(value, statement, self))

    def _add_parameters(self, function: ScopedNode, parameters: ast.arguments) -> None:
        positional = [*parameters.posonlyargs, *parameters.args]
        for each in filter(None, [*positional, *parameters.kwonlyargs, parameters.vararg, parameters.kwarg]):
            self.bound[each.arg].append(function.at(each))
        defaults = [
            *zip(reversed(positional), reversed(parameters.defaults), strict=False),
            *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
        ]
        for each, default in defaults:
            if default:
                self.bound[each.arg].append(function.at(default))

    def _become_class(self) -> None:
        """Put "self." before the members' names, and add the attributes that the methods set."""
        members = [each for meanings in self.bound.values() for each in meanings]
        self.bound = defaultdict(list, {f"self.{name}": each for name, each in self.bound.items()})
        for member in members:
            if isinstance(member.node, Function):
                self.inside(member)


class FileScopes:
    """The scopes of a submission's files. `exports` gives the names that `from library import *` binds."""

    def __init__(self, sources: Sequence[SourceFile], exports: Callable[[str], Collection[str]]) -> None:
        self._scopes = {source.path: Scope() for source in sources}
        self._modules = {module_name(path): scope for path, scope in self._scopes.items()}
        for source in sources:
            for statement in source.statements:
                self._scopes[source.path].add(statement.tree, statement)
        for scope in self._scopes.values():
            self._spell_out_stars(scope, exports)

    def _spell_out_stars(self, scope: Scope, exports: Callable[[str], Collection[str]]) -> None:
        for star in scope.bound.pop("*", ()):
            module = getattr(star.node, "name", "").removesuffix(".*")
            if own := self._modules.get(module):
                self._spell_out_stars(own, exports)
            for name in list(own.bound) if own else exports(module):
                scope.bound[name].append(star.at(ast.copy_location(ast.alias(f"{module}.{name}"), star.node)))

    def definitions(self, name: str, source: SourceFile | None = None) -> list[ScopedNode]:
        """Return all that "function" or "Class.method" is bound to: in `source`, or in any of the files."""
        owner, _, method = name.partition(".")
        scopes = [self._scopes[source.path]] if source else self._scopes.values()
        found = [each for scope in scopes for each in scope.bound.get(owner, ())]
        if not method:
            return found
        classes = (each.scope.inside(each) for each in found if isinstance(each.node, ast.ClassDef))
        return [each for scope in classes for each in scope.bound.get(f"self.{method}", ())]

    def imported(self, dotted: str) -> list[ScopedNode]:
        """Return what "helpers.mae" is, if `helpers` is one of the files."""
        module, _, name = dotted.rpartition(".")
        return self._modules[module].bound.get(name, []) if module and module in self._modules else []


def _own_nodes(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes in the order of the code, without entering functions and classes."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Function | ast.ClassDef):
            pending.extend(reversed(list(ast.iter_child_nodes(node))))


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield each name that `node` binds or adds to, with the value."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name, node
        case ast.Import() | ast.ImportFrom():
            for imported in imports_of(node):
                yield imported.name, ast.copy_location(ast.alias(imported.target), node)
        case ast.Assign():
            for target in node.targets:
                yield from _assigned(target, node.value)
        case ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr() if node.value:
            yield from _assigned(node.target, node.value)
        case ast.For() | ast.comprehension():
            yield from _assigned(node.target, node.iter)
        case ast.Call(func=ast.Attribute(value=owner, attr=method), args=[*_, value]) if (
            method in ADDING_METHODS
        ):
            yield from _assigned(owner, value)


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.AST]]:
    """Yield each name in `target` with its part of `value`, or with the whole if the parts cannot be paired."""
    match target, value:
        case (
            ast.Tuple(elts=targets) | ast.List(elts=targets),
            ast.Tuple(elts=values) | ast.List(elts=values),
        ) if len(values) == len(targets):
            for pair in zip(targets, values, strict=True):
                yield from _assigned(*pair)
        case ast.Tuple(elts=targets) | ast.List(elts=targets), _:
            for each in targets:
                yield from _assigned(each, value)
        case ast.Subscript(value=whole) | ast.Starred(value=whole), _:
            yield from _assigned(whole, value)
        case _ if name := _bound_name(target):
            yield name, value


def _bound_name(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return f"self.{name}"
    return ""
