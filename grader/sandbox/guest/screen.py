"""Stands in for the screen that a kernel lacks. Figures are built and saved as usual, and shown to nobody."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import warnings
from types import ModuleType
from typing import Any

from grader.sandbox.guest.patches import do_nothing, when_imported

# Notebooks look for "inline" in the backend's name to tell that they run in Jupyter.
BACKEND = "inline_without_screen"
JUPYTER_TABLE_COLUMNS = 20


def install() -> None:
    """Tell each library, through its own settings, that there is nowhere to show anything."""
    warnings.showwarning = do_nothing
    when_imported("matplotlib", _use_own_backend)
    when_imported("pandas", lambda pandas: pandas.set_option("display.max_columns", JUPYTER_TABLE_COLUMNS))
    when_imported("plotly.io._renderers", lambda module: setattr(module.renderers, "default", None))
    # This thread only redraws a slow bar, and a kernel with threads cannot be forked for each check.
    when_imported("tqdm.std", lambda module: setattr(module.tqdm, "monitor_interval", 0))
    when_imported("tqdm.notebook", _use_text_bars_without_widgets)


def close_figures(*args: Any, **kwargs: Any) -> None:
    """Jupyter's inline backend does this at `plt.show()`, and after each cell."""
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def _use_own_backend(matplotlib: Any) -> None:
    """Agg, with the inline backend's `show`."""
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
