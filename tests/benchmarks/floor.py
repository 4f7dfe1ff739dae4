"""Run students' own code in one plain process, with no grader: python floor.py [--tests FILE] NOTEBOOK ...

It prints the seconds that each notebook took. With tests, only functions and classes are defined, then tested.
"""

import argparse
import ast
import contextlib
import json
import os
import re
import signal
import sys
import time
from pathlib import Path

MAGIC = re.compile(r"(?m)^([ \t]*)[!%][%\w].*")
CELL_SECONDS, TEST_SECONDS = 600, 1


def cells_of(path):
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            with contextlib.suppress(SyntaxError, ValueError):
                yield ast.parse(MAGIC.sub(r"\1pass", "".join(cell["source"])))


def attempt(code, namespace, seconds):
    """An error, or running out of time, ends only this piece of code."""
    signal.alarm(seconds)
    with contextlib.suppress(BaseException):
        exec(compile(code, "<cell>", "exec"), namespace)
    signal.alarm(0)


def run_whole(path):
    os.chdir(path.parent)
    namespace = {"__name__": "__main__", "display": print}
    for cell in cells_of(path):
        attempt(cell, namespace, CELL_SECONDS)
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")


def run_tested(path, tests):
    import numpy

    namespace = {"np": numpy}
    namespace["env"] = namespace
    for node in (node for cell in cells_of(path) for node in cell.body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            attempt(ast.Module([node], []), namespace, TEST_SECONDS)
    for test in tests:
        attempt(test, namespace, TEST_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    parser.add_argument("--tests", type=Path, help="a JSON list of pieces of code")
    options = parser.parse_args()
    tests = options.tests and list(map(ast.parse, json.loads(options.tests.read_bytes())))
    os.environ["MPLBACKEND"], sys.path[0], times = "agg", "", []
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for notebook in options.notebooks:
            started = time.perf_counter()
            run_tested(notebook, tests) if tests else run_whole(notebook)
            times.append(time.perf_counter() - started)
        json.dump(times, answer)
