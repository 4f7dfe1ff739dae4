"""One task, and what can be told from reading its code."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from grader.code.program import module_name
from grader.code.statements import Statement
from grader.derive.guest.replay import RANDOM_FUNCTIONS

# Whether a part of a task's work is compared, is compared with any difference left to the teacher, or is not.
Privacy = Literal["compared", "unsure", "private"]


@dataclass(frozen=True, eq=False)
class TaskCode:
    """A function, a method or a variable that students write. `answer` are its nodes that lie between markers."""

    id: str
    name: str
    file: str
    statement: Statement
    node: ast.AST
    answer: Sequence[ast.AST]
    is_variable: bool = False
    # Whether its value is typed in, and so may be a free choice.
    is_choice: bool = False
    # The other files that have this same function.
    copies: tuple[str, ...] = ()
    # Whether its answer calls for random numbers itself.
    draws: bool = False

    @property
    def files(self) -> tuple[str, ...]:
        return (self.file, *self.copies)

    def is_in(self, module: str, main: str) -> bool:
        """Return whether `module` has it or a copy, while the file `main` runs as `__main__`."""
        return main in self.files if module == "__main__" else module in map(module_name, self.files)

    @property
    def holder(self) -> str:
        """The class of a method, and otherwise ""."""
        return self.name.rpartition(".")[0]

    @property
    def module(self) -> str:
        return module_name(self.file) or "__main__"

    @property
    def has_given_header(self) -> bool:
        """Whether students are given its `def` line."""
        return self.node not in self.answer


def called_name(node: ast.AST) -> str:
    """Return "f" for `f(x)` and for `thing.f(x)`, and "" for a node that is no call."""
    called = getattr(node, "func", None)
    return getattr(called, "attr", None) or getattr(called, "id", "")


def draws(nodes: Sequence[ast.AST], defined: Collection[str]) -> bool:
    """Return whether that code calls a library's random function.

    `defined` are the solution's own functions, classes and parameters, and its methods with a dot in front.
    """
    for call in (each for each in nodes if isinstance(each, ast.Call)):
        *owners, name = ast.unparse(call.func).split(".")
        is_own = owners == ["self"] or (f".{name}" if owners else name) in defined
        if (name in RANDOM_FUNCTIONS and not is_own) or (owners[-1:] == ["random"] and name != "seed"):
            return True
    return False


def written_attributes(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yield "x" for each `self.x = ...`, `self.x[i] += ...` and `self.x.append(...)` among `nodes`."""
    return (node.attr for node in written_nodes(nodes))


def written_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.Attribute]:
    return (chain[-1] for chain in written_chains(nodes) if is_own_attribute(chain[-1]))


def written_chains(nodes: Sequence[ast.AST]) -> Iterator[list[ast.Attribute]]:
    """Yield the attributes in each target that is written, last first: `grad` and `w` for `self.w.grad += ...`."""
    for node in nodes:
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            node, is_stored = getattr(node.value.func, "value", node), True
        chain = []
        while is_stored and isinstance(node, ast.Attribute | ast.Subscript):
            chain += [node] if isinstance(node, ast.Attribute) else []
            node = node.value
        if chain:
            yield chain


def own_attributes(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yield "x" for each `self.x` among `nodes`, whether it is read or written."""
    return (node.attr for node in nodes if isinstance(node, ast.Attribute) and is_own_attribute(node))


def is_own_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"
