"""Stand-ins for what a notebook finds in Colab: its modules, its shell, Drive, a GPU and somewhere to draw."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import subprocess
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.sandbox.guest.commands import Commands
from grader.sandbox.guest.gpu import Gpu
from grader.sandbox.guest.gpu_asserts import STAND_IN
from grader.sandbox.guest.patches import do_nothing, redirect, when_imported
from grader.sandbox.guest.paths import CourseFiles, Paths
from grader.sandbox.guest.stand_ins import install_stand_ins

# Notebooks look for "inline" in the backend's name to tell that they run in Jupyter.
BACKEND = "inline_without_screen"
JUPYTER_TABLE_COLUMNS = 20


def stand_in_for_screen() -> None:
    """Tell each library, through its own settings, that there is nowhere to show anything.

    Figures are still built and saved as usual.
    """
    warnings.showwarning = do_nothing
    when_imported("matplotlib", _use_own_backend)
    when_imported("pandas", lambda pandas: pandas.set_option("display.max_columns", JUPYTER_TABLE_COLUMNS))
    when_imported("plotly.io._renderers", lambda module: setattr(module.renderers, "default", None))
    # This thread only redraws a slow bar, and a kernel with threads cannot be forked for each check.
    when_imported("tqdm.std", lambda module: setattr(module.tqdm, "monitor_interval", 0))
    when_imported("tqdm.notebook", _use_text_bars_without_widgets)


def close_figures(*args: Any, **kwargs: Any) -> None:
    """Close all figures, as Jupyter's inline backend does at `plt.show()` and after each cell."""
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def _use_own_backend(matplotlib: Any) -> None:
    """Have matplotlib use Agg, with the inline backend's `show`."""
    agg = importlib.import_module("matplotlib.backends.backend_agg")
    backend = sys.modules[BACKEND] = ModuleType(BACKEND)
    vars(backend).update({name: each for name, each in vars(agg).items() if not name.startswith("__")})
    vars(backend)["show"] = close_figures
    matplotlib.use(f"module://{BACKEND}")


def _use_text_bars_without_widgets(notebook: Any) -> None:
    if not importlib.util.find_spec("ipywidgets"):
        plain = sys.modules["tqdm.std"]
        notebook.tqdm = notebook.tqdm_notebook = plain.tqdm
        notebook.trange = notebook.tnrange = plain.trange


class Colab:
    """Installs all the stand-ins, and holds the objects behind them."""

    def __init__(self, setup: dict[str, Any]) -> None:
        home = Path(setup["folder"])
        self.course_files = CourseFiles(home, setup["files"], setup["downloads"])
        self.paths = Paths(home, self.course_files, setup["real_folders"], setup["given"])
        self.commands = Commands(self.paths, self.course_files)
        self.gpu = vars(builtins)[STAND_IN] = Gpu()
        # Only code that is not confined can reach a real one.
        if setup["confinement"] or not Path("/dev/nvidiactl").exists():
            when_imported("torch", self.gpu.install)
        self.paths.install()
        install_stand_ins(self.paths, self.course_files, self.commands)
        redirect(subprocess.Popen, "__init__", lambda process: process, self.commands.with_course_files)
        redirect(os, "system", self.commands.prepared)
        when_imported("urllib.request", self._answer_urlopen)
        when_imported("requests", self._answer_requests)
        if not setup["in_jupyter"]:
            stand_in_for_screen()

    def take_written(self) -> list[str]:
        """Return and forget the latest files that were written."""
        written = list(self.paths.written)[-100:]
        self.paths.written.clear()
        return written

    def _answer_urlopen(self, module: Any) -> None:
        from email.message import Message

        # A library that was imported ahead of time holds `urlopen` itself already.
        real_open = module.OpenerDirector.open

        def open_url(opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            url = getattr(fullurl, "full_url", fullurl)
            method = "POST" if data else "GET" if isinstance(fullurl, str) else fullurl.get_method()
            if original := self.course_files.linked(url, method):
                headers = Message()
                headers["Content-Length"] = str(original.stat().st_size)
                return module.addinfourl(original.open("rb"), headers, url, 200)
            return real_open(opener, fullurl, data, *args, **kwargs)

        module.OpenerDirector.open = open_url

    def _answer_requests(self, requests: Any) -> None:
        real_send = requests.adapters.HTTPAdapter.send

        def send(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            original = self.course_files.linked(request.url, request.method)
            if original is None:
                return real_send(adapter, request, *args, **kwargs)
            response = requests.Response()
            response.status_code, response.raw, response.encoding = 200, original.open("rb"), "utf-8"
            response.url, response.request = request.url, request
            response.headers["Content-Length"] = str(original.stat().st_size)
            return response

        requests.adapters.HTTPAdapter.send = send
