import csv
import itertools
import shutil
from pathlib import Path

import pytest

from grader.cli import main
from tests.classroom.course import SETTINGS, Course, worth
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def graded(name, earned, files=(), settings="", **options):
    """`earned` gives the points, out of 5, for each file's name."""
    course = Course(Path(name).absolute(), settings)
    course.grade({f"class/{who}.csv": worth(each) for who, each in earned.items()} | dict(files), **options)
    return course


def moodle(name, number):
    return f"{name}_{number}_assignsubmission_file/p"


def canvas(name, number):
    return f"{name}_{number}_9{number}_p"


def term(*parts):
    assert main(["export", "term", *(parts or ("a/out=20", "b/out=30"))]) == 0
    with Path("term.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def totals(*parts):
    return [(row["student"], row["total"]) for row in term(*parts)]


def test_scores_are_weighted_and_added():
    graded("year=1", {"Ann Lee": 5, "Пётр Ким": 1})
    graded("b", {"lee_ann": 2, "Ким Петр": 4})
    assert [list(row.items()) for row in term("year=1/out=20%", "b/out=12,5")][1] == [
        ("student", "Пётр Ким"),
        ("year=1/out (20)", "4"),
        ("b/out (12.5)", "10"),
        ("total", "14"),
        ("max_total", "32.5"),
        ("attention", ""),
    ]


def test_only_a_roster_turns_missing_work_into_a_zero(capsys):
    graded("a", {"ann": 5, "bo": 5, "cy": 5})
    graded("b", {"ann": 5}, {"r.csv": "ann\nbo"}, roster="r.csv")
    assert [(row["total"], row["attention"]) for row in term()] == [
        ("50", ""),
        ("20", "b/out: nothing was submitted"),
        ("", "b/out: has no result there"),
    ]
    assert "cy: b/out: has no result there" in capsys.readouterr().out


def test_a_score_that_is_not_final_leaves_the_total_blank():
    graded("a", {"ann": 5})
    graded("b", {"ann": 5}, settings="[manual]\nstyle = 1")
    assert list(term()[0].values())[1:] == ["20", "", "", "50", "b/out: the score is not final"]


def test_a_person_is_an_id_and_not_a_spelling():
    graded("a", {"leeann_11_1_p": 5, "leeann_12_2_p": 1})
    graded("b", {"kimann_11_3_p": 5, "leeann_12_4_p": 2})
    assert {row["lms_id"]: row["total"] for row in term()} == {"11": "50", "12": "16"}


def test_moodles_numbers_are_new_for_each_assignment():
    graded("a", {moodle("Ann Lee", 11): 5, moodle("Bo Kim", 12): 1})
    graded("b", {moodle("Ann Lee", 32): 5, moodle("Bo Kim", 31): 2})
    assert totals() == [("Ann Lee", "50"), ("Bo Kim", "16")]


def test_ids_that_count_a_rosters_rows_are_not_people():
    graded("a", {"ann": 1, "cy": 2}, {"r.csv": "id,name\n1,ann\n2,cy"}, roster="r.csv")
    graded("b", {"ann": 1, "bo": 5, "cy": 2}, {"r.csv": "id,name\n1,ann\n2,bo\n3,cy"}, roster="r.csv")
    assert totals() == [("ann", "10"), ("bo", ""), ("cy", "20")]


def test_a_moodle_groups_id_is_no_participants():
    graded("a", {moodle("Mira Holt", 7): 5, moodle("Omar Reyes", 9): 5})
    graded("b", {moodle("Team Holt", 7): 1, moodle("Omar Reyes", 12): 1})
    assert totals() == [("Mira Holt", ""), ("Omar Reyes", "26"), ("Team Holt", "")]


def test_namesakes_with_other_ids_are_two_people():
    graded("a", {canvas("leeann", 11): 5, canvas("kimbo", 12): 1})
    graded("b", {canvas("leeann", 13): 5, canvas("kimbo", 12): 2})
    assert totals() == [("kimbo", "16"), ("leeann", ""), ("leeann", "")]


def test_a_name_that_two_have_is_never_matched_in_any_order():
    graded("a", {canvas("leeann", 11): 5})
    graded("b", {"Ann Lee": 5})
    graded("c", {canvas("leeann", 11): 5, canvas("leeann", 12): 5})
    for parts in itertools.permutations(["a/out=1", "b/out=1", "c/out=1"]):
        assert [total for _, total in totals(*parts)] == ["", "", ""]


def test_two_results_in_one_folder_for_one_person_leave_the_total_blank():
    graded("a", {canvas("leeann", 11): 5})
    graded("b", {canvas("leeann", 11): 1}).grade({"late/Ann Lee.csv": worth(5)}, source="late")
    assert [total for _, total in totals()] == ["", ""]


@pytest.mark.parametrize("parts", [("a/out=20", "b/out=30"), ("b/out=30", "a/out=20")])
def test_a_doubt_is_named_until_the_teacher_answers(parts):
    first = graded("a", {"Ivan Ivanof": 5, "test": 1})
    graded("b", {"Ivan Ivanov": 1})
    assert "perhaps: Ivan Ivanof" in term(*parts)[1]["attention"]
    first.grade({"out/matches.csv": "submission,student\nIvan Ivanof,Ivan Ivanov\ntest,-"})
    assert totals(*parts) == [("Ivan Ivanov", "26")]


def test_one_assignments_teams_say_nothing_about_another():
    graded("a", {"red": 5}, {"r.csv": "name,team\nann,red\nbo,red"}, roster="r.csv")
    graded("b", {"red": 5})
    assert totals() == [("ann", ""), ("bo", ""), ("red", "")]


def test_a_formula_in_a_name_stays_text():
    graded("a", {"=1+cmd": 5})
    assert totals("a/out=1") == [("'=1+cmd", "1")]


def test_a_released_folder_is_read():
    shutil.copytree(ROOT / "tests/fixtures/released", "old")
    with Path("old/grades/gradebook.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert dict(totals(f"old/grades={rows[0]['max_score']}")) == {
        row["student"]: row["score"] for row in rows
    }


@pytest.mark.parametrize(
    ("parts", "why"),
    [
        (["a/out"], "Give a folder and its weight"),
        (["=5"], "Give a folder and its weight"),
        *(([f"a/out={each}"], "must be a number") for each in ("", "0", "-1", "yes", "nan", "inf", "1e999")),
        (["a/out=1", "a/../a/out=2"], "the same folder"),
        (["a/out=1", "nowhere=1"], "nowhere holds no results"),
    ],
)
def test_bad_arguments_are_refused(capsys, parts, why):
    if len(parts) > 1:
        graded("a", {"ann": 5})
    assert main(["export", "term", *parts]) == 2
    assert why in capsys.readouterr().err


def test_a_stale_folder_is_refused_by_name(capsys):
    graded("a", {"ann": 5}).write({"class/bo.csv": worth(1)})
    assert main(["export", "term", "a/out=1"]) == 2
    assert "a/out: Changed since the last run: bo.csv" in capsys.readouterr().err


def test_an_assignment_worth_nothing_is_refused(capsys):
    graded("a", {"ann": 5}, {"hw/assignment.toml": SETTINGS.format(worth=0)})
    assert main(["export", "term", "a/out=1"]) == 2
    assert "worth 0 points" in capsys.readouterr().err
