"""A small homework with one automatic check, a written answer and a plot, and a class that has handed it in."""

import base64
import csv
import json

import grader
from grader.review.open_class import OpenClass
from tests.compat.notebooks import cell, document
from tests.helpers import write

CHECKS = '''
from grader import check, expect_same

@check(needs="loss", points=2)
def loss(student, rng):
    """The mean squared error"""
    errors = rng.normal(size=5)
    expect_same(student.loss(errors), float((errors**2).mean()))
'''
SETTINGS = 'title = "Regularisation"\n[manual]\nwhy_ridge = 3\nplot = 2\n'
PLACEHOLDER = "*Your answer here*"
PLOT_STUB = "# your code here\nraise NotImplementedError"
RIGHT_LOSS, SUMMED_LOSS = "return np.mean(errors**2)", "return np.sum(errors**2)"
GOOD_ANSWER = r"""The penalty $\lambda \|w\|^2$ shrinks the weights, so the solution

$$w = (X^\top X + \lambda I)^{-1} X^\top y$$

exists even when features are **collinear**. It trades a little bias for much less variance."""
PLOT = """import matplotlib.pyplot as plt
rates = np.logspace(-2, 2, 30)
plt.figure(figsize=(5, 2.4))
plt.semilogx(rates, [loss(np.array([1 / (1 + rate), rate / 60, scale])) for rate in rates])
plt.xlabel("lambda");"""
# One grey pixel.
PNG = base64.b64encode(
    bytes.fromhex(
        "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b550000000a49444154789c6368000000820081"
        "77cd72b60000000049454e44ae426082"
    )
).decode()


def text_cell(source):
    return cell(source, "markdown")


def cells(loss="raise NotImplementedError", answer=PLACEHOLDER, plot=PLOT_STUB, scale=1):
    return [
        text_cell("# Regularisation"),
        cell(f"import numpy as np\nscale = {scale}"),
        text_cell("## 1. The loss\nWrite the mean squared error."),
        cell(f"def loss(errors):\n    {loss}"),
        text_cell(
            "## 2. Why ridge?\nExplain what the penalty $\\lambda \\|w\\|^2$ does when features are collinear."
        ),
        text_cell(answer),
        text_cell("## 3. Plot\nPlot the loss against $\\lambda$."),
        plot if isinstance(plot, dict) else cell(plot),
        text_cell("## Done\nHand in this notebook."),
    ]


def work(answer=PLACEHOLDER, loss=RIGHT_LOSS, **more):
    return document(*cells(loss, answer, **more))


def with_outputs(source, *outputs):
    return cell(source) | {"outputs": list(outputs), "execution_count": 1}


def display(**data):
    kinds = {"png": "image/png", "svg": "image/svg+xml", "html": "text/html", "js": "application/javascript"}
    return {"output_type": "display_data", "metadata": {}, "data": {kinds[k]: v for k, v in data.items()}}


def moved_to_the_top(content):
    """Question 2 first, with the answer in a cell of its own after the untouched placeholder."""
    parsed = json.loads(content)
    own = parsed["cells"]
    parsed["cells"] = [own[4], text_cell(PLACEHOLDER), own[5], *own[:4], *own[6:]]
    return json.dumps(parsed)


class Homework:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "grades"
        files = {"assignment.toml": SETTINGS, "checks.py": CHECKS, "handout.ipynb": document(*cells())}
        if not (folder / "ridge").exists():
            write(folder / "ridge", files)

    def hand_in(self, notebooks):
        write(self.folder / "class", {f"{name}.ipynb": content for name, content in notebooks.items()})

    def grade(self, **options):
        options = {"assignment": self.folder / "ridge", "limits": {"search_seconds": 0}, "jobs": 1} | options
        return grader.grade_class(self.folder / "class", self.out, **options)

    def sheet(self, name):
        with (self.out / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def overrides(self, check="why_ridge"):
        given = {
            result.student: result.checks_by_id[check].override for result in OpenClass(self.out).results()
        }
        return {student: (each.points, each.comment) for student, each in given.items() if each}

    def gradebook(self, column):
        return {row["student"]: row[column] for row in self.sheet("gradebook")}
