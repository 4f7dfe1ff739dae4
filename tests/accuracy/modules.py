"""Plain modules of numpy functions, with forward and backward passes that share a cache."""

from tests.accuracy.course import Course, right, wrong

LAYERS = '''
import numpy as np


def affine_forward(x, w, b):
    """Return x w + b, and a cache for affine_backward."""
    ### BEGIN SOLUTION
    cache = (x, w)
    return x @ w + b, cache
    ### END SOLUTION


def affine_backward(dout, cache):
    """Return the gradients of x, w and b."""
    ### BEGIN SOLUTION
    x, w = cache
    return dout @ w.T, x.T @ dout, dout.sum(axis=0)
    ### END SOLUTION


def relu_backward(dout, x):
    """Return the gradient of x, through max(x, 0)."""
    ### BEGIN SOLUTION
    return dout * (x > 0)
    ### END SOLUTION


def centred_backward(dout, x):
    """Return the gradients of w and b, through z = x w + b and out = z - z.mean(axis=0)."""
    ### BEGIN SOLUTION
    dz = dout - dout.mean(axis=0)
    return x.T @ dz, dz.sum(axis=0)
    ### END SOLUTION


def embedding_backward(dout, ids, table):
    """Return the gradient of table, through table[ids]."""
    ### BEGIN SOLUTION
    dtable = np.zeros_like(table)
    np.add.at(dtable, ids, dout)
    return dtable
    ### END SOLUTION


def pool(x, size, mode="max"):
    """Return the "max" or the "mean" of each `size` numbers in turn. `size` divides the length of x."""
    ### BEGIN SOLUTION
    blocks = x[: len(x) // size * size].reshape(-1, size)
    return blocks.mean(axis=1) if mode == "mean" else blocks.max(axis=1)
    ### END SOLUTION


def log_loss(p, y):
    """Return the mean of -log p[i, y[i]]. Each row of p adds up to 1."""
    ### BEGIN SOLUTION
    return -np.log(p[np.arange(len(y)), y]).mean()
    ### END SOLUTION
'''

TRAINING = '''
import numpy as np
from layers import affine_backward, affine_forward


def pick_rows(x, count):
    return x[np.random.choice(len(x), count)]


def initial_weights(n_in, n_out):
    """Return normal weights with mean 0 and variance 2 / n_in."""
    ### BEGIN SOLUTION
    return np.random.randn(n_in, n_out) * np.sqrt(2 / n_in)
    ### END SOLUTION


def estimated_mean(x, count):
    """Return the mean of each column of `count` rows from pick_rows."""
    ### BEGIN SOLUTION
    return pick_rows(x, count).mean(axis=0)
    ### END SOLUTION


def penalty(w, l1, l2):
    """Return l1 times the sum of |w|, plus l2 times the sum of its squares."""
    ### BEGIN SOLUTION
    return l1 * np.abs(w).sum() + l2 * (w**2).sum()
    ### END SOLUTION


def gradients(x, w, b, target):
    """Return a dict with the gradients "dw" and "db" of half the sum of the affine layer's squared errors."""
    ### BEGIN SOLUTION
    out, cache = affine_forward(x, w, b)
    _, dw, db = affine_backward(out - target, cache)
    return {"dw": dw, "db": db}
    ### END SOLUTION


def momentum_step(w, dw, state, lr=0.1, beta=0.9):
    """Return w + v, where v = beta v - lr dw starts at 0. Keep what the next step needs in the dict `state`."""
    ### BEGIN SOLUTION
    state["velocity"] = beta * state.get("velocity", 0) - lr * dw
    return w + state["velocity"]
    ### END SOLUTION


def decide(scores):
    """Return 1 for each positive score, and 0 for the others."""
    ### BEGIN SOLUTION
    return (scores > 0).astype(int)
    ### END SOLUTION


def abs_slope(w):
    """Return a subgradient of the sum of |w|."""
    ### BEGIN SOLUTION
    return np.sign(w)
    ### END SOLUTION


def median_error(errors):
    """Return the median of the errors."""
    ### BEGIN SOLUTION
    return np.median(errors)
    ### END SOLUTION
'''

