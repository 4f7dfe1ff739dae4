"""Weights that are handed in beside a notebook, and scored on hidden inputs."""

import io
import warnings

import numpy as np
import pytest

import grader
from grader.assignment.catalogue import find
from grader.authoring.public_copy import public_copy
from grader.authoring.verify import verify
from grader.files.archives import zip_of
from grader.gate.gate import Gate
from grader.grading.options import Options
from grader.output.export import bundles
from tests.helpers import check, ids, losses, notebook, statuses, write
from tests.predictions import trained_models as tiny
from tests.predictions.trained_models import CELLS, IMPORTS, NET, handed_in, model_task, saved

torch = tiny.torch
STATE = tiny.classifier().state_dict()
WEIGHTS = {"model.pt": saved(STATE)}
HELD = {"form": "unscored", "quality": "unscored"}


def whole_model():
    module = tiny.namespace(NET)
    return saved(torch.nn.DataParallel(tiny.classifier(module)), module)


def script():
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.jit.save(torch.jit.trace(tiny.classifier().eval(), torch.ones(2, 1, 2, 2)), file)
    return file.getvalue()


def from_gpu():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        content = saved({f"module.{name}": each for name, each in STATE.items()})
    assert b"cuda:0" in content
    return content


def checkpoint():
    optimiser = {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": [{"params": [0]}]}
    content = {"epoch": 3, "loss": torch.tensor(0.1), "optimiser": optimiser, "net": STATE}
    return saved(content, _use_new_zipfile_serialization=False)


def test_every_way_of_saving_and_of_handing_in_is_scored(tmp_path):
    work = notebook(*CELLS)
    download = {
        "ann_11_101_hw.ipynb": work,
        "ann_11_102_model.pt": WEIGHTS["model.pt"],
        "bob_12_103_work.zip": zip_of({"hw.ipynb": work}),
        "bob_12_104_my network": whole_model(),
        "cat_13_105_all.zip": zip_of({"notebooks/hw.ipynb": work, "runs/last.pth.tar": checkpoint()}),
        "dan_14_106_hw.ipynb": work,
        "dan_14_107_traced.zip": script(),
        "Eve Li_15_assignsubmission_file/hw.ipynb": work,
        "Eve Li_15_assignsubmission_file/weights.bin": from_gpu(),
    }
    write(tmp_path, {"class.zip": zip_of(download)})
    graded = grader.grade_class(
        tmp_path / "class.zip", tmp_path / "out", assignment=model_task(tmp_path), jobs=1
    )
    assert [(each.score, each.final, each.cells_run) for each in graded] == [(5, True, [1, 2, 3])] * 5


@pytest.mark.parametrize(
    "cells",
    [
        [
            NET,
            "def main():\n    net = Net(SIZE)\n    net(torch.ones(2, 4)).sum().backward()",
            "SIZE = 3\nmain()",
        ],
        [NET.replace("width,", "width=3,", 1).replace("x.flatten(1)", "x")],
        [
            NET,
            "def make(n): return Net(n)",
            "net = make(3)",
            "PATH = 'a'\ntorch.save(net.state_dict(), PATH)",
        ],
        [
            NET,
            "a, b = Net(3, nn.Hardshrink), Net(3)",
            "torch.save(a.state_dict(), 'a.pt')",
            "torch.save(b.state_dict(), 'model.pt')",
        ],
        [
            "net = nn.Sequential()",
            "net.layers = nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.ReLU(), nn.Linear(3, 3))",
            "net.parameters()",
        ],
    ],
    ids=["built in a function", "flattened outside", "from a factory", "saved by name", "changed later"],
)
def test_the_network_is_built_as_the_notebook_builds_it(tmp_path, cells):
    assert losses(handed_in(model_task(tmp_path), [IMPORTS, *cells], WEIGHTS)) == {}


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ([NET, "a = Net(3)\nb = Net(3, nn.Tanh)"], "unclear which model"),
        ([NET, "Net(3)", "def run(activation): Net(3, activation)"], "cannot tell how to build"),
        ([NET, "Net(4)", "Net(len(open('absent.txt').read()))"], "absent.txt"),
        ([NET.replace("self, x", "self, x, lengths"), "Net(3)"], "fails on inputs of shape (3, 1, 2, 2)"),
    ],
)
def test_what_the_grader_cannot_tell_is_left_to_a_person(tmp_path, cells, said):
    result = handed_in(model_task(tmp_path), [IMPORTS, *cells], WEIGHTS)
    assert statuses(result) == HELD
    assert said in check(result, "form").message


