"""Reading tables, and the short cuts that keep a long one quick."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.files.tables import cell_value, read_table, values_of
from grader.model.errors import InputError
from grader.predictions.measure import MANY_ROWS
from tests.helpers import table
from tests.predictions.prediction_tasks import scored, task

NUMBERS = st.one_of(st.integers(-(2**54), 2**54).map(str), st.floats().map(repr))
SPELLINGS = st.text(' \t\n",;.+-eE019aTRUEtrue]−é', max_size=5) | st.sampled_from(
    ["TRUE", "1 000", "null", "-0", "007", "1.0", "1,5", "12e3"]
)


@pytest.mark.parametrize(
    ("content", "rows", "lines"),
    [
        ("id,y\n1,a\n2,b\n", [("1", "a"), ("2", "b")], [2, 3]),
        ("Title\r\nid;y\r\n1;a\r\n2", [("1", "a"), ("2",)], [3, 4]),
        ("\nid,y\n1,a\n,\t\n\n2,b,c", [("1", "a"), ("2", "b", "c")], [3, 6]),
        ('id,y\n1,"a\nb"\n2,c', [("1", "a\nb"), ("2", "c")], [2, 4]),
    ],
    ids=["plain", "title and short row", "blank rows and long row", "cell of two lines"],
)
def test_each_row_keeps_its_cells_and_its_line(content, rows, lines):
    found = read_table("t.csv", content.encode(), ["id", "y"])
    assert (found.rows, list(found.lines)) == (rows, lines)


def test_an_unclosed_quote_is_refused_with_its_line():
    with pytest.raises(InputError, match="line 3: a quote is not closed"):
        read_table("t.csv", b'id,y\n1,a\n2,"b\n3,c', ["id", "y"], strict=True)


@settings(max_examples=200)
@given(st.lists(NUMBERS) | st.lists(NUMBERS | SPELLINGS))
def test_cells_read_in_bulk_have_the_same_values_and_types(cells):
    assert repr(values_of(cells)) == repr(list(map(cell_value, cells)))


@pytest.mark.parametrize("hashes", [["0e1234", "0e5678", "1200e1", "12000"], ["12e003", "012000", "00e000"]])
def test_ids_from_a_hash_are_not_taken_for_equal_numbers(hashes):
    assert len(set(values_of(hashes))) == len(hashes)


def test_a_number_is_the_same_however_its_exponent_is_written():
    assert set(values_of(["1e+05", "1.0E5", "1e5", "100000"])) == {100_000}


@pytest.mark.parametrize(("metric", "best"), [("accuracy", 1), ("f1", 1), ("roc_auc", 1), ("rmse", 0)])
def test_a_long_table_in_another_order_is_matched_by_id(tmp_path, metric, best):
    key = [int(number % 3 == 0) for number in range(MANY_ROWS + 1)]
    content = table(list(enumerate(key))[::-1], "id,y")
    assert scored(task(tmp_path, key, metric=metric), content).metrics[metric] == best
