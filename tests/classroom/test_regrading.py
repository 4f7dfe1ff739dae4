import csv
import random
import shutil
import subprocess
import time

import psutil
import pytest

import grader
from grader.assignment.catalogue import find
from grader.classroom.store import Store
from tests.compat.notebooks import document, nbgrader_cell
from tests.helpers import (
    GRADE,
    PREDICT,
    RIGHT_GRAD_F,
    TEST_IDS,
    WRONG_GRAD_F,
    environment,
    ids,
    notebook,
    run,
    table,
    wait_for,
    with_errors,
    write,
)

RIGHT, WRONG = notebook(RIGHT_GRAD_F), notebook(WRONG_GRAD_F)
CROWD = {
    f"class/s{n:02}.ipynb": notebook(WRONG_GRAD_F if n % 3 else RIGHT_GRAD_F, f"# {n}") for n in range(24)
}


class Course:
    def __init__(self, folder, name="linear_models"):
        self.folder = folder
        self.assignment = shutil.copytree(find(name).folder, folder / "hw")

    def edit(self, file, old, new):
        path = self.assignment / file
        path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")

    def grade(self, files=(), **options):
        write(self.folder, dict(files))
        return grader.grade_class(
            self.folder / "class", self.folder / "out", assignment=self.assignment, **options
        )

    def gradebook(self):
        with (self.folder / "out/gradebook.csv").open(encoding="utf-8-sig") as file:
            return {row["student"]: row for row in csv.DictReader(file)}


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path)
    assert course.grade({"class/ann.ipynb": RIGHT, "class/bob.ipynb": WRONG}).graded == 2
    return course


def changes(outcome):
    return [(change.student, change.before, change.after) for change in outcome.changes]


def test_a_class_gives_the_same_record_as_one_by_one(course):
    assert course.grade()["bob"] == grader.grade(
        course.folder / "class/bob.ipynb", assignment=course.assignment
    )


def test_only_what_changed_is_graded_again(course):
    assert course.grade().graded == 0
    outcome = course.grade({"class/bob.ipynb": RIGHT})
    assert (outcome.graded, changes(outcome)) == (1, [("bob", 0, 1)])
    assert course.grade({"out/results/ann.json": "{ damaged"}).graded == 1
    assert course.grade(limits={"memory_mb": 999}).graded == 2
    course.edit("gradients.py", "(30, 3)", "(31, 3)")
    assert course.grade(limits={"memory_mb": 999}).graded == 2


def test_new_points_rerun_no_code(course):
    course.edit("assignment.toml", "grad_f = 1", "grad_f = 2.5")
    outcome = course.grade()
    assert (outcome.graded, changes(outcome), course.gradebook()["ann"]["max_score"]) == (
        0,
        [("ann", 1, 2.5)],
        "11.5",
    )


def test_a_new_scale_reruns_no_code_and_a_csv_pass_keeps_whole_results(tmp_path, data, labels):
    course = Course(tmp_path, "game_of_thrones")
    files = {
        "class/a.ipynb": notebook(PREDICT),
        "class/b.csv": table(zip(TEST_IDS, with_errors(labels, 150), strict=True)),
    }
    assert [(row.final, row.protection) for row in course.grade(files, data=data, csv_only=True).rows] == [
        (False, "no code run"),
        (True, "no code run"),
    ]
    assert changes(course.grade(data=data)) == [("a", None, 5)]
    course.edit("assignment.toml", "[0.65, 5]", "[0.60, 5]")
    outcome = course.grade(data=data, csv_only=True)
    assert (outcome.graded, changes(outcome), outcome["a"].score) == (0, [("b", 4, 5)], 5)


def test_an_unscored_result_is_retried_and_never_exported_as_a_total(course):
    course.edit("checks.py", "    points = [", "    1 / 0\n    points = [")
    assert (course.grade().graded, course.grade().graded) == (2, 2)
    row = course.gradebook()["ann"]
    assert (row["score"], row["auto_score"], row["grad_f"], row["status"]) == ("", "", "", "not final")


def test_an_override_survives_and_is_flagged_when_the_submission_changes(course):
    result = course.grade(
        {
            "out/overrides.csv": "Student;Check;Points;Comment\r\nBOB;grad_f;0,5;Идея верна\r\n".encode(
                "cp1251"
            )
        }
    )["bob"]
    assert (result.score, result.auto_score, result.flags) == (0.5, 0, [])
    assert "automatic score was 0. Идея верна" in (course.folder / "out/students/bob.html").read_text("utf-8")
    # The same file as ann's would be flagged as shared work.
    for files in ({"class/bob.ipynb": RIGHT + b"\n"}, {}):
        result = course.grade(files)["bob"]
        assert (result.score, result.auto_score, ids(result.flags)) == (0.5, 1, ["override_outdated"])
    assert course.grade({"out/overrides.csv": "student,check,points\nbob,grad_f,0.75"})["bob"].flags == []
    assert course.grade({"out/overrides.csv": "student,check,points"}, accept_sheets=True)["bob"].score == 1


