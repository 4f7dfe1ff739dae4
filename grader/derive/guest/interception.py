"""Bring to the recorder the calls that do not go through a task's own name and module."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from types import FunctionType
from typing import Any


def adopt_modules(names: Collection[str]) -> None:
    """Give src/tools.py its full name `src.tools`, if it was imported as `tools` through `sys.path`."""
    for name in (each for each in names if each not in sys.modules):
        parts = name.split(".")
        for short in (".".join(parts[start:]) for start in range(1, len(parts))):
            file = Path(getattr(sys.modules.get(short), "__file__", None) or "").resolve().as_posix()
            if file.replace("/__init__.py", ".py").endswith(f"/{'/'.join(parts)}.py"):
                sys.modules[name] = sys.modules[short]
                for value in vars(sys.modules[name]).values():
                    if isinstance(value, (type, FunctionType)) and value.__module__ == short:
                        value.__module__ = name


def divert(function: Any, wrap: Callable[[Any], Any]) -> Any:
    """Return `wrap(function)`, and have the function itself call that, for any table that holds it already."""
    if function.__closure__ or hasattr(function, "recorded_as"):
        return wrap(function)
    body = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    for name in ("__kwdefaults__", "__dict__", "__doc__", "__module__", "__qualname__", "__annotations__"):
        setattr(body, name, getattr(function, name))
    wrapper = wrap(body)
    function.__code__, function.__kwdefaults__ = _forward.__code__, {"_wrapper": wrapper}
    function.__dict__ = dict(vars(wrapper))
    return wrapper


def _forward(*args: Any, _wrapper: Any, **kwargs: Any) -> Any:
    return _wrapper(*args, **kwargs)


def run_with_pytest(name: str) -> None:
    """Run one test of the running file, with its fixtures and parameters."""
    pytest, main = importlib.import_module("pytest"), sys.modules["__main__"]

    class RunningFile:
        """Importing the file again would define tasks that nobody watches, and a notebook cannot be imported."""

        def pytest_collectstart(self, collector: Any) -> None:
            if type(collector) is pytest.Module:
                collector.obj = main

    path = Path(vars(main).setdefault("__file__", "notebook_tests.py"))
    if not path.exists():
        path.write_text("")
    options = ["--capture=no", "--tb=no", "--assert=plain", "--confcutdir=.", "--override-ini=addopts="]
    idle = [f"-pno:{plugin}" for plugin in ("cacheprovider", "faulthandler")]
    if pytest.main([f"{path}::{name}", *options, *idle], [RunningFile()]):
        raise AssertionError(f"{name} does not pass under pytest")
