"""Grade real nbgrader and Otter courses, and compare with the recorded scores.

usage: python -m tests.benchmarks.courses TABLE.json COURSES_FOLDER WORK_FOLDER

The table lists assignments, each with `id`, `tool` and `students`, who have `id`, `scores` and `failed`. The folder
holds ID/teacher and ID/students/STUDENT.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.benchmarks.measure import GRADE, JOBS, run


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


def main(table, courses, work):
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


if __name__ == "__main__":
    main(*sys.argv[1:4])
