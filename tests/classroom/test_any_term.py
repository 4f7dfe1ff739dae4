"""Whatever a teacher and a class do, an export gives each person the grade that a plain model does, or none."""

import os
import random
import shutil
from dataclasses import dataclass

import pytest

from grader.classroom.concerns import concerns
from grader.classroom.journal import TOTAL, Mark
from grader.classroom.store import Store
from grader.review.deciding import Decider
from grader.review.open_class import OpenClass
from grader.review.updater import Updater
from tests.classroom.course import SETTINGS, Course, worth
from tests.helpers import table

# For a longer search, set GRADER_TEST_TERMS to a few hundred.
SEEDS, STEPS = range(int(os.environ.get("GRADER_TEST_TERMS", "6"))), 45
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
    # The teacher's points, and what they were out of.
    override: tuple[int, int] | None = None
    extra: int = 0
    # The one file of theirs in the latest download.
    file: str = ""


class Term:
    def __init__(self, folder, seed, monkeypatch):
        self.course, self.random, self.monkeypatch = Course(folder / "0"), random.Random(seed), monkeypatch
        self.layout = ("canvas", "moodle", "names")[seed % 3]
        self.names = self.random.sample([f"{last} {first}" for first in FIRST for last in LAST], 32)
        self.students, self.owners, self.answers = [], {}, {}
        self.download, self.uploads, self.points, self.key = 0, 500, 5, 1
        self.seen, self.is_current, self.has_run, self.log = None, False, False, []
        # The rows of overrides.csv by id, and those that it had at each run.
        self.rows, self.copies, self.is_imported, self.undos = {}, [{}], False, []
        self.write_overrides()
        for step in (self.enrol, self.enrol, self.enrol, self.hand_in):
            step()

    def expected(self, student):
        if student.override:
            given, out_of = student.override
            return student.extra + (self.points if given == out_of else min(given, self.points))
        right = 0 if student.ones is None else student.ones if self.key else 5 - student.ones
        return student.extra + right * self.points / 5

    def anyone(self):
        return self.random.choice(self.students)

    def enrol(self, name=None):
        self.students.append(Student(100 + len(self.students), name or self.names.pop()))
        self.write_roster()

    def enrol_namesake(self):
        self.enrol(self.anyone().name)

    def drop_or_return(self):
        if self.layout == "names" or not self.is_imported:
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

    def enrolled(self):
        return [each for each in self.students if each.is_enrolled]

    def override(self):
        student = self.random.choice(self.enrolled())
        labels = [row.student for row in self.seen or () if row.lms_id == str(student.id) and row.final]
        called = self.random.choice([str(student.id), *labels[:1]])
        student.override = self.random.choice([0, 2, 3, self.points]), self.points
        self.rows[student.id] = (f'"{called}"', "quality", student.override[0], f"step {len(self.log)}")
        self.is_imported, self.undos = False, []
        self.write_overrides()

    def write_overrides(self):
        self.course.write({"overrides.csv": table(self.rows.values(), "student,check,points,comment")})

    def save_an_old_sheet(self):
        if not self.is_imported:
            self.grade()
        self.rows = dict(self.random.choice(self.copies))
        self.write_overrides()

    def review(self):
        self.grade()
        return OpenClass(self.course.folder / "out")

    def appeal(self):
        opened, student = self.review(), self.random.choice(self.enrolled())
        person = next(p for p in opened.people.values() if p.member and p.identity.lms_id == str(student.id))
        before, amount = (student.override, student.extra), self.random.choice([1, 4, self.points])
        if self.random.random() < 0.3:
            check, mark, student.extra = TOTAL, Mark(extra=amount), amount
        else:
            check, mark, student.override = "quality", Mark(start=amount), (amount, self.points)
        seen = {person.label: opened.result(person.label).submission_hash}
        if number := Decider(opened).give(check, seen, opened.adjustments.mark(person, check), mark):
            self.undos.append((number, student, before))
        Updater(opened).update()

    def undo(self):
        if self.undos and self.undos[-1][1].is_enrolled:
            opened = self.review()
            number, student, (student.override, student.extra) = self.undos.pop()
            Decider(opened).undo(number)
            Updater(opened).update()

    def assign_wrongly_and_undo(self):
        opened = self.review()
        members = [label for label, person in opened.people.items() if person.member]
        for submission in [each for person in opened.people.values() for each in person.doubts][:1]:
            number = Decider(opened).assign(submission, self.random.sample(members, self.random.randrange(2)))
            Updater(opened).update()
            if number:
                Decider(opened).undo(number)
                Updater(opened).update()

    def settle(self):
        """The teacher keeps their decisions, and dismisses or releases all that the queue lets them."""
        opened = self.review()
        keys = [each.noted.key for each in opened.graded().differences]
        Decider(opened).settle_differences(keys, accepts_source=False)
        for own in (own for own in opened.graded().queue if own[0].is_dismissible):
            Decider(opened).dismiss(
                own[0].name, {each.student: each.signature for each in own}, is_dismissed=True
            )
        Updater(opened).update()

    def move(self):
        before, old = self.export(), self.course.folder
        self.course.folder = shutil.copytree(
            old, old.with_name(f"{len(self.log)}"), copy_function=shutil.copy
        )
        shutil.rmtree(old)
        assert self.export() == before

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
        if self.has_run:
            opened = OpenClass(self.course.folder / "out")
            keys = [each.noted.key for each in opened.graded().differences if each.source == "matches.csv"]
            Decider(opened).settle_differences(keys, accepts_source=True)

    def change_points(self):
        if not self.is_imported:
            self.grade()
        self.points = self.random.choice([5, 10, 15])
        self.course.write({"hw/assignment.toml": SETTINGS.format(worth=self.points)})

    def change_key(self):
        self.key = 1 - self.key
        self.course.write({"data/answers.csv": worth(5 * self.key)})

    def grade(self):
        options = {"roster": "roster.csv", "overrides": "overrides.csv"}
        if self.has_run and self.random.random() < 0.5:
            options = {"data": None, "assignment": None}
        graded = self.course.grade(source=f"download{self.download}", **options)
        self.seen, self.is_current, self.has_run, self.is_imported = graded.rows, True, True, True
        self.copies.append(dict(self.rows))
        blocked = {each.student for own in graded.queue for each in own if each.is_blocking}
        assert blocked == {row.student for row in graded.rows if not row.final}, self.log
        is_settled = all(
            row.final and all(each.is_dismissed for each in concerns(row)) for row in graded.rows
        )
        assert graded.needs_a_person == (not is_settled or bool(graded.differences)), self.log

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
        enrolled = self.enrolled()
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
        term.save_an_old_sheet,
        term.appeal,
        term.undo,
        term.assign_wrongly_and_undo,
        term.settle,
        term.move,
    ]
    for step in term.random.choices(
        [
            *often,
            *often,
            *seldom,
            term.appeal,
            term.undo,
            term.save_an_old_sheet,
            *[term.grade_and_be_killed] * 2,
        ],
        k=STEPS,
    ):
        term.log.append(step.__name__)
        step()
        term.export()
    for step in (term.grade, term.answer, term.settle):
        step()
    assert not OpenClass(term.course.folder / "out").graded().needs_a_person, term.log
    assert term.export().keys() == {each.id for each in term.enrolled()}, term.log
    assert len(term.course.export("csv")) == len(term.enrolled()), term.log
