import io
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

import grader
from grader.assignment.catalogue import find
from grader.classroom.store import file_stem
from grader.files.times import parse_time
from tests.helpers import (
    PREDICT,
    RIGHT_GRAD_F,
    TEST_IDS,
    WRONG_GRAD_F,
    ids,
    notebook,
    table,
    with_errors,
    write,
)

RIGHT, WRONG = notebook(RIGHT_GRAD_F), notebook(WRONG_GRAD_F)
HANDOUT = (find("linear_models").folder / "handout.ipynb").read_bytes()


def zipped(files, encoding=None):
    """With `encoding`, names are written as an archiver that does not set the UTF-8 flag writes them."""
    content, stand_ins = io.BytesIO(), {}
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, data) in enumerate(files.items()):
            if encoding:
                raw = name.encode(encoding)
                stand_ins[name := f"@{number}".ljust(len(raw), "@")] = raw
            archive.writestr(name, data)
    packed = content.getvalue()
    for stand_in, raw in stand_ins.items():
        packed = packed.replace(stand_in.encode(), raw)
    return packed


@pytest.fixture
def grade(tmp_path):
    def of(files, **options):
        source = (
            write(tmp_path, {"c.zip": files}) / "c.zip"
            if isinstance(files, bytes)
            else write(tmp_path / "class", files)
        )
        return grader.grade_class(source, tmp_path / "out", **options)

    return of


def scores(outcome):
    return {row.student: row.score for row in outcome.rows}


def test_nobody_vanishes(grade, tmp_path):
    write(tmp_path, {"roster.csv": "Name\nANNA\nabsent\nbroken\n", "outside.ipynb": RIGHT})
    (tmp_path / "class/empty").mkdir(parents=True)
    (tmp_path / "class/link.ipynb").symlink_to(tmp_path / "outside.ipynb")
    files = {
        "anna.ipynb": RIGHT,
        "broken.ipynb": "{",
        "essay.pdf": "x",
        "twin.ipynb": RIGHT + b"\n",
        "twin/hw.ipynb": WRONG,
        "README.md": "x",
    }
    outcome = grade(files, roster=tmp_path / "roster.csv")
    assert scores(outcome) == {
        "absent": 0,
        "anna": 1,
        "broken": 0,
        "empty": 0,
        "essay": 0,
        "link": 0,
        "twin (1)": 0,
        "twin (2)": 1,
    }
    reasons = {row["student"]: row["attention"] for row in outcome.table()}
    expected = {
        "absent": "Nothing was",
        "broken": "cut short",
        "empty": "is empty",
        "essay": "essay.pdf",
        "link": "symbolic link",
        "twin (1)": "also called",
    }
    assert all(words in reasons[student] for student, words in expected.items())
    assert reasons["anna"] == ""


def test_in_a_repository_the_work_is_chosen_by_content(grade):
    others = {
        "a/z_final.ipynb": HANDOUT,
        "a/lecture.ipynb": notebook("x = 1\n" * 500),
        "a/.ipynb_checkpoints/b.ipynb": WRONG,
        "a/util.py": "y = 2",
    }
    result = grade({"a/week 2/b.ipynb": RIGHT, "b/hw.zip": zipped({"hw.ipynb": RIGHT})} | others)
    assert scores(result) == {"a": 1, "b": 1}
    assert result["a"].notes[0].message.startswith("Of several files, a/week 2/b.ipynb was graded.")


def test_a_notebook_is_paired_with_its_csv_but_not_with_the_courses_files(grade, data, labels, practice):
    mine = table(zip(TEST_IDS, with_errors(labels, 150), strict=True))
    course = {
        "c/data/train.csv": practice.files["train"],
        "c/submission.csv": practice.files["template"],
    }
    outcome = grade(
        {"Ann.ipynb": notebook(PREDICT), "ann.csv": mine, "b.csv": mine, "c/hw.ipynb": notebook(PREDICT)}
        | course,
        data=data,
    )
    assert {row.student: (row.score, len(row.files)) for row in outcome.rows} == {
        "Ann": (4, 2),
        "b": (4, 1),
        "c": (5, 1),
    }


