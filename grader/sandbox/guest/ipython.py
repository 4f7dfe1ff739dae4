"""Gives a notebook the real IPython: its magics, `display`, and the history in `In`, `Out` and `_`.

Starting the shell takes time, so that waits until something needs it.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import sys
from typing import Any

from grader.sandbox.guest.commands import SHELL_MAGICS, Commands
from grader.sandbox.guest.patches import do_nothing, when_imported
from grader.sandbox.guest.stand_ins import install_module
from grader.sandbox.guest.without_ipython import COLAB_SHELL, ShellStandIn

# They install packages, or choose a version of one.
IDLE_MAGICS = ("conda", "mamba", "micromamba", "uv", "tensorflow_version")
QUIET_SETTINGS = {
    "HistoryManager": {"enabled": False},
    "InteractiveShell": {"display_page": True},
}


class IPythonSession:
    """The notebook's shell: the real IPython, or a stand-in where that is not installed.

    With `keeps_history`, the shell starts at once and is told of every cell.
    """

    def __init__(self, commands: Commands, *, keeps_history: bool) -> None:
        self._commands = commands
        self._shell: Any = None
        vars(builtins).update(get_ipython=self.shell, display=do_nothing)
        self._is_installed = "IPython" in sys.modules or bool(importlib.util.find_spec("IPython"))
        self._keeps_history = keeps_history and self._is_installed
        if self._is_installed:
            when_imported("IPython", self._start)
        else:
            self._shell = ShellStandIn(vars(sys.modules["__main__"]), commands)
            install_module("IPython", get_ipython=self.shell)
            install_module("IPython.display")
        if self._keeps_history:
            self.shell()

    def shell(self) -> Any:
        """Return the shell, and start it if need be. This is the notebook's `get_ipython`."""
        if self._shell is None:
            importlib.import_module("IPython")
        return self._shell

    def start_cell(self, count: int, source: str) -> None:
        if self._keeps_history:
            # This runs the hooks that extensions such as autoreload have before and after a cell.
            self._shell.run_cell("pass")
            history = self._shell.history_manager
            for skipped in range(len(history.input_hist_raw), count):
                history.store_inputs(skipped, "")
            history.store_inputs(count, self._shell.transform_cell(source), source)
            # Versions differ in whether the count goes up before a cell or after it.
            self._shell.execution_count += count - self._shell.displayhook.prompt_count

    def show_value(self, value: object) -> None:
        """Record the value of a cell's last expression."""
        if self._keeps_history:
            self._shell.displayhook(value)
        elif value is not None and not self._is_installed:
            vars(builtins)["_"] = value

    def _start(self, ipython: Any) -> None:
        namespace = vars(sys.modules["__main__"])
        before = dict(namespace)
        self._shell = _shell_without_screen()
        use_commands(self._shell, self._commands)
        if not self._keeps_history:
            # A library has imported IPython, which must not replace the notebook's own `Out` or `_`.
            namespace.clear()
            namespace.update(before)


def use_commands(shell: Any, commands: Commands) -> None:
    """Have a real IPython shell leave out installs, and answer downloads, as `commands` does."""
    from IPython.utils.text import SList

    def system(command: str) -> None:
        shell.user_ns["_exit_code"] = commands.show(shell.var_expand(command, depth=1))

    def getoutput(command: str, split: bool = True, depth: int = 0) -> Any:
        output = commands.run(shell.var_expand(command, depth=depth + 1)).stdout
        return SList(output.splitlines()) if split else output

    def run_script(line: str, cell: str) -> Any:
        return bash(line, commands.prepared(cell))

    shell.system = shell.system_raw = shell.system_piped = system
    shell.getoutput = getoutput
    bash = shell.find_cell_magic("bash")
    for name in SHELL_MAGICS:
        shell.register_magic_function(run_script, "cell", name)
    shell.register_magic_function(system, "line", "shell")
    for name in IDLE_MAGICS:
        shell.register_magic_function(do_nothing, "line", name)
    # IPython's own `open` would not find course files, and its `exit` would end the kernel.
    for name in ("open", "exit", "quit"):
        shell.user_ns.pop(name, None)


def _shell_without_screen() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def __repr__(self) -> str:
            return COLAB_SHELL

        def enable_gui(self, gui: Any = None) -> None:
            """Do nothing: there is no window whose events would need a loop."""

        def enable_matplotlib(self, gui: Any = None) -> tuple[None, str]:
            """Keep the backend that colab.py has chosen."""
            return None, "inline"

    shell: Any = Shell.instance(user_module=sys.modules["__main__"], config=Config(QUIET_SETTINGS))
    # Jupyter sends what is displayed to the browser, and not to standard output.
    shell.display_pub.publish = shell.display_pub.clear_output = do_nothing
    shell.displayhook.write_output_prompt = shell.displayhook.write_format_data = do_nothing
    shell.display_formatter.active_types = ["text/plain"]
    shell.display_formatter.mimebundle_formatter.enabled = False
    return shell
