import csv
import shutil

import pytest

import grader
from grader.assignment.catalogue import find
from tests.helpers import RIGHT_GRAD_F, TEST_IDS, linear, notebook, run, table, write


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lms")
    settings = shutil.copytree(find("linear_models").folder, folder / "hw") / "assignment.toml"
    settings.write_text(settings.read_text() + "[manual]\nstyle = 0\n")
    people = {
        "Ann Lee_11": linear(),
        "Иван Ким_12": notebook(RIGHT_GRAD_F),
        "Not Final_13": linear(),
        "Left Course_14": linear(),
    }
    write(folder, {f"class/{who}_assignsubmission_file/hw.ipynb": content for who, content in people.items()})
    write(folder, {"out/overrides.csv": "student,check,points\n11,style,0\n12,style,0\n14,style,0"})
    return grader.grade_class(folder / "class", folder / "out", assignment=settings.parent).store.folder


def export(folder, *arguments):
    done = run("export", *arguments, "--out", "exported.csv", cwd=folder)
    assert done.returncode == 0, done.stderr
    with (folder / "exported.csv").open(encoding="utf-8-sig") as file:
        return list(csv.reader(file)), done.stdout


def test_canvas_gets_one_column_and_no_row_without_a_final_score(results, tmp_path):
    rows, told = export(tmp_path, "canvas", results, "--column", "HW 2")
    assert rows[:2] == [
        ["Student", "ID", "Section", "HW 2"],
        ["Ann Lee", "11", "", "10"],
    ]
    assert (len(rows), "Not Final: the score is not final" in told) == (4, True)


def test_canvas_own_export_supplies_ids_the_column_and_its_maximum(results, tmp_path):
    own = 'Student,ID,SIS User ID,SIS Login ID,Section,HW 2 (77),Quiz (78)\n    Points Possible,,,,,100.00,5\n"Lee, Ann",11,s1,ann,A,,3\n"New, Comer",99,s9,new,A,50,\n'
    rows, told = export(
        write(tmp_path, {"own.csv": own}), "canvas", results, "--gradebook", "own.csv", "--column", "hw 2"
    )
    assert rows == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "HW 2 (77)"],
        ["Points Possible", "", "", "", "", "100"],
        ["Lee, Ann", "11", "s1", "ann", "A", "100"],
    ]
    assert all(name in told for name in ("New, Comer: no result", "Иван Ким: has a result"))


@pytest.mark.parametrize(
    ("header", "word", "maximum", "language", "grade", "comment"),
    [
        (
            "Identifier,Full name,Grade,Maximum Grade,Feedback comments",
            "Participant ",
            "5.00",
            "en",
            "0.5",
            "Score: 1/10.",
        ),
        (
            "Идентификатор,Полное имя,Оценка,Максимальная оценка,Отзыв в виде комментария",
            "Участник",
            '"5,00"',
            "ru",
            "0,5",
            "Итого: 1/10.",
        ),
    ],
)
def test_a_moodle_worksheet_is_filled_in_by_identifier(
    results, tmp_path, header, word, maximum, language, grade, comment
):
    sheet = table(
        [
            (f"{word}{n}", name, old, maximum, "")
            for n, name, old in ((12, "Renamed", ""), (13, "Not Final", ""), (99, "Ann Lee", 3))
        ],
        header,
    )
    rows, told = export(
        write(tmp_path, {"sheet.csv": sheet}),
        "moodle",
        results,
        "--worksheet",
        "sheet.csv",
        "--lang",
        language,
    )
    assert (rows[0], [row[2] for row in rows[1:]], rows[1][4][: len(comment)]) == (
        header.split(","),
        [grade, "", "3"],
        comment,
    )
    assert "Left Course: has a result, but matches no row" in told


def test_a_plain_csv_has_the_columns_that_the_teacher_names(results, tmp_path):
    rows, _ = export(tmp_path, "csv", results, "--columns", "ФИО=student,Итог=percent,grad_f")
    assert (rows[0], rows[1], rows[3]) == (
        ["ФИО", "Итог", "grad_f"],
        ["Ann Lee", "100", "1"],
        ["Not Final", "", "1"],
    )


def test_practice_results_are_never_exported(tmp_path):
    write(tmp_path, {"class/a.csv": table((i, 1) for i in TEST_IDS)})
    assert run("class", "--practice", cwd=tmp_path).returncode == 0
    done = run("export", "csv", "grades", cwd=tmp_path)
    assert (done.returncode, "practice" in done.stderr, (tmp_path / "export.csv").exists()) == (
        2,
        True,
        False,
    )


def test_moodle_keeps_the_teachers_comments_and_renews_its_own(results, tmp_path):
    def comments(*cells):
        rows = [(f"Participant {n}", "", f'"{cell}"') for n, cell in zip((11, 12, 14), cells, strict=True)]
        write(tmp_path, {"sheet.csv": table(rows, "Identifier,Grade,Feedback comments")})
        return [row[2] for row in export(tmp_path, "moodle", results, "--worksheet", "sheet.csv")[0][1:]]

    full, low, mine = comments("", "", "See me")
    assert mine == "See me"
    assert comments(low, f"Well done. {low}", "") == [full, f"Well done. {low}", full]


def test_numbers_are_not_written_into_a_moodle_scale(results, tmp_path):
    write(tmp_path, {"sheet.csv": 'Identifier,Grade,Scale\nParticipant 11,,"Fail\nPass"'})
    done = run("export", "moodle", results, "--worksheet", "sheet.csv", cwd=tmp_path)
    assert (done.returncode, "scale" in done.stderr) == (2, True)


def test_canvas_names_may_be_in_two_columns(results, tmp_path):
    write(
        tmp_path,
        {
            "own.csv": "LastName,FirstName,ID,Section,hw (7)\nPoints Possible,,,,20\nLee,Ann,11,A,\nStudent,Test,9,A,"
        },
    )
    rows, told = export(tmp_path, "canvas", results, "--gradebook", "own.csv")
    assert rows[1:] == [["Points Possible", "", "", "20"], ["Lee Ann", "11", "A", "20"]]
    assert "Test" not in told


def test_a_student_whom_canvas_has_excused_keeps_that(results, tmp_path):
    write(tmp_path, {"own.csv": 'Student,ID,Section,hw (7),Quiz (8)\n"Lee, Ann",11,A,EX,1\n'})
    rows, told = export(tmp_path, "canvas", results, "--gradebook", "own.csv")
    assert (rows[1:], "Lee, Ann: is excused" in told) == ([], True)
