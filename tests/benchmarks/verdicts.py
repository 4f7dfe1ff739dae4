"""Save a version's verdicts on labelled real work, and list what another version changes.

    python -m tests.benchmarks.verdicts save TABLES WORK OUT [--grade PATH] [--samples] [--only TEXT ...]
    python -m tests.benchmarks.verdicts changes BEFORE AFTER

TABLES holds the tables of labels. WORK holds each table's files, in a folder of the table's name. A course that
needs libraries of its own has a virtual environment in WORK/pythons/ID, and a prediction task has its data in
WORK/data/NAME. OUT gets one file for each assignment. One that is there already is not graded again.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_SECONDS = 1500
DERIVED_IDS = {
    "logreg_get_grad": "MyLogisticRegression.get_grad",
    "logreg_fit": "MyLogisticRegression.fit",
    "elastic_get_grad": "MyElasticLogisticRegression.get_grad",
}
# The courses that a built-in assignment grades too, and the labels whose check is not named after them.
BUILT_IN = {
    "dls-conv-nets": "conv_nets",
    "dls-segmentation": "segmentation",
    "dls-autoencoders": "autoencoders",
}
BUILT_IN_IDS = dict.fromkeys(["X_train_t", "y_train_t", "X_val_t", "y_val_t"], "tensors")


@dataclass
class Course:
    name: str
    students: Path
    # By student and check: "correct", "wrong", "missing" or "ambiguous".
    labels: dict
    # A name or a folder, or else the options of `grade new` that derive it.
    assignment: object = None
    derived_from: list = field(default_factory=list)
    examples: str = ""
    options: list = field(default_factory=list)


def courses_of_notebooks(table, work):
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    name, data = table.stem, work / "data" / table.stem
    labels = {row["id"]: row for row in rows}
    yield Course(name, work / name, labels, name, options=["--data", data] if data.exists() else [])
    if not data.exists():
        renamed = {row["id"]: {DERIVED_IDS.get(key, key): row[key] for key in row} for row in rows}
        solution = ROOT / "reference_solutions" / f"{name}.ipynb"
        yield Course(f"{name}-derived", work / name, renamed, derived_from=["--from", solution])


def courses_of_folders(table, work):
    for each in json.loads(table.read_text("utf-8")):
        folder, python = work / table.stem / each["id"], work / "pythons" / each["id"]
        labels = {student["id"]: labels_of(student) for student in each["students"]}
        course = Course(each["id"], folder / "students", labels, examples=each.get("examples", ""))
        course.options = ["--python", python] if python.exists() else []
        if "tool" in each:
            course.assignment = folder / "teacher"
        else:
            course.derived_from = ["--from", folder / "teacher", "--template", folder / "template"]
        yield course
        if name := BUILT_IN.get(each["id"]):
            by_check = {student: labels_by_check(own) for student, own in labels.items()}
            yield Course(f"{name}-built-in", course.students, by_check, name, options=course.options)


def labels_by_check(labels):
    """Give a check of a whole class the worst label of its methods."""
    worst_last = sorted(
        labels.items(), key=lambda pair: ("correct", "ambiguous", "missing", "wrong").index(pair[1])
    )
    return {BUILT_IN_IDS.get(name, name.partition(".")[0]): label for name, label in worst_last}


def labels_of(student):
    scored = student.get("scores", ())
    return student.get("labels") or {
        test: "wrong" if test in student["failed"] else "correct" for test in scored
    }


def save(course, grade, out, with_samples):
    def run(*arguments):
        command = ["unshare", "--map-root-user", "--net", grade, *arguments, *course.options]
        with (scratch / "log").open("a") as log:
            subprocess.run(list(map(str, command)), cwd=scratch, stdout=log, stderr=log, timeout=MOST_SECONDS)

    scratch, started = out / course.name, time.monotonic()
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    assignment = course.assignment or scratch / "derived"
    deriving = 0
    try:
        samples = ["--samples", course.students] if with_samples else []
        if course.derived_from:
            run("new", assignment, *course.derived_from, *([] if course.examples else samples))
        if course.examples and assignment.exists():
            (assignment / "examples.py").write_text(course.examples, "utf-8")
            run("new", assignment, *samples)
        deriving = time.monotonic() - started
        run(course.students, "--assignment", assignment, "--out", "grades", "--limit", "search_seconds=0")
    except subprocess.TimeoutExpired:
        print(f"{course.name}: stopped after {MOST_SECONDS} s")
    verdicts = {}
    for path in sorted(scratch.glob("grades/results/*.json")):
        result = json.loads(path.read_bytes())
        for check in result["checks"]:
            verdicts[f"{result['student']} {check['id']}"] = {
                "verdict": [check["status"], check["score"], check["mistake"]],
                "label": label_of(course.labels.get(result["student"], {}), check["id"]),
                "is_question": check["cause"] == "question",
                "is_held": result["held"],
                "message": check["message"],
            }
    (out / f"{course.name}.json").write_text(json.dumps(verdicts, indent=1), "utf-8")
    print(
        f"{course.name}, {deriving:.0f} s to derive, {time.monotonic() - started:.0f} s in all: {summary(verdicts)}",
        flush=True,
    )


def label_of(labels, check_id):
    """A table may name a task after its file too, as `part2.mean`."""
    with_file = [label for name, label in labels.items() if name.partition(".")[2] == check_id]
    return labels.get(check_id) or (with_file[0] if len(with_file) == 1 else "unlabelled")


def standing(entry):
    """How a verdict stands with its label."""
    if entry is None or entry["verdict"][0] == "unscored":
        return "open"
    if entry["label"] not in ("correct", "wrong", "missing"):
        return "unlabelled"
    return "right" if (entry["label"] == "correct") == (entry["verdict"][0] == "passed") else "WRONG"


def summary(verdicts):
    counts = Counter(map(standing, verdicts.values()))
    held = {key.partition(" ")[0] for key, entry in verdicts.items() if entry["is_held"]}
    questions = {
        (key.partition(" ")[2], each["verdict"][2])
        for key, each in verdicts.items()
        if each.get("is_question")
    }
    by_label = []
    for label in ("correct", "wrong", "missing"):
        own = Counter(standing(each) for each in verdicts.values() if each["label"] == label)
        by_label += [f"{label} {own['right']}/{own['open']}/{own['WRONG']}"] if own else []
    totals = [f"{count} {name}" for name, count in sorted(counts.items())]
    return f"{', '.join(totals)}, {len(held)} held, {len(questions)} questions (right/open/WRONG: {', '.join(by_label)})"


def changes(before, after):
    """Print each verdict that differs. Returns how many have become wrong."""
    became_wrong = 0
    for path in sorted(after.glob("*.json")):
        old, new = (json.loads((folder / path.name).read_bytes()) for folder in (before, after))
        print(f"{path.stem}: {summary(old)} -> {summary(new)}")
        for key in sorted(old.keys() | new.keys()):
            was, now = old.get(key), new.get(key)
            if (was and was["verdict"]) != (now and now["verdict"]):
                became_wrong += standing(now) == "WRONG" != standing(was)
                shown = [each["verdict"] if each else "absent" for each in (was, now)]
                why = " ".join((now or was)["message"].split())[:200]
                print(f"  {key}: {shown[0]} -> {shown[1]} ({standing(was)} -> {standing(now)}) {why}")
    print(f"{became_wrong} verdicts have become wrong")
    return became_wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("save", "changes"))
    parser.add_argument("folders", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--grade", default=Path(sys.executable).with_name("grade"))
    parser.add_argument("--only", nargs="+", default=[""], help="parts of a table's or an assignment's name")
    parser.add_argument("--samples", action="store_true", help="derive with the students as samples")
    given = parser.parse_args()
    if given.action == "changes":
        return bool(changes(*given.folders))
    tables, work, out = given.folders
    for table in (*sorted(tables.glob("*.json")), *sorted(tables.glob("*.tsv"))):
        for course in (courses_of_notebooks if table.suffix == ".tsv" else courses_of_folders)(table, work):
            is_chosen = any(part in f"{table.stem}/{course.name}" for part in given.only)
            if is_chosen and not (out / f"{course.name}.json").exists():
                save(course, given.grade, out, given.samples)
    return 0


if __name__ == "__main__":
    sys.exit(main())
