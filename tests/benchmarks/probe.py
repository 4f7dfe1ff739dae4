"""Runs inside a kernel for jupyter_parity.py, and appends a digest of its variables and files to a log."""

import hashlib
import json
import numbers
import re
import sys
from pathlib import Path

IPYTHONS_OWN = re.compile(r"_.*|In|Out|get_ipython|exit|quit|open")
MOST_ITEMS, MOST_LEVELS = 2000, 4


def content_of(value, level=0):
    """Plain data as it is, a model by what it has learnt, and any other object by its class."""
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if level > MOST_LEVELS:
        return kind.__name__
    if value is None or isinstance(value, (numbers.Number, str, bytes, range)):
        return repr(value) if not isinstance(value, int) else hex(value)
    if library == "pandas" and kind.__name__ in ("DataFrame", "Series"):
        return value.shape, value.head(MOST_ITEMS).astype(str).to_csv()
    if library == "numpy" and kind.__name__ == "ndarray":
        items = value.ravel()[:: 1 + value.size // MOST_ITEMS].tolist()
        return value.shape, str(value.dtype), content_of(items, level + 1)
    if isinstance(value, dict):
        return content_of(list(value.items()), level)
    if isinstance(value, (list, tuple, set, frozenset)):
        return len(value), [content_of(item, level + 1) for item in list(value)[:MOST_ITEMS]]
    if library == "sklearn" and hasattr(value, "fit"):
        return content_of({name: each for name, each in vars(value).items() if name[-1] == "_"}, level + 1)
    if library == "matplotlib" and hasattr(value, "get_lines"):
        return len(value.get_children()), content_of(
            [line.get_xydata() for line in value.get_lines()], level + 1
        )
    if hasattr(kind, "run_cell_magic"):
        return "a shell"
    return str(value) if library == "sympy" else kind.__name__


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def write_state(cell, log):
    state = {}
    for name, value in list(vars(sys.modules["__main__"]).items()):
        if not IPYTHONS_OWN.fullmatch(name):
            state[name] = digest(ascii(content_of(value)).encode())
    for path in log.parent.iterdir():
        if path.is_file() and not path.name.startswith("."):
            state[f"the file {path.name}"] = digest(path.read_bytes()) if path.suffix != ".ipynb" else ""
    with log.open("a", encoding="utf-8") as file:
        print(json.dumps([cell, state]), file=file)


write_state(globals()["cell"], Path(globals()["log"]))
