from bs4 import BeautifulSoup

from grader.model.messages import Message
from grader.model.result import CheckResult, Result
from grader.output.class_view import common_mistakes, pass_rates
from tests.classroom.course import Course, worth

LATE = "[late]\ndue = 2027-01-01T00:00:00Z\npenalty_per_day = 0.5\n"
ROSTER = "student,time\nann,2027-01-01 12:00\nbob,\ncy,\ndi,\n"


def graded_class(folder):
    files = {
        "class/ann.csv": worth(5),
        "class/bob.csv": worth(2),
        "class/cy.csv": "nonsense",
        "roster.csv": ROSTER,
    }
    files["out/overrides.csv"] = "student,check,points\nbob,quality,5\n"
    return Course(folder, LATE).grade(files, roster="roster.csv")


def test_pass_rates_follow_overrides_and_leave_absentees_out(tmp_path):
    graded = graded_class(tmp_path)
    assert pass_rates(graded.assignment, graded.rows) == [("form", 2, 3), ("quality", 2, 3)]


def test_a_note_without_a_line_counts_as_a_mistake(tmp_path):
    found = {each.id: list(each.students) for each in common_mistakes(graded_class(tmp_path).rows)}
    assert found["constant_predictions"] == ["ann"]


def test_a_mistake_in_two_checks_is_one_mistake():
    checks = [CheckResult(id=name, status="failed", mistake="sign") for name in "ab"]
    (mistake,) = common_mistakes([Result(student="ann", assignment="hw", checks=checks)])
    assert (list(mistake.checks), list(mistake.students)) == (["a", "b"], ["ann"])


def test_late_absent_and_invalid_are_told_apart(tmp_path):
    page = BeautifulSoup(
        (graded_class(tmp_path).store.folder / "index.html").read_text("utf-8"), "html.parser"
    )
    assert [
        row.td.get_text().removesuffix(row.small.get_text()).strip() for row in page.select("tbody tr")
    ] == [
        "ann late −2.5",
        "bob",
        "cy invalid",
        "di absent",
    ]


def test_staff_see_what_a_hidden_check_said(tmp_path):
    course = Course(tmp_path)
    settings = (
        (tmp_path / "hw/assignment.toml").read_text().replace("quality = 5", "[hidden_checks]\nquality = 5")
    )
    graded = course.grade({"hw/assignment.toml": settings, "class/bob.csv": worth(2)})
    page = BeautifulSoup((graded.store.folder / "index.html").read_text("utf-8"), "html.parser")
    assert graded["bob"].checks[1].message in page.select_one(".hidden-check").get_text()


def test_a_common_mistake_is_titled_with_only_what_its_students_share():
    said = "{name} gives {got}."
    checks = [
        CheckResult(id="a", status="failed", mistake="sign", text=Message(said, {"name": "f", "got": got}))
        for got in (1, 2)
    ]
    (mistake,) = common_mistakes(
        [Result(student=str(at), assignment="hw", checks=[each]) for at, each in enumerate(checks)]
    )
    assert mistake.example.params == {"name": "f", "got": "…"}
