"""Find all that a piece of the teacher's code can use, through the notebook's functions and the teacher's modules."""

import ast
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from grader.code.imports import Import, imports_under
from grader.code.index import reachable
from grader.code.names import ANY_NAME, Definition

# Well-known libraries. Importing one does nothing of note, and a tester can copy their objects or use them remotely.
FAMILIAR = frozenset(
    {*sys.stdlib_module_names, "numpy", "pandas", "scipy", "sklearn", "torch", "matplotlib", "PIL", "tqdm"}
    | {"pytest", "nose", "otter", "IPython", "dateutil", "pytz"}
)
# The teacher's own modules, by their dotted names.
Modules = Mapping[str, ast.Module]


@dataclass(frozen=True, eq=False)
class Binding:
    """The statement that binds a name: an import, or a function or a class of the teacher's."""

    node: ast.stmt
    # What an import stands for, such as "numpy.testing.assert_equal". Empty for a function or a class.
    target: str = ""

    @property
    def library(self) -> str:
        return self.target.partition(".")[0]


Bindings = Mapping[str, Binding]


@dataclass
class Reach:
    """What some code uses, itself or through the functions that it names."""

    nodes: list[ast.AST] = field(default_factory=list)
    # What it uses of modules, such as "numpy.random.seed".
    targets: set[str] = field(default_factory=set)
    # The notebook's names that it uses.
    names: set[str] = field(default_factory=set)
    # Bare names that nothing in reach binds, such as "len".
    unbound: set[str] = field(default_factory=set)

    @property
    def attributes(self) -> set[str]:
        return {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}

    @property
    def strings(self) -> set[str]:
        return {
            node.value
            for node in self.nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }


def reach_of(tree: ast.AST, scope: Bindings, modules: Modules) -> Reach:
    """Return what `tree` uses, following the functions of `scope` and of `modules` that it names."""
    reach = Reach()

    def visit(located: tuple[ast.AST, str]) -> Iterator[tuple[ast.AST, str]]:
        """Add one piece of code to `reach`, and yield the definitions that it names. The notebook is module ""."""
        code, home = located
        imports = imports_in(code, modules)
        visible = {**(scope_of(modules[home], modules) if home else scope), **imports}
        nodes = list(ast.walk(code))
        local = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        reach.nodes += nodes
        reach.targets |= {each.target for each in imports.values() if each.library not in FAMILIAR}
        for name, *attributes in filter(None, map(_dotted_path, nodes)):
            if not home:
                reach.names.add(name)
            binding = visible.get(name)
            if binding is None:
                reach.unbound |= {name} - local
            elif not binding.target:
                yield binding.node, home
            else:
                target = ".".join([binding.target, *attributes])
                reach.targets.add(target)
                module, member = split_target(target, modules)
                inner = scope_of(modules[module], modules).get(member) if member else None
                if inner and inner.target:
                    reach.targets.add(inner.target)
                elif inner:
                    yield inner.node, module

    reachable([(tree, "")], visit)
    return reach


def scope_of(module: ast.Module, modules: Modules) -> dict[str, Binding]:
    """Return the imports, functions and classes at the top level of `module`."""
    outside_definitions = ast.Module([node for node in module.body if not isinstance(node, Definition)], [])
    return imports_in(outside_definitions, modules) | dict(definitions_in(module.body))


def imports_in(tree: ast.AST, modules: Modules) -> dict[str, Binding]:
    """Return the names that absolute imports bind anywhere in `tree`, each with a statement of its own.

    A star import of one of `modules` is spelled out. That of a library is listed as "*library".
    """
    found: dict[str, Binding] = {}
    for written in imports_under(tree):
        for imported in () if written.level else _without_star(written, modules):
            name = ANY_NAME + imported.module if imported.member == ANY_NAME else imported.name
            binding = Binding(imported.as_statement(), imported.target)
            found[name] = joined_imports(found[name], binding) if name in found else binding
    return found


def joined_imports(earlier: Binding, later: Binding) -> Binding:
    """Return `later`, with `earlier` kept if both are plain imports: `import a.b` and `import a.c` both bind `a`."""
    if isinstance(earlier.node, ast.Import) and isinstance(later.node, ast.Import):
        return Binding(ast.Import([*earlier.node.names, *later.node.names]), later.target)
    return later


def definitions_in(statements: list[ast.stmt]) -> Iterator[tuple[str, Binding]]:
    """Yield each `def`, `class` and named lambda among `statements`, with its name."""
    for node in statements:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)], ast.Lambda()):
                yield name, Binding(node)


def split_target(target: str, modules: Modules) -> tuple[str, str]:
    """Return the teacher's module that `target` lies in, and the name within that module. Either may be empty."""
    module = max((name for name in modules if f"{target}.".startswith(f"{name}.")), key=len, default="")
    return module, target[len(module) + 1 :].partition(".")[0] if module else ""


def _without_star(imported: Import, modules: Modules) -> list[Import]:
    if imported.member != ANY_NAME or imported.module not in modules:
        return [imported]
    return [
        Import(imported.module, name)
        for name in scope_of(modules[imported.module], {})
        if name.isidentifier()
    ]


def _dotted_path(node: ast.AST) -> list[str]:
    """Return ["np", "random", "seed"] for `np.random.seed`, and [] for anything but a name and its attributes."""
    if isinstance(node, ast.Attribute):
        return [*path, node.attr] if (path := _dotted_path(node.value)) else []
    return [node.id] if isinstance(node, ast.Name) else []
