import json

import pytest

from tests.helpers import assignment, graded, ids, notebook

CHECKS = """
    @check(needs="answer", points=1)
    def answer(student):
        expect_same(student.answer, 2)
"""


def result_of(tmp_path, cells):
    saved = json.loads(notebook(*(code for _, code in cells)))
    for cell, (count, _) in zip(saved["cells"], cells, strict=True):
        cell["execution_count"] = count
    return graded(tmp_path, json.dumps(saved), assignment=assignment(tmp_path, CHECKS))


@pytest.mark.parametrize(
    ("cells", "reader", "saved"),
    [
        ([(2, "x = 1"), (1, "x = 5"), (3, "y = x"), (4, "answer = y + 1")], 3, "got x from cell 1, line 1"),
        ([(2, "answer = x + 1"), (1, "x = 1")], 1, "got x from cell 2, line 1"),
        ([(1, "x = [5]"), (3, "answer = x[0] + 1"), (2, "x[0] = 1")], 2, "got x from cell 3, line 1"),
        ([(1, "x = 1"), (3, "x = 5"), (2, "answer = x + 1")], 3, "got x from cell 1, line 1"),
        ([(3, "x = [1]"), (2, "x[0] = 5"), (4, "answer = x[0] + 1")], 3, "got x from cell 1, line 1"),
    ],
)
def test_an_order_that_changes_the_answer_is_told_and_flagged(tmp_path, cells, reader, saved):
    result = result_of(tmp_path, cells)
    assert [(each.id, each.place.cell) for each in result.notes] == [("cells_out_of_order", reader)]
    assert saved in result.notes[0].message
    assert ids(result.flags) == ["cells_out_of_order"]


HARMLESS = {
    "an early cell run again": [(9, "x = 1"), (2, "answer = x + 1")],
    "unrelated cells swapped": [(2, "x = 1"), (1, "y = 1"), (3, "answer = x + y")],
    "a variable that the answer does not use": [
        (2, "x = 1"),
        (1, "x = 5"),
        (3, "print(x)"),
        (4, "answer = 2"),
    ],
    "a middle cell run again": [(1, "x = 5"), (4, "x = 1"), (3, "answer = x + 1")],
    "two changes in place swapped": [(1, "x = {}"), (3, "x[0] = 1"), (2, "x[1] = 1"), (4, "answer = len(x)")],
    "counts of two sessions": [(2, "x = 5"), (1, "x = 1"), (3, "answer = x + 1"), (1, "z = 0")],
    "no counts": [(None, "x = 5"), ("?", "x = 1"), (3, "answer = x + 1")],
}


@pytest.mark.parametrize("cells", HARMLESS.values(), ids=HARMLESS)
def test_harmless_disorder_is_left_alone(tmp_path, cells):
    result = result_of(tmp_path, cells)
    assert (result.score, result.notes, result.flags) == (1, [], [])
