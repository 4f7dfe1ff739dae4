"""Look up which statements bind, change and read each global name, and follow one name to the next."""

import ast
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from grader.code.statements import Statement

Item = TypeVar("Item", bound=Hashable)
# Stands for any `from __future__ import ...`, which changes how later statements compile.
FUTURE_IMPORT = "__future__"
DECLARES_GLOBAL = re.compile(r"^\s+global[ \t]+([\w, \t]+)", re.MULTILINE)
WRITES_MODULE = re.compile(r"get_ipython\(\)\.run_cell_magic\('(?:write)?file', '[^']*?(\w+)\.py'")


def reachable(starts: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """Return `starts` and all that they lead to, depth first. `neighbours` is called once for each.

    >>> reachable("a", {"a": "b", "b": "ac", "c": "", "d": "a"}.get)
    ['a', 'b', 'c']
    """
    visited: dict[Item, None] = {}
    pending = list(starts)
    while pending:
        item = pending.pop()
        if item not in visited:
            visited[item] = None
            pending.extend(neighbours(item))
    return list(visited)


class NameIndex:
    """The global names of statements that run in this order. A position is an index into `statements`.

    Each table is made when it is first asked for.
    """

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements

    def binds(self, name: str) -> bool:
        return name in self.binders

    def only_imports(self, name: str) -> bool:
        return all(name in self.statements[position].names.imports for position in self.binders.get(name, ()))

    def definition(self, name: str, before: int) -> Statement | None:
        """Return the last `def`, `class` or lambda called `name` above the position `before`."""
        positions = self.definitions.get(name, [])
        count = bisect_left(positions, before)
        return self.statements[positions[count - 1]] if count else None

    def reachable(self, names: Iterable[str], before: int) -> list[str]:
        """Return `names`, and the names that calling them at the position `before` may read, however indirectly."""

        def read_by(name: str) -> Iterable[str]:
            definition = self.definition(name, before)
            return definition.names.reads_later if definition else ()

        return reachable(names, read_by)

    def positions(self, names_of: Callable[[Statement], Iterable[str]]) -> Mapping[str, list[int]]:
        """Return, for each name, the positions of the statements for which `names_of` gives it."""
        found = defaultdict(list)
        for position, statement in enumerate(self.statements):
            for name in names_of(statement):
                found[name].append(position)
        return dict(found)

    @cached_property
    def binders(self) -> Mapping[str, list[int]]:
        """Where each name gets a value, which may be by a call to a function that declares it global.

        Two other things that a statement can provide are listed as names: FUTURE_IMPORT, and "lib.py" for
        `%%writefile lib.py`.
        """
        set_by_function: dict[str, list[str]] = {}

        def provided_by(statement: Statement) -> set[str]:
            names = statement.names
            provided = set(names.binds)
            if "__future__" in names.imports.values():
                provided.add(FUTURE_IMPORT)
            if module := WRITES_MODULE.match(statement.code):
                provided.add(f"{module[1]}.py")
            if DECLARES_GLOBAL.search(statement.code):
                set_by_function.update(dict.fromkeys(names.defines, words_after_global(statement)))
            elif set_by_function:
                provided.update(*(set_by_function.get(function, ()) for function in names.reads_now))
            return provided

        return self.positions(provided_by)

    @cached_property
    def changers(self) -> Mapping[str, list[int]]:
        """Where the object of each name may be changed in place."""
        return self.positions(lambda each: each.names.patches | each.names.calls_on)

    @cached_property
    def definitions(self) -> Mapping[str, list[int]]:
        """Where each function and class is defined."""
        return self.positions(lambda each: each.names.defines - each.names.imports.keys())

    @cached_property
    def imports(self) -> Mapping[str, str]:
        """Each imported name, with the module that it is last imported from."""
        return {name: module for each in self.statements for name, module in each.names.imports.items()}

    @cached_property
    def bound(self) -> set[str]:
        """The names that the statements bind themselves, outside any function."""
        return {name for each in self.statements for name in each.names.binds}

    @cached_property
    def assigned(self) -> set[str]:
        """The part of `bound` that something other than an import binds."""
        return {name for each in self.statements for name in each.names.binds - each.names.imports.keys()}

    @cached_property
    def read(self) -> set[str]:
        return {name for each in self.statements for name in each.names.reads}

    @cached_property
    def read_by_functions(self) -> set[str]:
        return {name for each in self.statements for name in each.names.reads_later}

    @cached_property
    def declared_global(self) -> set[str]:
        nodes = (node for each in self.statements if "global" in each.code for node in each.walk())
        return {name for node in nodes if isinstance(node, ast.Global) for name in node.names}

    @cached_property
    def mentioned(self) -> set[str]:
        """Every global name that the statements bind or read."""
        return self.bound | self.read | self.declared_global


def words_after_global(statement: Statement) -> list[str]:
    """Return the names on the indented lines that start with `global`. This goes by the text, not the tree."""
    return re.findall(r"\w+", " ".join(DECLARES_GLOBAL.findall(statement.code)))
