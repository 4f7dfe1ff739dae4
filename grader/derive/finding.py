"""Find the tasks of a marked solution: the functions, methods and variables that students write."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from grader.code.inspection import INVITES_CODE, judged_node
from grader.code.statements import Statement
from grader.derive.tasks import TaskCode

ALWAYS_CALLED = ("__init__", "__call__", "forward", "__len__", "__getitem__", "__iter__")
# Blanks for a name or a folder, which are no exercise.
PERSONAL = re.compile(
    r"^(.*(student|author|collaborator|e_?mail|folder|drive|path|dir).*|(full_?|your_?)?name|.*_?id)$", re.I
)


class TaskFinder:
    """`answers` are the nodes that lie between markers, and `told` is all the text and code that students see."""

    def __init__(
        self,
        statements: Mapping[str, Sequence[Statement]],
        answers: Collection[ast.AST],
        template: Sequence[Statement],
        told: str,
    ) -> None:
        self.statements = statements
        self._answers = answers
        self._template = template
        self.told = told
        self.told_words = set(re.findall(r"\w+", told))

    def tasks(self) -> dict[str, TaskCode]:
        """Return the tasks by id, in the order of the files. If a file defines a name more than once, the last counts."""
        found = {(each.file, each.name): each for path in self.statements for each in self._tasks_in(path)}
        files = Counter(name for _, name in found)
        # Two files may each have a task of one name.
        renamed = [
            replace(each, id=f"{each.file.rpartition('/')[2].partition('.')[0]}.{each.name}")
            if files[each.name] > 1
            else each
            for each in found.values()
        ]
        return {each.id: each for each in renamed}

    def is_finished_in_template(self, task: TaskCode) -> bool:
        """Return whether the template has this definition with no blank. Then the teacher may only have touched it up."""
        own = [each for each in self._template if task.name.partition(".")[0] in each.names.binds]
        nodes = [
            (each, judged_node(each, task.name)) for each in own if not (each.bad_syntax or each.bad_methods)
        ]
        sources = [each.cell.excerpt(node.lineno, node.end_lineno or 0) for each, node in nodes if node]
        return bool(sources) and not any(INVITES_CODE.search(each) for each in sources)

    def _tasks_in(self, path: str) -> Iterator[TaskCode]:
        for statement in self.statements[path]:
            for top in statement.tree:
                yield from self._function_tasks(path, statement, top)
                if not statement.names.defines:
                    yield from self._variable_tasks(path, statement, top)

    def _function_tasks(self, path: str, statement: Statement, top: ast.stmt) -> Iterator[TaskCode]:
        for name, node in _definitions(top):
            answer = [each for each in ast.walk(node) if each in self._answers]
            is_told = all(part in self.told_words or part in ALWAYS_CALLED for part in name.split("."))
            if answer and is_told:
                yield TaskCode(name, name, path, statement, node, answer)

    def _variable_tasks(self, path: str, statement: Statement, top: ast.stmt) -> Iterator[TaskCode]:
        answer = [each for each in ast.walk(top) if each in self._answers]
        changed = statement.names.binds | statement.names.patches
        for name in _assigned(answer):
            if name in changed and self._is_asked_for(name, path):
                yield TaskCode(name, name, path, statement, top, answer, is_variable=True)

    def _is_asked_for(self, name: str, path: str) -> bool:
        """Return whether students are to compute a variable that the solution assigns.

        It may instead be one that the teacher happened to use on the way, or a setting that they changed.
        """
        if PERSONAL.match(name) or name.startswith("_"):
            return False
        assignments = [
            top
            for each in self._template
            for top in each.tree
            if name in each.names.replaces and not each.bad_syntax
        ]
        if assignments:
            return any(_is_placeholder(getattr(each, "value", None)) for each in assignments)
        quoted_or_blank = rf"`{name}`|^[ \t#]*(\w+, *)*{name}(, *\w+)* *= *(#.*|\.\.\..*|None.*|_+.*|<.*)?$"
        return bool(re.search(quoted_or_blank, self.told, re.M)) or self._is_read_by_given_code(name, path)

    def _is_read_by_given_code(self, name: str, path: str) -> bool:
        """Return whether code outside the markers reads the variable after an answer has assigned it."""
        is_answered = False
        for statement in self.statements[path]:
            nodes = list(statement.walk())
            given = (each for each in nodes if isinstance(each, ast.Name) and each not in self._answers)
            if is_answered and name in statement.names.reads_now and any(each.id == name for each in given):
                return True
            if name in statement.names.binds:
                is_answered = name in _assigned([each for each in nodes if each in self._answers])
        return False


def _definitions(top: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    """Yield the function that a statement defines, or each method of its class as "Class.method"."""
    match top:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
            yield name, top
        case ast.ClassDef():
            yield from (
                (f"{top.name}.{each.name}", each) for each in top.body if isinstance(each, ast.FunctionDef)
            )


def _assigned(nodes: Sequence[ast.AST]) -> list[str]:
    """Return the names that `x = ...`, `x, y = ...` and `x["column"] = ...` assign, but not a loop's variable."""
    targets: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            targets += node.targets if isinstance(node, ast.Assign) else [node.target]
    flat = [each for target in targets for each in getattr(target, "elts", [target])]
    return list(dict.fromkeys(re.split(r"\W", ast.unparse(each))[0] for each in flat))


def _is_placeholder(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Tuple | ast.List):
        return all(map(_is_placeholder, value.elts))
    if isinstance(value, ast.Constant):
        return value.value in (None, ..., "", 0)
    return (isinstance(value, ast.Dict) and not value.keys) or (
        isinstance(value, ast.Name) and not value.id.strip("_")
    )
