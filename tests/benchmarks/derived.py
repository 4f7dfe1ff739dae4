"""Derive checks, grade labelled work with them, and print the figures of docs/deriving.md.

python -m tests.benchmarks.derived OUT [--linear TABLE.tsv NOTEBOOKS] [--courses TABLE.json FOLDER]
"""

import argparse
import csv
import json
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil

import grader
from grader.sandbox.host.environments import python_with
from tests.helpers import GRADE, ROOT

LINEAR_IDS = {
    "logreg_get_grad": "MyLogisticRegression.get_grad",
    "logreg_fit": "MyLogisticRegression.fit",
    "elastic_get_grad": "MyElasticLogisticRegression.get_grad",
}


def timed(what, *arguments):
    """The CPU time includes the kernels', which is read from the tree of processes while the command runs."""
    started, seen = time.monotonic(), {}
    with subprocess.Popen(
        [*GRADE, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            seen["cpu"] = max(seen.get("cpu", 0), cpu_of_tree(run.pid))
            time.sleep(0.1)
    print(
        f"{what}: {time.monotonic() - started:.1f} s, {seen['cpu']:.1f} s of CPU, exit status {run.returncode}",
        flush=True,
    )


def cpu_of_tree(pid):
    total = 0
    try:
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            total += sum(process.cpu_times()[:4])
    except psutil.Error:
        return 0
    return total


def tally(name, labelled, out):
    """`labelled` gives each student's labels by check id. Every disagreement and every explanation is printed."""
    counts = Counter()
    for student, labels in labelled.items():
        checks = {each.id: each for each in grader.load_result(out / "results" / f"{student}.json").checks}
        for check_id, label in labels.items():
            check = checks.get(check_id)
            status, message = (check.status, check.message.replace("\n", " ")) if check else ("absent", "")
            counts[label] += 1
            counts[label, status == "passed"] += 1
            counts["failed"] += label == "wrong" and status in ("failed", "partial", "missing")
            if label == "wrong" and check and status != "passed":
                is_explained = check.mistake or check.repair or "Error" in message
                counts["explained"] += bool(is_explained)
                told = f"{check.mistake}: {message[:200]} {check.repair.after if check.repair else ''}"
                print(f"  {'explained' if is_explained else 'unexplained'} {student} {check_id}: {told}")
            elif label != "ambiguous" and (label == "correct") != (status == "passed"):
                print(f"  DISAGREES {student} {check_id}: labelled {label}, {status}. {message[:300]}")
    print(
        f"{name}: correct pass {counts['correct', True]}/{counts['correct']}, "
        f"wrong fail {counts['failed']}/{counts['wrong']}, missing pass {counts['missing', True]}/{counts['missing']}, "
        f"wrong explained {counts['explained']}/{counts['wrong']}",
        flush=True,
    )


def linear(out, table, notebooks):
    timed(
        "derive linear_models",
        "new",
        out / "linear",
        "--from",
        ROOT / "reference_solutions/linear_models.ipynb",
    )
    timed(
        "grade with derived checks", notebooks, "--assignment", out / "linear", "--out", out / "linear-grades"
    )
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    columns = ("grad_f", "grad_descent_2d", "generate_batches", *LINEAR_IDS)
    labelled = {row["id"]: {LINEAR_IDS.get(each, each): row[each] for each in columns} for row in rows}
    tally("linear_models", labelled, out / "linear-grades")
    timed(
        "grade with hand-written checks", notebooks, "--assignment", "linear_models", "--out", out / "by-hand"
    )


def courses(out, table, folder):
    for course in json.loads(table.read_text(encoding="utf-8")):
        name, python = course["id"], ("--python", python_with(course["packages"], "").executable)
        own, grades = folder / name, out / f"{name}-grades"
        timed(
            f"derive {name}",
            "new",
            out / name,
            "--from",
            own / "teacher",
            "--template",
            own / "template",
            *python,
        )
        timed(f"grade {name}", own / "students", "--assignment", out / name, "--out", grades, *python)
        tally(name, {student["id"]: student["labels"] for student in course["students"]}, grades)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--linear", type=Path, nargs=2)
    parser.add_argument("--courses", type=Path, nargs=2)
    given = parser.parse_args()
    given.out.mkdir()
    if given.linear:
        linear(given.out, *given.linear)
    if given.courses:
        courses(given.out, *given.courses)
