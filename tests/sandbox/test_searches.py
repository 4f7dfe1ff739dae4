"""A long parameter search borrows idle cores, and must come out just as it does on one."""

import json

import pytest

from grader.grading.options import usable_cores
from tests.helpers import judged

# The check fails on purpose, to bring the notebook's findings out in its message.
REPORT = '@check(needs="found", points=1)\ndef found(student): raise Mistake(None, text("{all}", all=as_text(student.found)))'
# However busy the machine is, every core looks idle, and at once.
START = """
import itertools, json, os, random, sys
import numpy as np, pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
searches = sys.modules["grader.sandbox.guest.searches"]
searches.ALONE_SECONDS, forks, calls = 0, [], []
os.register_at_fork(before=lambda: forks.append(1))
X = pd.DataFrame(np.random.RandomState(0).normal(size=(60, 3)), columns=list('abc'))
y = X.a + X.b**2 > 1

def own_scorer(model, X, y):
    calls.append(1)
    return model.score(X, y)

def searched(idle, grid, scoring):
    searches.idle_seconds = itertools.count(0, idle).__next__
    np.random.seed(1)
    np.random.bit_generator.randbits = random.Random(1).getrandbits
    forks.clear(), calls.clear()
    search = GridSearchCV(RandomForestClassifier(2, random_state=0), grid, cv=3, scoring=scoring).fit(X, y)
    scores = [search.cv_results_[f"split{fold}_test_score"].tolist() for fold in range(3)]
    return [repr(scores), repr(search.best_params_), np.random.rand(), np.random.default_rng().random(), len(calls)], bool(forks)
"""


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("grid", "scoring", "is_helped"),
    [
        ({"max_depth": [1, 2, 3, 4]}, "'accuracy'", True),
        ({"random_state": [0, 1, None, 2, None]}, None, True),
        ({"max_depth": [1, -1, 2, 3]}, None, True),
        ({"random_state": [None], "max_depth": [1, 2, 3]}, None, False),
        ({"max_depth": [1, 2, 3]}, "own_scorer", False),
    ],
    ids=["seeded", "partly unseeded", "with failing fits", "unseeded", "the student's own scorer"],
)
def test_a_search_is_the_same_with_idle_cores(tmp_path, grid, scoring, is_helped):
    both = f"found = json.dumps([searched(idle, {grid}, {scoring}) for idle in (0, 100)])"
    (alone, forked_alone), (helped, forked) = json.loads(
        judged(tmp_path, REPORT, START, both).checks[0].message
    )
    assert helped == alone
    assert (forked_alone, forked) == (False, is_helped)


def test_a_notebook_that_needs_much_of_its_memory_gets_no_helpers(tmp_path):
    search = "found = str(searched(100, {'max_depth': [1, 2]}, None)[1])"
    assert judged(tmp_path, REPORT, START, "large = np.ones(70_000_000)", search).checks[0].message == "False"
