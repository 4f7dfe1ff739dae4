"""`grade verify` on checks whose inputs are too tame."""

from tests.helpers import assignment, notebook, run

REFERENCE = notebook(
    "import numpy as np\nrate = 0.9",
    """
    def total(xs, ws):
        ### BEGIN SOLUTION
        return sum(x * w for x, w in zip(xs, ws))
        ### END SOLUTION

    def energy(xs):
        ### BEGIN SOLUTION
        return sum(x * x for x in xs)
        ### END SOLUTION

    def decay(x, rate, steps):
        ### BEGIN SOLUTION
        for _ in range(steps):
            x = x * rate
        return x
        ### END SOLUTION
    """,
)
TAME = """
@check(needs="total", points=1)
def total(student):
    expect_same(student.total([2.0, 3.0, 5.0], [4.0, 7.0, 6.0]), 59)

@check(needs="energy", points=1)
def energy(student):
    expect_same(student.energy([2.0, 3.0, 5.0]), 38)

@check(needs="decay", points=1)
def decay(student):
    expect_same(student.decay(np.array([10.0, 20.0, 30.0]), 0.9, 3), [7.29, 14.58, 21.87])
"""


def verified(folder, checks, reference, seeds):
    return run("verify", assignment(folder, checks, files={"reference.ipynb": reference}), "--seeds", seeds)


def test_each_kind_of_subtle_mistake_is_reported_unless_it_is_harmless(tmp_path):
    done = verified(tmp_path, TAME, REFERENCE, 1)
    assert done.returncode == 1
    for survivor in (
        "total uses abs(xs). If xs can be negative, try that.",
        "return abs(x). Try numbers of both signs.",
        "zip(xs, ws) finds each position with xs.index",
        "x *= rate in place of x = x * rate",
        "decay reads the notebook's rate",
        "decay stops once x has settled",
    ):
        assert survivor in done.stdout
    assert "energy uses abs" not in done.stdout


def test_a_verdict_that_depends_on_the_seed_fails(tmp_path):
    reference = notebook("def first(xs):\n    ### BEGIN SOLUTION\n    return xs[0]\n    ### END SOLUTION")
    checks = """
    @check(needs="first", points=1)
    def first(student, rng):
        xs = rng.integers(0, 8, 2).tolist()
        expect_same(student.first(xs), xs[0])
    """
    # The one mutant, xs[1], is right on one seed in eight.
    done = verified(tmp_path, checks, reference, 40)
    assert done.returncode == 1
    assert "first gives 0% of its points on one seed, and 100% on another" in done.stdout
