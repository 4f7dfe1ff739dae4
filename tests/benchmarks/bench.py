"""What the rows of the benchmark share: scratch folders, our runs, the floor, and a line of the table."""

import json
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.asserts import ASSERTS, START
from tests.benchmarks.generated import light_class
from tests.benchmarks.measure import GRADE, JOBS, run, timed
from tests.helpers import write

HEADER = "| Work | Beside | Theirs | Ours (range) | Floor | Ratio (range) |\n|---|---|---|---|---|---|"
# The gradebook is written before the search for the lines to fix, which no peer has.
NO_SEARCH = ("--limit", "search_seconds=0")


class Bench(ExitStack):
    def __init__(self, options):
        super().__init__()
        self.options = options
        options.work.mkdir(parents=True, exist_ok=True)
        self._root = self.enter_context(tempfile.TemporaryDirectory(dir=options.work))
        # Nobody is timed compiling bytecode.
        for program in filter(None, (GRADE, options.released)):
            self.grade_class(write(self.scratch(), light_class(1)), program=program)

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self._root))

    def size(self, usual):
        return max(JOBS, round(usual * self.options.scale))

    def sample(self, items, usual_step):
        """Every n-th of them, and the words that say so."""
        step = self.options.every or usual_step
        return items[::step], f" (1 in {step} of {len(items)})" if step > 1 else ""

    def repeated(self, measure):
        return [measure() for _ in range(self.options.runs)]

    def times(self, work):
        return self.repeated(lambda: timed(work)[0])

    def grade_class(self, folder, *more, program=GRADE, jobs=JOBS):
        """Into a new folder, which stays in `out`."""
        self.out = self.scratch()
        run([program, folder, "--out", self.out, "--jobs", jobs, *more])

    def records(self):
        """Those of the last class."""
        return {path.stem: json.loads(path.read_bytes()) for path in (self.out / "results").iterdir()}

    def passed_checks(self):
        return {
            student: {check["id"] for check in record["checks"] if check["status"] == "passed"}
            for student, record in self.records().items()
        }

    def floor(self, notebooks, *, with_asserts=False):
        """The seconds of each. Whole notebooks run in their own folders, so hand over copies."""
        folder = write(self.scratch(), {"tests.json": json.dumps([START, *ASSERTS.values()])})
        tests = ["--tests", "tests.json"] if with_asserts else []
        return json.loads(
            run([sys.executable, Path(__file__).with_name("floor.py"), *tests, *notebooks], folder)
        )


def report(work, peer, theirs, ours, floor=None, unit="s"):
    """`ours` has a figure for each run. Returns the ratio for each."""

    def figure(value):
        return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"

    ratios = [theirs / each for each in ours]
    own = f"{figure(statistics.median(ours))} {unit} ({figure(min(ours))}–{figure(max(ours))})"
    print_row(
        work,
        peer,
        f"{figure(theirs)} {unit}",
        own,
        f"{figure(floor)} {unit}" if floor else "",
        spread(ratios),
    )
    return ratios


def spread(ratios):
    return f"{statistics.median(ratios):.1f} ({min(ratios):.1f}–{max(ratios):.1f})"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def remark(words):
    print(words, file=sys.stderr, flush=True)
