"""Hold a class run's results to a table of labels: python -m tests.benchmarks.corpus TABLE.tsv OUT"""

import csv
import sys
from collections import Counter
from pathlib import Path

import grader

ADVICE_FOR = {
    "encoder refitted on test": ("refitted", "Encoder"),
    "scaler refitted on test or validation": ("refitted", "Scaler"),
    "scaler/PCA fitted before the split": ("fitted_before_split", "Scaler"),
    "target encoding before the split": ("fitted_before_split", "Encoder"),
    "submits predictions for training rows": ("predicted_training", ""),
}


def tally_checks(row, result):
    for check in result.checks:
        label = row[check.id]
        yield f"labelled {label}, {'passed' if check.status == 'passed' else 'not passed'}"
        if label != "ambiguous" and (label == "correct") != (check.status == "passed"):
            print(f"{row['id']} {check.id}: labelled {label}, {check.status}. {check.message}")
        if label == "wrong":
            yield "wrong, " + (
                "named" if check.mistake else "own error shown" if "Error" in check.message else "unexplained"
            )


def tally_output(row, result):
    accuracy = result.metrics.get("accuracy")
    yield "no predictions" if accuracy is None else "scored"
    if row["accuracy"]:
        yield "listed accuracy, " + (
            "within 0.05" if abs((accuracy or 0) - float(row["accuracy"])) <= 0.05 else "missed"
        )
    else:
        print(
            f"{row['id']} ({row['obstacle']}): {accuracy or result.checks[0].message.splitlines()[0][:230]}"
        )
    for mistake in ADVICE_FOR.keys() & row["mistakes"].split("; "):
        kind, name = ADVICE_FOR[mistake]
        yield "listed mistake, " + (
            "found"
            if any(kind in n.id and name in n.message for n in result.notes)
            else f"missed in {row['id']}"
        )


if __name__ == "__main__":
    counts = Counter()
    with Path(sys.argv[1]).open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            result = grader.load_result(Path(sys.argv[2], "results", f"{row['id']}.json"))
            counts.update((tally_output if "accuracy" in row else tally_checks)(row, result))
    for name, count in sorted(counts.items()):
        print(count, name)
