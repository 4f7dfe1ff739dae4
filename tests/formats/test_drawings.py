import pytest

from grader.formats.code.drawings import without_unused_drawings
from grader.formats.code.statements import split_statements
from grader.formats.notebooks import Cell

IMPORTS = "import seaborn as sns\nimport matplotlib.pyplot as plt\nfrom matplotlib import pyplot as plt"


def skipped(*sources):
    statements = split_statements(
        Cell(number, source) for number, source in enumerate([IMPORTS, *sources], 1)
    )
    kept = without_unused_drawings(statements)
    return [each.code.strip() for each in statements if each not in kept]


def test_drawing_is_skipped_before_the_end_of_a_cell_or_of_a_figure():
    cells = ["sns.pairplot(data[columns], hue='y')\nplt.title('All')", "plt.hist(x)\nplt.show()\ny = 1"]
    assert skipped(*cells) == ["sns.pairplot(data[columns], hue='y')", "plt.title('All')", "plt.hist(x)"]


@pytest.mark.parametrize(
    "source",
    [
        "grid = sns.pairplot(data)",
        "plt.hist(x)\nheights = [bar.get_height() for bar in plt.gca().patches]",
        "plt.plot(x)\nplt.savefig('a.png')",
        "plt.plot(model.fit(X, y).loss_curve_)",
        "plt.plot(losses := train)",
        "sns.stripplot(data)",
        "sns = Helper()\nsns.heatmap(data)",
        "other.plot(x)",
    ],
)
def test_anything_that_may_matter_later_runs(source):
    assert skipped(source) == []
