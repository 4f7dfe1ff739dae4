"""What `get_ipython()` returns where the course's Python has no IPython: commands, and the commonest magics."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import runpy
import shlex
import sys
from pathlib import Path
from typing import Any

from grader.sandbox.guest.commands import SHELL_MAGICS, Commands

# Notebooks look for "google.colab" in the shell's `repr` to tell where they run.
COLAB_SHELL = "<google.colab._shell.Shell>"
COMMAND_MAGICS = ("cat", "cp", "ls", "mkdir", "mv", "pip", "rm", "rmdir")
# `$name` or `{expression}`, outside single quotes.
PLACEHOLDER = re.compile(r"""(?<!\$)\$([A-Za-z_][\w.]*)(?=(?:[^']*'[^']*')*[^']*$)|\{([^{}]+)\}""")


class ShellStandIn:
    def __init__(self, namespace: dict[str, Any], commands: Commands) -> None:
        self.user_ns = namespace
        self._commands = commands

    def __repr__(self) -> str:
        return COLAB_SHELL

    def getoutput(self, command: str) -> list[str]:
        return self._commands.run(self._expanded(command, sys._getframe(1).f_locals)).stdout.splitlines()

    system = system_raw = getoutput

    def run_line_magic(self, name: str, line: str) -> None:
        line = self._expanded(line, {}).strip()
        if name == "cd":
            os.chdir(re.sub(r"^-q\s+", "", line).replace("\\ ", " ").strip("'\"") or Path.home())
        elif name in ("env", "set_env") and (setting := re.fullmatch(r"(\w+)[= ]\s*(.*)", line)):
            os.environ[setting[1]] = setting[2]
        elif name == "run":
            script, *arguments = shlex.split(re.sub(r"^(-\w\s+)+", "", line))
            self._run_script(script if Path(script).is_file() else script + ".py", arguments)
        elif name in COMMAND_MAGICS:
            self._commands.run(f"{name} {line}")
        else:
            raise _ipython_is_missing()

    def magic(self, line: str) -> None:
        name, _, arguments = line.lstrip("%").partition(" ")
        self.run_line_magic(name, arguments)

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        __tracebackhide__ = True
        if name in SHELL_MAGICS:
            self._commands.run(body).check_returncode()
        elif name in ("writefile", "file"):
            *options, path = shlex.split(self._expanded(line, {}))
            with Path(path).open("a" if options else "w", encoding="utf-8") as file:
                file.write(body)
            importlib.invalidate_caches()
        else:
            raise _ipython_is_missing()

    def _run_script(self, script: str, arguments: list[str]) -> None:
        own_arguments, sys.argv = sys.argv, [script, *arguments]
        try:
            names = runpy.run_path(script, dict(self.user_ns), "__main__")
        finally:
            sys.argv = own_arguments
        self.user_ns.update({name: value for name, value in names.items() if not name.startswith("__")})

    def _expanded(self, command: str, local_names: Any) -> str:
        """Fill in the `$name` and `{expression}` of a command, as IPython does."""

        def value_of(placeholder: re.Match[str]) -> str:
            with contextlib.suppress(Exception):
                return str(eval(placeholder[1] or placeholder[2], self.user_ns, dict(local_names)))
            return placeholder[0]

        return PLACEHOLDER.sub(value_of, command)


def _ipython_is_missing() -> ModuleNotFoundError:
    """Return the error of an unknown magic. A check that depends on it waits until IPython is installed."""
    return ModuleNotFoundError("No module named 'IPython'", name="IPython")
