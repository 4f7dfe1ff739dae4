import json
import random
import shutil

import pytest

import grader
from grader.assignment.catalogue import find
from tests.helpers import TEST_IDS, graded, ids, run, table, with_errors, write


def csv_of(labels):
    return table(zip(TEST_IDS, labels, strict=True))


@pytest.mark.parametrize(
    ("right", "points"), [(253, 5), (252, 4), (195, 4), (194, 3), (156, 2), (137, 1), (136, 0)]
)
def test_accuracy_earns_the_courses_scale(tmp_path, data, labels, right, points):
    result = graded(tmp_path, csv_of(with_errors(labels, 389 - right)), "s.csv", data=data)
    assert (result.score, result.metrics["accuracy"]) == (points, right / 389)


@pytest.mark.parametrize(
    ("make", "flag", "is_told"),
    [
        (lambda labels: [1] * 389, "constant_predictions", True),
        (lambda labels: [0, 0] + [1] * 387, "constant_predictions", True),
        (lambda labels: with_errors(labels, 320), "inverted", True),
        (lambda labels: random.Random(1).sample(labels, 389), "no_better_than_chance", True),
        (lambda labels: labels, "implausibly_good", False),
    ],
)
def test_suspicious_predictions_are_flagged_for_staff(tmp_path, data, labels, make, flag, is_told):
    result = graded(tmp_path, csv_of(make(labels)), "s.csv", data=data)
    assert (ids(result.flags), ids(result.notes)) == ([flag], [flag] * is_told)


def test_a_setting_gives_nothing_for_chance(tmp_path, data, labels):
    settings = shutil.copytree(find("game_of_thrones").folder, tmp_path / "strict") / "assignment.toml"
    settings.write_text(settings.read_text().replace("[predictions]", "[predictions]\nzero_at_chance = true"))
    scores = [
        graded(tmp_path, csv_of(each), "s.csv", data=data, assignment=settings.parent).score
        for each in ([1] * 389, labels)
    ]
    assert scores == [0, 5]


def test_a_csv_is_never_compared_with_practice_labels(tmp_path, labels):
    result = graded(tmp_path, csv_of(labels), "s.csv")
    assert (result.metrics, result.final, result.checks[1].status) == ({}, False, "unscored")
    assert "--data" in result.checks[1].message


def test_a_csv_is_graded_where_code_cannot_be_confined(tmp_path, data, labels):
    write(tmp_path, {"s.csv": csv_of(labels)})
    record = json.loads(run(tmp_path / "s.csv", "--data", data, "--json", GRADER_LANDLOCK_ABI=0).stdout)
    assert (record["score"], record["protection"]) == (5, "no code run")


def test_any_table_that_covers_the_test_ids_is_a_key(tmp_path, labels):
    rows = [("x", 0, 7), *(("x", label, i) for i, label in zip(TEST_IDS, labels, strict=True))]
    write(tmp_path, {"key/answers.csv": table(rows[::-1], "name;isAlive;S.No", ";")})
    assert graded(tmp_path, csv_of(labels), "s.csv", data=tmp_path / "key").metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("answers.csv", lambda text: text.replace("\n1600,", "\n16000,"), "id 1600"),
        ("answers.csv", lambda text: text + "1600,0\n1600,1\n", "id 1600"),
        ("test.csv", lambda text: text.replace("popularity", "isAlive"), "holds the answers"),
    ],
)
def test_faulty_data_is_refused(tmp_path, data, labels, name, change, cause):
    path = shutil.copytree(data, tmp_path / "data") / name
    path.write_text(change(path.read_text()))
    with pytest.raises(grader.GraderError, match=cause):
        graded(tmp_path, csv_of(labels), "s.csv", data=path.parent)


def test_each_fault_is_followed_by_its_own_hint(tmp_path, data):
    result = graded(tmp_path, table(enumerate([0.5] * 389), "id,p"), "s.csv", data=data)
    hints = [line.split()[1:4] for line in result.checks[0].message.splitlines()[1::2]]
    assert hints == [["The", "first", "line"], ["The", "index", "was"], ["Save", "the", "class,"]]
