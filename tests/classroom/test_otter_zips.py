"""The names that Otter's `grader.export` gives its zips."""

import pytest

from grader.classroom.identity import Directory, Identity
from grader.classroom.layouts import group_by_student
from grader.classroom.one_student import is_one_students_zip
from grader.files.archives import folder_entries, zip_of
from grader.model.settings import Limits
from tests.helpers import write

TIMES = ("2027_02_01T10_11_12_000001", "2027_02_01T15_16_17_000002")


def senders(folder, names):
    write(folder, dict.fromkeys(names, "x"))
    arrivals, _ = group_by_student(list(folder_entries(folder, Limits(), set())), ())
    return sorted((each.identity.name, each.identity.lms_id) for each in arrivals)


@pytest.mark.parametrize("notebook", ["hw", "hw_1", "hw_1_2", "lab_1_2_intro"])
def test_each_zip_is_a_submission_with_no_id(tmp_path, notebook):
    names = [f"{notebook}_{time}" for time in TIMES]
    assert senders(tmp_path, [f"{name}.zip" for name in names]) == [(name, "") for name in names]


def test_canvas_still_says_whose_a_zip_is(tmp_path):
    names = [f"leeann_11_501_hw_{TIMES[0]}.zip", f"kimbo_12_502_hw_{TIMES[1]}.zip"]
    assert senders(tmp_path, names) == [("kimbo", "12"), ("leeann", "11")]


def test_the_name_before_the_time_is_looked_up_on_the_roster():
    roster = Directory([Identity("Lee, Ann"), Identity("Bo Kim", logins=("bk7",))])
    found = [roster.find(Identity(f"{name}_{TIMES[0]}")) for name in ("ann_lee", "bk7", "hw")]
    assert found == [[0], [1], []]


def test_a_zip_with_such_a_name_is_one_students(tmp_path):
    path = tmp_path / f"hw_{TIMES[0]}.zip"
    path.write_bytes(zip_of({"hw.ipynb": b"{}", "helpers.py": b""}))
    assert is_one_students_zip(path)