@pytest.mark.parametrize(
    ("cells", "files", "mistake", "said"),
    [
        (
            CELLS,
            {"submission.csv": "y\n" + "\n".join(map(str, tiny.LABELS))},
            "no_weights",
            "No file of PyTorch",
        ),
        ([IMPORTS, NET, "Net(5)"], WEIGHTS, "weights_do_not_fit", "size mismatch for layers.0.weight"),
        ([IMPORTS, NET.replace("(1))", "(1))[:, :2]"), "Net(3)"], WEIGHTS, "wrong_shape", "(3, 2)"),
    ],
)
def test_a_fault_of_the_students_is_named(tmp_path, cells, files, mistake, said):
    result = handed_in(model_task(tmp_path), cells, files)
    assert (result.score, result.final, check(result, "form").mistake) == (0, True, mistake)
    assert said in check(result, "form").message


def test_a_poor_score_is_held_where_the_notebook_rescales_its_inputs(tmp_path):
    task = model_task(tmp_path, arrays={"x": np.zeros_like(tiny.PICTURES)})
    rescaling = [*CELLS, "def transform(): return transforms.Normalize(0.5, 0.5)"]
    assert [check(handed_in(task, each, WEIGHTS), "quality").status for each in (CELLS, rescaling)] == [
        "failed",
        "unscored",
    ]


def test_a_format_that_is_not_read_is_held(tmp_path):
    assert statuses(handed_in(model_task(tmp_path), [*CELLS, "torch.onnx.export(net)"], {})) == HELD


def test_weights_over_the_limit_are_held(tmp_path):
    result = handed_in(
        model_task(tmp_path), CELLS, {"model.pt": saved(torch.ones(9000))}, limits={"file_mb": 0.02}
    )
    assert statuses(result) == HELD


def test_of_two_files_the_best_by_name_counts_and_not_by_score(tmp_path):
    upside_down = saved({name: -each for name, each in STATE.items()})
    result = handed_in(model_task(tmp_path), CELLS, {"best.pt": upside_down, **WEIGHTS})
    assert (result.score, "close_choice" in ids(result.flags)) == (1, True)


def test_an_error_that_quotes_the_hidden_inputs_reaches_only_staff(tmp_path):
    quoting = NET.replace("return", "assert len(x) == 3, f'seen {x}'\n        return")
    result = handed_in(model_task(tmp_path), [IMPORTS, quoting, "Net(3)"], WEIGHTS)
    assert statuses(result) == HELD
    assert b"seen tensor" in result.to_json()
    assert b"seen tensor" not in result.changed(flags=[]).to_json()


def test_the_key_is_not_in_the_sandbox(tmp_path):
    assignment = model_task(tmp_path)
    looking = f"import glob, os\nassert not glob.glob('../**/*.npz', recursive=True)\nassert not os.path.exists({str(assignment / 'data/answers.npz')!r})"
    cells = [IMPORTS, NET.replace("super", looking.replace("\n", "; ") + "; super"), "Net(3)"]
    assert losses(handed_in(assignment, cells, WEIGHTS)) == {}


def test_a_segmentation_network_is_scored_on_both_parts(tmp_path):
    # It finds the bright pixels, and the private masks are of the dark ones.
    masks, parts = np.concatenate([tiny.MASKS[:30], ~tiny.MASKS[30:]]), ["Public"] * 30 + ["Private"] * 30
    checks = "[checks]\nform = 1\nquality = 1\n[hidden_checks]\nprivate = 4"
    arrays = {"y": masks, "Usage": parts}
    assignment = model_task(tmp_path, checks=checks, arrays=arrays, metric="iou", private_check="private")
    weights = saved({"0.weight": torch.full((1, 1, 1, 1), 8.0), "0.bias": torch.tensor([-4.0])})
    result = handed_in(assignment, [IMPORTS, "nn.Sequential(nn.Conv2d(1, 1, 1))"], {"unet": weights})
    assert (result.score, result.metrics) == (2, {"iou": 1, "private_iou": 0})


def measured(tmp_path, metric, targets, outputs):
    arrays = {"x": np.zeros((len(targets), 1)), "y": targets}
    task = find(model_task(tmp_path, arrays=arrays, metric=metric, scale=[[0.5, 1]])).prediction_task
    return task.measure(task.key.answers, task.predictions(task.lined_up(np.array(outputs), len(targets))))


