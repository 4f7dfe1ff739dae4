"""The rows of the benchmark that need no files from elsewhere."""

import json
import math
import statistics
import sys
from functools import partial

from tests.benchmarks.bench import NO_SEARCH, report
from tests.benchmarks.generated import light_class, long_table
from tests.benchmarks.measure import GRADE, in_parallel, peak_megabytes, run, timed
from tests.benchmarks.peers import Nbgrader, Otter, with_nbclient
from tests.benchmarks.pytorch import pytorch_assignment, pytorch_class
from tests.helpers import write

RELEASED = "the released version"
CSV_METRICS = {"accuracy": "accuracy_score", "rmse": "root_mean_squared_error", "f1": "f1_score"}
SCORING_SCRIPT = """
import pandas as pd
from sklearn.metrics import {function}
both = pd.read_csv("hw/data/answers.csv").merge(pd.read_csv("s.csv"), on="id")
print({function}(both["y_x"], both["y_y"]))
"""


def light(bench):
    folder = write(bench.scratch(), light_class(bench.size(100)))
    paths, peer = sorted(folder.iterdir()), Nbgrader(bench.options.work)
    work = f"{len(paths)} light notebooks, to the gradebook"
    floor = timed(lambda: bench.floor(paths, with_asserts=True))[0]
    theirs, passed = timed(peer.prepare(paths))
    ours = bench.times(lambda: bench.grade_class(folder, *NO_SEARCH))
    assert passed == bench.passed_checks(), f"{peer.name} disagrees"
    report(work, peer.name, theirs, ours, floor)
    if released := bench.options.released:
        before = statistics.median(bench.times(lambda: bench.grade_class(folder, program=released)))
        report(work, RELEASED, before, ours, floor)
    with_search = bench.times(lambda: bench.grade_class(folder))
    report("the same, with the lines to fix", peer.name, theirs, with_search, floor)


def one(bench):
    (path,) = write(bench.scratch(), light_class(1)).iterdir()
    work, theirs = "one notebook, cold command", {}
    for peer in (Otter(bench.options.work), Nbgrader(bench.options.work)):
        theirs[peer.name] = statistics.median(
            bench.repeated(lambda peer=peer: timed(peer.prepare([path]))[0])
        )
    faster = min(theirs, key=theirs.get)
    floor = statistics.median(bench.times(lambda: bench.floor([path], with_asserts=True)))
    ours = bench.times(lambda: run([GRADE, path]))
    report(work, faster, theirs[faster], ours, floor)
    if released := bench.options.released:
        report(work, RELEASED, statistics.median(bench.times(lambda: run([released, path]))), ours, floor)


def pytorch(bench):
    folder, checks = pytorch_class(bench.scratch(), bench.size(20)), pytorch_assignment(bench.scratch())
    paths = sorted(folder.iterdir())
    floor = timed(lambda: bench.floor(paths))[0]
    theirs = timed(lambda: in_parallel(with_nbclient, paths))[0]
    ours = bench.times(lambda: bench.grade_class(folder, "--assignment", checks, *NO_SEARCH))
    assert all(record["final"] and record["score"] for record in bench.records().values())
    report(f"{len(paths)} PyTorch notebooks, to the gradebook", "nbclient", theirs, ours, floor)


def long_csv(bench):
    """F1 stands for the metrics for which we import scikit-learn too."""
    rows = bench.size(1_000_000)
    for metric, function in CSV_METRICS.items():
        folder, work = long_table(bench.scratch(), rows, metric), f"a CSV of {rows:,} rows, {metric}"
        ours = partial(run, [GRADE, "s.csv", "--assignment", "hw", "--json"], folder)
        theirs = partial(run, [sys.executable, "-c", SCORING_SCRIPT.format(function=function)], folder)
        assert math.isclose(json.loads(ours())["metrics"][metric], float(theirs()))
        report(work, "a pandas script", statistics.median(bench.times(theirs)), bench.times(ours))
        megabytes = bench.repeated(partial(peak_megabytes, ours))
        report("the same, peak memory", "a pandas script", peak_megabytes(theirs), megabytes, unit="MB")


def memory(bench):
    folder = write(bench.scratch(), light_class(bench.size(20)))
    paths, peer = sorted(folder.iterdir()), Nbgrader(bench.options.work)
    floor = peak_megabytes(lambda: bench.floor(paths, with_asserts=True))
    ours = bench.repeated(lambda: peak_megabytes(lambda: bench.grade_class(folder)))
    work = f"peak memory, {len(paths)} light notebooks"
    report(work, peer.name, peak_megabytes(peer.prepare(paths)), ours, floor, "MB")
