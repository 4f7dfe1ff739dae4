"""A course that moves from nbgrader: its gradebook.db, and feedback for its exchange."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import grader
from grader.cli import main
from grader.model.errors import InputError
from grader.output.export.current import current_grades
from tests.compat.notebooks import answer, document, graded_cell, nbgrader_cell
from tests.helpers import write

SCHEMA = """
    create table assignment (id, name, duedate, course_id);
    create table notebook (id, name, assignment_id);
    create table base_cell (id, name, notebook_id, type);
    create table student (id, first_name, last_name, email, lms_user_id);
    create table submitted_assignment (id, assignment_id, student_id, timestamp, extension);
    create table submitted_notebook (id, assignment_id, notebook_id, flagged, late_submission_penalty);
    create table grade (id, notebook_id, cell_id, auto_score, manual_score, extra_credit);
    create table comment (id, notebook_id, cell_id, auto_comment, manual_comment);
    insert into assignment values ('a', 'ps1', '2027-02-01 00:00:00.000000', 'ml'), ('b', 'ps2', null, 'ml');
    insert into notebook values ('n', 'hw', 'a');
    insert into base_cell values ('t', 'test', 'n', 'GradeCell'), ('c', 'answer', 'n', 'SolutionCell'),
        ('e', 'essay', 'n', 'GradeCell'), ('f', 'essay', 'n', 'SolutionCell');
    insert into student values ('eve', 'Eve', 'Fox', null, null);
