"""A name may change a hint, never a verdict: the same course under other identifiers is graded the same."""

import re

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from grader.cli import main
from tests.helpers import graded, statuses, write

# Each $name is an identifier of the course's own.
SOLUTION = """
import numpy as np

def $f($a, $b):
    ### BEGIN SOLUTION
    $c = $a * $b
    return $a - $c, $c
    ### END SOLUTION

def $g($d, $e):
    ### BEGIN SOLUTION
    $h = ($d, $e)
    return float(($d[:$e] ** 2).sum()), $h
    ### END SOLUTION

def $i($j, $h):
    ### BEGIN SOLUTION
    return $j * $h[0][: $h[1]]
    ### END SOLUTION

class $K:
    def __init__(self):
        self.$m = 0.0

    def $n(self, $d):
        ### BEGIN SOLUTION
        self.$o = $d.max()
        self.$m += $d.sum()
        ### END SOLUTION

# Put the middle of the prices in `$p`.
$q = np.array([4.5, 1.25, 8.0, 3.5, 6.75, 2.0])
### BEGIN SOLUTION
$p = float(np.median($q))
### END SOLUTION
$f(80.0, 0.25)
$r, $s = $g($q, 4)
print($r, $i(1.5, $s))
$t = $K()
$t.$n($q)
print($t.$m)
"""
# Changes to the solution, and the verdicts that they get.
STUDENTS = [
    (
        [("$h = ($d, $e)", "$h = {0: $d, 1: $e, 2: None}"), ("self.$o = $d.max()", "pass")],
        ["passed"] * 5,
    ),
    (
        [
            ("$a - $c, $c", "$a - $c, 'banana'"),
            ("$d[:$e] ** 2", "$d[:$e] * abs($d[:$e])"),
            (": $h[1]]", ":4]"),
            ("self.$m += ", "self.$m = "),
            ("median", "mean"),
        ],
        ["failed", "unscored", "failed", "failed", "failed"],
    ),
]
OWN = sorted(set(re.findall(r"\$(\w)", SOLUTION)))
# Names that say what a thing is, and here mislead.
TELLING = [
    "cache",
    "saved",
    "ctx",
    "y",
    "X",
    "w",
    "b",
    "grad",
    "labels",
    "mask",
    "lr",
    "epochs",
    "seed",
    "verbose",
    "batch_size",
    "k",
    "n_features",
    "best_lr",
    "name",
    "path",
    "forward",
    "backward",
    "sample",
    "shuffle_rows",
    "dout",
    "weight_",
    "alpha",
    "reg",
    "pad",
    "kernel",
    "idx",
    "fit",
    "predict",
    "_private",
    "count",
]


def renamed(code, names):
    return re.sub(r"\$(\w)", lambda found: names[found[1]], code)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.permutations(TELLING))
def test_renaming_every_identifier_changes_no_verdict(tmp_path_factory, telling):
    names, folder = dict(zip(OWN, telling, strict=False)), tmp_path_factory.mktemp("renamed")
    write(folder, {"solution/hw.py": renamed(SOLUTION, names)})
    assert main(["new", str(folder / "hw"), "--from", str(folder / "solution/hw.py")]) == 0
    for changes, expected in STUDENTS:
        code = SOLUTION
        for old, new in changes:
            assert old in code
            code = code.replace(old, new)
        result = graded(folder, renamed(code, names), name="hw.py", assignment=folder / "hw")
        assert list(statuses(result).values()) == expected, names
