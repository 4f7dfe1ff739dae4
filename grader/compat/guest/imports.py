"""Handle imports in a tester: libraries and the teacher's modules load there, and the student's in their kernel."""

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
from grader.compat.guest.tester import TesterEndpoint


class TesterImports(MetaPathFinder, Loader):
    """Loads the teacher's modules. `modules` gives the path and the source of each, by name."""

    def __init__(self, end: TesterEndpoint, modules: dict[str, list[str]], libraries: list[str]) -> None:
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
        """Hide every folder but the libraries' from imports, since the working folder holds the student's files."""
        if os.path.normpath(entry).startswith(self._libraries):
            raise ImportError
        return _NOTHING

    def _import(self, name: str, own: Any = None, local: Any = None, wanted: Any = (), level: int = 0) -> Any:
        """Stand in for `__import__`. What cannot be found here is imported in the student's kernel."""
        full = importlib.util.resolve_name("." * level + name, own["__package__"]) if level else name
        try:
            module = builtins.__import__(name, own, local, wanted, level)
        except ModuleNotFoundError as error:
            if not f"{full}.".startswith(f"{error.name}."):
                raise
        else:
            names = (each for each in wanted or () if each != "*")
            if full not in self._packages or all(hasattr(module, each) for each in names):
                return module
        return self._end.apply("importlib", "__import__", full, None, None, tuple(wanted or ()))

    @property
    def _packages(self) -> set[str]:
        """The teacher's packages. They may hold modules of the student's too."""
        return {name.rpartition(".")[0] for name in self._modules}


class _FindsNothing:
    def find_spec(self, name: str, target: object = None) -> None:
        return None

    def invalidate_caches(self) -> None:
        pass


_NOTHING = _FindsNothing()
