"""Whatever a teacher and a class do, an export gives each person the grade that a plain model does, or none."""

import os
import random
from dataclasses import dataclass

import pytest

from grader.classroom.store import Store
from tests.classroom.course import SETTINGS, Course, worth
from tests.helpers import table

# For a longer search, set GRADER_TEST_TERMS to a few hundred. The last three seeds once found faults.
SEEDS, STEPS = sorted({*range(int(os.environ.get("GRADER_TEST_TERMS", "4"))), 5, 11, 81}), 45
FIRST, LAST = ("Ann", "Иван", "Zoë", "Bo"), ("Lee", "Фёдоров", "Núñez", "Ray", "Kim", "Holm", "Berg", "Fox")


class Killed(BaseException):
    pass


@dataclass
class Student:
    """The model. It knows who is who, which the grader has to work out."""

    id: int
    name: str
    is_enrolled: bool = True
    ones: int | None = None
    override: int | None = None
    # What the teacher calls them in overrides.csv, and the one file of theirs in the latest download.
    called: str = ""
    file: str = ""


class Term:
    def __init__(self, folder, seed, monkeypatch):
        self.course, self.random, self.monkeypatch = Course(folder), random.Random(seed), monkeypatch
        self.layout = ("canvas", "moodle", "names")[seed % 3]
        self.names = self.random.sample([f"{last} {first}" for first in FIRST for last in LAST], 32)
        self.students, self.owners, self.answers = [], {}, {}
        self.download, self.uploads, self.points, self.key = 0, 500, 5, 1
        self.seen, self.is_current, self.has_run, self.log = None, False, False, []
        for step in (self.enrol, self.enrol, self.enrol, self.hand_in):
            step()

    def expected(self, student):
        if student.override is not None:
            return student.override
        right = 0 if student.ones is None else student.ones if self.key else 5 - student.ones
        return right * self.points / 5

    def anyone(self):
        return self.random.choice(self.students)

    def enrol(self, name=None):
        self.students.append(Student(100 + len(self.students), name or self.names.pop()))
        self.write_roster()

    def enrol_namesake(self):
        self.enrol(self.anyone().name)

    def drop_or_return(self):
        if self.layout == "names":
            self.grade()
        if (student := self.anyone()) is not self.students[0]:
            student.is_enrolled = not student.is_enrolled
            self.answer()
            self.write_roster()

    def rename(self):
        if self.layout == "names":
            # Otherwise the old name might never have been seen as theirs.
            self.grade()
        self.anyone().name = self.names.pop()
        self.write_roster()

    def write_roster(self):
        rows = [(each.id, each.name) for each in self.students if each.is_enrolled]
        self.course.write({"roster.csv": table(self.random.sample(rows, len(rows)), "id,name")})

    def hand_in(self):
        student = self.anyone()
        last, first = student.name.split()
        self.uploads += 1
        if self.layout == "canvas":
            file = f"{(last + first).lower()}_{student.id}_{self.uploads}_hw.csv"
        elif self.layout == "moodle":
            file = f"{first} {last}_{student.id}_assignsubmission_file_hw.csv"
        else:
            spellings = (
                f"{first} {last}",
                f"{last}_{first}".upper(),
                f"{first} M. {last}",
                f"nick{student.id}",
            )
            spelled = self.random.choice(spellings)
            # Two people who use one file name in turn cannot be told apart by anybody.
            if self.owners.setdefault(frozenset((first, last)), student) is not student:
                spelled = spellings[-1]
            self.owners[spelled] = student
            file = f"{spelled}.csv"
        if student.file:
            (self.course.folder / student.file).unlink()
        student.file, student.ones = f"download{self.download}/{file}", self.random.randrange(6)
        self.course.write({student.file: worth(student.ones)})
        self.is_current = False

    def download_again(self):
        """The earlier download is deleted, once a run has seen all of it."""
        if self.is_current:
            for student in filter(lambda each: each.file, self.students):
                (self.course.folder / student.file).unlink()
                student.file = ""
            self.download += 1
            self.hand_in()
            self.grade()

    def override(self):
        student = self.anyone()
        labels = [row.student for row in self.seen or () if row.lms_id == str(student.id) and row.final]
        student.called = self.random.choice([str(student.id), *labels[:1]])
        student.override = self.random.choice([None, 1, 2, 3])
        rows = [(f'"{s.called}"', "quality", s.override) for s in self.students if s.override is not None]
        self.course.write({"overrides.csv": table(rows, "student,check,points")})

    def answer(self):
        """The teacher knows whose each file is, and says so where asked."""
        for row in self.seen or ():
            if row.files and any(flag.id == "not_on_roster" for flag in row.flags):
                file = row.files[0].removesuffix(".csv")
                student = (
                    self.owners[file] if self.layout == "names" else self.students[int(row.lms_id) - 100]
                )
                self.answers[row.student] = student
        rows = [(name, each.id if each.is_enrolled else "-") for name, each in self.answers.items()]
        self.course.write({"out/matches.csv": table(rows, "submission,student")})

    def change_points(self):
        self.points = self.random.choice([5, 10, 15])
        self.course.write({"hw/assignment.toml": SETTINGS.format(worth=self.points)})

    def change_key(self):
        self.key = 1 - self.key
        self.course.write({"data/answers.csv": worth(5 * self.key)})

    def grade(self):
        options = {"roster": "roster.csv", "overrides": "overrides.csv"}
        if not (self.course.folder / "overrides.csv").exists():
            self.course.write({"overrides.csv": "student,check,points"})
        if self.has_run and self.random.random() < 0.5:
            options = {"data": None}
        self.seen = self.course.grade(source=f"download{self.download}", **options).rows
        self.is_current = self.has_run = True

    def grade_and_be_killed(self):
        writes, write = iter(range(self.random.randrange(25))), Store.write

        def write_until_killed(*arguments):
            if next(writes, None) is None:
                raise Killed
            write(*arguments)

        with self.monkeypatch.context() as patch:
            patch.setattr(Store, "write", write_until_killed)
            try:
                self.grade()
            except Killed:
                self.seen = None

    def export(self):
        enrolled = [each for each in self.students if each.is_enrolled]
        exported = self.course.on_canvas((each.id, each.name.replace(" ", ", ")) for each in enrolled) or {}
        expected = {each.id: self.expected(each) for each in enrolled if each.id in exported}
        assert exported == expected, self.log
        return exported


@pytest.mark.parametrize("seed", SEEDS)
def test_an_export_is_right_or_absent_and_in_the_end_whole(tmp_path, monkeypatch, seed):
    term = Term(tmp_path, seed, monkeypatch)
    often = [term.hand_in, term.hand_in, term.grade, term.override, term.answer, term.download_again]
    seldom = [
        term.enrol,
        term.enrol_namesake,
        term.drop_or_return,
        term.rename,
        term.change_points,
        term.change_key,
    ]
    for step in term.random.choices([*often, *often, *seldom, *[term.grade_and_be_killed] * 2], k=STEPS):
        term.log.append(step.__name__)
        step()
        term.export()
    for step in (term.grade, term.answer, term.grade):
        step()
    assert term.export().keys() == {each.id for each in term.students if each.is_enrolled}, term.log
