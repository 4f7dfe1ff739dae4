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
