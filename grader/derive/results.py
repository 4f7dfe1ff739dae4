"""Decide which later parts of a task's tuple are compared, by what given code does with them and where they go."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from grader.code.statements import Statement
from grader.derive.tasks import Privacy, TaskCode, called_name

# Given code either looks into a value, or passes it to a function that is no task, such as `print`.
Use = Literal["inspected", "passed"]
PACKS = (ast.Tuple, ast.List, ast.Dict, ast.keyword, ast.Starred)


class GivenUses:
    """Reads what given code does with the results of tasks. `files` has the statements of each file."""

    def __init__(
        self, files: Sequence[Sequence[Statement]], answers: Collection[ast.AST], tasks: Collection[TaskCode]
    ) -> None:
        self._answers = answers
        self._task_names = {each.name.rpartition(".")[2] for each in tasks if not each.is_variable}
        nodes = [node for file in files for each in file for node in each.walk()]
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        # By the name that is called: each use, with its place in the result. None stands for every place.
        self._uses: dict[str, set[tuple[int | None, Use]]] = defaultdict(set)
        for file in files:
            for number, statement in enumerate(file):
                for call in statement.walk():
                    if called_name(call) in self._task_names and call not in answers:
                        self._uses[called_name(call)].update(self._of_result(call, file[number:]))

    def inspected(self, task: TaskCode) -> set[int]:
        uses = self._uses[task.name.rpartition(".")[2]]
        return {place for place, use in uses if use == "inspected" and place is not None}

    def privacy(self, task: TaskCode, place: int, facts: Collection[str]) -> Privacy:
        """Decide on one part, from the `facts` that the recorder saw of it.

        Given code       Handed to a task, and a bundle           One of the two    Neither
        looks into it    compared                                 compared          compared
        passes it on     unsure                                   compared          compared
        ignores it       private if it holds an input, or unsure  unsure            compared
        """
        if place in self.inspected(task) or "goes with first" in facts:
            return "compared"
        signs = ("handed" in facts) + ("bundle" in facts)
        if any(each in (place, None) for each, _ in self._uses[task.name.rpartition(".")[2]]):
            return "unsure" if signs == 2 else "compared"
        if signs == 2 and "holds input" in facts:
            return "private"
        return "unsure" if signs else "compared"

    def _of_result(self, node: ast.AST, onward: Sequence[Statement]) -> Iterator[tuple[int | None, Use]]:
        """Yield the uses of the parts of a whole result. `onward` are its statement and those that follow."""
        match self._parents.get(node):
            case ast.Assign(targets=[ast.Tuple(elts=targets) | ast.List(elts=targets)]):
                for place, target in enumerate(targets):
                    yield from ((place, use) for use in self._of_target(target, onward))
            case ast.Assign(targets=[ast.Name() as name]) if isinstance(node, ast.Call):
                for each in self._readers(name, onward):
                    yield from self._of_result(each, onward)
            case ast.Subscript(slice=ast.Constant(value=int(place))) as part:
                parent = self._parents.get(part)
                uses = self._of_target(parent.targets[0], onward) if isinstance(parent, ast.Assign) else ()
                yield from ((place, use) for use in (*uses, *self._of_part(part)))
            case _:
                yield from ((None, "passed") for _ in self._of_part(node))

    def _of_target(self, target: ast.AST, onward: Sequence[Statement]) -> Iterator[Use]:
        if isinstance(target, ast.Tuple | ast.List):
            yield "inspected"
        elif isinstance(target, ast.Name):
            for each in self._readers(target, onward):
                yield from self._of_part(each)

    def _of_part(self, node: ast.AST) -> Iterator[Use]:
        """Yield nothing if the value is only handed to a task, packed, stored or returned."""
        parent = self._parents.get(node)
        while isinstance(parent, PACKS):
            node, parent = parent, self._parents.get(parent)
        if isinstance(parent, ast.Call) and node is not parent.func:
            if called_name(parent) not in (*self._task_names, "append"):
                yield "passed"
        elif isinstance(parent, ast.Assign):
            if isinstance(parent.targets[0], ast.Tuple) and not isinstance(node, PACKS):
                yield "inspected"
        elif not isinstance(parent, ast.Return | ast.Yield | ast.Lambda | ast.Expr):
            yield "inspected"

    def _readers(self, name: ast.Name, onward: Sequence[Statement]) -> Iterator[ast.Name]:
        """Yield where given code reads a variable: in its function, or else until a statement replaces it."""
        scope: ast.AST | None = name
        while scope and not isinstance(scope, ast.FunctionDef):
            scope = self._parents.get(scope)
        nodes = list(ast.walk(scope) if scope else onward[0].walk())
        for statement in () if scope else onward[1:]:
            nodes += statement.walk() if name.id in statement.names.reads_now else ()
            if name.id in statement.names.replaces:
                break
        for node in nodes:
            is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
            if isinstance(node, ast.Name) and is_read and node.id == name.id and node not in self._answers:
                yield node
