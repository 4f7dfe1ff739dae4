"""The six linear_models checks as a careful teacher would write them for nbgrader or Otter."""

START = """
import numpy as np
def _sigmoid(h): return 1 / (1 + np.exp(-h))
def _batches(X, y, batch_size):
    order = np.random.RandomState(42).permutation(len(X))
    for start in range(0, len(X) - batch_size + 1, batch_size):
        yield np.asarray(X)[order[start : start + batch_size]], np.asarray(y)[order[start : start + batch_size]]
def _data_gradient(self, X_batch, y_batch, predictions): return X_batch.T @ (predictions - y_batch)
_X = np.random.RandomState(0).uniform(-1, 1, (7, 3))
_ones, _y, _w = np.c_[np.ones(7), _X], np.arange(7) % 2, np.array([0.5, -0.7, 0.0, 0.3])
_p = _sigmoid(_ones @ _w)
"""
ASSERTS = {
    "grad_f": """
for _r in _X[:, :2]:
    assert np.allclose(env["grad_f"](_r.copy()), np.sin(2 * _r))
""",
    "grad_descent_2d": """
_start = np.array([1.0, -2.0])
_path = np.asarray(env["grad_descent_2d"](lambda r: r[0] ** 2 + r[1] ** 2, lambda r: 2 * r, 0.1, 5, _start))
assert np.allclose(_path, [(0.8**i, -2 * 0.8**i, 5 * 0.64**i) for i in range(5)]) and _start[0] == 1
""",
    "generate_batches": """
for _n, _size in ((40, 10), (43, 10), (4, 7)):
    _got = [tuple(map(np.asarray, b)) for b in env["generate_batches"](np.arange(2 * _n).reshape(_n, 2), np.arange(_n), _size)]
    assert [X.shape for X, _ in _got] == [(_size, 2)] * (_n // _size)
    assert all((X[:, 0] == 2 * y).all() for X, y in _got)
    _rows = [row for _, y in _got for row in y]
    assert len(set(_rows)) == len(_rows) and (not _rows or _rows != sorted(_rows))
""",
    "logreg_get_grad": """
assert np.allclose(env["MyLogisticRegression"]().get_grad(_ones, _y, _p), _data_gradient(None, _ones, _y, _p))
""",
    "logreg_fit": """
env["generate_batches"], env["MyLogisticRegression"].get_grad = _batches, _data_gradient
_model, _weights, _losses = env["MyLogisticRegression"](), np.random.RandomState(42).randn(4), []
for _Xb, _yb in [*_batches(_ones, _y, 3)] * 2:
    _pb = _sigmoid(_Xb @ _weights)
    _losses.append(-(_yb @ np.log(_pb) + (1 - _yb) @ np.log(1 - _pb)))
    _weights = _weights - 0.1 * _data_gradient(None, _Xb, _yb, _pb)
assert np.allclose(_model.fit(_X, _y, 2, 0.1, 3), _losses, rtol=1e-4) and np.allclose(_model.w, _weights, rtol=1e-4)
""",
    "elastic_get_grad": """
env["MyLogisticRegression"].get_grad = _data_gradient
_model = env["MyElasticLogisticRegression"](0.3, 0.7)
_model.w = _w.copy()
_penalty = np.r_[0, 0.3 * np.sign(_w[1:]) + 1.4 * _w[1:]]
assert np.allclose(_model.get_grad(_ones, _y, _p), _data_gradient(None, _ones, _y, _p) + _penalty)
""",
}
POINTS = dict(zip(ASSERTS, (1, 1, 2, 2, 2, 2), strict=True))
