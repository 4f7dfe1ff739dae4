"""Skip the rendering of figures. The calls that build them still run, with whatever else they do."""

import os
import sys
from pathlib import Path
from typing import Any

from grader.sandbox.guest.patches import when_imported


def skip_rendering(ipython: Any) -> None:
    ipython.display_formatter.format = lambda *args, **kwargs: ({}, {})
    ipython.display_pub.publish = ipython.display_pub.clear_output = lambda *args, **kwargs: None
    when_imported("matplotlib.figure", _skip_drawing)
    when_imported("matplotlib.pyplot", _skip_showing)
    when_imported("plotly.basedatatypes", lambda plotly: setattr(plotly.BaseFigure, "show", _nothing))
    when_imported("tqdm.notebook", _without_widgets)


def close_all() -> None:
    """As the inline backend does after each cell."""
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def _skip_drawing(module: Any) -> None:
    def savefig(figure: Any, fname: Any, **kwargs: Any) -> None:
        if isinstance(fname, str | os.PathLike):
            Path(fname).write_bytes(b"")

    module.Figure.draw = module.Figure.tight_layout = module.Figure.show = _nothing
    module.Figure.savefig = savefig


def _skip_showing(pyplot: Any) -> None:
    def show(*args: Any, **kwargs: Any) -> None:
        close_all()

    pyplot.show = show
    pyplot.pause = _nothing


def _without_widgets(notebook: Any) -> None:
    plain = sys.modules["tqdm.std"]
    notebook.tqdm = notebook.tqdm_notebook = plain.tqdm
    notebook.trange = notebook.tnrange = plain.trange
