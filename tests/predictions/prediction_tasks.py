"""Small prediction tasks for tests."""

import json

from tests.helpers import graded, table, write


def task(folder, key, header="id,y", *, checks="[checks]\nform = 1\nquality = 4", files=(), **settings):
    """`key` has the answers to rows 0, 1, 2... and `settings` go into [predictions]. None leaves one out."""
    defaults = {"first_id": 0, "target_column": "y", "format_check": "form", "score_check": "quality"}
    settings = defaults | {"scale": [[0.5, 1]]} | settings
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items() if value is not None]
    roles = ["test", *(["train"] if "data/train.csv" in files else [])]
    lines += [f'[files.{role}]\nnames = ["{role}.csv"]' for role in roles]
    contents = {
        "assignment.toml": "\n".join([checks, "[predictions]", *lines]),
        "data/test.csv": table(([number % 7] for number in range(len(key))), "x"),
        "data/answers.csv": numbered(key, header),
    }
    return write(folder / "hw", contents | dict(files))


def numbered(rows, header="id,y", start=0):
    cells = (row if isinstance(row, list | tuple) else [row] for row in rows)
    return table(((number, *row) for number, row in enumerate(cells, start)), header)


def scored(assignment, content):
    return graded(assignment.parent, content, "s.csv", assignment=assignment)
