from textwrap import dedent

import pytest

from grader.code.bindings import FileScopes
from grader.code.flow import Flow
from grader.code.program import Program
from grader.code.shortcuts import finite_differences, library_used
from grader.model.settings import Limits

IMPORTS = (
    "import numpy as np\nimport sklearn.metrics as metrics\nfrom sklearn.metrics import max_error as theirs\n"
)
HELPERS = b"from sklearn import metrics\ndef wrapped(a, b):\n    return metrics.max_error(a, b)"


def found(code, sought, name="f"):
    files = {"hw.py": (IMPORTS + dedent(code)).encode(), "helpers.py": HELPERS}
    program = Program(files, "hw.py", Limits(), {})
    read = FileScopes([program.main, program.source("helpers.py")], lambda module: ["mean_absolute_error"])
    return Flow(read, sought, ()).behind(read.definitions(name, program.main))


def from_library(code, name="f"):
    trace = found(code, lambda each: library_used(each, ["sklearn", "numpy.linalg"]), name)
    return trace and ("certain" if trace.is_certain else "maybe")


@pytest.mark.parametrize(
    "code",
    [
        "def f(a, b): return theirs(a, b)",
        "def f(a, b): return float(metrics.max_error(a, b)) ** 0.5",
        "def f(a, b): return np.linalg.norm(a - b)",
        "f = lambda a, b: theirs(a, b)",
        "f = theirs",
        "from sklearn.metrics import max_error as f",
        "def f(a, b):\n    from sklearn import metrics as m\n    error = m.max_error(a, b)\n    return error",
        "def f(a, b):\n    out = []\n    for x in a:\n        out.append(theirs(x, b))\n    return out",
        "def f(a, b):\n    if not a:\n        return 0\n    return g(a, b)\ndef g(a, b): return theirs(a, b)",
        "def f(a, b): raise NotImplementedError\ndef f(a, b): return theirs(a, b)",
        "import helpers\ndef f(a, b): return helpers.wrapped(a, b)",
        "from helpers import wrapped as f",
    ],
)
def test_an_answer_from_a_library_is_seen(code):
    assert from_library(code) == "certain"


@pytest.mark.parametrize(
    "code",
    [
        "def f(a, b): return np.max(a - b)\nprint(f([1], [2]), theirs([1], [2]))",
        "def f(a, b):\n    own = max(a - b)\n    assert own == theirs(a, b)\n    return own",
        "def f(a, b):\n    own, other = max(a - b), theirs(a, b)\n    print(other)\n    return own",
        "def f(a, b):\n    own = max(a - b)\n    return own if own == theirs(a, b) else None",
        "def f(theirs, metrics): return theirs - metrics",
        "def f(a, b):\n    metrics = [a - b]\n    return metrics[0]",
        "import sklearn_like\ndef f(a, b): return sklearn_like.error(a, b)",
        "def f(a, b): return f(a[1:], b) + a[0] if a else 0",
    ],
)
def test_own_work_beside_a_library_is_left_alone(code):
    assert from_library(code) is None


@pytest.mark.parametrize(
    "code",
    [
        "def f(a, b):\n    r = theirs(a, b)\n    print(r)\n    r = max(a - b)\n    return r",
        "def f(a, b, check=False): return theirs(a, b) if check else max(a - b)",
        "def f(a, b): return max(a - b)\nfrom sklearn.metrics import max_error as f",
        "def same(own, other):\n    assert own == other\n    return own\ndef f(a, b): return same(max(a - b), theirs(a, b))",
        "def f(a, b):\n    both = {'own': max(a - b), 'other': theirs(a, b)}\n    return both['own']",
        "def theirs(a, b): return a - b\ndef f(a, b): return theirs(a, b)",
        "data = metrics.max_error([1], [2])\ndef f(a, b): return a - b + 0 * data",
    ],
)
def test_what_may_be_own_work_is_never_certain(code):
    assert from_library(code) == "maybe"


def test_a_method_is_followed_through_its_object():
    code = """
        from sklearn.svm import SVC
        class Mine:
            def fit(self, X, y):
                self.model, self.mean = SVC().fit(X, y), y.mean()
            def predict(self, X): return self.model.predict(X)
            def guess(self): return self.mean
    """
    assert (from_library(code, "Mine.predict"), from_library(code, "Mine.guess")) == ("certain", None)


@pytest.mark.parametrize(
    "code",
    [
        "def f(x): return (np.sin(x + 1e-6) ** 2 - np.sin(x) ** 2) / 1e-6",
        "def f(w, eps=10**-5):\n    g = np.zeros(2)\n    for i in (0, 1):\n        w[i] += eps\n        up = L(w)\n        w[i] -= eps\n        change = up - L(w)\n        g[i] = change / eps\n    return g",
        "def slope(g, x, h): return (g(x + h) - g(x - h)) / (2 * h)\ndef f(x): return slope(L, x, 1e-6)",
        "from scipy.optimize import approx_fprime\ndef f(x): return approx_fprime(x, L)",
    ],
)
def test_finite_differences_are_seen(code):
    assert found(code, finite_differences)


@pytest.mark.parametrize(
    "code",
    [
        "def f(X, p, y): return X.T @ ((p - y) / len(y))",
        "def f(p, y, eps=1e-9): return (p - y) / (p * (1 - p) + eps)",
        "def f(p, y):\n    d = p * (1 - p)\n    d[d == 0] = 1e-9\n    return (p - y) / d",
        "def f(w): return np.tanh(w / 1e-8)",
        "def f(x): return (np.exp(x) - np.exp(-x)) / 2",
        "def f(x, h=1e-6):\n    print((L(x + h) - L(x)) / h)\n    return np.cos(x)",
    ],
)
def test_a_derivative_is_not_taken_for_finite_differences(code):
    assert found(code, finite_differences) is None
