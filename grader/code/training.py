"""Tell by reading which statements train a model, and what has to wait for them. Training is slow without a GPU."""

import ast
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from grader.code.index import NameIndex, reachable
from grader.code.names import Definition
from grader.code.program import imported_modules
from grader.code.skipping import is_stateless
from grader.code.statements import Statement

WITHOUT_NETWORKS = {"numpy", "pandas", "scipy", "sklearn", "skimage", "PIL", *sys.stdlib_module_names}


class Training:
    """Answers for `statements`, which may call the functions of `modules`, the code that they import."""

    def __init__(self, statements: Sequence[Statement], modules: Iterable[Statement] = ()) -> None:
        self._statements = statements
        self._index = NameIndex(statements)
        self._all = [*statements, *modules]
        self._uses_torch = any(each.partition(".")[0] == "torch" for each in imported_modules(self._all))

    def trains(self, statement: Statement) -> bool:
        """Return whether running it leads to torch's `backward`, or to the `fit` of a library's model."""
        calls = reachable(_named_by(statement.tree), lambda name: self._functions.get(name, ()))
        return (self._uses_torch and ".backward" in calls) or (
            ".fit" in calls and ".fit" not in self._functions
        )

    def results_of(self, statement: Statement) -> frozenset[str]:
        """Return the variables that a training statement may change without assigning to them, such as `model`."""
        read = self._data_read_by(statement) if self._uses_torch else set()
        # `trainer.run()` trains the model that `trainer` was made from.
        return frozenset(read | set(filter(self._may_be_network, self._behind(read) & self._data)))

    @cached_property
    def skipped(self) -> set[Statement]:
        """A torch notebook's first training, and every later statement that trains or works on variables."""
        skipped = set[Statement]()
        for each in self._statements if self._uses_torch else ():
            uses_data = skipped and (each.names.binds & self._data or self._data_read_by(each))
            if not _only_defines(each) and (uses_data or self.trains(each)):
                skipped.add(each)
        return skipped

    def can_skip_for(self, name: str) -> bool:
        """Return whether there is training, and `name` is a definition or a setting that owes nothing to it."""
        binds_any_name = any(each.names.reads & {"exec", "globals"} for each in self.skipped)
        if not self.skipped or name in self._data or binds_any_name:
            return False
        used = self._behind([name], ends=self._data)
        return not used & self._touched and not any(map(self._may_be_network, used & self._data))

    @cached_property
    def _functions(self) -> dict[str, list[str]]:
        """For each of the code's own functions, the names in it. A method is listed as ".name"."""
        found: dict[str, list[str]] = defaultdict(list)
        own = set(self._statements)
        for statement in self._all:
            for node in statement.walk():
                if isinstance(node, ast.ClassDef):
                    for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
                        key = node.name if method.name in ("__init__", "__call__") else f".{method.name}"
                        found[key] += _named_by(method.body)
                elif isinstance(node, ast.FunctionDef) and node in statement.tree:
                    for key in [node.name] if statement in own else [node.name, f".{node.name}"]:
                        found[key] += _named_by(node.body)
        return dict(found)

    @cached_property
    def _data(self) -> set[str]:
        """The variables, apart from settings such as `size = 8` and `device`."""
        data = set(self._index.declared_global)
        devices = {_device_in(node) for each in self._statements for node in each.walk()}
        for each in self._statements:
            if not all(map(_is_setting, each.tree)) or each.names.reads_now & data:
                data |= each.names.binds - each.names.defines - devices
        return data - devices

    @cached_property
    def _touched(self) -> set[str]:
        """The names that skipped statements may bind or change. A table of constants is taken to be only read."""
        names = [each.names for each in self.skipped]
        changed = {
            name for each in names for name in each.binds | each.patches | (each.calls_on & self._data)
        }
        read = {name for each in self.skipped for name in self._data_read_by(each)}
        return changed | {name for name in read if not all(map(_is_table, self._binders(name)))}

    def _data_read_by(self, statement: Statement) -> set[str]:
        return self._behind(statement.names.reads, ends=self._data) & self._data

    def _may_be_network(self, name: str) -> bool:
        """Return whether the variable is made with torch, or with a library that may use it."""
        imports = self._index.imports
        packages = {imports[each].partition(".")[0] for each in self._behind([name]) & imports.keys()}
        return not (packages <= WITHOUT_NETWORKS or all(map(_is_table, self._binders(name))))

    def _behind(self, names: Iterable[str], ends: Collection[str] = ()) -> set[str]:
        """Return `names`, and all that the statements which bind them read. `ends` are not followed."""

        def read_for(name: str) -> list[str]:
            makers = [] if name in ends else self._binders(name)
            return [read for each in makers for read in each.names.reads]

        return set(reachable(names, read_for))

    def _binders(self, name: str) -> list[Statement]:
        return [self._statements[position] for position in self._index.binders.get(name, ())]


def _named_by(body: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the names, and as ".name" the attributes, in code that runs now."""
    for top in body:
        for node in () if isinstance(top, Definition) else ast.walk(top):
            if isinstance(node, ast.Name):
                yield node.id
            elif isinstance(node, ast.Attribute):
                yield f".{node.attr}"


def _only_defines(statement: Statement) -> bool:
    return all(isinstance(node, Definition | ast.Import | ast.ImportFrom) for node in statement.tree)


def _device_in(node: ast.AST) -> str:
    """Return the name in `.to(name)` or `device=name`, or else ""."""
    match node:
        case ast.Call(ast.Attribute(attr="to"), [ast.Name(name)]) | ast.keyword("device", ast.Name(name)):
            return name
    return ""


def _is_setting(node: ast.stmt) -> bool:
    match node:
        case ast.Assign(value=ast.Call(func=ast.Attribute(attr=called), args=[])):
            # As `nn.MSELoss()`.
            return called.endswith("Loss")
    return is_stateless(node)


def _is_table(statement: Statement) -> bool:
    """Return whether it assigns a dictionary or a list of settings."""
    match statement.tree:
        case [ast.Assign(value=ast.Dict(values=items) | ast.List(elts=items))]:
            return bool(items) and all(map(is_stateless, items))
    return False
