"""Time the grader beside its peers: python -m tests.benchmarks.compare WORK [ROW ...]"""

import argparse
import csv
import json
import statistics
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from tests.benchmarks.asserts import ASSERTS
from tests.benchmarks.generated import light_class
from tests.benchmarks.measure import GRADE, JOBS, best_of, peak_megabytes, run, timed
from tests.benchmarks.peers import Nbgrader, Otter, patched_for_nbclient
from tests.helpers import write

SCORING_SCRIPT = """
import sys, pandas as pd
from sklearn.metrics import accuracy_score
both = pd.read_csv(sys.argv[1]).merge(pd.read_csv(sys.argv[2]), on="S.No")
print(accuracy_score(both["isAlive_x"], both["isAlive_y"]))
"""


def report(work, peer, theirs, ours, unit="s"):
    print(f"| {work} | {peer} | {theirs:.2f} {unit} | {ours:.2f} {unit} | {theirs / ours:.1f}x |", flush=True)


class Rows:
    def __init__(self, options):
        self.options = options

    @cached_property
    def peers(self):
        return [Otter(self.options.work), Nbgrader(self.options.work)]

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.options.work))

    def ours(self, folder, *more, out=None):
        out = out or self.scratch()
        return timed(lambda: run([GRADE, folder, "--out", out, "--jobs", JOBS, *more]))[0], out

    def light(self):
        folder = write(self.scratch(), light_class(100))
        seconds, out = self.ours(folder, "--limit", "search_seconds=0")
        with_search, _ = self.ours(folder)
        for peer in self.peers:
            theirs, passed = timed(peer.prepare(sorted(folder.iterdir())))
            assert passed == passed_checks(out), f"{peer.name} disagrees"
            report("100 light notebooks, to the gradebook", peer.name, theirs, seconds)
            report("the same, with the lines to fix", peer.name, theirs, with_search)

    def one(self):
        (path,) = write(self.scratch(), light_class(1)).iterdir()
        seconds = best_of(5, lambda: run([GRADE, path]))
        for peer in self.peers:
            report("one notebook", peer.name, min(timed(peer.prepare([path]))[0] for _ in range(5)), seconds)

    def memory(self):
        folder = write(self.scratch(), light_class(20))
        megabytes = peak_megabytes(lambda: self.ours(folder))
        for peer in self.peers:
            report(
                "peak memory",
                peer.name,
                peak_megabytes(peer.prepare(sorted(folder.iterdir()))),
                megabytes,
                "MB",
            )

    def regrade(self):
        folder = write(self.scratch(), light_class(1000))
        first, out = self.ours(folder)
        report(
            "regrade of 1,000", "our first run", first, min(self.ours(folder, out=out)[0] for _ in range(3))
        )

    def table(self):
        key = self.options.data / "answers.csv"
        ours, theirs = (
            [GRADE, key, "--data", key.parent, "--json"],
            [sys.executable, "-c", SCORING_SCRIPT, key, key],
        )
        assert json.loads(run(ours))["metrics"]["accuracy"] == float(run(theirs))
        report(
            "one CSV", "pandas script", best_of(5, lambda: run(theirs)), best_of(5, lambda: run(ours[:-1]))
        )

    def linear_models(self):
        folder, otter = self.options.corpus / "linear_models", self.peers[0]
        seconds, out = self.ours(folder)
        theirs, passed = timed(otter.prepare(sorted(folder.iterdir())))
        differing = [
            f"{student} {c}" for student, own in passed_checks(out).items() for c in own ^ passed[student]
        ]
        print(f"Of {len(passed) * len(ASSERTS)} verdicts, these differ: {differing}", file=sys.stderr)
        # Asserts cannot see past a cell that does not compile, or a name that is defined twice.
        assert len(differing) < 0.03 * len(passed) * len(ASSERTS)
        report(f"{len(passed)} real linear_models notebooks", otter.name, theirs, seconds)

    def game_of_thrones(self):
        """One job on each side, so that each notebook's time is the gap between two results."""
        with (self.options.corpus / "game_of_thrones.tsv").open(encoding="utf-8") as file:
            listed = {
                row["id"]: float(row["accuracy"])
                for row in csv.DictReader(file, delimiter="\t")
                if row["accuracy"]
            }
        paths = [self.options.corpus / "game_of_thrones" / f"{name}.ipynb" for name in sorted(listed)]
        out = self.scratch()
        previous = write(out, {"started": ""}).stat().st_mtime
        run(
            [
                GRADE,
                write(self.scratch(), {p.name: p.read_bytes() for p in paths}),
                "--out",
                out,
                "--jobs",
                1,
                "--data",
                self.options.data,
            ]
        )
        ours, theirs = [], []
        for path in paths:
            result, folder = out / "results" / f"{path.stem}.json", self.scratch()
            assert abs(json.loads(result.read_bytes())["metrics"]["accuracy"] - listed[path.stem]) <= 0.05
            ours.append(result.stat().st_mtime - previous)
            previous = result.stat().st_mtime
            command = patched_for_nbclient(path, self.options.data, folder)
            theirs.append(timed(lambda command=command, folder=folder: run(command, cwd=folder))[0])
        ratios = sorted(round(a / b, 1) for a, b in zip(theirs, ours, strict=True))
        print(f"Ratio for each notebook: {ratios}", file=sys.stderr)
        report(
            f"{len(paths)} real game_of_thrones notebooks, median",
            "nbclient",
            *map(statistics.median, (theirs, ours)),
        )


def passed_checks(out):
    records = (json.loads(path.read_bytes()) for path in (out / "results").iterdir())
    return {
        record["student"]: {c["id"] for c in record["checks"] if c["status"] == "passed"}
        for record in records
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "work", type=lambda name: Path(name).resolve(), help="a folder for the peers and scratch files"
    )
    parser.add_argument(
        "rows",
        nargs="*",
        help="light one memory regrade; with --data: table; with --corpus: linear_models game_of_thrones",
    )
    parser.add_argument(
        "--data",
        type=lambda name: Path(name).resolve(),
        help="train.csv, test.csv, submission.csv, answers.csv",
    )
    parser.add_argument(
        "--corpus", type=lambda name: Path(name).resolve(), help="a folder and a .tsv for each assignment"
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    rows = Rows(options)
    for row in options.rows or ("light", "one", "memory", "regrade"):
        getattr(rows, row)()
