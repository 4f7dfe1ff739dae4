"""Grade a class with nbgrader or Otter themselves, with no network. Each gives scores by student and test."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.benchmarks.measure import JOBS, in_parallel, run
from tests.benchmarks.peers import install

SCORES = """
    select a.student_id, c.name, g.auto_score from grade g join base_cell c on c.id = g.cell_id
    join submitted_notebook n on n.id = g.notebook_id join submitted_assignment a on a.id = n.assignment_id
"""
# Old notebooks name kernels that are gone, and a release has no markers left to check.
NBGRADER_CONFIG = """
c = get_config()
c.CourseDirectory.course_id = "course"
c.Execute.kernel_name = "python3"
"""


class Nbgrader:
    def __init__(self, work, source, course=None):
        """`course` is a folder with more of the course's files, such as its config."""
        self.program = install(work, "nbgrader") / "nbgrader"
        self.course = Path(tempfile.mkdtemp(dir=work)) / "course"
        shutil.copytree(course or source, self.course if course else self.course / "source/hw")
        with (self.course / "nbgrader_config.py").open("a") as config:
            config.write(NBGRADER_CONFIG)
        run([self.program, "update", "source"], cwd=self.course)
        run([self.program, "generate_assignment", "hw"], cwd=self.course)

    def prepare(self, students):
        """It has no jobs option, so each job gets a course of its own with a share of the students."""
        courses = []
        for job in range(min(JOBS, len(students))):
            courses.append(
                shutil.copytree(self.course, Path(tempfile.mkdtemp(dir=self.course.parent)) / "course")
            )
            for folder in students[job::JOBS]:
                shutil.copytree(folder, courses[-1] / "submitted" / folder.name / "hw")
            run([self.program, "update", "submitted"], cwd=courses[-1])
        return lambda: {
            name: own for part in in_parallel(self._scores, courses) for name, own in part.items()
        }

    def _scores(self, course):
        run([self.program, "autograde", "hw"], cwd=course)
        scores = {}
        with closing(sqlite3.connect(course / "gradebook.db")) as gradebook:
            for student, test, score in gradebook.execute(SCORES):
                scores.setdefault(student, {})[test] = score
        return scores


class Otter:
    """`otter run`, since `otter grade` needs Docker and is slower."""

    def __init__(self, work, source):
        self.program = install(work, "otter-grader") / "otter"
        self.folder = shutil.copytree(source, Path(tempfile.mkdtemp(dir=work)) / "hw")
        if tests := list(self.folder.glob("tests/*.py")):
            for path in (path for path in tests if "OK_FORMAT" not in path.read_text("utf-8")):
                path.write_text("OK_FORMAT = True\n" + path.read_text("utf-8"), "utf-8")
            files = [
                path.name
                for path in self.folder.iterdir()
                if path.suffix != ".ipynb" and path.name != "tests"
            ]
            run([self.program, "generate", *files], cwd=self.folder)
        else:
            (master,) = self.folder.glob("*.ipynb")
            # PDFs need LaTeX, and have no part in a score.
            master.write_text(master.read_text("utf-8").replace("pdf: true", "pdf: false"), "utf-8")
            run([self.program, "assign", "--no-run-tests", master.name, "dist"], cwd=self.folder)
        (self.autograder,) = self.folder.rglob("*autograder*.zip")

    def prepare(self, students):
        return lambda: dict(
            zip((each.name for each in students), in_parallel(self._scores, students), strict=True)
        )

    def _scores(self, student):
        out, (notebook,) = Path(tempfile.mkdtemp(dir=self.folder)), student.glob("*.ipynb")
        run([self.program, "run", "-a", self.autograder, "-o", out, notebook], cwd=out)
        tests = json.loads((out / "results.json").read_text())["tests"]
        return {test["name"]: test["score"] for test in tests if "score" in test}