"""
ON_TIME, LATE = "2027-01-31 12:00:00.000000", "2027-02-02 12:00:00.000000"
ZERO = "c.LateSubmissionPlugin.penalty_method = 'zero'"


def notebook(code, essay):
    written = nbgrader_cell(essay, "essay", "markdown", grade=True, solution=True, points=3)
    return document(answer(code), graded_cell("assert x == 1", points=2), written)


class Course:
    def __init__(self, root):
        source = notebook("### BEGIN SOLUTION\nx = 1\n### END SOLUTION", "The reason.")
        self.root = write(root, {"source/ps1/hw.ipynb": source, "nbgrader_config.py": ZERO})
        self.sql(SCHEMA)

    def sql(self, script):
        with closing(sqlite3.connect(self.root / "gradebook.db")) as database:
            database.executescript(script)

    def hand_in(self, student, time):
        files = {
            "hw.ipynb": notebook("x = 1", "My reason."),
            "timestamp.txt": f"{time} UTC",
            "submission_secret.txt": f"secret of {student}",
        }
        write(self.root / "submitted" / student / "ps1", files)

    def marked(self, student, time=ON_TIME, essay=2, penalty="null"):
        """Hand in, and record what nbgrader does once the work is autograded and its essay marked."""
        self.hand_in(student, time)
        self.sql(f"""
            insert into student values ('{student}', 'A', 'B', '{student}@example.org', null);
            insert into submitted_assignment values ('{student}', 'a', '{student}', '{time}', null);
            insert into submitted_notebook values ('{student}', '{student}', 'n', 0, {penalty});
            insert into grade values (1, '{student}', 't', 2, null, null), (2, '{student}', 'e', null, {essay}, null);
        """)

    def grade(self, **options):
        options |= {"assignment": self.root / "source/ps1", "jobs": 1, "limits": {"search_seconds": 0}}
        return grader.grade_class(self.root / "submitted", self.root / "grades", **options)

    def scores(self, **options):
        return {row["student"]: row["score"] for row in self.grade(**options).table()}

    def export(self):
        out = self.root / "feedback"
        assert main(["export", "nbgrader-feedback", str(self.root / "grades"), "--out", str(out)]) == 0
        return {each.relative_to(out).as_posix(): each.read_text("utf-8") for each in out.glob("*/*/*")}


@pytest.fixture
def course(tmp_path):
    return Course(tmp_path / "a course?")


def test_the_gradebook_comes_along_and_is_not_changed(course):
    course.marked("ann")
    course.marked("bob", LATE, penalty=2)
    course.marked("cat", LATE)
    course.hand_in("dan", LATE)
    course.sql("""
        update submitted_assignment set extension = '1970-01-03 00:00:00.000000' where id = 'cat';
        update submitted_notebook set flagged = 1 where id = 'cat';
        update grade set extra_credit = 0.5 where notebook_id = 'ann';
        insert into comment values (1, 'ann', 'f', null, 'Clear.'), (2, 'ann', 'c', null, 'Neat <b>.');
    """)
    stored = (course.root / "gradebook.db").read_bytes()
    assert course.scores() == {"ann": 5, "bob": 2, "cat": 4, "dan": None, "eve": 0}
    write(course.root, {"grades/overrides.csv": "student,check,points\ndan,essay,3"})
    graded = course.grade()
    assert (graded["dan"].score, graded["dan"].late_penalty, graded["dan"].final) == (0, 5, True)
    assert [flag.id for flag in graded["cat"].flags].count("flagged_in_nbgrader") == 1
    page = (course.root / "grades/students/ann.html").read_text("utf-8")
    assert (page.count("Clear."), page.count("Neat &lt;b&gt;.")) == (1, 1)
    assert (course.root / "gradebook.db").read_bytes() == stored


def test_a_later_change_is_taken_in_and_a_decision_made_here_wins(course):
    course.marked("ann")
    course.marked("bob", LATE, penalty=2)
    course.grade()
    course.sql("insert into submitted_assignment values ('other', 'b', 'ann', null, null)")
    assert len(current_grades(course.root / "grades")) == 3
    course.sql("update grade set manual_score = 1 where cell_id = 'e'")
    with pytest.raises(InputError, match=r"Changed since the last run: gradebook\.db"):
        current_grades(course.root / "grades")
    assert course.scores() == {"ann": 3, "bob": 1, "eve": 0}
    sheets = {
        "overrides.csv": "student,check,points\nann,essay,3",
        "extensions.csv": "student,due\nbob,2027-02-05",
    }
    write(course.root / "grades", sheets)
    assert course.scores() == course.scores() == {"ann": 5, "bob": 3, "eve": 0}
    course.sql("update grade set manual_score = 0.5 where cell_id = 'e'")
    assert course.scores() == {"ann": 2.5, "bob": 2.5, "eve": 0}


def test_a_row_that_is_new_to_the_folder_replaces_no_decision_made_here(course):
    course.marked("ann")
    course.marked("bob", essay="null")
    write(course.root, {"grades/overrides.csv": "student,check,points\nann,essay,3\nbob,essay,3"})
    assert course.scores() == {"ann": 5, "bob": 5, "eve": 0}
    course.sql("update grade set manual_score = 1 where cell_id = 'e' and notebook_id = 'bob'")
    graded = course.grade()
    assert (graded["ann"].score, graded["bob"].score) == (5, 5)


def test_a_mark_for_replaced_work_is_flagged_and_lost_work_is_no_zero(course):
    course.marked("ann")
    course.marked("bob")
    course.hand_in("ann", "2027-01-31 13:00:00.000000")
    shutil.rmtree(course.root / "submitted/bob")
    graded = course.grade()
    assert "changed_since_nbgrader" in [flag.id for flag in graded["ann"].flags]
    assert not graded["bob"].final


def test_your_own_roster_and_late_rule_win(course):
    course.marked("ann", LATE, penalty=1)
    files = {
        "nbgrader_config.py": "c.AssignLatePenalties.plugin_class = 'late.PerHour'",
        "source/ps1/assignment.toml": "[late]\ndue = 2027-02-02T00:00:00Z\npenalty_per_day = 0.25",
        "roster.csv": "student,login\nAnn Lee,ann\nZoe Roy,zoe",
    }
    write(course.root, files)
    assert course.scores(roster=course.root / "roster.csv") == {"ann": 3, "Zoe Roy": 0}


@pytest.mark.parametrize(
    ("config", "change", "cause"),
    [
        ("c.AssignLatePenalties.plugin_class = 'late.PerHour'", "", "late.PerHour"),
        ("c.CourseDirectory.db_url = 'postgresql://me:hush@db/ml'", "", "names a postgresql database"),
        ("c.CourseDirectory.db_url = 'sqlite:///other.db'", "", "other.db, which is not there"),
        ("", "update submitted_notebook set late_submission_penalty = 1", "late penalty for ann"),
        ("", "update base_cell set name = 'old' where id = 'e'", "points for hw/old"),
        ("", "drop table base_cell", "nbgrader db upgrade"),
    ],
)
def test_what_cannot_be_honoured_is_named(course, config, change, cause):
    course.marked("ann", LATE)
    write(course.root, {"nbgrader_config.py": config})
    course.sql(change)
    with pytest.raises(InputError, match=cause) as refusal:
        course.grade()
    assert "hush" not in str(refusal.value)
    assert not (course.root / "grades").exists()


def test_feedback_is_written_for_final_scores_with_what_the_exchange_needs(course, capsys):
    course.marked("ann")
    course.marked("bob", essay="null")
    course.marked("cat")
    (course.root / "submitted/cat/ps1/submission_secret.txt").unlink()
    course.grade()
    files = course.export()
    assert "Score: 4/5" in files.pop("ann/ps1/hw.html")
    assert files == {
        "ann/ps1/timestamp.txt": f"{ON_TIME} UTC",
        "ann/ps1/submission_secret.txt": "secret of ann",
    }
    said = capsys.readouterr().out
    assert "bob: the score is not final" in said
    assert "cat: their submission has no submission_secret.txt" in said
