"""One task, and what can be told from reading its code."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from grader.code.program import module_name
from grader.code.statements import Statement
from grader.derive.checks.cases import Path
from grader.derive.guest.replay import DRAWS

CACHE = re.compile(r"cache|ctx|memo|saved")
# What is learnt, or a gradient: worth judging wherever the task names it.
RESULT_ATTRIBUTE = re.compile(
    r"^d(_\w+|[A-Z]\w*|[wbxz]\d?|gamma|beta)$|^[wWb]\d?$|grad|weight|bias|coef|theta|param|[a-z]_$"
)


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

    @property
    def files(self) -> tuple[str, ...]:
        return (self.file, *self.copies)

    def is_in(self, module: str, main: str) -> bool:
        """Return whether `module` has it or a copy, while the file `main` runs as `__main__`."""
        return main in self.files if module == "__main__" else module in map(module_name, self.files)

    @property
    def module(self) -> str:
        return module_name(self.file) or "__main__"

    @property
    def has_given_header(self) -> bool:
        """Whether students are given its `def` line."""
        return self.node not in self.answer

    @cached_property
    def draws(self) -> bool:
        return draws(self.answer)

    @cached_property
    def caches(self) -> list[Path]:
        """The parts of its result that are called a cache, or that are bundled as in `return out, (x, w)`."""
        results = (each.value for each in ast.walk(self.node) if isinstance(each, ast.Return))
        found = (
            (index,)
            for result in results
            for index, part in enumerate(result.elts if isinstance(result, ast.Tuple) else ())
            if CACHE.search(getattr(part, "id", ""))
            or (index and "forward" in self.name and isinstance(part, ast.Tuple | ast.Dict | ast.List))
        )
        return list(dict.fromkeys(found))


def draws(nodes: Sequence[ast.AST]) -> bool:
    """Return whether that code calls for random numbers itself."""
    called = (each.func for each in nodes if isinstance(each, ast.Call))
    names = (getattr(each, "attr", None) or getattr(each, "id", "") for each in called)
    return any(DRAWS.search(name) or name in ("train_test_split", "Dropout") for name in names)


def written_attributes(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yield "x" for each `self.x = ...`, `self.x[i] += ...` and `self.x.append(...)` among `nodes`."""
    for node in nodes:
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            node, is_stored = getattr(node.value.func, "value", node), True
        while is_stored and isinstance(node, ast.Attribute | ast.Subscript):
            if isinstance(node, ast.Attribute) and is_own_attribute(node):
                yield node.attr
            node = node.value


def own_attributes(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yield "x" for each `self.x` among `nodes`, whether it is read or written."""
    return (node.attr for node in nodes if isinstance(node, ast.Attribute) and is_own_attribute(node))


def is_own_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"
