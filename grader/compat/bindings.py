"""What the names in a teacher's code stand for, and all the code that a test can reach through them."""

import ast
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeGuard

from grader.code.names import Definition

# The libraries whose objects a tester can copy, or use from afar.
FAMILIAR = frozenset(
    {*sys.stdlib_module_names, "numpy", "pandas", "scipy", "sklearn", "torch", "matplotlib", "PIL", "tqdm"}
    | {"pytest", "nose", "otter", "IPython", "dateutil", "pytz"}
)
Modules = Mapping[str, ast.Module]


@dataclass(frozen=True, eq=False)
class Binding:
    """An import, or a function or a class of the teacher's."""

    node: ast.stmt
    # For an import, such as "numpy.testing.assert_equal".
    target: str = ""

    @property
    def library(self) -> str:
        return self.target.partition(".")[0]


Scope = Mapping[str, Binding]


@dataclass
class Reach:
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


def imports_in(tree: ast.AST, modules: Modules) -> dict[str, Binding]:
    """Each has a statement of its own. A star import of a library is under "*library"."""
    found: dict[str, Binding] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                # `import a.b` and `import a.c` both bind `a`.
                earlier = found[name].node if name in found else None
                aliases = [*earlier.names, alias] if is_import(earlier) else [alias]
                found[name] = Binding(ast.Import(aliases), alias.name if alias.asname else name)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            aliases = node.names
            if aliases[0].name == "*" and node.module in modules:
                aliases = [
                    ast.alias(name) for name in scope_of(modules[node.module], {}) if name.isidentifier()
                ]
            for alias in aliases:
                name = f"*{node.module}" if alias.name == "*" else alias.asname or alias.name
                found[name] = Binding(ast.ImportFrom(node.module, [alias], 0), f"{node.module}.{alias.name}")
    return found


def is_import(node: ast.AST | None) -> TypeGuard[ast.Import]:
    return isinstance(node, ast.Import)


def definitions_in(statements: list[ast.stmt]) -> Iterator[tuple[str, Binding]]:
    for node in statements:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)], ast.Lambda()):
                yield name, Binding(node)


def scope_of(module: ast.Module, modules: Modules) -> dict[str, Binding]:
    at_top = ast.Module([node for node in module.body if not isinstance(node, Definition)], [])
    return imports_in(at_top, modules) | dict(definitions_in(module.body))


def split_target(target: str, modules: Modules) -> tuple[str, str]:
    """The teacher's module that `target` lies in, and the name within that module. Either may be empty."""
    module = max((name for name in modules if f"{target}.".startswith(f"{name}.")), key=len, default="")
    return module, target[len(module) + 1 :].partition(".")[0] if module else ""


def reach_of(tree: ast.AST, scope: Scope, modules: Modules) -> Reach:
    """`tree`, the functions of `scope` that it names, and those of the teacher's modules, however indirectly."""
    reach, seen = Reach(), set[ast.AST]()
    pending = [(tree, scope, True)]
    while pending:
        code, outer, is_in_notebook = pending.pop()
        imports = imports_in(code, modules)
        own = {**outer, **imports}
        nodes = list(ast.walk(code))
        bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        reach.nodes += nodes
        reach.targets |= {each.target for each in imports.values() if each.library not in FAMILIAR}
        for name, *attributes in filter(None, map(_path, nodes)):
            binding = own.get(name)
            reach.names |= {name} if is_in_notebook else set()
            if binding is None:
                reach.unbound |= {name} - bound
            elif binding.target:
                reach.targets.add(target := ".".join([binding.target, *attributes]))
                module, member = split_target(target, modules)
                inner = scope_of(modules[module], modules) if member else {}
                if member in inner and inner[member].target:
                    reach.targets.add(inner[member].target)
                elif member in inner and inner[member].node not in seen:
                    seen.add(inner[member].node)
                    pending.append((inner[member].node, inner, False))
            elif binding.node not in seen:
                seen.add(binding.node)
                pending.append((binding.node, outer, is_in_notebook))
    return reach


def _path(node: ast.AST) -> list[str]:
    """["np", "random", "seed"] for `np.random.seed`. Empty for anything but a name and its attributes."""
    if isinstance(node, ast.Attribute):
        return [*path, node.attr] if (path := _path(node.value)) else []
    return [node.id] if isinstance(node, ast.Name) else []
