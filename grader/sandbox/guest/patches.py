"""Change a library once it is imported, without importing it."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], None]


class _PatchingFinder(MetaPathFinder):
    def __init__(self) -> None:
        self.waiting: dict[str, list[Patch]] = defaultdict(list)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                for patch in self.waiting.pop(name, ()):
                    patch(module)

            vars(spec.loader)["exec_module"] = load_and_patch
        return spec


_finder = _PatchingFinder()


def do_nothing(*args: Any, **kwargs: Any) -> None:
    return None


def when_imported(name: str, patch: Patch) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.waiting[name].append(patch)