@pytest.mark.parametrize("row", ["bob,grad_g,1", "bob,grad_f,5", "bob,grad_f,one", "bob,grad_f,0,5,why"])
def test_a_bad_override_stops_the_run_and_names_its_line(course, row):
    with pytest.raises(grader.GraderError, match=r"overrides\.csv, line 3"):
        course.grade({"out/overrides.csv": f"student,check,points,comment\nann,grad_f,1,\n{row}"})


def test_a_manual_item_holds_the_total_until_it_is_given(course):
    course.edit("assignment.toml", "[checks]", "[manual]\nstyle = 3\n[checks]")
    outcome = course.grade({"out/overrides.csv": "student,check,points\nann,style,2\nnobody,style,1"})
    assert (outcome.graded, [row["score"] for row in course.gradebook().values()]) == (0, ["3", ""])
    assert "nobody" in str(outcome.warnings[0])


def test_the_late_rule_applies_where_the_time_is_known(course):
    course.edit(
        "assignment.toml",
        "[checks]",
        "[late]\ndue = 2027-01-10T23:59:00+03:00\npenalty_per_day = 0.25\nmax_penalty = 0.6\ngrace_minutes = 5\n[checks]",
    )
    times = {
        "grace": "2027-01-11 00:03",
        "day": "2027-01-10T21:30Z",
        "week": "2027-01-18",
        "excused": "2027-01-12 20:00",
        "unknown": "",
    }
    files = {
        "m.csv": table(((name, "ann.ipynb", time) for name, time in times.items()), "student,file,time"),
        "out/extensions.csv": "student,due\nexcused,12.01.2027",
    }
    outcome = course.grade(files, manifest=course.folder / "m.csv")
    assert [outcome[name].score for name in times] == [1, 0.75, 0.4, 1, 1]


def test_a_result_outlives_its_submission(course):
    (course.folder / "class/ann.ipynb").unlink()
    assert (course.grade()["ann"].score, "no longer there" in course.gradebook()["ann"]["attention"]) == (
        1,
        True,
    )


def test_another_assignment_or_a_newer_format_is_never_overwritten(course):
    with pytest.raises(grader.GraderError, match="holds results for hw"):
        grader.grade_class(course.folder / "class", course.folder / "out", assignment="linear_models")
    with pytest.raises(grader.GraderError, match="newer grader"):
        course.grade({"out/results/bob.json": '{"schema": 2}'})


def test_a_second_run_on_one_folder_is_refused(course):
    with Store(course.folder / "out").locked():
        done = run("class", "--out", "out", "--assignment", "hw", cwd=course.folder)
    assert (done.returncode, "Another run" in done.stderr) == (2, True)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("unbroken"), CROWD)
    assert run("class", cwd=folder).returncode == 0
    return (folder / "grades/gradebook.csv").read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_a_run_killed_at_a_random_moment_resumes(tmp_path, unbroken, seed):
    moment = random.Random(seed)
    with subprocess.Popen([*GRADE, "class"], cwd=write(tmp_path, CROWD), env=environment()) as grading:
        count = moment.randrange(1, 15)
        wait_for(lambda: len(list(tmp_path.glob("grades/results/*.json"))) >= count)
        time.sleep(moment.random() / 50)
        grading.kill()
    resumed = run("class", cwd=tmp_path)
    assert "24 submissions graded" not in resumed.stdout
    assert (tmp_path / "grades/gradebook.csv").read_bytes() == unbroken


def test_a_killed_worker_changes_nothing(tmp_path, unbroken):
    with subprocess.Popen([*GRADE, "class"], cwd=write(tmp_path, CROWD), env=environment()) as grading:
        wait_for(lambda: list(tmp_path.glob("grades/results/*.json")))
        next(child for child in psutil.Process(grading.pid).children() if "class" in child.cmdline()).kill()
    assert (tmp_path / "grades/gradebook.csv").read_bytes() == unbroken


def test_grading_leaks_no_descriptor_or_process(tmp_path):
    path, me = write(tmp_path, {"a.ipynb": WRONG}) / "a.ipynb", psutil.Process()
    grader.grade(path)
    before = me.num_fds(), len(me.children(recursive=True))
    for _ in range(10):
        grader.grade(path)
    after = me.num_fds(), len(me.children(recursive=True))
    assert after[0] <= before[0]
    assert after[1] <= before[1]


def test_the_flag_for_a_bad_timestamp_is_not_repeated_and_goes_once_it_is_fixed(tmp_path):
    essay = document(nbgrader_cell("Because.", "why", "markdown", grade=True, solution=True, points=2))
    write(tmp_path, {"hw/hw.ipynb": essay, "submitted/ann/hw/hw.ipynb": essay})

    def flags_with(stamp):
        write(tmp_path, {"submitted/ann/hw/timestamp.txt": stamp})
        graded = grader.grade_class(tmp_path / "submitted", tmp_path / "out", assignment=tmp_path / "hw")
        return ids(graded["ann"].flags).count("bad_timestamp")

    assert [flags_with(stamp) for stamp in ("soon", "soon", "2027-02-02 14:58:23 UTC")] == [1, 1, 0]
