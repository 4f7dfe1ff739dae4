"""Imports in a tester: libraries and the teacher's modules are loaded there, and the student's stay with them."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.compat.guest import rewriting
from grader.compat.guest.tester import TesterEnd


class Imports(MetaPathFinder, Loader):
    """`modules` gives the path and the source of each of the teacher's modules, by name."""

    def __init__(self, end: TesterEnd, modules: dict[str, list[str]], libraries: list[str]) -> None:
        self._end = end
        self._modules = modules
        self._libraries = tuple(libraries)
        self._folder = Path.cwd()
        # What the teacher's code has as its built-in names.
        self.built_in = {**vars(builtins), "__import__": self._import}
        sys.meta_path.insert(0, self)
        sys.path_hooks.insert(0, self._finder_for)
        sys.path_importer_cache.clear()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        is_package = any(other.startswith(f"{name}.") for other in self._modules)
        return ModuleSpec(name, self, is_package=is_package) if is_package or name in self._modules else None

    def exec_module(self, module: ModuleType) -> None:
        path, source = self._modules.get(module.__name__, ("__init__.py", ""))
        vars(module).update(__builtins__=self.built_in, __file__=str(self._folder / path))
        tree = rewriting.rewritten(ast.parse(source, path), is_outside=True)
        exec(compile(tree, path, "exec", dont_inherit=True, optimize=0), vars(module))

    def _finder_for(self, entry: str) -> Any:
        """The folder holds the student's files, so nothing is ever imported from outside the libraries."""
        if os.path.normpath(entry).startswith(self._libraries):
            raise ImportError
        return _NOTHING

    def _import(self, name: str, own: Any = None, local: Any = None, wanted: Any = (), level: int = 0) -> Any:
        full = importlib.util.resolve_name("." * level + name, own["__package__"]) if level else name
        try:
            module = builtins.__import__(name, own, local, wanted, level)
        except ModuleNotFoundError as error:
            if not f"{full}.".startswith(f"{error.name}."):
                raise
        else:
            if not (
                full in self._packages
                and not all(hasattr(module, each) for each in wanted or () if each != "*")
            ):
                return module
        return self._end.apply("importlib", "__import__", full, None, None, tuple(wanted or ()))

    @property
    def _packages(self) -> set[str]:
        """A package of the teacher's may hold modules of the student's too."""
        return {name.rpartition(".")[0] for name in self._modules}


class _FindsNothing:
    def find_spec(self, name: str, target: object = None) -> None:
        return None

    def invalidate_caches(self) -> None:
        pass


_NOTHING = _FindsNothing()
