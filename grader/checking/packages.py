"""The packages that a submission imports, and those among them that this machine owes it."""

import ast
import re
from collections.abc import Iterable, Sequence
from importlib.machinery import PathFinder

from grader.formats.code.statements import Statement
from grader.model.messages import Message, text
from grader.sandbox.host import protection
from grader.sandbox.host.runner import Fault, Run


def imported_modules(statements: Iterable[Statement]) -> list[str]:
    modules = {
        candidate
        for statement in statements
        for name, module in statement.names.imports.items()
        for candidate in (module, f"{module}.{name}", ".".join(module.split(".")[:2]))
    }
    return sorted(module for module in modules if len(module) < 40)[:500]


def blocking_package(causes: Sequence[Fault], run: Run, allowed: Sequence[str]) -> str | None:
    """The allowed package, absent from this machine, that one of `causes` comes down to."""
    # Some packages are imported only for the methods that they add to pandas.
    missed_methods = " ".join(c.error.message for c in causes if c.error and c.error.kind == "AttributeError")
    imports = [
        f for f in run.faults.values() if f.error and f.error.name and f"'{f.error.name}_" in missed_methods
    ]
    return next(
        filter(None, (_absent_package(fault, run.statements, allowed) for fault in (*causes, *imports))), None
    )


def _absent_package(fault: Fault, statements: Sequence[Statement], allowed: Sequence[str]) -> str | None:
    """The kernel's word counts only once it is confirmed here."""
    if fault.error is None or fault.error.kind != "ModuleNotFoundError":
        return None
    package = fault.error.name.partition(".")[0]
    if package not in allowed or PathFinder.find_spec(package, protection.libraries()):
        return None
    for statement in statements:
        if (
            statement.cell.number == fault.place.cell
            and statement.line <= fault.place.line <= statement.last_line
        ):
            for node in (node for top in statement.tree for node in ast.walk(top)):
                if isinstance(node, ast.Import | ast.ImportFrom) and node.lineno == fault.place.line:
                    names = (
                        [node.module or ""]
                        if isinstance(node, ast.ImportFrom)
                        else [a.name for a in node.names]
                    )
                    if any(re.match(rf"{re.escape(package)}(\.|$)", name) for name in names):
                        return package
    return None


def install_advice(package: str) -> Message:
    return text(
        "This needs the package {package}, which is allowed but not installed here. Install it and grade again.",
        package=package,
    )
