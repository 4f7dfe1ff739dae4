"""A long table, and light notebooks that all three graders take: the reference's definitions, with mistakes."""

import random

import nbformat
from nbformat import v4

from tests.benchmarks.asserts import ASSERTS, POINTS, START
from tests.helpers import LINEAR, LINEAR_CELLS, table, write

DEFINITIONS = ["import numpy as np", *(s for s in LINEAR_CELLS if s.startswith(("def ", "class ")))]
# One for each check, none with partial credit, which the peers' asserts cannot give.
MISTAKES = [
    next(each for each in LINEAR.expectations().mistakes if each.id == name)
    for name in (
        "chain_rule_factor",
        "steps_by_point",
        "pairs_broken",
        "mean_instead_of_sum",
        "no_update",
        "l2_scale",
    )
]


def light_notebook(seed=None):
    """With no seed, the teacher's version."""
    chance = random.Random(seed)
    made = [mistake for mistake in MISTAKES if seed is not None and chance.random() < 0.15]
    cells = []
    for number, source in enumerate(DEFINITIONS):
        for mistake in made:
            source = source.replace(mistake.old, mistake.new)
        cells.append(
            _cell(f"{source}\n# {seed}", f"answer{number}", solution=True, grade=False, locked=False)
        )
    for check_id, code in ASSERTS.items():
        # Only nbgrader, which puts its own copy back, needs the asserts in the notebook.
        source = f"env = globals(){START}{code}" if seed is None else "# hidden tests"
        cells.append(
            _cell(source, check_id, solution=False, grade=True, locked=True, points=POINTS[check_id])
        )
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))


def light_class(count):
    return {f"s{number:04}.ipynb": light_notebook(number) for number in range(count)}


def long_table(folder, rows, metric):
    """Writes the assignment `hw`, and `s.csv`, whose rows are in another order than the key's."""
    chance = random.Random(0)
    draw = chance.random if metric == "rmse" else lambda: chance.randrange(2)
    allowed = "allowed = [0, 1]" if metric == "f1" else ""
    files = {
        "hw/assignment.toml": '[checks]\nform = 0\nscore = 1\n[files.test]\nnames = ["test.csv"]\n[predictions]\n'
        f'target_column = "y"\nformat_check = "form"\nscore_check = "score"\nmetric = "{metric}"\nscale = [[0.5, 1]]\n{allowed}',
        "hw/data/test.csv": table(([number] for number in range(rows)), "id"),
        "hw/data/answers.csv": table(((number, draw()) for number in range(rows)), "id,y"),
        "s.csv": table(((number, draw()) for number in chance.sample(range(rows), rows)), "id,y"),
    }
    return write(folder, files)


def _cell(source, name, **roles):
    return v4.new_code_cell(
        source, id=name, metadata={"nbgrader": {"grade_id": name, "schema_version": 3, **roles}}
    )
