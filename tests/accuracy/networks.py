"""One notebook of torch: modules, functions of tensors, and functions that take a model."""

from tests.accuracy.course import Course, right, wrong

NOTEBOOK = '''
import torch
from torch import nn
from torch.nn import functional as F
# %%
class Classifier(nn.Module):
    """A linear layer, tanh, dropout with p = 0.5, and a second linear layer."""

    def __init__(self, n_in, n_hidden, n_out):
        super().__init__()
        ### BEGIN SOLUTION
        self.hidden = nn.Linear(n_in, n_hidden)
        self.drop = nn.Dropout(0.5)
        self.output = nn.Linear(n_hidden, n_out)
        ### END SOLUTION

    def forward(self, x):
        ### BEGIN SOLUTION
        return self.output(self.drop(torch.tanh(self.hidden(x))))
        ### END SOLUTION
# %%
def attention(q, k, v):
    """Return softmax(q k^T / sqrt(d)) v, where d is the number of columns of q."""
    ### BEGIN SOLUTION
    return (q @ k.T / q.shape[1] ** 0.5).softmax(dim=1) @ v
    ### END SOLUTION


def hinge(scores, signs):
    """Return the mean of max(0, 1 - signs * scores), as a loss to train with."""
    ### BEGIN SOLUTION
    return (1 - signs * scores).clamp(min=0).mean()
    ### END SOLUTION


def validation_loss(model, x, y):
    """Put the model in evaluation mode, and return its cross-entropy as a float."""
    ### BEGIN SOLUTION
    model.eval()
    with torch.no_grad():
        return F.cross_entropy(model(x), y).item()
    ### END SOLUTION


def fit(model, x, y, lr, steps):
    """Take `steps` steps of plain gradient descent on the cross-entropy."""
    ### BEGIN SOLUTION
    for _ in range(steps):
        model.zero_grad()
        F.cross_entropy(model(x), y).backward()
        with torch.no_grad():
            for weights in model.parameters():
                weights -= lr * weights.grad
    ### END SOLUTION
# %%
torch.manual_seed(0)
x, y = torch.randn(10, 4), torch.randint(3, (10,))
model = Classifier(4, 7, 3)
model(x)
fit(model, x, y, 0.5, 3)
validation_loss(model, x, y)
attention(torch.randn(4, 4), torch.randn(4, 4), torch.randn(4, 2))
hinge(torch.tensor([0.3, -1.7, 2.2, 0.6, -0.4], requires_grad=True), torch.tensor([1.0, -1.0, -1.0, 1.0, 1.0]))
'''

TASKS = ["Classifier.__init__", "Classifier.forward", "attention", "hinge", "validation_loss", "fit"]

STUDENTS = {
    "ann": [
        right(
            "Classifier.__init__",
            "other names, and the last layer first",
            """
            self.head = nn.Linear(n_hidden, n_out)
            self.body = nn.Sequential(nn.Linear(n_in, n_hidden), nn.Tanh(), nn.Dropout())
            """,
        ),
        right("Classifier.forward", "other names", "return self.head(self.body(x))"),
        right(
            "attention",
            "the library's own",
            "return F.scaled_dot_product_attention(q[None], k[None], v[None])[0]",
        ),
        right("hinge", "relu", "return F.relu(1 - scores * signs).sum() / len(scores)"),
        right(
            "validation_loss",
            "with gradients on",
            "return float(nn.CrossEntropyLoss()(model.eval()(x), y).detach())",
        ),
        right(
            "fit",
            "autograd.grad",
            """
            for _ in range(steps):
                slopes = torch.autograd.grad(F.cross_entropy(model(x), y), list(model.parameters()))
                for weights, slope in zip(model.parameters(), slopes):
                    weights.data.sub_(lr * slope)
            """,
        ),
    ],
    "bob": [
        right(
            "Classifier.__init__",
            "parameters of its own, transposed",
            """
            self.w1, self.b1 = nn.Parameter(torch.randn(n_in, n_hidden) / 2), nn.Parameter(torch.zeros(n_hidden))
            self.w2, self.b2 = nn.Parameter(torch.randn(n_hidden, n_out) / 3), nn.Parameter(torch.zeros(n_out))
            """,
        ),
        right(
            "Classifier.forward",
            "a dropout mask of its own",
            """
            h = (x @ self.w1 + self.b1).tanh()
            if self.training:
                h = 2 * h * (torch.rand_like(h) > 0.5)
            return h @ self.w2 + self.b2
            """,
        ),
        wrong(
            "attention", "scales by the number of keys", "return (q @ k.T / len(k) ** 0.5).softmax(dim=1) @ v"
        ),
        wrong(
            "hinge",
            "cut off from the graph",
            "return torch.tensor([max(0.0, 1 - each) for each in (signs * scores).tolist()]).mean()",
        ),
        wrong("validation_loss", "stays in training mode", "return F.cross_entropy(model(x), y).item()"),
        wrong(
            "fit",
            "never clears the gradients",
            """
            for _ in range(steps):
                F.cross_entropy(model(x), y).backward()
                for weights in model.parameters():
                    weights.data -= lr * weights.grad
            """,
        ),
    ],
    "cat": [
        wrong(
            "Classifier.forward",
            "drops out in evaluation mode too",
            "return self.output(F.dropout(torch.tanh(self.hidden(x)), 0.5))",
        ),
        wrong(
            "attention", "softmax over the queries", "return (q @ k.T / q.shape[1] ** 0.5).softmax(dim=0) @ v"
        ),
        wrong("hinge", "no clamp", "return (1 - signs * scores).mean()"),
        wrong(
            "fit",
            "rebinds the weights",
            """
            for _ in range(steps):
                model.zero_grad()
                F.cross_entropy(model(x), y).backward()
                for weights in model.parameters():
                    weights = weights - lr * weights.grad
            """,
        ),
    ],
    "dan": [
        wrong(
            "Classifier.__init__",
            "no bias in the first layer",
            """
            self.hidden, self.output = nn.Linear(n_in, n_hidden, bias=False), nn.Linear(n_hidden, n_out)
            self.drop = nn.Dropout(0.5)
            """,
        ),
        right(
            "validation_loss",
            "given a wrong network",
            "model.train(False)\nreturn F.nll_loss(model(x).log_softmax(1), y).item()",
        ),
    ],
    "fay": [
        wrong(
            "Classifier.forward",
            "a softmax at the end",
            "return self.output(self.drop(torch.tanh(self.hidden(x)))).softmax(1)",
        ),
    ],
}

COURSE = Course("networks", {"hw.ipynb": NOTEBOOK}, TASKS, STUDENTS, needs="torch")
