"""The rows of the benchmark on real students' work, which is not part of this project."""

import csv
import itertools
import json
import shutil
import statistics

from tests.benchmarks import tools
from tests.benchmarks.asserts import ASSERTS
from tests.benchmarks.bench import NO_SEARCH, print_row, remark, report, spread
from tests.benchmarks.measure import in_parallel, timed
from tests.benchmarks.peers import Otter, patched_for_nbclient, with_nbclient
from tests.helpers import write


def copies(bench, paths):
    return write(bench.scratch(), {path.name: path.read_bytes() for path in paths})


def linear_models(bench):
    paths, share = bench.sample(sorted(bench.options.linear_models.glob("*.ipynb")), 5)
    folder, otter = copies(bench, paths), Otter(bench.options.work)
    floor = timed(lambda: bench.floor(paths, with_asserts=True))[0]
    theirs, passed = timed(otter.prepare(sorted(folder.iterdir())))
    ours = bench.times(lambda: bench.grade_class(folder, "--assignment", "linear_models", *NO_SEARCH))
    report(
        f"{len(paths)} real linear_models notebooks{share}, to the gradebook", otter.name, theirs, ours, floor
    )
    # Asserts cannot see past a cell that does not compile, or a name that is defined twice.
    differing = [
        f"{name} {check}" for name, own in bench.passed_checks().items() for check in own ^ passed[name]
    ]
    remark(f"Of {len(paths) * len(ASSERTS)} verdicts, these differ: {differing}")


def courses(bench):
    table, root = bench.options.courses
    ratios = [_course(bench, each, root / each["id"]) for each in json.loads(table.read_bytes())]
    for name, summary in (("median", statistics.median), ("lowest", min)):
        for_each_run = list(map(summary, zip(*ratios, strict=True)))
        print_row(f"those {len(ratios)} classes, {name}", "their own tool", "", "", "", spread(for_each_run))


def _course(bench, course, folder):
    """A class repeats the course's few students."""
    students, notebooks = bench.scratch(), []
    for number, own in zip(range(bench.size(10)), itertools.cycle(sorted((folder / "students").iterdir()))):
        shutil.copytree(own, students / f"s{number:03}")
        with_data = shutil.copytree(folder / "teacher", bench.scratch() / "hw")
        shutil.copytree(own, with_data, dirs_exist_ok=True)
        notebooks += [with_data / path.name for path in own.glob("*.ipynb")]
    floor = timed(lambda: bench.floor(notebooks))[0]
    tool = {"nbgrader": tools.Nbgrader, "otter": tools.Otter}[course["tool"]](
        bench.options.work, folder / "teacher"
    )
    theirs = timed(tool.prepare(sorted(students.iterdir())))[0]
    ours = bench.times(lambda: bench.grade_class(students, "--assignment", folder / "teacher", *NO_SEARCH))
    return report(f"{course['id']}, {bench.size(10)} students", course["tool"], theirs, ours, floor)


def game_of_thrones(bench):
    """Of the notebooks that give predictions under plain nbclient. Each is timed alone."""
    table, notebooks, data = bench.options.game_of_thrones
    with table.open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        accuracies = {row["id"]: float(row["accuracy"]) for row in rows if row["accuracy"]}
    paths, share = bench.sample([notebooks / f"{name}.ipynb" for name in sorted(accuracies)], 2)
    folder = copies(bench, paths)

    def patched():
        return [patched_for_nbclient(path, data, bench.scratch()) for path in paths]

    def our_times():
        """With one job, a notebook's time is the gap between two results."""
        started = write(bench.scratch(), {"now": ""}).stat().st_mtime
        bench.grade_class(folder, "--assignment", "game_of_thrones", "--data", data, jobs=1)
        ends = sorted((path.stat().st_mtime, path.stem) for path in (bench.out / "results").iterdir())
        return {name: end - before for (before, _), (end, name) in itertools.pairwise([(started, ""), *ends])}

    floor, theirs = (
        bench.floor(patched()),
        in_parallel(lambda path: timed(lambda: with_nbclient(path))[0], patched()),
    )
    runs = bench.repeated(our_times)
    for name, record in bench.records().items():
        assert abs(record["metrics"]["accuracy"] - accuracies[name]) <= 0.05, name
    ours = [statistics.median(times.values()) for times in runs]
    work = f"{len(paths)} real game_of_thrones notebooks{share}, median"
    report(work, "nbclient", statistics.median(theirs), ours, statistics.median(floor))
    for path, their, least in zip(paths, theirs, floor, strict=True):
        own = statistics.median(times[path.stem] for times in runs)
        remark(
            f"{path.stem}: nbclient {their:.1f} s, ours {own:.1f} s, floor {least:.1f} s, ratio {their / own:.1f}"
        )
