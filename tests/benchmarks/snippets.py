"""Run the snippet of every wrong answer at the end of its own notebook, and say what it fails to show.

python -m tests.benchmarks.snippets                       the built-in assignments' known mistakes
python -m tests.benchmarks.snippets SUBMISSIONS OUT       a graded class
"""

import re
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import grader
from grader.assignment.catalogue import built_in
from grader.authoring.solution import Solution
from grader.grading.grader import Grader
from grader.grading.options import Options
from tests.helpers import check, shown_by

WIDTH = 120


def shortfall(result, shown):
    expected, _, own = re.sub(r"Expected.*\n", "", shown, count=1).partition("Yours:")
    error = re.search(r"\b\w+Error: .{,20}", result.message)
    if max(map(len, result.snippet.splitlines())) > WIDTH:
        return "has a long line"
    if not shown.startswith("Expected"):
        return "shows no expected value"
    if error and error[0] not in " ".join(shown.split()):
        return "does not show the error"
    if own and own.partition("\n")[2].split() == expected.split():
        return "shows a right answer"
    if not error and not own and result.message[:40] not in shown:
        return "ends in an error that the message does not quote"
    return "shows the failure"


def known_mistakes():
    for assignment in (each for each in built_in() if not each.prediction_task):
        solution = Solution(assignment)
        with closing(Grader(assignment, Options())) as own:
            for mistake in solution.expectations().mistakes:
                submission = solution.replaced(mistake.old, mistake.new)
                result = check(own.grade(submission), mistake.check)
                yield mistake.new, result, submission.files[submission.main], assignment.name, submission.main


def wrong_answers(submissions, out):
    for path in sorted(Path(out, "results").glob("*.json")):
        result = grader.load_result(path)
        for each in result.checks:
            if each.status in ("failed", "partial"):
                name = result.files[0]
                yield result.student, each, Path(submissions, name).read_bytes(), result.assignment, name


if __name__ == "__main__":
    counts = Counter()
    for label, result, *where in wrong_answers(*sys.argv[1:]) if sys.argv[1:] else known_mistakes():
        shown = shown_by(result.snippet, *where) if result.snippet else ""
        counts[found := shortfall(result, shown) if shown else "has no snippet"] += 1
        print(f"\n=== {label}, {result.id}, {found}: {result.message}\n{shown}")
    print(dict(counts))
