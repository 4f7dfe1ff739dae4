import time

import pytest

from grader.model.errors import AssignmentError
from tests.classroom.course import Course, worth

NAMED = 'due = 2026-10-30T23:59:00\nzone = "America/New_York"'
OFFSET = "due = 2026-10-30T23:59:00-04:00"


@pytest.fixture
def graded(tmp_path, monkeypatch):
    def grade(late, sent, extension="", machine="UTC"):
        monkeypatch.setenv("TZ", machine)
        time.tzset()
        course = Course(tmp_path, f"[late]\n{late}\npenalty_per_day = 0.1")
        files = {"m.csv": f"student,file,time\nann,a.csv,{sent}", "e.csv": f"student,due\nann,{extension}"}
        (row,) = course.grade(files | {"class/a.csv": worth(5)}, manifest="m.csv", extensions="e.csv").table()
        return row["score"], "change of clocks" in row["attention"]

    yield grade
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("late", "sent", "extension", "machine", "expected"),
    [
        (NAMED, "2026-11-05T04:30Z", "2026-11-04", "Asia/Tokyo", (5, False)),
        (NAMED, "2026-11-05T05:30Z", "2026-11-04", "UTC", (4.5, False)),
        (NAMED, "2026-11-01 23:30", "", "UTC", (4, False)),
        (OFFSET, "2026-11-05T04:30Z", "2026-11-04", "America/New_York", (5, False)),
        (OFFSET, "2026-11-05T04:30Z", "2026-11-04", "UTC", (4.5, True)),
        (OFFSET, "2026-10-31T04:30Z", "", "UTC", (4.5, False)),
    ],
)
def test_days_end_by_the_courses_clocks(graded, late, sent, extension, machine, expected):
    assert graded(late, sent, extension, machine) == expected


@pytest.mark.parametrize(
    ("late", "why"),
    [
        (OFFSET + '\nzone = "Europe/Moscow"', "another offset"),
        (OFFSET + '\nzone = "Moscow"', "no time zone Moscow"),
    ],
)
def test_a_zone_that_cannot_be_meant_is_refused(graded, late, why):
    with pytest.raises(AssignmentError, match=why):
        graded(late, "2026-10-30")
