"""Skip the rendering of figures. The calls that build them still run, with whatever else they do."""

from __future__ import annotations

import sys
from typing import Any

from grader.sandbox.guest.patches import do_nothing, when_imported

BLANK_DPI = 20


def skip_rendering() -> None:
    when_imported("IPython.display", _skip_displaying)
    when_imported("matplotlib.figure", _skip_drawing)
    when_imported("matplotlib.pyplot", _skip_showing)
    when_imported("plotly.basedatatypes", lambda plotly: setattr(plotly.BaseFigure, "show", do_nothing))
    when_imported("tqdm.notebook", _without_widgets)
    # Otherwise it leaves a thread running, and a kernel with threads cannot be forked for each check.
    when_imported("tqdm.std", lambda module: setattr(module.tqdm, "monitor_interval", 0))


def close_all() -> None:
    """As the inline backend does after each cell."""
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def _skip_displaying(module: Any) -> None:
    module.display = module.clear_output = do_nothing


def _skip_drawing(module: Any) -> None:
    real_savefig = module.Figure.savefig

    def savefig(figure: Any, fname: Any, **kwargs: Any) -> None:
        """A blank picture, which the notebook can still read back."""
        real_savefig(figure, fname, format=kwargs.get("format"), dpi=BLANK_DPI)

    module.Figure.draw = module.Figure.tight_layout = module.Figure.show = do_nothing
    module.Figure.savefig = savefig


def _skip_showing(pyplot: Any) -> None:
    def show(*args: Any, **kwargs: Any) -> None:
        close_all()

    pyplot.show = show
    pyplot.pause = do_nothing


def _without_widgets(notebook: Any) -> None:
    plain = sys.modules["tqdm.std"]
    notebook.tqdm = notebook.tqdm_notebook = plain.tqdm
    notebook.trange = notebook.tnrange = plain.trange