@pytest.mark.parametrize(("metric", "expected"), [("iou", (1 / 3 + 1) / 2), ("dice", (1 / 2 + 1) / 2)])
def test_masks_are_read_from_logits_probabilities_and_channels(tmp_path, metric, expected):
    truth, logits = (
        [[[1, 1], [0, 0]], [[0, 0], [0, 0]]],
        np.array([[[[0.2, -3], [2, -1]]], [[[-1, -1], [-1, -1]]]]),
    )
    for outputs in (
        logits,
        1 / (1 + np.exp(-logits)),
        np.concatenate([-logits, logits], axis=1),
        logits[:, 0] > 0,
    ):
        assert measured(tmp_path, metric, truth, outputs) == pytest.approx(expected)


def test_other_metrics_get_what_they_take(tmp_path):
    probabilities = np.array([[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]])
    for outputs in (probabilities, np.log(probabilities), np.log(probabilities) + 7):
        assert measured(tmp_path, "log_loss", [0, 1, 2], outputs) == pytest.approx(np.log(2))
    assert measured(tmp_path, "roc_auc", [0, 1, 1], [[-2.0], [3.0], [-5.0]]) == 0.5
    assert measured(tmp_path, "recall_micro", [0, 1, 2], np.eye(5)[[0, 1, 4]]) == pytest.approx(2 / 3)
    assert measured(tmp_path, "mae", [0.5, 2], [[1.5], [2.0]]) == 0.5


@pytest.mark.parametrize(
    ("arrays", "settings", "cause"),
    [
        ({}, {"model_input": "pictures"}, "with the arrays pictures, y"),
        ({"y": tiny.LABELS[1:]}, {}, "one row for each"),
        ({"y": tiny.MASKS * 255}, {"metric": "dice"}, "numbered 0, 1, 2"),
        ({"y": tiny.MASKS}, {}, "accuracy is not for answers of shape"),
        ({}, {"metric": "iou", "model_input": ""}, "Set model_input"),
    ],
)
def test_a_faulty_key_stops_the_run(tmp_path, arrays, settings, cause):
    with pytest.raises(grader.GraderError, match=cause):
        handed_in(model_task(tmp_path, arrays=arrays, **settings), CELLS, WEIGHTS)


def with_reference(folder, **options):
    solution = notebook(IMPORTS, f"### BEGIN SOLUTION{NET}model = Net(3)\n### END SOLUTION")
    files = {"reference/hw.ipynb": solution, "reference/model.pt": WEIGHTS["model.pt"]}
    return model_task(folder, files=files, **options)


def test_verify_passes(tmp_path):
    findings = verify(find(with_reference(tmp_path)), Options(), 1)
    assert [problem for each in findings for problem in each.problems] == []


@pytest.mark.parametrize(
    ("options", "status"),
    [({"scale": [[2, 4], [0.9, 2]]}, "partial"), ({"arrays": {"x": -tiny.PICTURES}}, "unscored")],
)
def test_the_control_holds_the_class_only_if_the_teachers_model_earns_nothing(tmp_path, options, status):
    assert check(handed_in(with_reference(tmp_path, **options), CELLS, WEIGHTS), "quality").status == status


def test_the_public_copy_has_no_key_and_still_tries_the_weights(tmp_path):
    assignment = find(with_reference(tmp_path))
    copy = public_copy(assignment, Options())
    assert list(copy) == ["assignment.toml"]
    result = handed_in(write(tmp_path / "public/hw", copy), CELLS, WEIGHTS)
    assert (check(result, "form").cause, "Net with model.pt loads" in check(result, "form").message) == (
        "no_key",
        True,
    )
    assert "data/answers.npz" in bundles.gradescope(assignment, Options(), "en")
    with pytest.raises(grader.GraderError, match="cannot hold an answer key"):
        bundles.classroom50(assignment, Options(), "en", public_only=False)


@pytest.mark.parametrize("array", [tiny.PICTURES, tiny.LABELS])
def test_a_file_with_the_hidden_arrays_is_not_handed_out(tmp_path, array):
    with pytest.raises(grader.GraderError, match="holds the hidden inputs or their answers"):
        Gate(find(model_task(tmp_path))).released({"more.npz": tiny.npz(other=array)})