# As in many real notebooks, the calls are too kind: square weights, a zero bias, equal coefficients, no negative weight.
NOTEBOOK = """
import numpy as np
from layers import *
from training import *
# %%
rng = np.random.default_rng(0)
x, w, b, dout = rng.normal(size=(5, 3)), rng.normal(size=(3, 3)), np.zeros(3), rng.normal(size=(5, 3))
out, cache = affine_forward(x, w, b)
affine_backward(dout, cache)
relu_backward(dout, x)
centred_backward(1e6 * dout, x)
embedding_backward(dout, np.array([4, 0, 2, 6, 1]), rng.normal(size=(7, 3)))
pool(rng.normal(size=8), 2)
log_loss(np.array([[0.2, 0.5, 0.3], [0.4, 0.35, 0.25], [0.3, 0.3, 0.4], [0.25, 0.45, 0.3]]), np.array([1, 0, 2, 0]))
# %%
initial_weights(8, 4)
estimated_mean(x, 4)
penalty(np.array([0.5, 1.5, 2.5]), 0.1, 0.1)
gradients(x, w, b, dout)
momentum_step(w, x[:3], {})
decide(x[:, 0])
abs_slope(w)
median_error(x[:, 1])
"""

TASKS = [
    *(
        "affine_forward",
        "affine_backward",
        "relu_backward",
        "centred_backward",
        "embedding_backward",
        "pool",
        "log_loss",
    ),
    *("initial_weights", "estimated_mean", "penalty", "gradients", "momentum_step", "decide"),
    *("abs_slope", "median_error"),
]

