"""Read import statements. Everything that needs to know what code imports starts from `imports_of`."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Import:
    """One name of an import statement: `import module as alias`, or `from module import member as alias`."""

    # Without its leading dots, so it is empty for `from . import x`.
    module: str
    member: str = ""
    alias: str | None = None
    # The number of leading dots.
    level: int = 0

    @property
    def name(self) -> str:
        """The name that it binds: "os" for `import os.path`, and "*" for a star import."""
        return self.alias or self.member or self.package

    @property
    def target(self) -> str:
        """What the name stands for: "os" for `import os.path`, and "os.path" for `from os import path`."""
        if self.member:
            return f"{self.module}.{self.member}" if self.module else self.member
        return self.module if self.alias else self.package

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def full_name(self) -> str:
        """All that the statement spells out, with any leading dots: "os.path" for `import os.path`."""
        return f"{'.' * self.level}{self.module}.{self.member}" if self.member else self.module

    def as_statement(self) -> ast.Import | ast.ImportFrom:
        """Return a statement that imports this name alone."""
        if self.member:
            return ast.ImportFrom(self.module or None, [ast.alias(self.member, self.alias)], self.level)
        return ast.Import([ast.alias(self.module, self.alias)])


def imports_of(node: ast.AST) -> list[Import]:
    """Return what an import statement imports. Any other node imports nothing.

    >>> [(each.name, each.target) for each in imports_of(ast.parse("import os.path, numpy as np").body[0])]
    [('os', 'os'), ('np', 'numpy')]
    """
    if isinstance(node, ast.Import):
        return [Import(each.name, alias=each.asname) for each in node.names]
    if isinstance(node, ast.ImportFrom):
        return [Import(node.module or "", each.name, each.asname, node.level) for each in node.names]
    return []


def imports_under(*trees: ast.AST) -> Iterator[Import]:
    """Yield the imports anywhere in the trees, including those inside functions."""
    for tree in trees:
        for node in ast.walk(tree):
            yield from imports_of(node)


def with_parents(dotted_names: Iterable[str]) -> set[str]:
    """Return the names and all that they lie in: "a.b.c" gives "a", "a.b" and "a.b.c"."""
    return {name.rsplit(".", cut)[0] for name in dotted_names for cut in range(name.count(".") + 1)}
