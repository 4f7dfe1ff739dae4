"""Grade nbgrader's and Otter's own fixtures and user-guide courses with their tool and with ours, and compare.

usage: python -m tests.benchmarks.fixtures NBGRADER_CLONE OTTER_CLONE WORK_FOLDER [NAME ...]

Each class also has the teacher's solution and the blank release. The peers' scores are kept in the work folder.
It exits with 1 if a handout lacks a file of theirs, or a score differs for no reason in the manual's table.
"""

import json
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmarks.courses import ours
from tests.benchmarks.measure import GRADE, run
from tests.benchmarks.tools import Nbgrader, Otter
from tests.helpers import write

MANUAL = Path(__file__).parents[2] / "docs/nbgrader-and-otter.md"
# By fixture and test, or for a whole fixture, some words of the manual's row that explains the difference.
REASONS = {
    "test-hidden-tests": "Your own solution fails a test",
    "test_taskcell": "A test imports `nose`",
    "tutorial/q3": "A doctest expects `True`",
}


@dataclass
class Fixture:
    tool: type
    # The teacher's files and each student's, by their new paths.
    teacher: dict
    students: dict = field(default_factory=dict)


def nbgrader_fixtures(clone):
    guide, tests = clone / "nbgrader/docs/source/user_guide", clone / "nbgrader/tests"
    apps, steps = tests / "apps/files", tests / "preprocessors/files"

    def of_guide(name, students):
        course = {f"source/hw/{path.name}": path for path in (guide / "source" / name).iterdir()}
        course |= {path: guide / path for path in ("source/header.ipynb", "autotests.yml")}
        course["nbgrader_config.py"] = "c.IncludeHeaderFooter.header = 'source/header.ipynb'\n"
        handed_in = {each: (guide / "submitted" / each / name).glob("*.ipynb") for each in students}
        return Fixture(Nbgrader, course, {who: {p.name: p for p in own} for who, own in handed_in.items()})

    def of_notebook(folder, name, students=None):
        course = {"source/hw/hw.ipynb": folder / f"{name}.ipynb", "source/hw/data.txt": apps / "data.txt"}
        handed_in = sorted(folder.glob(f"{students}.ipynb")) if students else ()
        # nbgrader cannot read those in which a cell has changed its type.
        return Fixture(
            Nbgrader,
            course | {"autotests.yml": apps / "autotests.yml"},
            {path.stem: {"hw.ipynb": path} for path in handed_in if "cell-type" not in path.name},
        )

    alone = "test-v0 test-v2 test-hidden-tests validating-environment-variable open_relative_file"
    return {
        "guide": of_guide("ps1", ("bitdiddle", "hacker")),
        "guide-autotest": of_guide("ps1_autotest", ()),
        "apps": of_notebook(apps, "submitted-unchanged", "submitted-*"),
        "preprocessors": of_notebook(steps, "submitted-unchanged", "submitted-*"),
        **{
            f"autotest-{kind}": of_notebook(apps, f"autotest-{kind}", f"autotest-{kind}-*")
            for kind in ("simple", "hashed", "hidden", "multi")
        },
        **{name: of_notebook(apps, name) for name in alone.split()},
        "test_taskcell": of_notebook(steps, "test_taskcell"),
    }


def otter_fixtures(clone):
    assign, grade = clone / "test/test_assign/files", clone / "test/test_grade/files"
    tutorial = clone / "docs/tutorial"

    def named(*paths):
        return {path.name: path for path in paths}

    def class_in(folder):
        return {path.stem: named(path) for path in sorted(folder.glob("*.ipynb"))}

    beside = named(assign / "data.csv", assign / "student_file.py", assign / "assignment_config.yml")
    beside["assignment.toml"] = 'ignored_settings = ["save_environment"]'
    return {
        "tutorial": Fixture(
            Otter,
            named(tutorial / "demo.ipynb", tutorial / "requirements.txt"),
            class_in(tutorial / "submissions/ipynbs"),
        ),
        # q7 only tests that a package is installed.
        "test-files": Fixture(
            Otter,
            {f"tests/{path.name}": path for path in grade.glob("tests/q[!7]*.py")},
            class_in(grade / "notebooks"),
        ),
        **{
            name: Fixture(Otter, named(assign / f"{name}.ipynb") | beside)
            for name in ("example", "exception-example", "generate-otter")
        },
        "full-example": Fixture(Otter, named(clone / "docs/_static/notebooks/assign-full-example-v1.ipynb")),
    }


