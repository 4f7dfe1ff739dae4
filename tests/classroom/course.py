"""A tiny prediction task, in which a table earns one point for each of its five rows that is right."""

import csv

import grader
from grader.cli import main
from tests.helpers import table, write

SETTINGS = """
[checks]
form = 0
quality = {worth}

[predictions]
id_column = "id"
target_column = "y"
allowed = [0, 1]
format_check = "form"
score_check = "quality"
scale = [[0.99, 5], [0.79, 4], [0.59, 3], [0.39, 2], [0.19, 1]]

[files.test]
names = ["test.csv"]
"""


def worth(points):
    """The predictions that earn that many, while the key is all ones."""
    return table(((row, int(row <= points)) for row in range(1, 6)), "id,y")


def canvas_gradebook(people):
    rows = [("Points Possible", "", "", ""), *((f'"{name}"', lms_id, "A", "") for lms_id, name in people)]
    return table(rows, "Student,ID,Section,HW (7)")


class Course:
    def __init__(self, folder, settings=""):
        self.folder = folder
        test = table(((row, row) for row in range(1, 6)), "id,x")
        self.write({"hw/assignment.toml": SETTINGS.format(worth=5) + settings, "data/test.csv": test})
        self.write({"data/answers.csv": worth(5)})

    def write(self, files):
        write(self.folder, files)

    def grade(self, files=(), source="class", **options):
        self.write(dict(files))
        for name in options.keys() & {"roster", "manifest", "overrides", "extensions"}:
            options[name] = self.folder / options[name]
        options = {"assignment": self.folder / "hw", "data": self.folder / "data", "jobs": 1} | options
        return grader.grade_class(self.folder / source, self.folder / "out", **options)

    def scores(self, files=(), **options):
        return {row["student"]: row["score"] for row in self.grade(files, **options).table()}

    def export(self, target, option=None, sheet=None):
        """The rows that were written, or None for a refusal."""
        arguments = ["--column", "HW"] if target == "canvas" else []
        if option:
            self.write({"lms/sheet.csv": sheet})
            arguments += [option, str(self.folder / "lms/sheet.csv")]
        path = self.folder / "lms/up"
        if main(["export", target, str(self.folder / "out"), "--out", str(path), *arguments]):
            return None
        if target == "moodle-feedback":
            return path
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def on_canvas(self, people):
        rows = self.export("canvas", "--gradebook", canvas_gradebook(people))
        assert rows is None or len({row["ID"] for row in rows}) == len(rows)
        return None if rows is None else {int(row["ID"]): float(row["HW (7)"]) for row in rows if row["ID"]}
