import shutil

import pytest

import grader
from grader.assignment.catalogue import find
from grader.cli import main
from tests.classroom.course import SETTINGS, Course, worth
from tests.helpers import ROOT, ids, write

OVERRIDE = "student,check,points\nann,quality,4"


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path)
    course.grade({"class/ann.csv": worth(2), "r.csv": "ann\nbo"}, roster="r.csv")
    return course


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out/overrides.csv", OVERRIDE),
        ("r.csv", "ann"),
        ("class/bo.csv", worth(1)),
        ("data/answers.csv", worth(1)),
        ("hw/assignment.toml", SETTINGS.format(worth=10)),
    ],
    ids=lambda value: value[:20],
)
def test_an_export_refuses_once_an_input_has_changed(course, capsys, name, content):
    course.write({name: content})
    assert course.export("csv") is None
    assert name.rpartition("/")[2] in capsys.readouterr().err
    course.grade()
    assert course.export("csv")


def test_an_export_refuses_after_a_run_that_was_cut_short(course, capsys):
    with pytest.raises(ZeroDivisionError):
        course.grade({"data/answers.csv": worth(1)}, progress=lambda done, total: 1 / (1 - done))
    assert course.export("csv") is None
    assert "has not finished" in capsys.readouterr().err


def test_a_rerun_remembers_its_options_until_told_to_forget(course):
    course.grade({"o.csv": OVERRIDE}, overrides="o.csv")
    assert course.scores(assignment=None, data=None) == {"ann": 4, "bo": 0}
    (course.folder / "o.csv").unlink()
    with pytest.raises(grader.GraderError, match="--forget overrides"):
        course.grade()
    assert course.scores(forget=["overrides", "roster"]) == {"ann": 2}


def test_a_copied_course_is_current(course, tmp_path_factory):
    copy = shutil.copytree(
        course.folder, tmp_path_factory.mktemp("copy") / "course", copy_function=shutil.copy
    )
    shutil.rmtree(course.folder)
    assert main(["export", "csv", f"{copy}/out", "--out", f"{copy}/up.csv"]) == 0
    assert grader.grade_class(f"{copy}/class", f"{copy}/out").graded == 0


def test_results_that_moved_alone_are_still_compared_with_their_inputs(course, tmp_path_factory, capsys):
    moved = shutil.move(course.folder / "out", tmp_path_factory.mktemp("old"))
    export = ["export", "csv", str(moved), "--out", str(course.folder / "up.csv")]
    assert main(export) == 0
    course.write({"data/answers.csv": worth(1)})
    assert (main(export), "answers.csv" in capsys.readouterr().err) == (2, True)
    (course.folder / "hw").rename(course.folder / "elsewhere")
    assert (main(export), "the assignment" in capsys.readouterr().err) == (2, True)


def test_a_later_download_keeps_the_assignment_and_the_language(course):
    course.grade(lang="ru")
    assert course.scores({"later/bo.csv": worth(1)}, source="later", assignment=None) == {"ann": 2, "bo": 1}
    assert 'lang="ru"' in (course.folder / "out/students/bo.html").read_text("utf-8")


def test_a_download_of_another_homework_is_refused(tmp_path):
    for name in ("linear_models", "weather"):
        write(tmp_path, {f"{name}/ann.ipynb": (find(name).folder / "handout.ipynb").read_bytes()})
    grader.grade_class(tmp_path / "linear_models", tmp_path / "out", csv_only=True)
    with pytest.raises(grader.GraderError, match="holds results for linear_models, not weather"):
        grader.grade_class(tmp_path / "weather", tmp_path / "out", csv_only=True)


def test_work_from_an_earlier_download_is_regraded_from_the_store(course):
    shutil.rmtree(course.folder / "class")
    assert course.scores({"later/bo.csv": worth(0), "data/answers.csv": worth(0)}, source="later") == {
        "ann": 3,
        "bo": 5,
    }


def test_deleting_a_result_drops_a_submission_that_is_gone(course):
    (course.folder / "out/results/ann.json").unlink()
    assert course.scores({"later/bo.csv": worth(1)}, source="later") == {"ann": 0, "bo": 1}


def test_absentees_and_the_fully_overridden_are_final(tmp_path):
    course = Course(tmp_path, "[manual]\nstyle = 2\nseen = 0\n")
    files = {
        "class/ann.csv": worth(2),
        "class/cy.csv": worth(2),
        "r.csv": "ann\nbo\ncy",
        "out/overrides.csv": f"{OVERRIDE}\nann,style,1",
    }
    assert course.scores(files, roster="r.csv") == {"ann": 5, "bo": 0, "cy": None}


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Written by version 0.1.0, which gave one student two rows, as `gonegil` and as `Gone, Gil`."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/fixtures/released", tmp_path / "course"))
    return tmp_path / "course"


def test_a_released_folder_exports_as_it_is(released):
    assert main(["export", "canvas", "grades", "--gradebook", "roster.csv"]) == 0
    rows = (released / "canvas.csv").read_text("utf-8-sig").splitlines()[2:]
    assert [row.rpartition(",")[2] for row in rows] == ["4.5", "2.5", "6", "5"]


@pytest.mark.parametrize(
    ("sheet", "row"), [("overrides", "leeann,double,1,"), ("extensions", "leeann,2027-02-01")]
)
def test_a_released_folder_with_an_edited_sheet_is_not_exported(released, sheet, row):
    with (released / f"grades/{sheet}.csv").open("a") as file:
        file.write(row)
    assert main(["export", "csv", "grades"]) == 2


@pytest.mark.parametrize("roster", ["roster.csv", None])
@pytest.mark.parametrize("sheets_were_elsewhere", [False, True])
def test_a_released_folder_keeps_every_grade_through_a_regrade(released, roster, sheets_were_elsewhere):
    for name in ("overrides", "extensions") if sheets_were_elsewhere else ():
        (released / f"grades/{name}.csv").unlink()
    for _ in range(2):
        outcome = grader.grade_class("class", assignment="hw", roster=roster, jobs=1)
        assert {row.lms_id: row.score for row in outcome.rows if row.final} == {
            "11": 4.5,
            "12": 2.5,
            "13": 6,
            "14": 0,
            "15": 5,
        }
        assert [ids(row.flags) for row in outcome.rows] == [
            [],
            ["no_longer_sent"],
            [],
            [],
            ["nothing_graded"],
        ]
