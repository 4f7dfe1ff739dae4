"""One notebook of classes that keep state between calls."""

from tests.accuracy.course import Course, right, wrong

NOTEBOOK = '''
from collections import Counter
import numpy as np
# %%
class Scaler:
    def __init__(self):
        self.mean_ = self.scale_ = None

    def fit(self, X):
        """Store each column's mean in `mean_`, and its standard deviation (over n, not n - 1) in `scale_`."""
        ### BEGIN SOLUTION
        self.mean_, self.scale_ = X.mean(axis=0), X.std(axis=0)
        ### END SOLUTION
        return self

    def transform(self, X):
        """Standardise X with what fit stored."""
        ### BEGIN SOLUTION
        return (X - self.mean_) / self.scale_
        ### END SOLUTION
# %%
class Average:
    def __init__(self):
        ### BEGIN SOLUTION
        self.total, self.count = 0.0, 0
        ### END SOLUTION

    def add(self, values):
        """Return the mean of all the values that were ever added."""
        ### BEGIN SOLUTION
        self.total += values.sum()
        self.count += len(values)
        return self.total / self.count
        ### END SOLUTION
# %%
class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out) * 0.1
        self.b = np.zeros(n_out)
        self.dW = np.zeros((n_in, n_out))

    def forward(self, x):
        """Return tanh(x W + b)."""
        ### BEGIN SOLUTION
        self.seen, self.given = x, np.tanh(x @ self.W + self.b)
        return self.given
        ### END SOLUTION

    def backward(self, dout):
        """Set self.dW to the gradient for the last forward pass alone, and return the gradient of x."""
        ### BEGIN SOLUTION
        dz = dout * (1 - self.given**2)
        self.dW = self.seen.T @ dz
        return dz @ self.W.T
        ### END SOLUTION
# %%
class Regression:
    def __init__(self, w):
        self.w = w

    def penalty(self):
        """Return the sum of the squared weights, apart from the intercept w[0]. The model stays as it is."""
        ### BEGIN SOLUTION
        return (self.w[1:] ** 2).sum()
        ### END SOLUTION

    def epoch(self, X, y, batch_size, lr):
        """For each batch in order, a short last one too, move self.w down the gradient of half its mean squared error."""
        ### BEGIN SOLUTION
        for start in range(0, len(X), batch_size):
            rows, targets = X[start : start + batch_size], y[start : start + batch_size]
            self.w = self.w - lr * rows.T @ (rows @ self.w - targets) / len(rows)
        ### END SOLUTION

    def without_intercept(self):
        """Return the weights with 0 in place of the intercept. The model stays as it is."""
        ### BEGIN SOLUTION
        return np.append(0, self.w[1:])
        ### END SOLUTION
# %%
class Components:
    def __init__(self):
        self.components_ = None

    def fit(self, X, center=True):
        """Store the first two principal directions in the rows of `components_`. Centre X only if asked to."""
        ### BEGIN SOLUTION
        self.components_ = np.linalg.svd(X - X.mean(axis=0) if center else X)[2][:2]
        ### END SOLUTION
        return self
# %%
class Tagger:
    def __init__(self, tags):
        self.tags = tags

    def known(self):
        """Return a list of the different tags, in any order."""
        ### BEGIN SOLUTION
        return list(set(self.tags))
        ### END SOLUTION

    def commonest(self):
        """Return the most frequent tag. On a tie, return any of them."""
        ### BEGIN SOLUTION
        return Counter(self.tags).most_common(1)[0][0]
        ### END SOLUTION
# %%
def slope(w):
    return 2 * (w - 1)


class Descent:
    def __init__(self, lr):
        self.lr = lr

    def step(self, gradient, w):
        """Return w after one step down the function `gradient`."""
        ### BEGIN SOLUTION
        return w - self.lr * gradient(w)
        ### END SOLUTION
# %%
class Sigmoid:
    def forward(self, z):
        """Return the logistic function of z."""
        ### BEGIN SOLUTION
        return 1 / (1 + np.exp(-z))
        ### END SOLUTION
# %%
rng = np.random.default_rng(0)
X, y = rng.normal(size=(8, 3)) * [1, 2, 3] + 1, rng.normal(size=8)
scaler = Scaler().fit(X)
print(scaler.mean_, scaler.scale_, scaler.transform(rng.normal(size=(5, 3))))
Average().add(y)
layer = Dense(3, 2)
layer.forward(X)
layer.backward(rng.normal(size=(8, 2)))
print(layer.dW)
# %%
model = Regression(np.array([0.5, -1.5, 2.0]))
model.penalty()
model.epoch(X, y, 4, 0.05)
print(model.w, model.without_intercept(), Components().fit(X).components_)
Tagger([3, 8, 3, 1, 5, 3, 8, 1]).known()
Tagger([3, 8, 3, 1, 5, 3, 8, 1]).commonest()
Tagger([2, 7, 7, 2, 4, 9, 6]).commonest()
Descent(0.1).step(slope, np.array([0.5, -2.5]))
Sigmoid().forward(y)
'''