def laid_out(folder, files):
    return write(
        folder, {name: each.read_bytes() if isinstance(each, Path) else each for name, each in files.items()}
    )


def by_their_tool(fixture, teacher, students, work):
    """Add the solution and the blank release to the class. Return the scores, and the files of the release."""
    if fixture.tool is Nbgrader:
        tool = Nbgrader(work, teacher / "source/hw", teacher)
        solved, release = tool.course / "source/hw", tool.course / "release/hw"
    else:
        tool = Otter(work, teacher)
        solved, release = tool.folder / "dist/autograder", tool.folder / "dist/student"
    for name, folder in (("solution", solved), ("blank", release)):
        for path in folder.glob("*.ipynb"):
            laid_out(students / name, {path.name: path})
    released = [path.relative_to(release).as_posix() for path in release.rglob("*") if path.is_file()]
    return {"scores": tool.prepare(sorted(students.iterdir()))(), "released": released}


def compared(name, fixture, work):
    folder = work / "fixtures" / name
    teacher, students, saved = (
        laid_out(folder / "hw", fixture.teacher),
        folder / "class",
        folder / "theirs.json",
    )
    if not saved.exists():
        for who, files in fixture.students.items():
            laid_out(students / who, files)
        saved.write_text(json.dumps(by_their_tool(fixture, teacher, students, work)))
    theirs, counts = json.loads(saved.read_text()), Counter()
    assignment = teacher / "source/hw" if fixture.tool is Nbgrader else teacher
    checks = {
        each["student"]: {c["id"]: c for c in each["checks"]} for each in ours(students, assignment, work)
    }
    for who, scores in theirs["scores"].items():
        for test, score in scores.items():
            check = checks.get(who, {}).get(
                test, {"status": "unscored", "cause": "", "message": "No such check."}
            )
            own = None if check["status"] == "unscored" else round(check["score"], 3)
            # Both leave a written answer to a person.
            if (score is None and check["cause"] == "manual") or (
                score is not None and own == round(score, 3)
            ):
                counts["same"] += 1
                continue
            reason = REASONS.get(f"{name}/{test}") or REASONS.get(name, "")
            counts["explained" if reason and reason in MANUAL.read_text("utf-8") else "unexplained"] += 1
            print(f"{name}, {who}, {test}: {own} for {score}. {reason or check['message']}")
    if theirs["released"]:
        out = Path(tempfile.mkdtemp(dir=work))
        try:
            run([GRADE, "handout", assignment, "--out", out])
        except AssertionError as error:
            if "so nothing is handed out" not in str(error):
                raise
            print(
                f"{name}: their release shows a secret, so ours is refused:",
                str(error).partition("grade: ")[2],
            )
            theirs["released"] = []
        # An .otter file comes of `save_environment`, which is waived above.
        for path in (
            each for each in theirs["released"] if not (each.endswith(".otter") or (out / each).exists())
        ):
            counts["not released"] += 1
            print(f"{name}: the handout lacks {path}")
    print(name, dict(counts), flush=True)
    return counts


def main(nbgrader, otter, work, *names):
    fixtures = nbgrader_fixtures(Path(nbgrader).resolve()) | otter_fixtures(Path(otter).resolve())
    counts = Counter()
    for name in names or fixtures:
        try:
            counts += compared(name, fixtures[name], Path(work).resolve())
        except AssertionError as error:
            counts["refused"] += 1
            print(name, error, flush=True)
    print(dict(counts))
    return int(bool(counts.keys() - {"same", "explained"}))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
