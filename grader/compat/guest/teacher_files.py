"""Run an nbgrader config or Otter's test files, and describe what they made. No student code is in this kernel."""

from __future__ import annotations

import ast
import inspect
import json
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any


def run_teachers_files(kind: str, **arguments: Any) -> dict[str, Any]:
    """Reply with JSON. What JSON cannot hold, such as a class, stands as its name."""
    sys.meta_path.append(_AbsentPackages())
    made = _settings(**arguments) if kind == "config" else _tests(**arguments)
    return {"value": json.dumps(made, default=_as_json)}


class _AbsentPackages:
    """Stands in for a package that the teacher's own code imports, and that only their tool's Python has."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        importer = next(each for each in inspect.stack(0)[1:] if "importlib" not in each.filename)
        is_teachers = not Path(importer.filename).is_absolute() or importer.filename.startswith(
            str(Path.cwd())
        )
        return ModuleSpec(name, self, is_package=True) if is_teachers else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Any:
        from unittest.mock import MagicMock

        class Absent(MagicMock):
            """Can be called and computed with, but never decides how many cases there are, or a number."""

            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                for method in ("__iter__", "__len__", "__bool__", "__int__", "__float__", "__index__"):
                    setattr(self, method, lambda _: _refuse(spec.name))

        return Absent(name=spec.name, __all__=[])

    def exec_module(self, module: Any) -> None:
        pass


def _refuse(package: str) -> None:
    raise ModuleNotFoundError(
        f"No module named {package!r}. List it under `requirements` in assignment.toml."
    )


def _as_json(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        return value.tolist()
    if isinstance(value, (set, os.PathLike)):
        return sorted(value) if isinstance(value, set) else os.fspath(value)
    return {"object": getattr(value, "__name__", type(value).__name__)}


def _tests(sources: dict[str, str]) -> dict[str, Any]:
    """Return each file's test in the OK format, in which a case may also be a function. Or return its error."""
    tests: dict[str, Any] = {}
    for key, source in sources.items():
        names: dict[str, Any] = {}
        try:
            exec(compile(source, f"{key}.py", "exec", dont_inherit=True), names)
        except Exception as error:
            tests[key] = f"{type(error).__name__}: {error}"
            continue
        cases = [
            {
                **vars(each)["otter_case"],
                "function": name,
                "parameters": [*inspect.signature(each).parameters],
            }
            for name, each in names.items()
            if "otter_case" in getattr(each, "__dict__", ())
        ]
        if cases or names.get("OK_FORMAT") is False:
            head = {name: names[name] for name in ("name", "points", "all_or_nothing") if name in names}
            tests[key] = {**head, "suites": [{"cases": cases}]}
        elif isinstance(names.get("test"), dict) or "OK_FORMAT" in names:
            tests[key] = names.get("test", {})
    return tests


def _settings(
    name: str, wanted: dict[str, list[str]], lists: dict[str, list[str]], variables: dict[str, str]
) -> Any:
    """Return the section, name and value of each `wanted` setting, or the error that may have hidden one.

    `wanted` has the sections in which each counts, or none if it counts in any. `lists` are the defaults of those
    that a config can add to. A statement that concerns no wanted setting may fail, as one does that reads a password
    from outside the sandbox.
    """
    from traitlets.config import Config

    os.environ.update(variables)
    names = {"c": (config := Config()), "get_config": lambda: config, "__file__": str(Path(name).absolute())}
    names["load_subconfig"] = lambda other: exec(compile(Path(other).read_bytes(), other, "exec"), names)
    for statement in ast.parse(Path(name).read_bytes(), name).body:
        try:
            exec(compile(ast.Module([statement], []), name, "exec", dont_inherit=True), names)
        except Exception as error:
            if any(_may_set(node, wanted) for node in ast.walk(statement)):
                return f"line {statement.lineno}: {type(error).__name__}: {error}"
    found, sections = [], list(config.items())
    for section, settings in sections:
        for setting, value in settings.items() if isinstance(settings, Config) else ():
            if isinstance(value, Config):
                sections.append((setting, value))
            elif setting in wanted:
                is_lazy = type(value).__name__ == "LazyConfigValue"
                found.append(
                    [section, setting, value.get_value(lists.get(setting, {})) if is_lazy else value]
                )
    return {"folder": str(Path.cwd()), "settings": found}


def _may_set(node: ast.AST, wanted: dict[str, list[str]]) -> bool:
    """Return whether the node names a wanted setting, or hands the whole config to other code."""
    if isinstance(node, ast.Call):
        return "load_subconfig" in ast.unparse(node.func) or "c" in map(ast.unparse, node.args)
    if not (isinstance(node, ast.Attribute) and node.attr in wanted):
        return False
    sections = wanted[node.attr]
    return not (sections and isinstance(node.value, ast.Attribute)) or node.value.attr in sections