def test_a_canvas_zip(grade):
    outcome = grade(
        zipped(
            {
                "leeann_11_501_hw_2.ipynb": RIGHT,
                "leeann_LATE_12_502_hw.ipynb": WRONG,
                "LATE_anon_7_503_a.ipynb": RIGHT + b"\n",
            }
        )
    )
    assert [(row.student, row.lms_id, row.score, ids(row.flags)) for row in outcome.rows] == [
        ("anon (7)", "anon_7", 1, ["marked_late"]),
        ("leeann (11)", "11", 1, []),
        ("leeann (12)", "12", 0, ["marked_late"]),
    ]


@pytest.mark.parametrize("encoding", [None, "cp866", "utf-8"])
def test_a_moodle_zip_made_on_any_system(grade, encoding):
    files = {
        "Иван Петров_21_assignsubmission_file/дз.ipynb": RIGHT,
        "Анна Ким_22_assignsubmission_file_\\дз.ipynb": WRONG,
        "Олег Лис_23_assignsubmission_file_дз_1.ipynb": RIGHT,
        "__MACOSX/._x.ipynb": "x",
    }
    rows = grade(zipped(files, encoding)).rows
    assert [(row.student, row.lms_id, row.score) for row in rows] == [
        ("Анна Ким", "22", 0),
        ("Иван Петров", "21", 1),
        ("Олег Лис", "23", 1),
    ]


def test_zip_paths_do_not_escape_and_a_wrapping_folder_is_dropped(grade, tmp_path):
    assert scores(grade(zipped({"hw/../../a.ipynb": RIGHT, "/hw/b.ipynb": WRONG}))) == {"a": 1, "b": 0}
    assert {path.name for path in tmp_path.iterdir()} == {"c.zip", "out"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(lambda: zipped({"a.ipynb": bytes(250_000_000)}), "zip bomb"), (lambda: b"PK no", "not a readable zip")],
)
def test_a_bad_zip_is_refused(grade, content, cause):
    with pytest.raises(grader.GraderError, match=cause):
        grade(content())


@pytest.mark.parametrize(("attempt", "score"), [("last", 0), ("best", 1)])
def test_a_manifest_says_which_attempt_counts(grade, tmp_path, attempt, score):
    manifest = "Выгрузка\nStudent;File;Time\nann;2.ipynb;02.01.2027 09:00\nann;1.ipynb;31.12.2026 10:00\nbob;gone.ipynb;\n"
    options = {"manifest": write(tmp_path, {"m.csv": manifest}) / "m.csv", "attempt": attempt}
    outcome = grade({"1.ipynb": RIGHT, "2.ipynb": WRONG, "3.ipynb": RIGHT}, **options)
    assert (scores(outcome), "3.ipynb" in str(outcome.warnings[0])) == ({"ann": score, "bob": 0}, True)
    assert grade({}, **options).graded == 0


def test_a_class_gets_practice_data_only_on_request(grade):
    with pytest.raises(grader.GraderError, match="--practice"):
        grade({"a.ipynb": notebook(PREDICT)})
    assert grade({}, practice=True).table()[0]["status"] == "practice"


@pytest.mark.parametrize(
    "spelled",
    [
        "2027-01-05 18:30",
        "2027-01-05T15:30:00Z",
        "05.01.2027 18:30",
        "Tuesday, 5 January 2027, 6:30 PM",
        "вторник, 5 января 2027, 18:30",
        "2027-01-05 17:30 UTC+2",
        "1799163000",
    ],
)
def test_times_are_read_however_they_are_spelled(spelled):
    assert parse_time(spelled, timezone(timedelta(hours=3))) == datetime(2027, 1, 5, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize("spelled", ["05/01/2027", "18:30", "5 January", "soon", "2027-01-05 10:00 EST"])
def test_an_ambiguous_time_is_refused(spelled):
    with pytest.raises(ValueError, match="write it"):
        parse_time(spelled, UTC)


@given(st.text(min_size=1, max_size=300), st.text(min_size=1, max_size=300))
def test_each_name_gets_a_safe_file_name_of_its_own(name, other):
    stem = file_stem(name)
    assert (len(stem.encode()) < 200, "/" in stem, stem.startswith(".")) == (True, False, False)
    assert (stem == file_stem(other)) == (name == other)
