"""Decisions and the teacher's own sheets, without a browser."""

import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from grader.classroom.concerns import concerns
from grader.classroom.journal import Mark, RubricItem
from grader.review.deciding import Decider
from grader.review.open_class import OpenClass
from grader.review.updater import UP_TO_DATE, Updater
from tests.classroom.course import Course, worth
from tests.helpers import write
from tests.review.homework import Homework


def give(opened, student, mark, check="why_ridge"):
    opened.catch_up()
    seen = {student: opened.result(student).submission_hash}
    return Decider(opened).give(check, seen, opened.adjustments.mark(opened.people[student], check), mark)


def updated(opened):
    updater = Updater(opened)
    updater.update()
    return updater.status


def published(folder):
    paths = [
        *folder.glob("results/*"),
        *folder.glob("students/*"),
        folder / "gradebook.csv",
        folder / "index.html",
    ]
    return {path.name: path.read_bytes() for path in paths}


def test_changing_one_member_keeps_the_rest_of_a_teams_row(course):
    write(course.folder, {"teams.csv": "student,team\nBoris,owls\nChen,owls\n"})
    write(course.out, {"overrides.csv": "student,check,points\nowls,why_ridge,1\n"})
    course.grade(roster=course.folder / "teams.csv")
    give(OpenClass(course.out), "Chen", Mark(start=3))
    assert course.overrides() == {"Boris": (1, ""), "Chen": (3, "")}


def test_a_decision_replaces_a_row_and_leaves_its_sheet_alone(course):
    write(course.folder, {"theirs.csv": (sheet := "student,check,points\nEva,why_ridge,1\n")})
    course.grade(overrides=course.folder / "theirs.csv")
    give(OpenClass(course.out), "Eva", Mark(start=3))
    assert (course.grade()["Eva"].score, (course.folder / "theirs.csv").read_text()) == (5, sheet)


def test_a_line_that_a_crash_cut_short_is_not_counted(course):
    give(OpenClass(course.out), "Eva", Mark(start=3))
    with (course.out / "review.jsonl").open("ab") as journal:
        journal.write(b'{"format": 1, "ti')
    assert give(OpenClass(course.out), "Chen", Mark(start=1)) == 2
    assert len(OpenClass(course.out).journal.entries) == 2


def test_points_and_rubric_items_follow_a_submission_to_its_owner(course):
    opened = OpenClass(course.out)
    decider, item = Decider(opened), RubricItem(text="Vague", cost=1)
    decider.set_item("why_ridge", "a", None, item)
    give(opened, "Dina M Kim", Mark(items=("a",)))
    decider.assign("Dina M Kim", ["Dina Kim"])
    decider.set_item("why_ridge", "a", item, RubricItem(text="Vague", cost=2))
    assert updated(opened) == UP_TO_DATE
    assert course.gradebook("why_ridge")["Dina Kim"] == "1"


def test_a_changed_assignment_is_left_to_the_next_run(course):
    (course.folder / "ridge/assignment.toml").write_text("[manual]\nwhy_ridge = 3\n")
    opened = OpenClass(course.out)
    give(opened, "Eva", Mark(start=3))
    assert "Grade the class again" in str(updated(opened))
    assert (course.gradebook("score")["Eva"], course.grade()["Eva"].score) == ("", 5)


def test_a_released_zero_is_held_again_when_another_unlisted_file_comes(tmp_path):
    course = Course(tmp_path)
    files = {
        "class/1.csv": worth(3),
        "class/2.csv": worth(3),
        "m.csv": "student,file\nbo,1.csv",
        "r.csv": "ann\nbo",
    }
    course.grade(files, roster="r.csv", manifest="m.csv")
    opened = OpenClass(tmp_path / "out")
    hold = concerns(opened.result("ann"))[0]
    Decider(opened).dismiss(hold.name, {"ann": hold.signature}, is_dismissed=True)
    assert course.scores()["ann"] == 0
    assert course.scores({"class/3.csv": worth(5)})["ann"] is None


COMMENTS = st.sampled_from(["", "7", "=SUM(A1)", '-1; "so", it is', "ё, plot, ü"])
MARKS = st.builds(
    Mark,
    start=st.sampled_from([None, 0, 2.5]),
    items=st.sampled_from([(), ("a",), ("a", "b")]),
    comment=COMMENTS,
)
ITEMS = st.builds(RubricItem, text=st.sampled_from(["Vague", "+ sign"]), cost=st.sampled_from([0, 1, 3]))
STEPS = st.tuples(st.sampled_from(["Eva", "Пётр Иванов", "Jo"]), st.none() | MARKS) | st.tuples(
    st.sampled_from("ab"), st.none() | ITEMS
)


@settings(max_examples=8)
@given(st.lists(STEPS, min_size=4, max_size=8))
def test_any_decisions_give_what_a_run_gives_and_can_all_be_undone(graded_once, tmp_path_factory, steps):
    course = Homework(shutil.copytree(graded_once.folder, tmp_path_factory.mktemp("steps") / "course"))
    opened, numbers = OpenClass(course.out), []
    for subject, value in steps:
        if subject in opened.people:
            numbers.append(give(opened, subject, None if value == Mark() else value))
        else:
            shown = opened.journal.rubric("why_ridge").get(subject)
            numbers.append(Decider(opened).set_item("why_ridge", subject, shown, value))
    assert (updated(opened), opened.graded().differences) == (UP_TO_DATE, [])
    without_a_run = published(course.out)
    assert course.grade().graded == 0
    assert published(course.out) == without_a_run
    for number in filter(None, reversed(numbers)):
        Decider(opened).undo(number)
    assert (course.overrides(), opened.journal.rubric("why_ridge")) == ({}, {})
