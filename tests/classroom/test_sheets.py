import io
from datetime import datetime

import pytest
from openpyxl import Workbook

import grader
from tests.classroom.course import Course, worth

OVERRIDES = "student,check,points,comment\n"


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path, "[late]\ndue = 2027-01-05T18:00:00Z\npenalty_per_day = 0.5\n")
    course.write({"class/ann.csv": worth(2), "class/bo.csv": worth(4)})
    return course


def workbook(*rows):
    book, content = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("sheet", "content", "cause"),
    [
        ("overrides", OVERRIDES + "ann,quality,1,5", "line 2: 1,5 reads as"),
        ("overrides", OVERRIDES + 'ann,quality,1,"Late\nbo,quality,2,private', "line 2: a quote"),
        ("overrides", OVERRIDES + 'ann,quality,1,"Late\nbo,quality,2,"private"', "line 2: a quote"),
        ("overrides", OVERRIDES + 'ann,quality,1,"Late\nbo,quality,2,private"', "line 2: a quote"),
        ("overrides", OVERRIDES + "ann,quality,1,a\n\nANN,quality,1,b", "line 4: ann already has"),
        ("overrides", "student,check,points,Points\nann,quality,1,2", "two different columns"),
        ("overrides", OVERRIDES + "ann,quality,6,", "line 2: .* extra credit goes in"),
        ("overrides", OVERRIDES + "ann,total,2,", "line 2: .* a column called extra"),
        ("overrides", "student,check,extra\nann,total,yes", "line 2: extra must be"),
        ("extensions", "student,due\nann,2027-01-06\nann,2027-01-07", "line 3: ann already has"),
        ("roster", "id,name\n1,ann\n1,bo", "line 3: an earlier row"),
        ("roster", 'name\n"ann\nbo"\ncy', "line 2: a quote"),
        ("roster", "name\nИванов Иван\nПетров Пётр".encode("cp866"), "encoding is in doubt"),
    ],
)
def test_a_sheet_is_read_whole_or_refused_with_its_line(course, sheet, content, cause):
    with pytest.raises(grader.GraderError, match=cause):
        course.grade({"sheet.csv": content}, **{sheet: "sheet.csv"})


def test_a_comment_may_have_several_lines(course):
    outcome = course.grade(
        {"out/overrides.csv": OVERRIDES + 'ann,quality,1,"Good,\nbut short, sadly, so far"'}
    )
    assert outcome["ann"].checks[1].override.comment == "Good,\nbut short, sadly, so far"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("José Núñez", "cp1252"),
        ("Iñigo Núñez", "cp1252"),
        ("Ян", "cp1251"),
        ("Пётр Ким", "cp1251"),
        ("Zoë Ян", "utf-16"),
    ],
)
def test_a_roster_is_read_in_its_own_encoding(course, name, encoding):
    assert name in course.scores(
        {"r.csv": f"name\r\nann\r\nbo\r\n{name}\r\n".encode(encoding)}, roster="r.csv"
    )


def test_every_sheet_and_the_key_may_be_a_workbook(course):
    (course.folder / "data/answers.csv").unlink()
    late = datetime(2027, 1, 6, 12)
    files = {
        "data/answers.xlsx": workbook(("id", "y"), *((row, 1) for row in range(1, 6))),
        "m.xlsx": workbook(("student", "file", "time"), ("ann", "ann.csv", late), ("bo", "bo.csv", late)),
        "r.xlsx": workbook(("Spring term",), (), ("id", "name"), (11, "ann"), (12, "bo"), (13, "cy")),
        "out/overrides.xlsx": workbook(("student", "check", "points"), (11, "quality", 1.5)),
        "e.xlsx": workbook(("student", "due"), ("ann", late.date())),
    }
    assert course.scores(files, manifest="m.xlsx", roster="r.xlsx", extensions="e.xlsx") == {
        "ann": 1.5,
        "bo": 2,
        "cy": 0,
    }
