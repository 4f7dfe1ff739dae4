"""Could the statements that a plan skips change what its definition does?

"No" has to be certain, because it spares a failing check a second try on the whole notebook. "Yes" costs
only time.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from grader.code.plan import DECLARES_GLOBAL, Plan
from grader.code.statements import Statement

# Code that can bind or change names which reading it does not show.
INDIRECT = re.compile(
    r"\b(?:exec|globals|locals|vars|setattr|__dict__|builtins|__builtins__|__main__\.|sys\.modules|user_ns)\b"
    r"|(?<!\.)\beval\b|import \*"
    r"|run_(?:line|cell)_magic\('(?!(?:pip|config|cd|ls|writefile|bash)')|\.(?:magic|run_cell)\("
)
# Calling these gives the same whatever ran before, apart from settings, files and random numbers.
PLAIN_PACKAGES = frozenset(
    """__future__ abc bisect cmath collections copy fractions functools heapq itertools math numbers numpy
    operator pandas random re scipy sklearn statistics string torch tqdm typing""".split()  # noqa: SIM905
)
CHANGES_A_SETTING = re.compile(r"set|use_|enable|disable|register|reset|__enter__")
READS_A_FILE = re.compile(
    r"open|load|read(?!y)|fromfile|genfromtxt|memmap|fetch|file|folder|input", re.IGNORECASE
)
STATELESS_DECORATORS = ("staticmethod", "classmethod", "property")


class Skipping:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements

    @cached_property
    def may_bind_any_name(self) -> bool:
        return any(INDIRECT.search(statement.code) for statement in self._statements)

    @cached_property
    def may_seed(self) -> bool:
        return any(re.search(r"seed|set_?(rng_)?state", statement.code) for statement in self._statements)

    def may_rebind(self, name: str) -> bool:
        """Whether anything but a `def` or a `class` may give `name` its value."""
        return (
            self.may_bind_any_name
            or name in self._declared_global
            or any(name in (s.names.binds - s.names.defines) | s.names.patches for s in self._statements)
        )

    def may_matter(self, plan: Plan) -> bool:
        nodes = [node for statement in plan.statements for node in _nodes(statement)]
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        packages = {package for node in nodes for package in _packages(node)}
        reads = set(plan.definition.names.binds)
        for statement in plan.statements:
            reads |= statement.names.scopes.reads_now | statement.names.scopes.reads_later
        return (
            self.may_bind_any_name
            or not all(_is_stateless(top) for statement in plan.statements for top in statement.tree)
            or not packages <= PLAIN_PACKAGES
            or any(READS_A_FILE.search(word) for word in attributes | reads)
            or self._changes_names(plan, reads)
            or self._changes_attributes(attributes)
            or self._changes_settings({*packages, "sys"})
        )

    def _changes_names(self, plan: Plan, reads: set[str]) -> bool:
        imports = {pair for statement in plan.statements for pair in statement.names.imports.items()}
        for statement in set(self._statements) - set(plan.statements):
            names = statement.names
            imported_again = {name for name, module in names.imports.items() if (name, module) in imports}
            if reads & (names.binds - imported_again | names.patches):
                return True
        return bool(reads & self._declared_global)

    def _changes_attributes(self, attributes: set[str]) -> bool:
        """A class, a function or a module may be changed under any other name, and inside any function."""
        harmless_owners = {"self", *self._instances}
        for node in self._nodes:
            is_set = isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
            if is_set and getattr(node, "attr", "") in {*attributes, "__defaults__", "__code__"}:
                if getattr(getattr(node, "value", None), "id", None) not in harmless_owners:
                    return True
            elif is_set and _root(node) in self._classes:
                return True
        return False

    def _changes_settings(self, packages: set[str]) -> bool:
        imported = {
            name: module.partition(".")[0]
            for s in self._statements
            for name, module in s.names.imports.items()
        }
        for node in self._nodes:
            if isinstance(node, ast.Call):
                called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
                if CHANGES_A_SETTING.match(called) and imported.get(_root(node.func)) in packages:
                    return True
            elif isinstance(getattr(node, "ctx", None), ast.Store) and imported.get(_root(node)) in packages:
                return True
        return False

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for statement in self._statements for node in _nodes(statement)]

    @cached_property
    def _declared_global(self) -> set[str]:
        declared = (names for each in self._statements for names in DECLARES_GLOBAL.findall(each.code))
        return set(re.findall(r"\w+", " ".join(declared)))

    @cached_property
    def _classes(self) -> set[str]:
        return {node.name for node in self._nodes if isinstance(node, ast.ClassDef)}

    @cached_property
    def _instances(self) -> set[str]:
        """Names that are only ever bound as `name = SomeClass(...)`."""
        made, others = set[str](), set[str]()
        for statement in self._statements:
            match statement.tree:
                case [ast.Assign(value=ast.Call(func=ast.Name(id=maker)))] if maker in self._classes:
                    made |= statement.names.binds
                case _:
                    others |= statement.names.binds
        return made - others


def _nodes(statement: Statement) -> Iterator[ast.AST]:
    return (node for top in statement.tree for node in ast.walk(top))


def _root(node: ast.AST) -> str:
    """`np` in `np.random.seed(0).x[1]`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def _packages(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [(node.module or "").partition(".")[0]]
    return [alias.name.partition(".")[0] for alias in node.names] if isinstance(node, ast.Import) else []


def _is_stateless(node: ast.AST | None) -> bool:
    """Whether running it makes nothing that a later statement could change."""
    match node:
        case None | ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Constant() | ast.Name():
            return True
        case ast.FunctionDef(args=arguments) | ast.Lambda(args=arguments):
            decorators = getattr(node, "decorator_list", [])
            return all(getattr(each, "id", "") in STATELESS_DECORATORS for each in decorators) and all(
                map(_is_stateless, [*arguments.defaults, *arguments.kw_defaults])
            )
        case ast.ClassDef(body=body, decorator_list=[], keywords=[]):
            return all(map(_is_stateless, body))
        case (
            ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=value) | ast.Expr(value=value)
        ):
            return _is_stateless(value)
        case ast.UnaryOp(operand=operand):
            return _is_stateless(operand)
        case ast.BinOp(left=left, right=right):
            return _is_stateless(left) and _is_stateless(right)
        case ast.Tuple(elts=items):
            return all(map(_is_stateless, items))
    return False
