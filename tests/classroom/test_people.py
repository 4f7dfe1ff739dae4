import re
import zipfile

import pytest

import grader
from tests.classroom.course import Course, worth
from tests.helpers import table

WORKSHEET = "Identifier,Full name,Group,Grade,Maximum grade,Feedback comments"
TEAMS = table(
    [
        ("Participant 7", "Bo Ray", "Team B", "", 5, ""),
        ("Participant 8", "Ann_Lee", "Team A", "", 5, ""),
        ("Participant 9", "Cy Fox", "Team A", "", 5, ""),
        ("Participant 3", "Di Kim", "Default group", "", 5, ""),
        ("Participant 4", "Ed Holm", "Team C", "", 5, ""),
    ],
    WORKSHEET,
)
TEAM_FILES = {
    "class/Team A_7_assignsubmission_file/p.csv": worth(5),
    "class/Team B_8_assignsubmission_file/p.csv": worth(1),
    "class/Default group__assignsubmission_file/p.csv": worth(2),
}


@pytest.fixture
def course(tmp_path):
    return Course(tmp_path)


def attention(course):
    return {row["student"]: row["attention"] for row in course.grade().table()}


def test_an_absentee_who_hands_in_keeps_one_row(course):
    course.grade({"class/ann.csv": worth(1), "r.csv": "name\nann\nФёдоров Глеб"}, roster="r.csv")
    assert course.scores({"class/Глеб Федоров.csv": worth(4)}) == {"ann": 1, "Фёдоров Глеб": 4}


def test_a_doubtful_match_is_proposed_and_the_answer_is_kept(course):
    files = {"class/Ann Lee.csv": worth(5), "r.csv": 'student,id\n"Lee, Ann M.",12\nBo Ray,13'}
    assert course.scores(files, roster="r.csv") == {"Ann Lee": 5, "Lee, Ann M.": None, "Bo Ray": None}
    assert "perhaps: Lee, Ann M." in attention(course)["Ann Lee"]
    assert course.scores({"out/matches.csv": "submission,student\nAnn Lee,12"}) == {
        "Lee, Ann M.": 5,
        "Bo Ray": 0,
    }
    assert not (course.folder / "out/students/Ann Lee.html").exists()


def test_without_a_roster_an_export_asks_and_takes_the_answer(course, capsys):
    course.grade({"class/Ann Lee.csv": worth(5)})
    assert course.on_canvas([(12, "Lee, Ann M.")]) == {}
    assert "perhaps: Lee, Ann M." in capsys.readouterr().out
    course.grade({"out/matches.csv": "submission,student\nAnn Lee,12"})
    assert course.on_canvas([(12, "Lee, Ann M.")]) == {12: 5}


def test_a_file_may_be_named_after_an_email_or_a_login(course):
    roster = (
        "First name,Last name,Email,Login\nAnn,Lee,ann@x.org,al\nAnn,Lee,lee@x.org,la\nAnn,Ray,r@x.org,ar"
    )
    files = {"class/ANN@x.org.csv": worth(1), "class/la.csv": worth(2), "class/Ann Ray.csv": worth(3)}
    assert sorted(course.scores(files | {"r.csv": roster}, roster="r.csv").values()) == [1, 2, 3]


def test_a_namesake_in_a_later_download_inherits_nothing(course):
    course.grade(
        {"one/leeann_11_1_p.csv": worth(1), "out/overrides.csv": "student,check,points\nleeann,quality,4"},
        source="one",
    )
    assert course.scores({"two/leeann_12_2_p.csv": worth(2)}, source="two") == {"leeann": 4, "leeann (12)": 2}


def test_a_namesake_of_someone_who_left_inherits_nothing(course):
    files = {
        "class/Bo Ray.csv": worth(1),
        "r.csv": "id,name\n1,Bo Ray\n2,Ann Lee",
        "out/overrides.csv": "student,check,points\nAnn Lee,quality,4",
    }
    course.grade(files, roster="r.csv")
    assert course.scores({"r.csv": "id,name\n1,Bo Ray\n3,Ann Lee"}) == {"Bo Ray": 1, "Ann Lee (3)": 0}


def test_a_roster_whose_rows_are_renumbered_moves_no_override(course):
    files = {
        "class/bo.csv": worth(1),
        "r.csv": "id,name\n1,bo\n2,cy",
        "out/overrides.csv": "student,check,points\nbo,quality,4",
    }
    course.grade(files, roster="r.csv")
    assert course.scores({"r.csv": "id,name\n1,ann\n2,bo\n3,cy"}) == {"ann": 0, "bo": 4, "cy": 0}


def test_a_renamed_student_keeps_their_override_under_the_new_name(course):
    course.grade(
        {"one/leeann_11_1_p.csv": worth(1), "out/overrides.csv": "student,check,points\nleeann,quality,4"},
        source="one",
    )
    assert course.scores({"two/rayann_11_2_p.csv": worth(2)}, source="two") == {"rayann": 4}


def test_a_misspelt_override_holds_the_student_that_it_may_mean(course):
    files = {
        "class/Anna Berg.csv": worth(1),
        "class/Bo Ray.csv": worth(2),
        "out/overrides.csv": "student,check,points\nAna Berg,quality,4",
    }
    assert course.scores(files) == {"Anna Berg": None, "Bo Ray": 2}


