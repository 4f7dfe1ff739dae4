"""Read a marked solution: which of its code is given, and which of its names students are told."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from grader.code.index import NameIndex, reachable
from grader.code.solutions import regions, without_regions
from grader.code.statements import Statement, split_statements
from grader.derive.finding import TaskFinder
from grader.derive.tasks import TaskCode, draws, own_attributes, written_attributes, written_chains
from grader.derive.visibility import Visibility
from grader.files.notebooks import Cell

COMMENT_OR_DOCSTRING = re.compile(r"""#.*|(?s:\"{3}.*?\"{3}|'{3}.*?'{3})""")


@dataclass
class Method:
    """The attributes that the methods of this name use, themselves or through the methods that they call."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)


class MarkedSolution:
    """A teacher's solution with markers around its answers.

    `files` are the solution's, `given` the modules that students get, and `template` their blank files.
    """

    def __init__(
        self, files: Mapping[str, Sequence[Cell]], given: Sequence[Cell], template: Sequence[Cell]
    ) -> None:
        self.statements = {path: split_statements(cells) for path, cells in files.items()}
        self._given_statements = split_statements(given)
        self.blank = blank = template or [
            replace(cell, source=without_regions(cell, lambda margin: [f"{margin}pass"]))
            for cells in files.values()
            for cell in cells
        ]
        # All the text and code that students see.
        self.told = "\n".join(cell.source for cell in (*blank, *given))
        self.told_words = set(re.findall(r"\w+", self.told))
        self._prose = "\n".join(
            part
            for cell in (*blank, *given)
            for part in (COMMENT_OR_DOCSTRING.findall(cell.source) if cell.kind == "code" else [cell.source])
        )
        self._answers = {node for each in self._all_statements for node in _between_markers(each)}
        self.finder = TaskFinder(self.statements, self._answers, split_statements(template), self.told)

    def is_answer(self, node: ast.AST) -> bool:
        return node in self._answers

    def holds_answer(self, source: str) -> bool:
        """Return whether a `def`, or a lambda given a name, is one that has code between markers."""
        top = ast.parse(source).body[0]
        return ast.unparse(top.value if isinstance(top, ast.Assign) else top) in self._solved_functions

    @cached_property
    def _solved_functions(self) -> set[str]:
        functions = (node for node in self._nodes if isinstance(node, ast.FunctionDef | ast.Lambda))
        return {ast.unparse(each) for each in functions if not self._answers.isdisjoint(ast.walk(each))}

    @cached_property
    def tasks(self) -> dict[str, TaskCode]:
        return {
            name: replace(each, draws=self.draws(each.answer)) for name, each in self.finder.tasks().items()
        }

    @cached_property
    def visibility(self) -> Visibility:
        files = [*self.statements.values(), self._given_statements]
        return Visibility(files, self._answers, self.tasks, self._prose)

    def draws(self, nodes: Sequence[ast.AST]) -> bool:
        """Return whether that code calls for random numbers itself."""
        return draws(nodes, self._own_names)

    @cached_property
    def _own_names(self) -> set[str]:
        methods = {each for node in self._nodes if isinstance(node, ast.ClassDef) for each in node.body}
        return {
            node.arg if isinstance(node, ast.arg) else "." * (node in methods) + node.name
            for node in self._nodes
            if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.arg)
        }

    @cached_property
    def methods(self) -> dict[str, Method]:
        """The attributes that each method uses. Methods of one name in different classes count as one."""
        direct: dict[str, Method] = {}
        for node in self._nodes:
            if isinstance(node, ast.FunctionDef):
                parts = list(ast.walk(node))
                method = direct.setdefault(node.name, Method())
                method.reads.update(own_attributes(parts))
                method.writes.update(written_attributes(parts))

        def called_by(name: str) -> set[str]:
            return (direct[name].reads & direct.keys()) - {"__init__"}

        methods = {name: Method() for name in direct}
        for name, method in methods.items():
            for called in reachable([name], called_by):
                method.reads |= direct[called].reads
                method.writes |= direct[called].writes
        return methods

    def is_weight(self, path: str, drawn: Sequence[str]) -> bool:
        """Return whether an array that starts constant is a weight, as a bias is, beside those that are `drawn`.

        It is if some method only reads it, and no method writes it that does not write a drawn one too. Each is
        named by the attributes and keys that lead to it, such as "params.b1".
        """
        parts, drawn_parts = set(path.split(".")), {part for each in drawn for part in each.split(".")}
        name, is_only_read = path.partition(".")[0], False
        for node in self._nodes:
            if isinstance(node, ast.FunctionDef) and node.name != "__init__":
                nodes = list(ast.walk(node))
                written = {chain[0].attr for chain in written_chains(nodes)}
                if written & parts and not written & drawn_parts:
                    return False
                is_only_read |= name in own_attributes(nodes) and not written & parts
        return is_only_read

    def private_keys(self, task: TaskCode) -> set[str]:
        """Return the keys of dicts that the teacher made up, and that students are never told."""
        words = {
            each.value
            for each in task.answer
            if isinstance(each, ast.Constant) and isinstance(each.value, str)
        }
        return {word for word in words if word.isidentifier() and word not in self.told_words}

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """For a setting such as `mode`, the words that the solution compares it with and students are told."""
        found: dict[str, dict[str, None]] = {}
        for node in self._nodes:
            if not isinstance(node, ast.Compare):
                continue
            values = (each.value for each in ast.walk(node.comparators[0]) if isinstance(each, ast.Constant))
            words = [each for each in values if isinstance(each, str) and each in self.told_words]
            names = re.findall(r"\w+", ast.unparse(node.left))
            if names and words:
                found.setdefault(names[-1], {}).update(dict.fromkeys(words))
        return {name: list(words) for name, words in found.items()}

    def defined_in(self, path: str) -> tuple[str, ...]:
        """Return the names of the functions and classes that a file defines."""
        return tuple(sorted(NameIndex(self.statements[path]).definitions))

    def family_of(self, task: TaskCode) -> set[str]:
        """Return the class of a method, and those that it derives from."""
        return self.visibility.ancestors(task.holder)

    def is_torch_module(self, task: TaskCode) -> bool:
        return any(name.endswith(("nn.Module", "nn.Sequential")) for name in self.family_of(task))

    def freedoms(self, task: TaskCode) -> list[str]:
        """Return the differences that this task's code leaves open: the sign of an eigenvector, the order of a set."""
        is_method = "." in task.name
        code = ast.unparse(ast.Module(task.statement.tree, []) if is_method else task.node)
        allowed = []
        if re.search(r"\b(svds?|eigh?s?|PCA)\(", code):
            allowed.append("other_signs")
        if re.search(r"\bset\(", code) and "sort" not in code:
            allowed.append("other_order")
        return allowed

    def given_function(self, name: str) -> ast.FunctionDef | None:
        functions = (node for each in (*self._all_statements, *self._given_statements) for node in each.tree)
        return next(
            (each for each in functions if isinstance(each, ast.FunctionDef) and each.name == name), None
        )

    @property
    def _all_statements(self) -> list[Statement]:
        return [statement for statements in self.statements.values() for statement in statements]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        statements = (*self._all_statements, *self._given_statements)
        return [node for each in statements for node in each.walk()]


def is_hidden_test(statement: Statement) -> bool:
    """Return whether some of it lies in a marked region that students neither get nor write."""
    hidden = (region for region in regions(statement.cell) if not region.is_solution)
    return any(region.begin < statement.last_line and statement.line <= region.end for region in hidden)


def _between_markers(statement: Statement) -> Iterator[ast.AST]:
    spans = [region for region in regions(statement.cell) if region.is_solution]
    for node in statement.walk() if spans else ():
        if any(region.begin + 1 < getattr(node, "lineno", 0) <= region.end for region in spans):
            yield node
