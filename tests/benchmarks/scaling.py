"""Time every other command on a small and a ten times larger input: python -m tests.benchmarks.scaling"""

import json
import random
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.generated import DEFINITIONS, light_class, long_table
from tests.benchmarks.measure import GRADE, best_of, peak_megabytes, run
from tests.helpers import LINEAR, PREDICT, ROOT, TEST_IDS, notebook, table, write

SELF_CHECK = """
from IPython import InteractiveShell
import sys
shell = InteractiveShell.instance()
for cell in [*sys.argv[1:], "import grader; grader.check()"]:
    shell.run_cell(cell, store_history=True)
"""


def with_outputs(megabytes):
    document = json.loads(notebook(*DEFINITIONS))
    picture = {
        "output_type": "display_data",
        "metadata": {},
        "data": {"image/png": "A" * 90_000, "text/plain": ["row\n"] * 1000},
    }
    document["cells"][0]["outputs"] = [picture] * (10 * megabytes)
    return json.dumps(document)


def cases(folder):
    def file(content):
        return write(folder, {"s.ipynb": content}) / "s.ipynb"

    def students(count):
        key = write(folder / "key", {"answers.csv": table((i, i % 2) for i in TEST_IDS)})
        sent = {
            f"s{n}.csv": table(zip(TEST_IDS, random.Random(n).choices((0, 1), k=389), strict=True))
            for n in range(count)
        }
        return [write(folder / f"class{count}", sent), "--data", key]

    yield "--help", ["--help"]
    yield "list", ["list"]
    yield "handout", ["handout", "linear_models"]
    yield "export gradescope", ["export", "gradescope", "linear_models"]
    yield "verify linear_models", ["verify", "linear_models", "--reference", LINEAR.path]
    yield (
        "notebook with --html and --junit",
        [ROOT / "reference_solutions/linear_models.ipynb", "--html", "a.html", "--junit", "a.xml"],
    )
    for size in (3, 30):
        yield f"{size} MB notebook", [file(with_outputs(size))]
    for count in (200, 2000):
        chain = ["x = 0", *["x = x + 1"] * count]
        yield (
            f"{count} cells, all needed by a check",
            [file(notebook(*chain, "def grad_f(r):\n    return x * r"))],
        )
        yield f"{count} cells, output file", [file(notebook(*chain, PREDICT))]
    for rows in (100_000, 1_000_000):
        yield f"CSV of {rows} rows", [long_table(folder, rows, "accuracy") / "s.csv", "--assignment", "hw"]
    for count in (500, 5000):
        sent = students(count)
        yield f"{count} students' CSVs", lambda sent=sent: [*sent, "--out", tempfile.mkdtemp(dir=folder)]
        run([GRADE, *sent, "--out", f"out{count}"], cwd=folder)
        yield f"{count} students, regrade with --junit", [*sent, "--out", f"out{count}", "--junit", "a.xml"]
        yield f"{count} students, export canvas", ["export", "canvas", f"out{count}"]
    for count in (100, 1000):
        sent = write(folder / f"light{count}", light_class(count))
        yield f"{count} light notebooks", lambda sent=sent: [sent, "--out", tempfile.mkdtemp(dir=folder)]


def report(name, work):
    print(f"| {name} | {best_of(1, work):.2f} s | {peak_megabytes(work):.0f} MB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, arguments in cases(Path(scratch)):
            if all(word in name for word in sys.argv[1:]):
                report(
                    name,
                    lambda given=arguments: run(
                        [GRADE, *(given() if callable(given) else given)], cwd=scratch
                    ),
                )
        path = write(Path(scratch), {"s.ipynb": notebook(*DEFINITIONS)}) / "s.ipynb"
        report(
            "Python API, new interpreter",
            lambda: run([sys.executable, "-c", f"import grader; grader.grade({str(path)!r})"]),
        )
        report(
            "self-check, new IPython",
            lambda: run([sys.executable, "-c", SELF_CHECK, *DEFINITIONS], cwd=scratch),
        )
