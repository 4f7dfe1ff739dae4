"""nbgrader, Otter and plain nbclient, each in its own virtual environment, on our library versions."""

import importlib.metadata
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from textwrap import indent

from tests.benchmarks.asserts import ASSERTS, POINTS, START
from tests.benchmarks.generated import light_notebook
from tests.benchmarks.measure import JOBS, environment, in_parallel, run
from tests.helpers import write

SHARED = ("numpy", "pandas", "scikit-learn", "scipy", "matplotlib", "seaborn", "ipykernel")


def install(work, package):
    """pip compiles bytecode as it installs."""
    programs = work / package / "bin"
    if not (work / package / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        pins = [f"{name}=={importlib.metadata.version(name)}" for name in SHARED]
        subprocess.run(
            [programs / "pip", "install", "--quiet", package, "plotly", *pins],
            env=environment(programs / "pip"),
            check=True,
        )
        (work / package / "ready").touch()
    return programs


class Otter:
    """`otter run`, since `otter grade` needs Docker and is slower."""

    name = "otter-grader"

    def __init__(self, work):
        self.programs, self.folder = install(work, self.name), Path(tempfile.mkdtemp(dir=work))
        for check_id, code in ASSERTS.items():
            head = f"from otter.test_files import test_case\nOK_FORMAT = False\nname = {check_id!r}\npoints = {POINTS[check_id]}\n"
            write(
                self.folder,
                {
                    f"tests/q{list(ASSERTS).index(check_id)}.py": f"{head}@test_case()\ndef test(env):{indent(START + code, '    ')}"
                },
            )
        run([self.programs / "otter", "generate"], cwd=self.folder)

    def prepare(self, paths):
        return lambda: dict(zip((path.stem for path in paths), in_parallel(self._passed, paths), strict=True))

    def _passed(self, path):
        out = Path(tempfile.mkdtemp(dir=self.folder))
        try:
            run(
                [self.programs / "otter", "run", "-a", self.folder / "autograder.zip", "-o", out, path],
                cwd=out,
            )
        except AssertionError:
            # It gives up on some real notebooks, such as one that names a kernel of its own.
            return set()
        tests = json.loads((out / "results.json").read_text())["tests"]
        return {test["name"] for test in tests if test.get("score")}


class Nbgrader:
    """It has no jobs option, so each job gets a course of its own with half the students."""

    name = "nbgrader"

    def __init__(self, work):
        self.programs, self.folder = install(work, self.name), Path(tempfile.mkdtemp(dir=work))
        write(
            self.folder / "course",
            {
                "source/hw/hw.ipynb": light_notebook(),
                "nbgrader_config.py": "c = get_config()\nc.CourseDirectory.course_id = 'ml'",
            },
        )
        run([self.programs / "nbgrader", "generate_assignment", "hw"], cwd=self.folder / "course")

    def prepare(self, paths):
        courses = []
        for job in range(min(JOBS, len(paths))):
            courses.append(
                shutil.copytree(self.folder / "course", Path(tempfile.mkdtemp(dir=self.folder)) / "course")
            )
            write(
                courses[-1],
                {f"submitted/{path.stem}/hw/hw.ipynb": path.read_bytes() for path in paths[job::JOBS]},
            )
        return lambda: {
            student: passed for part in in_parallel(self._passed, courses) for student, passed in part.items()
        }

    def _passed(self, course):
        run([self.programs / "nbgrader", "autograde", "hw"], cwd=course)
        query = """
            select a.student_id, c.name, g.auto_score from grade g join base_cell c on c.id = g.cell_id
            join submitted_notebook n on n.id = g.notebook_id join submitted_assignment a on a.id = n.assignment_id
        """
        passed = {}
        with closing(sqlite3.connect(course / "gradebook.db")) as gradebook:
            for student, check_id, score in gradebook.execute(query):
                passed.setdefault(student, set()).update([check_id] if score else [])
        return passed


def patched_for_nbclient(path, data, folder):
    """A copy without download lines and with the course's files under plain names. Returns its path."""
    document = json.loads(path.read_bytes())
    for cell in document["cells"]:
        source = re.sub(r"(?m)^\s*(!|%pip|from google|drive\.mount).*", "", "".join(cell["source"]))
        source = re.sub(r"""(["'])[^"'\n]*/([^/"'\n]+\.csv)\1""", r"\1\2\1", source)
        source = re.sub(r"https://drive[^'\"]*=1X[\w-]+", "game_of_thrones_train.csv", source)
        cell["source"] = re.sub(r"https://drive[^'\"]*=1h[\w-]+", "game_of_thrones_test.csv", source)
    files = {f"game_of_thrones_{role}.csv": (data / f"{role}.csv").read_bytes() for role in ("train", "test")}
    write(
        folder,
        files | {"submission.csv": (data / "submission.csv").read_bytes(), "hw.ipynb": json.dumps(document)},
    )
    return folder / "hw.ipynb"


def with_nbclient(path):
    script = "import sys, nbclient, nbformat; nbclient.execute(nbformat.read(sys.argv[1], 4), kernel_name='python3', allow_errors=True)"
    run([sys.executable, "-c", script, path], cwd=path.parent)
