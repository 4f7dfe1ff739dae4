"""Ways to patch a library: once it is imported, and so that its functions see other paths."""

from __future__ import annotations

import functools
import glob
import os
import pathlib
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], None]
PATH_KEYWORDS = ("path", "database")
# In some versions of Python, pathlib and glob keep their own references to the functions of `os`.
HOLDERS = [
    vars(module)[name]
    for module, name in ((pathlib, "_NormalAccessor"), (glob, "_Globber"), (glob, "_StringGlobber"))
    if name in vars(module)
]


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
    """Call `patch` with module `name`: at once if it is loaded, or else as soon as something imports it."""
    if name in sys.modules:
        patch(sys.modules[name])
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.waiting[name].append(patch)


def redirect(owner: Any, name: str, *places: Callable[[Any], Any]) -> None:
    """Make `owner.name` pass its leading arguments through `places`, as in `redirect(os, "stat", find)`."""
    real = getattr(owner, name, None)
    # Not every system has every function.
    if real is None:
        return

    @functools.wraps(real)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if any(key.endswith("dir_fd") and value is not None for key, value in kwargs.items()):
            return real(*args, **kwargs)
        if not args:
            kwargs = {key: places[0](each) if key in PATH_KEYWORDS else each for key, each in kwargs.items()}
        return real(*(place(arg) for place, arg in zip(places, args)), *args[len(places) :], **kwargs)

    replace(owner, name, redirected)


def replace(owner: Any, name: str, redirected: Callable[..., Any]) -> None:
    """Set `owner.name`, and update what the standard library remembers of the old function."""
    real = getattr(owner, name)
    setattr(owner, name, redirected)
    for holder in HOLDERS:
        if getattr(holder, name, None) is real:
            setattr(holder, name, staticmethod(redirected))
    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if real in supporting:
            supporting.add(redirected)
