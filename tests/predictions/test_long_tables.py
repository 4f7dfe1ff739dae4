"""A long table is packed, and read in bulk. With tiny blocks, a short one goes the same way, and must come out alike."""

from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.files import packed, tables
from grader.files.columns import values_of
from grader.files.tables import cell_value
from grader.model.errors import InputError
from grader.predictions import measure
from grader.predictions.expected import ExpectedForm
from grader.predictions.form import judge_predictions
from tests.helpers import graded, table, write
from tests.predictions.test_prediction_form import CAUSES, EXPECTED, SAME, WRONG

NUMBERS = st.one_of(st.integers(-(2**54), 2**54).map(str), st.floats().map(repr))
SPELLINGS = st.text(' \t\n",;.+-eE019aTRUEtrue]−é', max_size=5) | st.sampled_from(
    ["TRUE", "1 000", "null", "-0"]
)


@contextmanager
def tiny_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "PIECE_CHARACTERS", 8)
        patch.setattr(packed, "BLOCK_ROWS", 3)
        patch.setattr(measure, "MANY_ROWS", 3)
        yield


def read(content, strict):
    try:
        found = tables.read_table("t.csv", content, ["id", "y"], strict=strict)
    except InputError as error:
        return error.message
    return list(found.rows), list(found.lines), list(found.column(1)), found.overfull_lines()


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["1,2\n"] * 9 + ["3,é\r\n", *',\n\r "\t4']), max_size=20), st.booleans())
def test_packing_changes_no_row(parts, strict):
    content = "".join(["title\nid,y\n", *parts]).encode()
    with tiny_blocks():
        found = read(content, strict)
    assert found == read(content, strict)


@settings(max_examples=200)
@given(st.lists(NUMBERS, min_size=1) | st.lists(NUMBERS | SPELLINGS, min_size=1))
def test_cells_read_in_bulk_have_the_same_values_and_types(cells):
    rows = packed.PackedRows()
    with tiny_blocks():
        rows.extend([cell] for cell in cells)
        found = list(values_of(packed.Column(rows, 0)))
    assert repr(found) == repr(list(map(cell_value, cells)))


def test_each_judgement_of_form_is_the_same():
    def judged(content, expected):
        found = judge_predictions(
            "s.csv", content.encode() if isinstance(content, str) else content, expected
        )
        return [(each.id, each.message) for each in found.problems], found.notes, list(found.labels)

    for content in [*SAME.values(), *WRONG.values(), *(content for content, _ in CAUSES)]:
        with tiny_blocks():
            ids = values_of(
                tables.read_table("t", table([each] for each in EXPECTED.ids).encode(), []).column(0)
            )
            found = judged(content, ExpectedForm(**vars(EXPECTED) | {"ids": ids}))
        assert found == judged(content, EXPECTED)


@pytest.mark.parametrize("metric", ["accuracy", "f1_macro", "roc_auc", "rmse"])
@pytest.mark.parametrize("prefix", ["", "Row"])
def test_each_result_is_the_same(tmp_path, metric, prefix):
    ids = [f"{prefix}{number * 7 % 40}" for number in range(40)]
    key = [(each, number % 2, ("public", "private")[number % 3 == 0]) for number, each in enumerate(ids)]
    guesses = [number % 5 / 4 if metric in ("roc_auc", "rmse") else number % 5 % 2 for number in range(40)]
    files = {
        "assignment.toml": "[checks]\nform = 0\nseen = 1\n[hidden_checks]\nunseen = 1\n[predictions]\n"
        f'target_column = "y"\nformat_check = "form"\nscore_check = "seen"\nprivate_check = "unseen"\nmetric = "{metric}"\n'
        'scale = [[0.5, 1]]\n[files.test]\nnames = ["test.csv"]',
        "data/test.csv": table(([each] for each in ids), "id"),
        "data/answers.csv": table(key[::-1], "id,y,Usage"),
    }
    arguments = (tmp_path, table(sorted(zip(ids, guesses, strict=True)), "id,y"), "s.csv")
    folder = write(tmp_path / "hw", files)
    with tiny_blocks():
        found = graded(*arguments, assignment=folder)
    assert found.metrics
    assert found.changed(fingerprint="") == graded(*arguments, assignment=folder).changed(fingerprint="")


def test_ids_from_a_hash_are_not_taken_for_equal_numbers():
    hashes = ["0e1234", "0e5678", "12e003", "012000", "1200e1", "00e000"]
    rows = packed.PackedRows()
    with tiny_blocks():
        rows.extend([cell] for cell in hashes)
        assert len(set(values_of(packed.Column(rows, 0)))) == len(set(values_of(hashes))) == len(hashes)
    assert set(values_of(["1e+05", "1.0E5", "1e5", "100000"])) == {100_000}
