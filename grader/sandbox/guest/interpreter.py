"""Runs a notebook's statements and the student's own modules, and says where an error arose."""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
import os
import re
import sys
import traceback
import zlib
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from grader.sandbox.guest import gpu_asserts
from grader.sandbox.guest.errors import missing_name, origin_of
from grader.sandbox.guest.missing_imports import MissingImports

CELL_NAME = re.compile(r"<cell (\d+)>")
Rewrite = Callable[[ast.Module], ast.Module]
MOST_FRAMES = MOST_MODULE_ERRORS = 20


class Interpreter(MetaPathFinder):
    """Runs code in `__main__`, and is the import hook for the student's own modules.

    The grader numbers the cells, and a module counts as one cell. `setup["modules"]` gives, by path, the cell
    number and the statements of each module that the student wrote.
    """

    def __init__(self, setup: dict[str, Any]) -> None:
        modules, self._home, self._packages = setup["modules"], setup["folder"], tuple(setup["packages"])
        self._missing = MissingImports(setup["owed_packages"])
        sys.modules["__main__"] = ModuleType("__main__")
        self.namespace: dict[str, Any] = vars(sys.modules["__main__"])
        self._modules = {str(Path(path).resolve()): module for path, module in modules.items()}
        self._cell_of_file: dict[str, int] = {}
        self._module_errors: list[dict[str, Any]] = []
        if self._missing.packages or any(path.endswith(".py") for path in setup["given"]):
            sys.meta_path.insert(0, self)

    def run(self, code: str, cell: int, line: int, rewrite: Rewrite | None) -> object:
        """Run one statement of the notebook. If it is an expression, return its value."""
        name = f"<cell {cell}>"
        # `inspect.getsource` reads from this cache, and so do numba and torch.jit.
        lines = linecache.cache.setdefault(name, (0, None, [], name))[2]  # type: ignore[misc]
        lines.extend(["\n"] * (line - 1 - len(lines)))
        own_lines = code.splitlines(keepends=True)
        lines[line - 1 : line - 1 + len(own_lines)] = own_lines
        return _execute(code, name, line, self.namespace, self._missing.guarded, *filter(None, [rewrite]))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Have the student's own modules imported statement by statement, so that one error costs once."""
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return None
        file = spec.origin
        own = self._modules.get(str(Path(file).resolve()))
        # The notebook may have written the file anew since it was handed in.
        if own is None or zlib.crc32(Path(file).read_bytes()) != own["checksum"]:
            if not os.path.realpath(file).startswith(self._home):
                return None
            vars(spec.loader)["source_to_code"] = self._compile_module
            return spec
        self._cell_of_file[file] = own["cell"]

        def run_past_errors(module: ModuleType) -> None:
            for line, code in own["statements"]:
                try:
                    _execute(code, file, line, vars(module), self._missing.guarded)
                except (Exception, SystemExit) as error:
                    self._module_errors.append(self.describe(error))

        vars(spec.loader)["exec_module"] = run_past_errors
        return spec

    def _compile_module(self, source: bytes, file: str) -> CodeType:
        tree = gpu_asserts.parsed(decode_source(source), file)
        return compile(self._missing.guarded(tree), file, "exec", dont_inherit=True)

    def take_module_errors(self) -> list[dict[str, Any]]:
        errors, self._module_errors = self._module_errors, []
        return errors[:MOST_MODULE_ERRORS]

    def cell_of(self, file: str) -> int | None:
        """Return the number of the cell that code from `file` belongs to, or None if it is not the student's."""
        in_notebook = CELL_NAME.fullmatch(file)
        return int(in_notebook[1]) if in_notebook else self._cell_of_file.get(file)

    def describe(self, error: BaseException) -> dict[str, Any]:
        """Return the error as the fields of a `RaisedError`."""
        places, below = [], []
        for frame, line in traceback.walk_tb(error.__traceback__):
            below.append(frame)
            if (cell := self.cell_of(frame.f_code.co_filename)) is not None:
                places.append([cell, line or 0, frame.f_code.co_name[:100]])
                below = []
        message = self._message_of(error)
        error = self._missing.cause_of(error, missing_name(error, message)) if message else error
        message = self._message_of(error)
        # torch reports a refused allocation as a RuntimeError.
        is_out_of_memory = isinstance(error, MemoryError) or "can't allocate memory" in message
        texts = {
            "kind": "MemoryError" if is_out_of_memory else type(error).__name__,
            "name": missing_name(error, message),
            **origin_of(error, below, self._packages),
        }
        shortened = {field: content[:200] for field, content in texts.items()}
        return {**shortened, "message": message, "frames": places[-MOST_FRAMES:]}

    def _message_of(self, error: BaseException) -> str:
        """Return the error's message without the run's own folder, which has another name each time."""
        try:
            return str(error).replace(self._home, "")[:1000]
        except BaseException:
            return ""


def _execute(code: str, file: str, line: int, namespace: dict[str, Any], *rewrites: Rewrite) -> object:
    # Blank lines give each line its number in the cell.
    tree = gpu_asserts.parsed("\n" * (line - 1) + code, file)
    for rewrite in rewrites:
        tree = rewrite(tree)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        return _evaluate(tree, file, "exec", namespace)
    _evaluate(ast.Module(tree.body[:-1], []), file, "exec", namespace)
    return _evaluate(ast.Expression(last.value), file, "eval", namespace)


def _evaluate(tree: ast.Module | ast.Expression, file: str, mode: str, namespace: dict[str, Any]) -> object:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # `from __future__ import annotations` leaves this name cause_of, and holds for the statements after it.
    if namespace.get("annotations") is __future__.annotations:
        flags |= __future__.annotations.compiler_flag
    code = compile(tree, file, mode, flags, dont_inherit=True)
    # In Jupyter there always is a loop. From Python 3.14, asyncio no longer makes one when it is needed.
    if "asyncio" in code.co_names:
        _event_loop()
    outcome = eval(code, namespace)
    return _event_loop().run_until_complete(outcome) if code.co_flags & inspect.CO_COROUTINE else outcome


def _event_loop() -> Any:
    """Return the thread's loop, so that a task which one statement starts can be awaited by the next."""
    import asyncio

    try:
        return asyncio.get_event_loop()
    except RuntimeError:
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        return loop
