import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.files.tables import read_table
from grader.predictions.expected import ExpectedForm
from grader.predictions.form import judge_predictions
from tests.helpers import TEST_IDS, ids, table

EXPECTED = ExpectedForm(
    "S.No", ["isAlive"], TEST_IDS, {0: "0", 1: "1"}, template_label=0, training_ids=frozenset(range(1, 1558))
)
LABELS = random.Random(0).choices([0, 1], k=389)
ROWS = list(zip(TEST_IDS, LABELS, strict=True))
CLEAN = table(ROWS)


def judge(content, expected=EXPECTED):
    return judge_predictions(
        "submission.csv", content.encode() if isinstance(content, str) else content, expected
    )


SAME = {
    "reversed": table(ROWS[::-1]),
    "columns swapped": table([row[::-1] for row in ROWS], "isAlive,S.No"),
    "bom": "\ufeff" + CLEAN,
    "utf16": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "header": CLEAN.replace("S.No,isAlive", ' s.no , "IS ALIVE"'),
    "blank lines": "\n\n" + CLEAN.replace("\n1600", "\n\n,\n1600"),
    "title": ("Мои предсказания, isAlive\n\n" + CLEAN).encode("cp1251"),
    "floats": table((f"{i}.0", f"{label}.0") for i, label in ROWS),
    "decimal commas": table(((i, f"{label},0") for i, label in ROWS), "S.No;isAlive", ";"),
    "booleans": table((i, bool(label)) for i, label in ROWS),
    "pasted from a chat": f"```csv\n{CLEAN}```\n",
    "stray index": table(((n, *row) for n, row in enumerate(ROWS)), ",S.No,isAlive"),
    "unnamed ids": table(ROWS[::-1], ",isAlive"),
    "one column of decimal commas": table(([f"{label},0"] for label in LABELS), "isAlive"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_saved_another_way_reads_the_same_with_a_note(content):
    report = judge(content)
    assert (report.problems, report.labels) == ([], LABELS)
    assert "differs_from_template" in ids(report.notes)


@pytest.mark.parametrize("content", [CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.rstrip()])
def test_a_clean_file_gets_no_note(content):
    assert (judge(content).labels, judge(content).notes) == (LABELS, [])


@given(
    st.text("АИванЁёéü王 a", min_size=1).filter(str.strip), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
)
def test_a_short_table_keeps_its_one_name(name, encoding):
    assert read_table("a.csv", f"student,points\n{name},1".encode(encoding), ["student"]).named(
        "student"
    ) == [name.strip()]


@given(st.permutations(ROWS), st.sampled_from(",;\t"))
def test_rows_are_joined_by_id_in_any_order(rows, separator):
    assert judge(table(rows, f"S.No{separator}isAlive", separator)).labels == LABELS


@given(st.binary(max_size=200) | st.text('S.No,isAlive;01"\n\r', max_size=200))
def test_any_content_is_judged_without_an_error(content):
    assert judge(content).problems


@pytest.mark.parametrize(
    "content", [table(([x] for x in LABELS), "isAlive"), table(enumerate(LABELS), ",isAlive")]
)
def test_labels_alone_are_scored_by_position_unless_ids_are_required(content):
    assert (judge(content).labels, ids(judge(content).notes)[0]) == (LABELS, "scored_by_position")
    strict = ExpectedForm("S.No", ["isAlive"], TEST_IDS, {0: "0", 1: "1"}, require_id=True)
    assert ids(judge(content, strict).problems) == ["no_id_column"]


WRONG = {
    "untouched_template": table((i, 0) for i in TEST_IDS),
    "index_reset": table(enumerate(LABELS, 1)),
    "training_ids": table(zip(range(700, 1089), LABELS, strict=True)),
    "probabilities": table((i, 0.25) for i in TEST_IDS),
    "blank_labels": CLEAN.replace(f"1600,{LABELS[42]}", "1600,"),
    "bad_labels": table((i, "alive") for i in TEST_IDS),
    "wrong_row_count": table(([x] for x in LABELS[1:]), "isAlive"),
    "no_target_column": table(ROWS, "S.No,prediction"),
    "extra_cells": table((i, "0,73") for i in TEST_IDS),
    "column_twice": table(((i, x, 1 - x) for i, x in ROWS), "S.No,isAlive,isAlive"),
    "not_a_table": b"PK\x03\x04...",
}


@pytest.mark.parametrize("name", WRONG)
def test_each_fault_is_named(name):
    report = judge(WRONG[name])
    assert (report.problems[0].id, report.labels) == (name, [])


def test_blanks_in_a_table_of_one_column_are_named():
    assert ids(judge("isAlive\n" + '""\n' * 389).problems) == ["blank_labels"]


def test_a_shuffled_index_is_not_taken_for_row_order():
    assert judge(table(zip(range(388, -1, -1), LABELS, strict=True), ",isAlive")).problems


def test_every_problem_is_reported_at_once_with_lines_and_ids():
    problems = judge(table([(9999, 1), (1559, 0.4), *ROWS[1:-1]])).problems
    told = {problem.id: str(problem.message) for problem in problems}
    assert "9999 on line 2" in told["unknown_ids"]
    assert "1559 on line 3, 1559 on line 4" in told["duplicate_ids"]
    assert "1558, 1946" in told["missing_ids"]
    assert "0.4 on line 3" in told["probabilities"]


SHARES = [(i, 0.25) for i in TEST_IDS]
CAUSES = [
    (table(SHARES, "S.No,prediction"), ["no_target_column", "probabilities"]),
    (table(SHARES, "Id;prediction", ";"), ["no_target_column", "probabilities"]),
    (table(enumerate([0.25] * 389), "id,prediction"), ["no_target_column", "index_reset", "probabilities"]),
    (table(enumerate(LABELS), ",0"), ["no_target_column", "index_reset"]),
    (table(((n, *row) for n, row in enumerate(SHARES)), ",S.No,p"), ["no_target_column", "probabilities"]),
    (table(([x] for x in LABELS), "0"), ["no_target_column"]),
    (table((row[::-1] for row in ROWS), "label,number"), ["no_target_column"]),
    (table(ROWS, ""), ["no_header"]),
    (table(ROWS, "", "\t"), ["no_header"]),
    (table(([x] for x in LABELS), ""), ["no_header"]),
    (table(SHARES[1:], ""), ["no_header", "missing_ids", "probabilities", "wrong_row_count"]),
    (table(row[::-1] for row in ROWS), ["swapped_columns"]),
    (table(row[::-1] for row in SHARES), ["swapped_columns", "probabilities"]),
    (table(zip(LABELS, range(389), strict=True)), ["swapped_columns", "index_reset"]),
]


@pytest.mark.parametrize(("content", "causes"), CAUSES, ids=range(len(CAUSES)))
def test_one_fault_neither_hides_another_nor_invents_one(content, causes):
    assert ids(judge(content).problems) == causes


COUNTED = ExpectedForm("id", ["y"], range(3), predicts="numbers", ids_count_rows=True)


@pytest.mark.parametrize(
    "content",
    [
        "y\n7\n8\n9",
        "id,y\n2,9\n0,7\n1,8",
        "id,y\n1,7\n2,8\n3,9",
        ",y\n2,9\n0,7\n1,8",
        ",row,y\n0,2,9\n1,0,7\n2,1,8",
    ],
)
def test_ids_that_count_the_rows_may_be_left_out_or_start_from_one(content):
    assert judge(content, COUNTED).labels == [7, 8, 9]


def test_reordered_rows_are_never_matched_by_position():
    assert ids(judge("row,y\n3,9\n1,7\n2,8", COUNTED).problems) == ["index_reset"]


def test_a_comma_that_may_mark_thousands_is_not_guessed():
    assert ids(judge("id;y\n0;1,250\n1;980\n2;2,400", COUNTED).problems) == ["ambiguous_number"]
    assert judge("id;y\n0;1,250\n1;980\n2;2,4", COUNTED).labels == [1.25, 980, 2.4]


def test_a_point_may_mark_thousands_only_as_a_spreadsheet_would_write_it():
    assert ids(judge("id;y\n0;1.250\n1;980\n2;2.400", COUNTED).problems) == ["ambiguous_number"]
    assert judge("id;y\n0;1.250\n1;980.000\n2;2.400", COUNTED).labels == [1.25, 980, 2.4]


def test_a_table_far_longer_than_the_test_set_is_refused_without_reading_the_rest():
    unreadable_end = b"x" * 200_000
    content = b"id,y\n" + b"1,2\n" * 1_000_003 + unreadable_end
    (problem,) = judge_predictions("log.csv", content, ExpectedForm("id", ["y"], ids=[7, 8])).problems
    assert str(problem.message) == "log.csv has over 1000002 rows, and the test set has 2."


def test_a_wrong_header_hides_no_other_cause():
    rows = [(n, row_id, "" if n == 3 else 0.25) for n, row_id in enumerate(TEST_IDS)]
    assert len(set(ids(judge(table(rows, ",id,pred")).problems))) == 3
