"""Grade real nbgrader and Otter courses: compare with the recorded scores, then time a class beside its own tool.

usage: python -m tests.benchmarks.courses TABLE.json COURSES_FOLDER WORK_FOLDER [CLASS_SIZE]

The table lists assignments, each with `id`, `tool` and `students`, who have `id`, `scores` and `failed`. The folder
holds ID/teacher and ID/students/STUDENT. A class repeats those students up to its size (20). Size 0 skips the timing.
"""

import itertools
import json
import resource
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.benchmarks.measure import GRADE, JOBS, run, timed
from tests.benchmarks.tools import Nbgrader, Otter


def ours(students, teacher, work):
    out = Path(tempfile.mkdtemp(dir=work))
    return json.loads(run([GRADE, students, "--assignment", teacher, "--out", out, "--jobs", JOBS, "--json"]))


def compare_scores(course, folder, work):
    """A test that is worth nothing still passes or fails."""
    results = ours(folder / "students", folder / "teacher", work)
    checks = {each["student"]: {check["id"]: check for check in each["checks"]} for each in results}
    counts, inside = Counter(), {}
    for student in course["students"]:
        for test, (score, worth) in student["scores"].items():
            check = checks[student["id"]][test]
            inside[test] = inside.get(test) or check["ran_inside"]
            own = (round(check["score"], 3), round(check["max_score"], 3), check["status"] == "passed")
            theirs = (round(score, 3), round(worth, 3), test not in student["failed"])
            counts[verdict := "same" if own == theirs else "higher" if own > theirs else "lower"] += 1
            if verdict != "same":
                print(f"{course['id']}, {student['id']}, {test}: {own[0]} for {score}. {check['message']}")
    return counts + Counter(tests=len(inside), inside=sum(inside.values()))


def wall_and_cpu(work):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = cpu()
    return timed(work)[0], cpu() - before


def compare_times(course, folder, work, size):
    """Ours is timed before and after the other tool, so that a change in the machine's load affects both."""
    students = Path(tempfile.mkdtemp(dir=work))
    for number, own in zip(range(size), itertools.cycle(sorted((folder / "students").iterdir()))):
        shutil.copytree(own, students / f"s{number:03}")
    tool = {"nbgrader": Nbgrader, "otter": Otter}[course["tool"]](work, folder / "teacher")
    their_run = tool.prepare(sorted(students.iterdir()))
    before, theirs, after = map(
        wall_and_cpu, [own_run := lambda: ours(students, folder / "teacher", work), their_run, own_run]
    )
    own = [statistics.mean(pair) for pair in zip(before, after, strict=True)]
    ratios = [their / our for their, our in zip(theirs, own, strict=True)]
    cells = (f"{wall:.1f} ({cpu:.1f})" for wall, cpu in (theirs, own, ratios))
    print(f"| {course['id']} | {' | '.join(cells)} |", flush=True)
    return ratios


def main(table, courses, work, size=20):
    listed, courses, work = (
        json.loads(Path(table).read_text("utf-8")),
        Path(courses).resolve(),
        Path(work).resolve(),
    )
    work.mkdir(parents=True, exist_ok=True)
    print(
        dict(sum((compare_scores(each, courses / each["id"], work) for each in listed), Counter())),
        flush=True,
    )
    if int(size):
        print(f"| {size} students | Its own tool, seconds (CPU) | grade | Times as fast |\n|---|---|---|---|")
        walls, cpus = zip(
            *(compare_times(each, courses / each["id"], work, int(size)) for each in listed), strict=True
        )
        print(f"| median | | | {statistics.median(walls):.1f} ({statistics.median(cpus):.1f}) |")


if __name__ == "__main__":
    main(*sys.argv[1:])
