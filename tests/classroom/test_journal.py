"""The journal owns every decision, and the sheets are a way to type them."""

import pytest

import grader
from grader.classroom.concerns import concerns
from grader.model.errors import InputError
from grader.review.deciding import Decider
from grader.review.open_class import OpenClass
from grader.review.updater import Updater
from tests.classroom.course import SETTINGS, Course, worth
from tests.helpers import ids

LATE = "[late]\ndue = 2027-01-05T18:00:00Z\npenalty_per_day = 0.5\n"
FILES = {
    "class/ann.csv": worth(2),
    "class/bo.csv": worth(4),
    "r.csv": "name,time\nann,\nbo,2027-01-06 10:00\ncy,",
}


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path, LATE)
    course.grade(FILES, roster="r.csv")
    return course


def overrides(*rows):
    return {"out/overrides.csv": "\n".join(["student,check,extra,points,comment", *rows])}


def dismiss_all(course, student):
    opened = OpenClass(course.folder / "out")
    for each in concerns(opened.result(student)):
        Decider(opened).dismiss(each.name, {student: each.signature}, is_dismissed=True)


@pytest.mark.parametrize(
    ("sheet", "old", "new", "student", "scores"),
    [
        ("overrides", "ann,quality,3", "ann,quality,4", "ann", (3, 4)),
        ("overrides", "", "ann,quality,4", "ann", (2, 4)),
        ("extensions", "bo,2027-01-05", "bo,2027-01-07", "bo", (2, 4)),
        ("extensions", "", "bo,2027-01-07", "bo", (2, 4)),
        ("matches", "ann,ann", "ann,cy", "cy", (0, 2)),
        ("matches", "", "ann,cy", "cy", (0, 2)),
    ],
)
def test_an_old_copy_of_a_sheet_counts_only_once_it_is_confirmed(course, sheet, old, new, student, scores):
    path = f"out/{sheet}.csv"
    header = (course.folder / path).read_text("utf-8-sig")
    assert tuple(course.scores({path: header + row})[student] for row in (old, new)) == scores
    graded = course.grade({path: header + old})
    assert (graded[student].score, len(graded.differences)) == (scores[1], 1)
    graded = course.grade(accept_sheets=True)
    assert (graded[student].score, graded.differences, course.grade().differences) == (scores[0], [], [])


def test_a_decision_that_is_kept_is_not_asked_about_again(course):
    course.grade(overrides("ann,quality,,4,"))
    course.write(overrides())
    opened = OpenClass(course.folder / "out")
    Decider(opened).settle_differences(
        [each.noted.key for each in opened.graded().differences], accepts_source=False
    )
    graded = course.grade()
    assert (graded["ann"].score, graded.differences) == (4, [])


def test_a_row_may_move_to_another_sheet_and_an_import_can_be_undone(course):
    course.grade(overrides("ann,quality,,4,"))
    assert (
        course.grade(
            overrides() | {"o.csv": "student,check,points\nann,quality,4"}, overrides="o.csv"
        ).differences
        == []
    )
    Decider(OpenClass(course.folder / "out")).undo(1)
    assert course.scores()["ann"] == 2


def test_a_lost_journal_is_missed(course):
    course.grade(overrides("ann,quality,,4,"))
    (course.folder / "out/review.jsonl").unlink()
    with pytest.raises(grader.GraderError, match="held your decisions"):
        course.grade()


@pytest.mark.parametrize("new_worth", [10, 4])
def test_other_points_keep_full_marks_and_zero_and_ask_about_the_rest(course, new_worth):
    course.grade(overrides("ann,quality,,5,", "bo,quality,,0,", "cy,quality,,3,"))
    settings = {"hw/assignment.toml": SETTINGS.format(worth=new_worth) + LATE}
    assert course.scores(settings) == {"ann": new_worth, "bo": 0, "cy": None}
    dismiss_all(course, "cy")
    assert course.scores()["cy"] == 3


def test_extra_credit_a_penalty_and_an_excuse(course):
    graded = course.grade(
        overrides("ann,quality,4,,A proof", "ann,total,-0.5,,", "bo,total,1,,", "cy,total,,EX,")
    )
    assert [(row["score"], row["status"]) for row in graded.table()] == [
        (5.5, "final"),
        (3, "final"),
        (None, "excused"),
    ]
    assert not graded.needs_a_person
    assert [row["HW"] for row in course.export("canvas") if row["Student"] == "cy"] == []
    assert "Extra credit: 4. A proof" in (course.folder / "out/students/ann.html").read_text("utf-8")


def test_a_zero_cannot_be_released_while_a_submission_is_unmatched(course):
    course.grade({"class/sy.csv": worth(5)})
    for student in ("sy", "cy"):
        with pytest.raises(InputError, match="needs an answer"):
            dismiss_all(course, student)
    assert course.scores()["cy"] is None
    assert OpenClass(course.folder / "out").result_if_given("sy", "cy").score == 5


def test_a_file_that_is_nobodys_is_no_student_until_that_is_undone(course):
    course.grade({"class/guest.csv": worth(5)})
    opened = OpenClass(course.folder / "out")
    number = Decider(opened).assign("guest", [])
    Updater(opened).update()
    assert [row["student"] for row in course.export("csv")] == ["ann", "bo", "cy"]
    for _ in range(2):
        course.grade({"later/ann.csv": worth(2)}, source="later")
    Decider(opened).undo(number)
    Updater(opened).update()
    assert opened.result("guest").score == 5


def test_of_two_files_of_one_student_the_later_answer_counts(course):
    matches = "submission,student\nfirst,cy\nsecond,cy\n"
    graded = course.grade(
        {"class/first.csv": worth(1), "class/second.csv": worth(3), "out/matches.csv": matches}
    )
    assert (len(graded), graded["cy"].score, ids(graded["cy"].flags)) == (3, 3, ["several_submissions"])
    opened = OpenClass(course.folder / "out")
    Decider(opened).assign("second", [])
    Updater(opened).update()
    assert course.export("csv")[2] == {"student": "cy", "score": "1"}
