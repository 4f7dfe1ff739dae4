import json

import pytest

from grader.files.notebooks import last_heading, read_cells
from grader.model.result import CheckResult, Picture, Place
from grader.model.settings import Limits
from grader.output.pictures import bars
from grader.output.view import listing

SOURCE = "    def f(x):\n        x += 1\n\n        x += 1"


@pytest.mark.parametrize(
    ("markdown", "heading"),
    [
        ("# One\ntext\n## **Task 2.** `get_grad` ##", "Task 2. get_grad"),
        ("#Задание 1", "Задание 1"),
        ('<p><h2 style="x"><b>Q&amp;A</b></h2></p>', "Q&A"),
        ("### [Adam](https://example.org)", "Adam"),
        ("# Title\n```python\n# a comment\n```\n    # another", "Title"),
        ("# <img src='logo.png'>\nplain text", ""),
    ],
)
def test_a_heading_is_read_as_plain_text(markdown, heading):
    assert last_heading(markdown) == heading


def test_a_cell_is_told_by_the_heading_above_it_and_its_first_line():
    kinds = [("markdown", "## Task 1"), ("markdown", "No heading."), ("code", "\nimport os\nx = 1")]
    saved = {"cells": [{"cell_type": kind, "source": source} for kind, source in kinds]}
    cell = read_cells("hw.ipynb", json.dumps(saved).encode(), Limits())[-1]
    assert (
        str(cell.place(3).describe()) == "cell 3, line 3 (under “Task 1”; the cell starts with “import os”)"
    )


def shown(place, source_line):
    lines = listing(CheckResult(id="f", status="failed", source=SOURCE, source_line=source_line, place=place))
    return lines[0].number, [line.number for line in lines if line.is_highlighted]


@pytest.mark.parametrize(
    ("place", "source_line", "expected"),
    [
        (Place(1, 13, "x += 1"), 10, (10, [13])),
        # In a helper, which is not shown.
        (Place(2, 11, "return y"), 10, (10, [])),
        # As older versions stored them.
        (Place(1, 10, "def f(x):"), 0, (10, [10])),
        (Place(1, 13, "x += 1"), 0, (None, [])),
    ],
)
def test_a_line_is_numbered_and_marked_only_where_that_is_known(place, source_line, expected):
    assert shown(place, source_line) == expected


def test_bars_that_differ_by_little_show_different_numbers():
    ((name, pair),) = bars(Picture("bars", [[1.0001]], [[1.0004]])).rows
    assert (name, [bar.number for bar in pair]) == ("[0]", ["1.0001", "1.0004"])
