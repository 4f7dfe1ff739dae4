"""Defers the error of importing a package that students may count on, and this machine lacks, until it is used.

So an unused `import sympy` costs nothing, whether it stands in a cell, a function or a module.
"""

from __future__ import annotations

import ast
import builtins
import copy
from collections.abc import Collection
from typing import Any

ANY_NAME = "*"
GUARD = """
try:
    pass
except ModuleNotFoundError as __missing__:
    __defer_error__(__missing__, {name!r})
"""


class MissingImports(ast.NodeTransformer):
    def __init__(self, packages: Collection[str]) -> None:
        self.packages = packages
        # Each failed import, by the name that it would have bound.
        self._deferred: dict[str, ModuleNotFoundError] = {}
        vars(builtins)["__defer_error__"] = lambda error, name: self._deferred.update({name: error})

    def guarded(self, tree: ast.Module) -> ast.Module:
        """Rewrite each import of those packages so that, if it fails, it binds nothing and the code goes on."""
        guarded: ast.Module = self.visit(tree) if self.packages else tree
        return guarded

    def cause_of(self, error: BaseException, name: str) -> BaseException:
        """Return the failed import that `error` comes down to, or else `error`. `name` is what it did not find."""
        if isinstance(error, AttributeError):
            # Some packages are imported only for the methods that they add to pandas, such as `phik_matrix`.
            return next((each for each in self._deferred.values() if f"'{each.name}_" in str(error)), error)
        if name and not isinstance(error, ModuleNotFoundError):
            return self._deferred.get(name) or self._deferred.get(ANY_NAME, error)
        return error

    def visit(self, node: ast.AST) -> Any:
        # No expression holds an import. Code that catches the error has its own way to do without the package.
        is_caught = isinstance(node, ast.Try) and node.handlers
        return node if is_caught or isinstance(node, ast.expr) else super().visit(node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for alias in node.names:
            statements.append(single := copy.copy(node))
            single.names = [alias]
            if (getattr(node, "module", None) or alias.name).partition(".")[0] in self.packages:
                bound_name = alias.asname or alias.name.partition(".")[0]
                guard: Any = ast.parse(GUARD.format(name=bound_name)).body[0]
                for part in ast.walk(guard):
                    ast.copy_location(part, node)
                guard.body, statements[-1] = [single], guard
        return statements

    visit_ImportFrom = visit_Import
