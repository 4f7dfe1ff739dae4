import re

from tests.classroom.course import SETTINGS, Course
from tests.helpers import table

SPLIT = SETTINGS.format(worth=5).replace(
    "[predictions]", '[hidden_checks]\nfinal = 5\n[predictions]\nprivate_check = "final"'
)
KEY = table(((row, 1, "Public" if row < 3 else "Private") for row in range(1, 6)), "id,y,Usage")


def graded(folder, **predictions):
    course = Course(folder)
    files = {f"class/{name}.csv": table(enumerate(own, 1), "id,y") for name, own in predictions.items()}
    course.grade(files | {"hw/assignment.toml": SPLIT, "data/answers.csv": KEY})
    return course


def page(course, name="leaderboard"):
    return (course.folder / f"out/{name}.html").read_text("utf-8")


def alias(course, student):
    return re.search(r"On the leaderboard you are ([\w-]+)", page(course, f"students/{student}"))[1]


def places(course):
    rows = re.findall(r"<tr><td>(.*)</td></tr>", page(course))
    return [re.sub(r"(<.*?>)+", " ", row).split() for row in rows]


def test_the_private_part_shows_only_once_it_is_closed(tmp_path):
    course = graded(tmp_path, anya="11000", boris="10111", chen="10100", dmitri="1")
    anya, boris, chen = (alias(course, name) for name in ("anya", "boris", "chen"))
    assert places(course) == [
        ["1", anya, "1.0000"],
        *(["2", each, "0.5000"] for each in sorted([boris, chen])),
    ]
    assert not re.search("anya|boris|chen|dmitri", page(course))
    before = page(course)
    assert page(graded(tmp_path, anya="11111", boris="10000")) == before
    course.grade(leaderboard="closed")
    course.grade()
    assert places(course) == [
        ["1", anya, "1.0000", "1.0000"],
        ["2", chen, "0.3333", "0.5000"],
        ["3", boris, "0.0000", "0.5000"],
    ]


def test_names_cannot_be_worked_out_by_grading_the_same_class(tmp_path):
    one, other = (graded(tmp_path / name, anya="11000") for name in "ab")
    assert alias(one, "anya") != alias(other, "anya")
    (one.folder / "out/.leaderboard_secret").unlink()
    one.grade()
    assert places(one)[0][1] == alias(one, "anya")


def test_a_hidden_score_has_no_leaderboard(tmp_path):
    course = graded(tmp_path, anya="11000")
    hidden = SPLIT.replace("quality = 5", "").replace("final = 5", "final = 5\nquality = 5")
    course.grade({"hw/assignment.toml": hidden})
    assert not (tmp_path / "out/leaderboard.html").exists()
