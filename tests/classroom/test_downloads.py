from tests.classroom.course import Course, worth


def test_stepiks_other_steps_are_ignored_and_a_lost_file_of_this_one_is_not(tmp_path):
    report = "submission_id,step_id,user_id,last_name\n501,70,91,Holt\n502,71,91,Holt\n503,71,92,Kim\n504,70,93,Lee"
    files = {"class/501.csv": worth(4), "report.csv": report}
    assert Course(tmp_path).scores(files, manifest="report.csv") == {"Holt": 4, "Lee": None}
