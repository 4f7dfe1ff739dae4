"""Small solved notebooks of different shapes, written for these tests."""

LAYERS = [
    "import numpy as np",
    '''
    def softmax(scores):
        ### BEGIN SOLUTION
        powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)
        ### END SOLUTION

    def dense_forward(x, w):
        """Returns the output and a cache."""
        ### BEGIN SOLUTION
        out = softmax(x @ w)
        cache = (x, w, out)
        return out, cache
        ### END SOLUTION

    def dense_backward(dout, cache):
        ### BEGIN SOLUTION
        x, w, out = cache
        dz = out * (dout - (dout * out).sum(axis=1, keepdims=True))
        return dz @ w.T, x.T @ dz
        ### END SOLUTION

    def never_called(x):
        ### BEGIN SOLUTION
        return x + 1
        ### END SOLUTION
    ''',
    """
    import urllib.request
    data = np.load(urllib.request.urlopen("https://example.invalid/data.npy"))
    """,
    """
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(4, 3)), rng.normal(size=(3, 2))
    softmax(x)
    out, cache = dense_forward(x, w)
    dense_backward(np.ones((4, 2)) * [1, 2], cache)
    """,
]

CHANCE = [
    "import numpy as np",
    '''
    def split(X, y, share):
        """Shuffle the rows, and return X_train, X_test, y_train, y_test."""
        ### BEGIN SOLUTION
        order = np.random.RandomState(0).permutation(len(X))
        cut = int(len(X) * share)
        return X[order[cut:]], X[order[:cut]], y[order[cut:]], y[order[:cut]]
        ### END SOLUTION

    def dropout(x, keep):
        ### BEGIN SOLUTION
        return x * (np.random.rand(*x.shape) < keep) / keep
        ### END SOLUTION
    ''',
    """
    X = np.random.randn(200, 3)
    split(X, (X[:, 0] > 0).astype(int), 0.25)
    dropout(X, 0.8)
    """,
]

NEIGHBOURS = [
    "import numpy as np",
    """
    class Neighbours:
        def __init__(self, k=3):
            self.k = k

        def fit(self, X, y):
            ### BEGIN SOLUTION
            self.points, self.labels = X, y
            return self
            ### END SOLUTION

        def predict(self, X):
            ### BEGIN SOLUTION
            distances = ((X[:, None] - self.points) ** 2).sum(axis=2)
            nearest = self.labels[distances.argsort(axis=1)[:, : self.k]]
            return np.array([np.bincount(row).argmax() for row in nearest])
            ### END SOLUTION
    """,
    """
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(90, 2)), rng.integers(3, size=90)
    Neighbours(5).fit(X[:60], y[:60]).predict(X[60:])
    """,
]

TABLES = [
    """
    import numpy as np
    import pandas as pd
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    flats = pd.DataFrame({"city": rng.choice(["Oslo", "Riga", "Bern"], 60), "area": rng.uniform(20, 90, 60)})
    flats["price"] = flats.area * 3 + rng.normal(size=60)
    flats.loc[[3, 17], "area"] = np.nan
    """,
    '''
    def filled(table):
        """A copy with each missing area set to the median of its city."""
        ### BEGIN SOLUTION
        medians = table.groupby("city").area.transform("median")
        return table.assign(area=table.area.fillna(medians))
        ### END SOLUTION
    ''',
    """
    whole = filled(flats)
    ### BEGIN SOLUTION
    groups = whole.groupby("city")
    mean_area = groups.area.mean()
    ### END SOLUTION
    print(mean_area)
    """,
    """
    ### BEGIN SOLUTION
    spread = mean_area.max() - mean_area.min()
    ### END SOLUTION
    print(spread)
    """,
    """
    # Fit `model`, a Ridge with alpha 50.
    ### BEGIN SOLUTION
    model = Ridge(alpha=50).fit(flats[["price"]], flats.price * 2)
    ### END SOLUTION
    model.predict(flats[["price"]][:5])
    """,
]

TORCH = [
    "import torch\nfrom torch import nn",
    '''
    class Net(nn.Module):
        """Linear, ReLU, linear."""

        def __init__(self, n_in, n_hidden, n_out):
            super().__init__()
            ### BEGIN SOLUTION
            self.first = nn.Linear(n_in, n_hidden)
            self.second = nn.Linear(n_hidden, n_out)
            ### END SOLUTION

        def forward(self, x):
            ### BEGIN SOLUTION
            return self.second(torch.relu(self.first(x)))
            ### END SOLUTION

    def cross_entropy(logits, targets):
        ### BEGIN SOLUTION
        return -logits.log_softmax(dim=1)[torch.arange(len(targets)), targets].mean()
        ### END SOLUTION

    def train_step(model, optimizer, x, y):
        """Take one step, and return the loss before it as a float."""
        ### BEGIN SOLUTION
        optimizer.zero_grad()
        loss = cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()
        ### END SOLUTION
    ''',
    """
    x, y = torch.randn(64, 5), torch.randint(3, (64,))
    model = Net(5, 16, 3)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(20):
        train_step(model, optimizer, x, y)
    """,
]
