"""Read how a notebook builds its networks, and choose the statements that this needs. None of them trains."""

import ast
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from grader.code.index import NameIndex, reachable
from grader.code.plan import Planner
from grader.code.program import SourceFile
from grader.code.statements import Statement, given_statements

START = "_saved_models = __import__('sys').modules['grader.predictions.guest.saved_models'].SavedModels({paths!r})"


@dataclass(frozen=True)
class Recipe:
    """An expression that may give a network, such as `Net(64)` or `model`, at one place in the notebook."""

    name: str
    expression: str
    # The notebook's statement that has it, if any.
    origin: Statement | None


class Recipes:
    """All the recipes of a notebook. `statements` build them in a kernel that holds the weights at `paths`."""

    def __init__(self, source: SourceFile, modules: Iterable[SourceFile], paths: Sequence[str]) -> None:
        nodes = [node for each in (*modules, source) for top in each.statements for node in top.walk()]
        self._calls = _calls_by_function(nodes)
        self._classes = _network_classes(nodes)
        # An optimiser has a state dict too.
        self._variables = _owners(nodes, "parameters", "state_dict") - _owners(nodes, "step")
        self.all: list[Recipe] = []
        # The classes that are called with local variables, which only a run of the whole notebook would give.
        self.unbuilt: set[str] = set()

        sequence, at_end = given_statements(START.format(paths=list(paths))), list[Statement]()
        for position, statement in enumerate(source.statements):
            reads = source.index.reachable(statement.names.reads_now, position)
            own = [
                each for code in self._expressions(statement, reads) for each in self._add(code, statement)
            ]
            (at_end if statement.names.defines else sequence).extend(own)
            sequence += self._without_training(statement)
        classes = [name for name in self._classes if source.index.binds(name)]
        used = _called(nodes) | {_name(base) for node in nodes for base in getattr(node, "bases", ())}
        for code in [*(f"{name}()" for name in classes if name not in used), f"[{', '.join(classes)}]"]:
            at_end += self._add(code, None)
        sequence += at_end

        planner = Planner(NameIndex(sequence))
        needed = {statement for each in self.all for statement in planner.plans(each.name)[0].statements}
        self.statements = [each for each in sequence if each in needed]

    def likely(self, path: str) -> list[list[Recipe]]:
        """Return groups of recipes for a file, the likeliest first.

        These are the networks of the last statement that names it, then those of any statement that saves, and
        then only the classes, which is all that a whole pickled model needs.
        """
        naming = [each.origin for each in self.all if each.origin and _names_file(each.origin, path)]
        saved = [each for each in self.all if each.origin and self._leads_to("save", each.origin)]
        return [[each for each in self.all if each.origin in naming[-1:]], saved, self.all[-1:]]

    def _add(self, expression: str, origin: Statement | None) -> list[Statement]:
        self.all.append(recipe := Recipe(f"_recipe_{len(self.all)}", expression, origin))
        return given_statements(f"@_saved_models.add\ndef {recipe.name}(): return {expression}")

    def _expressions(self, statement: Statement, reads: Iterable[str]) -> Iterator[str]:
        """Yield the networks that a statement reads, and each of its calls that makes one."""
        if statement.names.defines.intersection(self._classes):
            return
        nodes = list(statement.walk())
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        yield from sorted(self._variables.intersection(reads) - local)
        for node in nodes:
            if isinstance(node, ast.Call) and _name(node.func) in self._classes:
                if any(isinstance(each, ast.Name) and each.id in local for each in ast.walk(node)):
                    self.unbuilt.add(_name(node.func))
                else:
                    yield ast.unparse(node)

    def _without_training(self, statement: Statement) -> list[Statement]:
        """Return the statement or, if it trains, one that unbinds what it would have bound."""
        if statement.names.defines or not self._leads_to("backward", statement):
            return [statement]
        names = sorted(statement.names.binds)
        return given_statements(f"{' = '.join(names)} = None; del {', '.join(names)}" if names else "")

    def _leads_to(self, function: str, statement: Statement) -> bool:
        """Return whether the statement calls a function or method of this name, however indirectly."""
        return function in reachable(_called(statement.walk()), lambda name: self._calls.get(name, ()))


def _name(node: ast.expr) -> str:
    """Return "Net" for `Net` and for `models.Net`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _called(nodes: Iterable[ast.AST]) -> set[str]:
    return {_name(node.func) for node in nodes if isinstance(node, ast.Call)}


def _calls_by_function(nodes: Iterable[ast.AST]) -> dict[str, set[str]]:
    return {node.name: _called(ast.walk(node)) for node in nodes if isinstance(node, ast.FunctionDef)}


def _network_classes(nodes: Iterable[ast.AST]) -> list[str]:
    classes = ["Module", "Sequential"]
    for node in (each for each in nodes if isinstance(each, ast.ClassDef)):
        has_forward = any(getattr(member, "name", "") == "forward" for member in node.body)
        if node.name not in classes and (has_forward or any(_name(base) in classes for base in node.bases)):
            classes.append(node.name)
    return classes


def _owners(nodes: Iterable[ast.AST], *methods: str) -> set[str]:
    """Return the names on which one of these methods is used."""
    return {_name(node.value) for node in nodes if isinstance(node, ast.Attribute) and node.attr in methods}


def _names_file(statement: Statement, path: str) -> bool:
    texts = (str(node.value) for node in statement.walk() if isinstance(node, ast.Constant))
    return posixpath.basename(path) in map(posixpath.basename, texts)