STUDENTS = {
    "ann": [
        right("affine_forward", "a cache of its own layout", "return x.dot(w) + b, {'w': w, 'x': x, 'b': b}"),
        right(
            "affine_backward",
            "the bias's gradient as a row",
            "return dout @ cache['w'].T, cache['x'].T @ dout, dout.sum(0, keepdims=True)",
        ),
        right("relu_backward", "slope 1 at the kink", "return np.where(x >= 0, dout, 0)"),
        right(
            "centred_backward",
            "exact zeros for the solution's rounding",
            "return (x - x.mean(0)).T @ dout, np.zeros(dout.shape[1])",
        ),
        right("embedding_backward", "one-hot rows", "return np.eye(len(table))[ids].T @ dout"),
        right(
            "pool",
            "asserts what the task promises",
            """
            assert len(x) % size == 0
            return getattr(np, mode)(x.reshape(-1, size), axis=1)
            """,
        ),
        right(
            "log_loss", "an epsilon in the logarithm", "return -np.mean(np.log(p[range(len(y)), y] + 1e-4))"
        ),
        right(
            "initial_weights",
            "another generator",
            "return np.random.default_rng().normal(0, (2 / n_in) ** 0.5, (n_in, n_out))",
        ),
        right("estimated_mean", "a sum over the count", "return pick_rows(x, count).sum(axis=0) / count"),
        right(
            "gradients",
            "one more key",
            """
            out, cache = affine_forward(x, w, b)
            dx, dw, db = affine_backward(out - target, cache)
            return {"dx": dx, "dw": dw, "db": db}
            """,
        ),
        right(
            "momentum_step",
            "a key of its own",
            """
            state["v"] = beta * state.setdefault("v", np.zeros_like(w)) - lr * dw
            return w + state["v"]
            """,
        ),
        right("decide", "booleans", "return scores > 0"),
        right("abs_slope", "1 at the kink", "return np.where(w >= 0, 1.0, -1.0)"),
        right("median_error", "a percentile", "return np.percentile(errors, 50)"),
    ],
    "bob": [
        right("relu_backward", "overwrites its argument", "dout[x <= 0] = 0\nreturn dout"),
        right(
            "embedding_backward",
            "a loop",
            """
            total = np.zeros(table.shape)
            for row, each in zip(ids, dout):
                total[row] += each
            return total
            """,
        ),
        right(
            "pool",
            "a list",
            """
            combine = max if mode == "max" else np.mean
            return [combine(x[start : start + size]) for start in range(0, len(x) - size + 1, size)]
            """,
        ),
        right(
            "log_loss",
            "relies on rows that add up to 1",
            "return -np.log(1 - (p * (1 - np.eye(p.shape[1])[y])).sum(axis=1)).mean()",
        ),
        right(
            "initial_weights",
            "sets its own seed",
            "np.random.seed(7)\nreturn np.random.randn(n_out, n_in).T / np.sqrt(n_in / 2)",
        ),
        right("penalty", "norms", "return float(l1 * np.linalg.norm(w, 1) + l2 * w.dot(w))"),
        right(
            "gradients",
            "without the layers",
            "error = x @ w + b - target\nreturn dict(db=error.sum(0), dw=x.T @ error)",
        ),
        right(
            "momentum_step",
            "keeps the sum of gradients, and steps in place",
            """
            state["total"] = beta * state.get("total", 0) + dw
            w -= lr * state["total"]
            return w
            """,
        ),
        right("decide", "floats", "return np.heaviside(scores, 0)"),
    ],
    "cat": [
        wrong("affine_forward", "no bias", "return x @ w, (x, w)"),
        wrong("relu_backward", "masks by the gradient's sign", "return dout * (dout > 0)"),
        wrong(
            "centred_backward",
            "a bias gradient that is not zero",
            "return x.T @ (dout - dout.mean(0)), dout.sum(0)",
        ),
        wrong(
            "embedding_backward",
            "a repeated id counts once",
            "total = np.zeros_like(table)\ntotal[ids] += dout\nreturn total",
        ),
        wrong("pool", "ignores the mode", "return x[: len(x) // size * size].reshape(-1, size).max(axis=1)"),
        wrong(
            "log_loss",
            "divides by the notebook's number of rows",
            "return -np.log(p[np.arange(len(y)), y]).sum() / 4",
        ),
        wrong(
            "initial_weights",
            "the variance in place of the standard deviation",
            "return np.random.randn(n_in, n_out) * 2 / n_in",
        ),
        wrong("estimated_mean", "the median", "return np.median(pick_rows(x, count), axis=0)"),
        wrong("penalty", "no absolute value", "return l1 * w.sum() + l2 * (w**2).sum()"),
        wrong(
            "momentum_step",
            "never keeps the velocity",
            "return w + beta * state.get('velocity', 0) - lr * dw",
        ),
        wrong("decide", "-1 for 0", "return np.sign(scores).astype(int)"),
        wrong("abs_slope", "not a number at the kink", "return w / np.abs(w)"),
        wrong(
            "median_error", "sorts with unique, which drops repeats", "return np.median(np.unique(errors))"
        ),
    ],
    "dan": [
        wrong(
            "affine_forward",
            "works for square weights only",
            """
            out = np.zeros((len(x), len(w)))
            for column in range(len(w)):
                out[:, column] = x @ w[:, column] + b[column]
            return out, (x, w)
            """,
        ),
        wrong(
            "pool",
            "always pairs",
            """
            blocks = x[: len(x) // 2 * 2].reshape(-1, 2)
            return blocks.mean(axis=1) if mode == "mean" else blocks.max(axis=1)
            """,
        ),
        wrong(
            "log_loss",
            "an epsilon that moves the loss by 2%",
            "return -np.log(p[np.arange(len(y)), y] + 0.007).mean()",
        ),
        wrong(
            "initial_weights",
            "uniform, and never negative",
            "return np.random.rand(n_in, n_out) * np.sqrt(2 / n_in)",
        ),
        wrong("penalty", "swaps the coefficients", "return l2 * np.abs(w).sum() + l1 * (w**2).sum()"),
        wrong(
            "momentum_step",
            "ignores beta",
            """
            state["velocity"] = 0.9 * state.get("velocity", 0) - lr * dw
            return w + state["velocity"]
            """,
            misjudged="beta shows only on a second call, and that call keeps the recorded coefficients",
        ),
        wrong("decide", "prints instead of returning", "print((scores > 0).astype(int))"),
    ],
    "eve": [
        wrong(
            "affine_backward",
            "the bias's gradient is a mean",
            "x, w = cache\nreturn dout @ w.T, x.T @ dout, dout.mean(axis=0)",
        ),
        right(
            "gradients",
            "calls a wrong backward pass",
            """
            out, cache = affine_forward(x, w, b)
            return dict(zip(["dw", "db"], affine_backward(out - target, cache)[1:]))
            """,
        ),
        wrong("relu_backward", "not a number at the kink", "return dout * np.maximum(x, 0) / x"),
        wrong("centred_backward", "returns one gradient of two", "return (x.T @ (dout - dout.mean(0)),)"),
        wrong("initial_weights", "transposed", "return np.random.randn(n_out, n_in) * np.sqrt(2 / n_in)"),
        wrong("penalty", "returns the notebook's answer", "return 1.325"),
    ],
}

COURSE = Course(
    "modules", {"layers.py": LAYERS, "training.py": TRAINING, "hw.ipynb": NOTEBOOK}, TASKS, STUDENTS
)
