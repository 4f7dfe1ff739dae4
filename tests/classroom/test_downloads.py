import pytest

from grader.files.archives import zip_of
from grader.model.errors import InputError
from tests.classroom.course import Course, worth
from tests.compat.notebooks import document, graded_cell


def test_stepiks_other_steps_are_ignored_and_a_lost_file_of_this_one_is_not(tmp_path):
    report = "submission_id,step_id,user_id,last_name\n501,70,91,Holt\n502,71,91,Holt\n503,71,92,Kim\n504,70,93,Lee"
    files = {"class/501.csv": worth(4), "report.csv": report}
    assert Course(tmp_path).scores(files, manifest="report.csv") == {"Holt": 4, "Lee": None}


def test_files_that_canvas_numbered_on_a_second_upload_keep_their_roles(tmp_path):
    notebook = document("import sides", graded_cell("assert sides.COUNT == 6"))
    solution = "### BEGIN SOLUTION\nCOUNT = 6\n### END SOLUTION"
    files = {"nb/hw.ipynb": notebook, "nb/sides.py": solution}
    files |= {"class/leeann_11_1_hw-2.ipynb": notebook, "class/leeann_11_2_sides-1.py": "COUNT = 6"}
    assert Course(tmp_path).scores(files, assignment=tmp_path / "nb", data=None) == {"leeann": 1}


METADATA = """---
submission_7:
  :submitters:
  - :name: Ann Lee
    :sid: 0071
    :email: ann@example.org
  - :name: Пётр Ким
    :sid:
    :email: kim@example.org
  :created_at: 2027-02-01 10:00:00.000000000 Z
  :history: !ruby/object:Other []
...
submission_8:
  :submitters:
  - :name: Bo Vale
  :created_at: 2027-02-01 10:00:00.000000000 -08:00
"""


def test_gradescopes_export_gives_names_groups_and_times(tmp_path):
    course = Course(tmp_path, "[late]\ndue = 2027-02-01T12:00:00Z\npenalty_per_day = 0.5")
    work = "\n".join(f"value{n} = own_function{n}(value, {n}) + other({n}) * 2" for n in range(20))
    files = {"submission_7/p.csv": worth(3), "submission_7/hw.py": work, "submission_8/p.csv": worth(4)}
    files["submission_metadata.yml"] = METADATA
    download = zip_of({f"assignment_1_export/{name}": content.encode() for name, content in files.items()})
    roster = "name,SIS User ID\nAnnie Lee-Park,0071\nКим Петр,\nBo Vale,9\nCy Holt,10"
    graded = course.grade({"d.zip": download, "r.csv": roster}, "d.zip", roster="r.csv", csv_only=True)
    assert {row["student"]: (row["score"], row["attention"]) for row in graded.table()} == {
        "Annie Lee-Park": (3, ""),
        "Пётр Ким": (3, ""),
        "Bo Vale": (2, ""),
        "Cy Holt": (0, "Nothing was submitted."),
    }


def test_metadata_is_no_student_and_a_students_own_names_nobody(tmp_path):
    files = {"class/submission_metadata.csv": "id,name", "class/index.html": "", "class/cy/p.csv": worth(1)}
    files |= {"class/eve/submission_metadata.yml": METADATA, "class/eve/submission_7/p.csv": worth(2)}
    assert Course(tmp_path).scores(files) == {"cy": 1, "eve": 2}


@pytest.mark.parametrize("broken", ["a: [", "submission_7: 1", METADATA.replace("2027-02-01", "soon")])
def test_broken_metadata_is_refused(tmp_path, broken):
    with pytest.raises(InputError, match=r"submission_metadata\.yml cannot be read"):
        Course(tmp_path).grade(
            {"class/submission_metadata.yml": broken, "class/submission_7/p.csv": worth(1)}
        )