TASKS = [
    *("Scaler.fit", "Scaler.transform", "Average.__init__", "Average.add", "Dense.forward", "Dense.backward"),
    *("Regression.penalty", "Regression.epoch", "Regression.without_intercept", "Components.fit"),
    *("Tagger.known", "Tagger.commonest", "Descent.step", "Sigmoid.forward"),
]

STUDENTS = {
    "ann": [
        right(
            "Scaler.fit",
            "keeps more than was asked",
            """
            self.n_rows, self.mean_ = len(X), X.sum(0) / len(X)
            self.scale_ = np.sqrt(((X - self.mean_) ** 2).mean(0))
            """,
        ),
        right("Average.__init__", "other private state", "self.history = []"),
        right(
            "Average.add", "other private state", "self.history.extend(values)\nreturn np.mean(self.history)"
        ),
        right("Dense.forward", "keeps only its input", "self._x = x\nreturn np.tanh(x.dot(self.W) + self.b)"),
        right(
            "Dense.backward",
            "computes the forward pass again",
            """
            dz = dout / np.cosh(self._x @ self.W + self.b) ** 2
            self.dW[...] = np.einsum("ni,no->io", self._x, dz)
            return dz.dot(self.W.T)
            """,
        ),
        right("Regression.penalty", "zeroes a copy", "w = self.w.copy()\nw[0] = 0\nreturn w @ w"),
        right(
            "Regression.epoch",
            "steps in place, and returns itself",
            """
            cuts = range(batch_size, len(X), batch_size)
            for rows, targets in zip(np.split(X, cuts), np.split(y, cuts)):
                self.w -= lr * ((rows @ self.w - targets)[:, None] * rows).mean(axis=0)
            return self
            """,
        ),
        right(
            "Components.fit",
            "the opposite directions",
            "self.components_ = -np.linalg.svd(X - center * X.mean(0))[2][:2]",
        ),
        right("Tagger.known", "in order of appearance", "return list(dict.fromkeys(self.tags))"),
        right(
            "Tagger.commonest",
            "the largest on a tie",
            "return max(sorted(self.tags, reverse=True), key=self.tags.count)",
        ),
    ],
    "bob": [
        right("Scaler.transform", "overwrites its argument", "X -= self.mean_\nX /= self.scale_\nreturn X"),
        right("Average.__init__", "the solution's name for another thing", "self.total, self.count = [], []"),
        right(
            "Average.add",
            "the solution's name for another thing",
            """
            self.total.append(values.mean())
            self.count.append(values.size)
            return np.average(self.total, weights=self.count)
            """,
        ),
        right(
            "Components.fit",
            "eigenvectors",
            """
            rows = X - X.mean(axis=0) if center else X
            self.components_ = np.linalg.eigh(rows.T @ rows)[1].T[::-1][:2]
            """,
        ),
        right("Tagger.known", "sorted", "return sorted(set(self.tags))"),
        right(
            "Descent.step",
            "a loop",
            "return np.array([each - self.lr * by for each, by in zip(w, gradient(w))])",
        ),
        right("Regression.without_intercept", "a mask", "return self.w * (np.arange(len(self.w)) > 0)"),
        right(
            "Sigmoid.forward",
            "through tanh",
            "return (1 + np.tanh(z / 2)) / 2",
        ),
        wrong(
            "Regression.epoch",
            "always batches of four",
            """
            for start in range(0, len(X), 4):
                rows, targets = X[start : start + 4], y[start : start + 4]
                self.w = self.w - lr * rows.T @ (rows @ self.w - targets) / len(rows)
            """,
        ),
    ],
    "cat": [
        wrong(
            "Scaler.fit",
            "divides by n - 1",
            "self.mean_, self.scale_ = X.mean(axis=0), X.std(axis=0, ddof=1)",
        ),
        wrong("Average.add", "forgets earlier calls", "return values.mean()"),
        wrong(
            "Dense.forward",
            "no bias, which starts at zero",
            "self.seen, self.given = x, np.tanh(x @ self.W)\nreturn self.given",
        ),
        wrong(
            "Regression.penalty",
            "zeroes the model's own intercept",
            "w = self.w\nw[0] = 0\nreturn w @ w",
        ),
        wrong(
            "Regression.without_intercept", "zeroes the trained intercept", "w = self.w\nw[0] = 0\nreturn w"
        ),
        wrong(
            "Regression.epoch",
            "drops a short last batch",
            """
            for number in range(len(X) // batch_size):
                batch = slice(number * batch_size, (number + 1) * batch_size)
                self.w = self.w - lr * X[batch].T @ (X[batch] @ self.w - y[batch]) / batch_size
            """,
        ),
        wrong(
            "Components.fit", "always centres", "self.components_ = np.linalg.svd(X - X.mean(axis=0))[2][:2]"
        ),
        wrong("Tagger.known", "keeps repeats", "return sorted(self.tags)"),
        wrong("Tagger.commonest", "the largest tag", "return max(self.tags)"),
        wrong("Descent.step", "calls the notebook's function", "return w - self.lr * slope(w)"),
    ],
    "dan": [
        wrong(
            "Scaler.transform",
            "uses the statistics of the new rows",
            "return (X - X.mean(axis=0)) / X.std(axis=0)",
        ),
        wrong(
            "Average.add",
            "a mean of means",
            """
            self.total += values.mean()
            self.count += 1
            return self.total / self.count
            """,
            misjudged="a second call has as many rows as the first",
        ),
        wrong(
            "Dense.backward",
            "adds up gradients over calls",
            """
            dz = dout * (1 - self.given**2)
            self.dW += self.seen.T @ dz
            return dz @ self.W.T
            """,
        ),
        wrong("Regression.penalty", "counts the intercept", "return (self.w**2).sum()"),
        wrong(
            "Regression.epoch",
            "never stores the weights",
            """
            w = self.w
            for start in range(0, len(X), batch_size):
                rows, targets = X[start : start + batch_size], y[start : start + batch_size]
                w = w - lr * rows.T @ (rows @ w - targets) / len(rows)
            """,
        ),
        wrong(
            "Components.fit",
            "drops the signs",
            "self.components_ = abs(np.linalg.svd(X - center * X.mean(0))[2][:2])",
        ),
        wrong("Descent.step", "ignores its own rate", "return w - 0.1 * gradient(w)"),
    ],
    "eve": [
        wrong("Average.__init__", "counts from 1", "self.total, self.count = 0.0, 1"),
        wrong(
            "Dense.backward",
            "never sets the weights' gradient",
            "return (dout * (1 - self.given**2)) @ self.W.T",
        ),
        wrong(
            "Regression.epoch",
            "divides a short batch by the full size",
            """
            for start in range(0, len(X), batch_size):
                rows, targets = X[start : start + batch_size], y[start : start + batch_size]
                self.w = self.w - lr * rows.T @ (rows @ self.w - targets) / batch_size
            """,
        ),
    ],
}

COURSE = Course("classes", {"hw.ipynb": NOTEBOOK}, TASKS, STUDENTS)
