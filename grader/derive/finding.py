"""Find the tasks of a marked solution: the functions, methods and variables that students write."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from grader.code.index import NameIndex
from grader.code.inspection import INVITES_CODE, judged_node, literal_of
from grader.code.plan import last_change
from grader.code.statements import Statement
from grader.derive.tasks import TaskCode

ALWAYS_CALLED = ("__init__", "__call__", "forward", "__len__", "__getitem__", "__iter__")
# Text that looks like a path, and the libraries' functions that take one.
PATH = re.compile(r"[\w .:~-]*(?:[a-zA-Z:.~][/\\]|^/)[\w .:/\\?=&%-]*")
TAKES_PATH = re.compile(r"\b(os|sys)\.path\b|\b(chdir|listdir|Path|open|read_csv|read_excel|get_ipython)\(")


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
        distinct = _with_copies_joined(found.values())
        files = Counter(each.name for each in distinct)
        # Two files may each have a task of one name.
        renamed = [
            replace(each, id=f"{each.file.rpartition('/')[2].partition('.')[0]}.{each.name}")
            if files[each.name] > 1
            else each
            for each in distinct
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
                yield TaskCode(name, name, path, statement, node, answer, is_choice=_returns_literals(node))

    def _variable_tasks(self, path: str, statement: Statement, top: ast.stmt) -> Iterator[TaskCode]:
        answer = [each for each in ast.walk(top) if each in self._answers]
        changed = statement.names.binds | statement.names.patches
        asked = [name for name in _assigned(answer) if name in changed and self._is_asked_for(name, path)]
        names = [name for name in asked if not self._is_temporary(name, path, statement)]
        if asked and not names:
            names = [self._result_of_loop(path, statement, answer) or asked[-1]]
        for name in names:
            statements = self.statements[path]
            is_last = statements[last_change(statements, name) or 0] is statement
            literal = literal_of(name, top) if is_last else None
            if not (literal and self._is_path(name, literal, path)):
                yield TaskCode(
                    name, name, path, statement, top, answer, is_variable=True, is_choice=bool(literal)
                )

    def _is_temporary(self, name: str, path: str, statement: Statement) -> bool:
        """Return whether only loops give the variable a value, and this one uses it while no code after it does."""
        loops = [node for node in statement.walk() if isinstance(node, ast.For | ast.While)]
        inside = [node for loop in loops for node in ast.walk(loop)]
        is_used = any(
            isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
            for node in inside
        )
        earlier = self.statements[path][: self.statements[path].index(statement)]
        is_carried_in = any(name in each.names.replaces for each in earlier)
        return (
            is_used
            and name in _assigned(inside)
            and not (is_carried_in or self._is_read_after(name, path, statement))
        )

    def _result_of_loop(self, path: str, statement: Statement, answer: Sequence[ast.AST]) -> str | None:
        """Return the first variable that the loop changes from its first answer on, and that given code then reads."""
        start = min(getattr(node, "lineno", statement.last_line) for node in answer)
        changed = statement.changed_names - NameIndex(self.statements[path]).imports.keys()
        nodes = [node for node in statement.walk() if isinstance(node, ast.Name) and node.lineno >= start]
        names = (node.id for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)))
        return next(
            (name for name in names if name in changed and self._is_read_after(name, path, statement)), None
        )

    def _is_read_after(self, name: str, path: str, statement: Statement) -> bool:
        """Return whether code outside the markers reads the value that `statement` leaves in the variable."""
        for later in self.statements[path][self.statements[path].index(statement) + 1 :]:
            given = (
                node for node in later.walk() if isinstance(node, ast.Name) and node not in self._answers
            )
            if name in later.names.reads_now and any(node.id == name for node in given):
                return True
            if name in later.names.binds:
                break
        return False

    def _is_path(self, name: str, literal: ast.expr, path: str) -> bool:
        """Return whether the blank is for a place on the student's own machine, which is no exercise."""
        if not (isinstance(literal, ast.Constant) and isinstance(literal.value, str)):
            return False
        users = (each.code for each in self.statements[path] if re.search(rf"\b{name}\b", each.code))
        return bool(PATH.fullmatch(literal.value)) or any(map(TAKES_PATH.search, users))

    def _is_asked_for(self, name: str, path: str) -> bool:
        """Return whether students are to compute a variable that the solution assigns.

        It may instead be one that the teacher happened to use on the way, or a setting that they changed.
        """
        if name == "_":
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
        binders = (each for each in self.statements[path] if name in each.names.binds)
        answered = (
            each for each in binders if name in _assigned([n for n in each.walk() if n in self._answers])
        )
        return bool(re.search(quoted_or_blank, self.told, re.M)) or any(
            self._is_read_after(name, path, each) for each in answered
        )


def _with_copies_joined(tasks: Collection[TaskCode]) -> list[TaskCode]:
    """Make one task of a function that has the same name and code in several files.

    A module's function is a copy of a notebook's even with other code, as students are told to paste theirs there.
    """
    joined: dict[object, TaskCode] = {}
    in_notebooks: dict[str, object] = {}
    for task in sorted(tasks, key=lambda each: each.module != "__main__"):
        nodes = task.node.body if isinstance(task.node, ast.FunctionDef) else [task.node]
        code = [
            ast.dump(each)
            for each in nodes
            if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        ]
        key: object = task if task.is_variable else (task.name, *code)
        if task.module == "__main__" and not task.is_variable:
            in_notebooks[task.name] = key
        elif not task.is_variable:
            key = in_notebooks.get(task.name, key)
        joined[key] = replace(joined[key], copies=(*joined[key].copies, task.file)) if key in joined else task
    order = [(each.file, each.name) for each in tasks]
    return sorted(joined.values(), key=lambda each: order.index((each.file, each.name)))


def _returns_literals(function: ast.AST) -> bool:
    """Return whether the function only hands back values that are typed into it."""
    nodes = (
        [node for each in function.body for node in ast.walk(each)]
        if isinstance(function, ast.FunctionDef)
        else []
    )
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    is_plain = not any(isinstance(node, ast.Call | ast.For | ast.While | ast.AugAssign) for node in nodes)
    has_parameters = any(isinstance(node, ast.arg) and node.arg != "self" for node in ast.walk(function))
    return bool(nodes) and is_plain and not has_parameters and all(node.id in own for node in names)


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