def test_links_do_not_hide_that_a_zip_is_from_canvas(course):
    files = {
        "class/de_la_cruzana_11_501_p.csv": worth(5),
        "class/raybo_12_link.html": "x",
        "class/foxcy_LATE_13_text.html": "x",
    }
    assert {row.lms_id: row.score for row in course.grade(files).rows} == {"11": 5, "12": 0, "13": 0}


def test_an_anonymous_id_is_never_taken_for_a_users(course):
    course.grade({"class/anon_12345_501_p.csv": worth(5), "class/LATE_anon_Xk3pQ_502_p.csv": worth(1)})
    assert course.on_canvas([(12345, "Lee, Ann")]) == {}
    assert course.export("canvas") == []


def test_a_canvas_group_leaves_its_other_members_open_until_the_roster_names_it(course):
    files = {"class/owls_11_501_p.csv": worth(4), "r.csv": "id,name\n11,Ann Lee\n12,Bo Ray"}
    assert course.scores(files, roster="r.csv") == {"Ann Lee": 4, "Bo Ray": None}
    assert course.scores({"r.csv": "id,name,team\n11,Ann Lee,Owls\n12,Bo Ray,Owls"}) == {
        "Ann Lee": 4,
        "Bo Ray": 4,
    }


@pytest.mark.parametrize(("options", "absent"), [({}, ""), ({"roster": "r.csv"}, "0")])
def test_each_member_of_a_moodle_team_gets_its_grade(course, options, absent):
    course.grade(TEAM_FILES | {"r.csv": TEAMS}, **options)
    assert [row["Grade"] for row in course.export("moodle", "--worksheet", TEAMS)] == [
        "1",
        "5",
        "5",
        "2",
        absent,
    ]


def feedback_scores(course, sheet):
    with zipfile.ZipFile(course.export("moodle-feedback", "--worksheet", sheet)) as pages:
        return {
            name.removesuffix("_assignsubmission_file/feedback.html"): re.search(
                r"Score: (\d)/5", pages.read(name).decode()
            )[1]
            for name in pages.namelist()
        }


def test_the_feedback_zip_gives_each_participant_their_own_page(course):
    course.grade({f"class/Participant_{n}_assignsubmission_file/p.csv": worth(n) for n in (2, 3)})
    sheet = "Identifier,Full name\nParticipant 3,Ann_Lee\nParticipant 2,Bo Ray"
    assert feedback_scores(course, sheet) == {"Ann Lee_3": "3", "Bo Ray_2": "2"}


def test_a_teams_page_goes_by_the_groups_id_and_holds_nothing_about_one_member(course, capsys):
    course.grade(TEAM_FILES | {"r.csv": TEAMS}, roster="r.csv")
    assert feedback_scores(course, TEAMS) == {"Team A_7": "5", "Team B_8": "1"}
    assert "Di Kim: Default group has no id" in capsys.readouterr().out
    course.grade({"o.csv": "student,check,points,comment\nCy Fox,quality,2,Did little"}, overrides="o.csv")
    assert feedback_scores(course, TEAMS) == {"Team B_8": "1"}


def test_blind_marking_goes_by_identifier(course):
    course.grade({f"class/Participant_{n}_assignsubmission_file/p.csv": worth(n) for n in (2, 3)})
    sheet = "Identifier,Grade,Maximum grade\nParticipant 3,,5\nParticipant 2,,5"
    assert [row["Grade"] for row in course.export("moodle", "--worksheet", sheet)] == ["3", "2"]


def test_stepiks_report_is_a_manifest(tmp_path):
    course = Course(tmp_path, "[late]\ndue = 2027-01-05T18:00:00+03:00\npenalty_per_day = 0.5")
    report = table(
        [
            (901, 5, 71, "Lee", "Ann", 1799150000),
            (902, 5, 72, "Lee", "Ann", "2027-01-05 15:30"),
            (903, 5, 71, "Lee", "Ann", 1799151000),
        ],
        "submission_id,step_id,user_id,last_name,first_name,submission_time_utc",
    )
    files = {
        "class/901.csv": worth(1),
        "class/902_p.csv": worth(4),
        "class/903/p.csv": worth(3),
        "m.csv": report,
    }
    assert course.scores(files, manifest="m.csv") == {"Lee Ann (71)": 3, "Lee Ann (72)": 2}


def test_work_that_a_manifest_misses_gives_nobody_a_final_zero(course):
    files = {
        "class/1.csv": worth(5),
        "class/2.csv": worth(5),
        "m.csv": "student,file\nann,1.csv\nbo,3.csv",
        "r.csv": "ann\nbo\ncy",
    }
    assert course.scores(files, manifest="m.csv", roster="r.csv") == {"ann": 5, "bo": None, "cy": None}


def test_an_unassigned_file_is_listed(course):
    assert "answers.csv" in str(
        course.grade({"class/ann.csv": worth(5), "class/answers.csv": worth(5)}).warnings[0]
    )


def test_an_override_that_fits_two_namesakes_is_refused(course):
    files = {"class/leeann_11_1_p.csv": worth(1), "class/leeann_12_2_p.csv": worth(2)}
    with pytest.raises(grader.GraderError, match=r"line 2: Ann Lee could be leeann \(11\) or leeann \(12\)"):
        course.grade(files | {"out/overrides.csv": "student,check,points\nAnn Lee,quality,4"})
