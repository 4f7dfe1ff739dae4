"""Compare our scores with nbgrader's and Otter's on tests/compat/exercises.txt, from every form of assignment.

usage: python -m tests.benchmarks.exercises WORK_FOLDER
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import GRADE, run
from tests.benchmarks.tools import Nbgrader, Otter
from tests.compat.notebooks import exercises, marked, nbgrader_notebook, otter_master, otter_submission
from tests.helpers import write

ANSWERS = {"right": lambda each: each.right, "wrong": lambda each: each.wrong, "blank": lambda each: "..."}
RUN_MASTER = (
    "import nbclient, nbformat; nbformat.write(nbclient.execute(nbformat.read('hw.ipynb', 4)), 'hw.ipynb')"
)


def forms(work, folder, style):
    """The real tool, and each path that it makes of the teacher's folder."""
    chosen, teacher = exercises(style), folder / "teacher"
    submission = nbgrader_notebook if style == "cell" else otter_submission
    write(folder, {f"students/{name}/hw.ipynb": submission(chosen, each) for name, each in ANSWERS.items()})
    if style == "cell":
        tool = Nbgrader(
            work, write(teacher, {"hw.ipynb": nbgrader_notebook(chosen, lambda each: marked(each.right))})
        )
        return tool, {"source": teacher, "release": tool.course / "release/hw"}
    write(teacher, {"hw.ipynb": otter_master(chosen, style)})
    # A doctest expects the output that its cell has in the master.
    run([sys.executable, "-c", RUN_MASTER], cwd=teacher)
    tool = Otter(work, teacher)
    return tool, {
        "master": teacher / "hw.ipynb",
        "zip": tool.autograder,
        "released": tool.folder / "dist/student",
    }


def main(work):
    for style in ("cell", "doctest", "function"):
        folder = Path(tempfile.mkdtemp(dir=work))
        tool, paths = forms(work, folder, style)
        theirs = tool.prepare(sorted((folder / "students").iterdir()))()
        for form, path in paths.items():
            results = json.loads(
                run([GRADE, folder / "students", "--assignment", path, "--out", folder / form, "--json"])
            )
            pairs = [(each["student"], check) for each in results for check in each["checks"]]
            differing = [
                (who, check) for who, check in pairs if abs(check["score"] - theirs[who][check["id"]]) > 1e-3
            ]
            print(
                f"{style}, {form}: {len(pairs) - len(differing)} of {len(pairs)} scores are the same",
                path,
                flush=True,
            )
            for who, check in differing:
                print(
                    f"    {who}, {check['id']}: {check['score']} for {theirs[who][check['id']]}.",
                    check["message"],
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
