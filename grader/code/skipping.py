"""Tell whether the statements that a plan skips could change what its definition does.

"No" has to be certain, because it spares a failing check a second try on the whole notebook. "Yes" costs
only time.
"""

import ast
import re
from collections.abc import Sequence
from functools import cached_property

from grader.code.imports import imports_of
from grader.code.index import NameIndex, words_after_global
from grader.code.plan import Plan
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
    """Answers for one file, given all its statements."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self._index = NameIndex(statements)

    @cached_property
    def may_bind_any_name(self) -> bool:
        return any(INDIRECT.search(statement.code) for statement in self._statements)

    @cached_property
    def may_seed(self) -> bool:
        return any(re.search(r"seed|set_?(rng_)?state", statement.code) for statement in self._statements)

    def may_rebind(self, name: str) -> bool:
        """Return whether anything but a `def` or a `class` may give `name` its value."""
        return (
            self.may_bind_any_name
            or name in self._declared_global
            or any(name in (s.names.binds - s.names.defines) | s.names.patches for s in self._statements)
        )

    def may_matter(self, plan: Plan) -> bool:
        """Return whether the definition might behave differently after the whole notebook than after its plan."""
        nodes = [node for statement in plan.statements for node in statement.walk()]
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        packages = {imported.package for node in nodes for imported in imports_of(node)}
        reads = plan.definition.names.binds | NameIndex(plan.statements).read
        return (
            self.may_bind_any_name
            or not all(is_stateless(top) for statement in plan.statements for top in statement.tree)
            or not packages <= PLAIN_PACKAGES
            or any(READS_A_FILE.search(word) for word in attributes | reads)
            or self._changes_names(plan, reads)
            or self._changes_attributes(attributes)
            or self._changes_settings({*packages, "sys"})
        )

    def _changes_names(self, plan: Plan, reads: set[str]) -> bool:
        """Return whether a skipped statement, or any function, binds or patches one of `reads`."""
        imports = {pair for statement in plan.statements for pair in statement.names.imports.items()}
        for statement in set(self._statements) - set(plan.statements):
            names = statement.names
            imported_again = {name for name, module in names.imports.items() if (name, module) in imports}
            if reads & (names.binds - imported_again | names.patches):
                return True
        return bool(reads & self._declared_global)

    def _changes_attributes(self, attributes: set[str]) -> bool:
        """Return whether any code sets one of `attributes`, or anything on one of the notebook's classes.

        A class, a function or a module may be changed under any other name, and inside any function.
        """
        harmless_owners = {"self", *self._instances}
        for node in self._nodes:
            if not isinstance(node, ast.Attribute) or isinstance(node.ctx, ast.Load):
                continue
            if node.attr in {*attributes, "__defaults__", "__code__"}:
                if getattr(node.value, "id", None) not in harmless_owners:
                    return True
            elif _root(node) in self._classes:
                return True
        return False

    def _changes_settings(self, packages: set[str]) -> bool:
        """Return whether any code changes a setting of one of `packages`, as `np.seterr(...)` does."""
        imported = {name: module.partition(".")[0] for name, module in self._index.imports.items()}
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
        return [node for statement in self._statements for node in statement.walk()]

    @cached_property
    def _declared_global(self) -> set[str]:
        return {name for statement in self._statements for name in words_after_global(statement)}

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


def _root(node: ast.AST) -> str:
    """Return "np" for `np.random.seed(0).x[1]`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def is_device(node: ast.AST | None) -> bool:
    """Return whether it is `torch.device(...)`, or a choice such as `"cuda" if ... else "cpu"`."""
    match node:
        case ast.IfExp(body=first) | ast.Call(func=ast.Attribute(attr="device"), args=[first]):
            return is_device(first) or isinstance(first, ast.Name)
    return isinstance(node, ast.Constant) and str(node.value).startswith(("cpu", "cuda", "mps"))


def is_stateless(node: ast.AST | None) -> bool:
    """Return whether running the node makes nothing that a later statement could change."""
    match node:
        case None | ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Constant() | ast.Name():
            return True
        case ast.FunctionDef(args=arguments) | ast.Lambda(args=arguments):
            decorators = getattr(node, "decorator_list", [])
            return all(getattr(each, "id", "") in STATELESS_DECORATORS for each in decorators) and all(
                map(is_stateless, [*arguments.defaults, *arguments.kw_defaults])
            )
        case ast.ClassDef(body=body, decorator_list=[], keywords=[]):
            return all(map(is_stateless, body))
        case (
            ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=value) | ast.Expr(value=value)
        ):
            return is_stateless(value)
        case ast.UnaryOp(operand=operand):
            return is_stateless(operand)
        case ast.BinOp(left=left, right=right):
            return is_stateless(left) and is_stateless(right)
        case ast.Tuple(elts=items):
            return all(map(is_stateless, items))
    return is_device(node)
