import numpy as np
import pytest

from grader import revealing_lists, revealing_table


def structure(table):
    """The signs, and for each pair of rows which is the larger."""
    return np.sign(table).tolist(), np.sign(table[:, None] - table).tolist()


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_seed_changes_the_numbers_and_not_their_signs_repeats_or_order(seed):
    first, other = (
        [revealing_table(rng, 9, 4), *map(np.transpose, revealing_lists(rng, 3))]
        for rng in map(np.random.default_rng, (0, seed))
    )
    assert list(map(structure, first)) == list(map(structure, other))
    assert first[0].tolist() != other[0].tolist()


@pytest.mark.parametrize(("rows", "columns"), [(5, 1), (5, 9), (6, 3), (200, 2)])
def test_every_column_of_a_table_has_both_signs_and_a_zero_and_a_row_repeats(rows, columns):
    table = revealing_table(np.random.default_rng(rows), rows, columns)
    assert [set(np.sign(column)) for column in table.T] == [{-1, 0, 1}] * columns
    assert len(np.unique(table, axis=0)) < rows


def test_lists_come_short_long_of_one_sign_and_with_a_run():
    mixed, one, two, negative, positive, long = (
        each for (each,) in revealing_lists(np.random.default_rng(0))
    )
    assert [len(each) for each in (one, two, long)] == [1, 2, 131]
    assert [set(np.sign(each)) for each in (mixed, negative, positive)] == [{-1, 0, 1}, {-1}, {1}]
    assert len(set(long[40:80])) == 1
