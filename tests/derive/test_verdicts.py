"""Right answers of another design pass, and wrong ones lose their own task only."""

import pytest

from grader.derive import trust
from tests.derive.lessons import CHANCE, LAYERS, NEIGHBOURS, TABLES, TORCH
from tests.helpers import check, ids

OWN_CACHE = [
    ("cache = (x, w, out)", "cache = {'in': x, 'w': w, 'p': out}"),
    ("x, w, out = cache", "x, w, out = cache['in'], cache['w'], cache['p']"),
]
OWN_ATTRIBUTES = [("self.points", "self._X"), ("self.labels", "self._y"), ("return self\n", "pass\n")]


@pytest.mark.parametrize(
    ("cells", "replacements", "lost"),
    [
        (LAYERS, OWN_CACHE, {}),
        (LAYERS, [("powers.sum(axis=-1, keepdims=True)", "powers.sum()")], {"softmax": None}),
        (LAYERS, [*OWN_CACHE, ("x.T @ dz", "-x.T @ dz")], {"dense_backward": "sign_flipped"}),
        (CHANCE, [("RandomState(0)", "default_rng()"), ("< keep", "> 1 - keep")], {}),
        (CHANCE, [("y[order[cut:]], y[order[:cut]]", "y[cut:], y[:cut]")], {"split": "pairs_broken"}),
        (CHANCE, [("np.random.RandomState(0).permutation", "np.arange")], {"split": "not_shuffled"}),
        (CHANCE, [("permutation(len(X))", "choice(len(X), len(X))")], {"split": "rows_repeated"}),
        (CHANCE, [("< keep) / keep", "< keep)")], {"dropout": "wrong_distribution"}),
        (CHANCE, [("< keep", "> keep")], {"dropout": "wrong_distribution"}),
        # This one breaks a tie of votes the other way.
        (
            NEIGHBOURS,
            [
                *OWN_ATTRIBUTES,
                ("np.bincount(row).argmax()", "row.max() - np.bincount(row.max() - row).argmax()"),
            ],
            {},
        ),
        (NEIGHBOURS, [(": self.k]", ":1]")], {"Neighbours.predict": None}),
        (TABLES, [("groups = whole", "by_city = whole"), ("groups.area", "by_city.area")], {}),
        (TABLES, [('"median"', '"mean"')], {"filled": None}),
        (TABLES, [("groups.area.mean()", "groups.area.max()")], {"mean_area": None}),
        (TABLES, [("alpha=50", "alpha=5000"), ("max() -", "max() +")], {"model": None, "spread": None}),
    ],
)
def test_verdicts(lesson_of, cells, replacements, lost):
    assert lesson_of(cells).lost(*replacements) == lost


OTHER_NET = [
    (
        "self.first = nn.Linear(n_in, n_hidden)",
        "self.net = nn.Sequential(nn.Linear(n_in, n_hidden), nn.ReLU())",
    ),
    ("self.second(torch.relu(self.first(x)))", "self.second(self.net(x))"),
    (
        "-logits.log_softmax(dim=1)[torch.arange(len(targets)), targets].mean()",
        "nn.functional.cross_entropy(logits, targets)",
    ),
]


@pytest.mark.parametrize(
    ("replacements", "lost"),
    [
        (OTHER_NET, set()),
        (
            [("torch.relu", "torch.tanh"), ("targets].mean()", "targets].sum()")],
            {"Net.forward", "cross_entropy"},
        ),
        (
            [("optimizer.zero_grad()", "pass"), ("targets].mean()", "targets].mean().detach()")],
            {"train_step", "cross_entropy"},
        ),
    ],
)
def test_a_module_a_loss_and_a_training_step(lesson_of, replacements, lost):
    pytest.importorskip("torch")
    assert set(lesson_of(TORCH).lost(*replacements)) == lost


def test_a_task_that_is_never_called_is_left_to_a_person(lesson_of):
    lesson = lesson_of(LAYERS)
    assert check(lesson.grade(), "never_called").cause == "manual"
    assert "add a call to examples.py: never_called(x)" in lesson.summary


def test_a_name_that_only_the_teacher_used_is_no_task(lesson_of):
    assert list(lesson_of(TABLES).report.tasks) == ["filled", "mean_area", "spread", "model"]


def test_failing_only_a_varied_call_is_flagged(lesson_of):
    result = lesson_of(LAYERS).grade(("softmax(x @ w)", "softmax(x[:4] @ w)"))
    assert "fails_only_varied" in ids(result.flags)


def test_the_report_says_which_example_would_catch_a_mutant(lesson_of, monkeypatch):
    monkeypatch.setattr(trust, "MOST_MUTANTS", 20)
    cells = [LAYERS[0], LAYERS[1].partition("def dense_forward")[0], "softmax(np.array([0.5, -1.5]))"]
    assert "values near 1000" in lesson_of(cells).report.page()


def test_a_backward_pass_after_a_wrong_forward_with_its_own_cache_is_left_to_a_person(lesson_of):
    result = lesson_of(LAYERS).grade(*OWN_CACHE, ("softmax(x @ w)", "softmax(2 * x @ w)"))
    assert [check(result, name).status for name in ("dense_forward", "dense_backward")] == [
        "failed",
        "unscored",
    ]


CHOSEN = [
    "# Choose any `width`.\n### BEGIN SOLUTION\nwidth = 12\n### END SOLUTION",
    "def area(height):\n    ### BEGIN SOLUTION\n    return width * height\n    ### END SOLUTION",
    "area(2.5)",
]


def test_a_function_is_not_failed_for_the_choice_that_it_reads(lesson_of):
    wider, wrong = ("width = 12", "width = 20"), ("width * height", "width + height")
    grades = [check(lesson_of(CHOSEN).grade(*each), "area").status for each in ([wider], [wider, wrong])]
    assert grades == ["passed", "failed"]
