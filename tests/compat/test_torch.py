import pytest

from tests.compat.notebooks import answer, document, graded_cell, locked

pytest.importorskip("torch")
TESTS = {
    "shapes": "assert isinstance(layer, nn.Module) and layer.weight.shape == (1, 2)",
    "filled": "layer.weight.data.fill_(1)\nnn.init.zeros_(layer.bias)\nassert layer(torch.ones(2)).item() == 2",
    "no_grad": "with torch.no_grad():\n    assert torch.allclose(layer(torch.ones(2)), layer.weight.sum())",
    "gpu": "assert torch.cuda.is_available() and layer(torch.ones(2, device='cuda')).is_cuda",
    "autograd": "layer(torch.ones(2)).backward()\nassert layer.bias.grad == 1",
}


def test_a_students_module_is_used_from_outside_and_autograd_runs_inside(graded_by):
    cells = [
        locked("import torch\nfrom torch import nn"),
        *(graded_cell(code, name) for name, code in TESTS.items()),
    ]
    result = graded_by(
        document(cells[0], answer(""), *cells[1:]), document(answer("layer = nn.Linear(2, 1).cuda()"))
    )
    assert [(each.status, each.ran_inside) for each in result.checks] == [("passed", False)] * 4 + [
        ("passed", True)
    ]


def test_a_test_of_a_model_whose_training_is_stopped_is_held(graded_by):
    tests = [graded_cell("assert w.item() == 0", "trained"), graded_cell("assert size == 3", "size")]
    code = (
        "import torch\nsize = 2\nw = torch.ones(1, requires_grad=True)\nwhile True:\n    (w * w).backward()"
    )
    result = graded_by(
        document(answer(""), *tests), document(answer(code)), limits={"statement_seconds": 0.3}
    )
    assert [each.status for each in result.checks] == ["unscored", "failed"]
