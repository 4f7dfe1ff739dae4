"""Find the student's functions that a failed check may have run, and the names that they can use."""

import ast
import builtins
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from grader.checks.connection import KernelConnection
from grader.code.edits import Edit
from grader.code.index import NameIndex
from grader.code.statements import Statement, first_line

MOST_FUNCTIONS = 12


@dataclass(frozen=True, eq=False)
class Function:
    """A function or a method in the student's code. `owner` is a method's class."""

    statement: Statement
    node: ast.FunctionDef
    owner: ast.ClassDef | None

    @property
    def name(self) -> str:
        """Its name as a check's `needs` spells it, such as "Model.fit"."""
        return f"{self.owner.name}.{self.node.name}" if self.owner else self.node.name

    @cached_property
    def source(self) -> str:
        """Its code from the `def` on, without decorators."""
        lines, offset = self.statement.code.split("\n"), self.statement.line
        return "\n".join(lines[self.node.lineno - offset : (self.node.end_lineno or 0) - offset + 1])

    @cached_property
    def parameters(self) -> list[str]:
        return [each.arg for each in ast.walk(self.node.args) if isinstance(each, ast.arg)]

    @cached_property
    def variables(self) -> dict[str, int]:
        """Each parameter and local variable, with the first line that gives it a value."""
        found = dict.fromkeys(self.parameters, self.node.lineno)
        for part in ast.walk(self.node):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                found[part.id] = min(part.lineno, found.get(part.id, part.lineno))
        return found

    def lines_of_statements_without(self, lines: set[int]) -> set[int]:
        """Return every line of each statement that holds none of `lines`."""
        statements = (part for part in ast.walk(self.node) if isinstance(part, ast.stmt))
        spans = (range(first_line(each), (each.end_lineno or 0) + 1) for each in statements)
        return {line for span in spans if lines.isdisjoint(span) for line in span}

    def edited(self, edit: Edit) -> str:
        return edit.applied(self.source, self.node.lineno)

    def patch(self, edit: Edit, connection: KernelConnection) -> dict[str, Any]:
        """Return what a kernel needs to give the function its edited code."""
        if self.owner:
            # A private name, and `super()`, compile properly only inside the class.
            header = f"class {self.owner.name}:\n"
        elif self.node.col_offset:
            header = "if True:\n"
        else:
            header = ""
        code = header + self.edited(edit)
        cell = connection.number_of(self.statement.cell)
        return {"cell": cell, "line": first_line(self.node), "name": self.node.name, "code": code}


class Definitions:
    """The top-level functions, classes and imports of some code. Of two with one name, the later counts."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.functions: dict[str, Function] = {}
        self.classes: dict[str, tuple[Statement, ast.ClassDef]] = {}
        self.imports = NameIndex(statements).imports
        for statement in (each for each in statements if not each.bad_syntax):
            for top in statement.tree:
                if isinstance(top, ast.FunctionDef):
                    self.functions[top.name] = Function(statement, top, None)
                elif isinstance(top, ast.ClassDef):
                    self.classes[top.name] = statement, top

    def is_known(self, name: str) -> bool:
        return (
            name in self.functions or name in self.classes or name in self.imports or hasattr(builtins, name)
        )

    def methods(self, class_name: str) -> dict[str, Function]:
        """Return a class's methods by name, with those that it inherits from the student's other classes."""
        found: dict[str, Function] = {}
        for statement, owner in self._lineage(class_name):
            for member in reversed(owner.body):
                if isinstance(member, ast.FunctionDef) and member.name not in statement.bad_methods:
                    found.setdefault(member.name, Function(statement, member, owner))
        return found

    def attributes(self, class_name: str) -> list[str]:
        """Return the names that a class's methods assign through `self`."""
        parts = (part for _, owner in self._lineage(class_name) for part in ast.walk(owner))
        stored = (
            part for part in parts if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)
        )
        return list(dict.fromkeys(part.attr for part in stored if is_self(part.value)))

    def reached_from(self, names: Sequence[str], left_out: Collection[str]) -> list[tuple[Function, int]]:
        """Return the functions called `names` and those that they mention, each with its distance in calls."""
        found: dict[ast.FunctionDef, tuple[Function, int]] = {}
        pending = [(function, 0) for name in names for function in self._functions_named(name)]
        while pending and len(found) < MOST_FUNCTIONS:
            function, distance = pending.pop(0)
            if function.node not in found and (not distance or function.name not in left_out):
                found[function.node] = function, distance
                pending += [(other, distance + 1) for other in self._mentioned_in(function)]
        return list(found.values())

    def _functions_named(self, name: str) -> list[Function]:
        """Return the function or "Class.method" of this name or, for a class, all of its methods."""
        first, _, method = name.partition(".")
        if first not in self.classes:
            return [self.functions[first]] if first in self.functions else []
        return [each for own, each in self.methods(first).items() if own == method or not method]

    def _mentioned_in(self, function: Function) -> Iterator[Function]:
        methods = self.methods(function.owner.name) if function.owner else {}
        for part in ast.walk(function.node):
            if isinstance(part, ast.Name) and part.id not in function.variables:
                yield from self._functions_named(part.id)
            elif isinstance(part, ast.Attribute) and part.attr in methods:
                yield methods[part.attr]
        if "__init__" in methods:
            yield methods["__init__"]

    def _lineage(self, class_name: str) -> list[tuple[Statement, ast.ClassDef]]:
        """Return the class, and then its ancestors among the student's classes."""
        names = [class_name] if class_name in self.classes else []
        for name in names:
            bases = (base.id for base in self.classes[name][1].bases if isinstance(base, ast.Name))
            names += [base for base in bases if base in self.classes and base not in names]
        return [self.classes[name] for name in names]


def is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"
