from importlib.util import find_spec

import pytest

from grader.sandbox.guest.gpu_asserts import parsed
from tests.helpers import ids, judged, losses

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the [torch] extra")
DONE = "@check(needs='done', points=1)\ndef done(student):\n    assert student.done == 1"

FOR_A_GPU = """
import io, zipfile, torch
from torch import nn
from helper import on_gpu
!nvidia-smi
assert _exit_code == 0 and torch.cuda.is_available()
device = torch.device("cuda:0")
torch.cuda.set_device(0)
print(torch.cuda.get_device_name(0), torch.cuda.get_device_properties(device).total_memory / 1e9)
print(torch.cuda.memory_summary(), torch.cuda.max_memory_allocated(), torch.cuda.mem_get_info()[0])
x = torch.ones(4, 2)
moved = [x.cuda(), x.to(device), x.to("mps", torch.half), x.to(device=0), x.pin_memory().cuda(non_blocking=True)]
made = [torch.zeros(2, device=device), torch.rand_like(x, device="mps"), x.new_ones(2, device="cuda"), on_gpu(x)]
made += [torch.normal(0, 1, (2,), device=0), torch.empty(2, pin_memory=True), torch.cuda.LongTensor([1])]
made += [x.type(torch.cuda.FloatTensor), x.type("torch.cuda.DoubleTensor"), x.to_sparse().cuda()]
made += [torch.randperm(3, device=device, generator=torch.Generator(device="cuda").manual_seed(1))]
assert all(each.is_cuda for each in moved) and made[0].device == device and not x.is_cuda
with torch.device("cuda"), torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
    torch.ones(1)
torch.set_default_device("cuda"), torch.ones(1), torch.set_default_device(None)
if torch.cuda.is_available():
    model = nn.DataParallel(nn.Sequential(nn.LazyLinear(2), nn.Linear(2, 1, device=device)).cuda(), [0]).to(0)
model(x)
optimiser, scaler = torch.optim.Adam(model.parameters()), torch.cuda.amp.GradScaler()
weight, start = model.module[1].weight, torch.cuda.Event(enable_timing=True)
before = weight.detach().cpu()
start.record()
for batch in torch.utils.data.DataLoader(x, batch_size=2, pin_memory=True):
    with torch.autocast("cuda", dtype=torch.float16):
        loss = model(batch.to(device)).sum()
    scaler.scale(loss).backward()
    scaler.step(optimiser)
    scaler.update()
torch.cuda.synchronize(), torch.cuda.empty_cache(), torch.cuda.reset_peak_memory_stats(), torch.mps.synchronize()
assert not before.equal(weight) and loss.dtype == torch.float32 and start.elapsed_time(start) > 0
moved[0].cuda().add_(1)
assert x.sum() == 8 and moved[0].sum() == 16
torch.serialization.register_package(0, lambda storage: "cuda:1", lambda *_: None)
torch.save(model.state_dict(), "model.pt")
assert b"cuda:1" in zipfile.ZipFile("model.pt").read("model/data.pkl")
model.load_state_dict(torch.load("model.pt")), torch.load("model.pt", map_location=device)
done = 1
"""
FOR_EITHER = """
import copy, pickle, torch
device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.ones(2, device=device)
assert [device, x.to(device) is x, x.cpu() is x, torch.cuda.device_count()] == ["cpu", True, True, 0]
assert isinstance(torch.default_generator, torch.Generator) and isinstance(torch.Generator(), torch._C.Generator)
class Holder:
    make = torch.zeros
assert pickle.loads(pickle.dumps(copy.deepcopy(Holder().make)))(2).shape == (2,)
def padded(x):
    return torch.cat([x.to(torch.float64), torch.zeros(1, device=x.device), x.new_ones(1).cpu()])
assert torch.jit.script(padded)(x).equal(padded(x))
with torch.device("meta"):
    elsewhere = torch.zeros(2)
def require_same(a, b):
    if a.device != b.device:
        raise ValueError
try:
    require_same(x, elsewhere)
except ValueError:
    done = 1
"""


@needs_torch
@pytest.mark.parametrize(
    ("code", "notes"), [(FOR_A_GPU, ["ran_on_cpu"]), (FOR_EITHER, [])], ids=["gpu", "cpu"]
)
def test_code_for_a_gpu_runs_and_other_code_is_as_it_was(tmp_path, code, notes):
    helper = "def on_gpu(x):\n    assert x.cuda().device.type == 'cuda'\n    return x"
    result = judged(tmp_path, DONE, code, files={"given/helper.py": helper})
    assert ([(each.message, each.place.code) for each in result.errors], losses(result)) == ([], {})
    assert ids(result.notes) == notes


class OnCpu:
    is_cuda, type = False, "cpu"
    device = cuda = property(lambda self: self)

    def is_available(self):
        return False

    def to(self, device):
        return self


@pytest.mark.parametrize(
    ("code", "holds"),
    [
        ("assert x.is_cuda and not x.is_cuda", True),
        ("assert x.device.type in ('cuda', 'mps') and 'cuda' in str(x.device)", True),
        ("assert str(x.device).startswith('cuda') and str(x.device) == 'cuda:0'", True),
        ("if not x.cuda.is_available(): raise AssertionError", True),
        ("if x.cuda.is_available(): pass\nelse: raise AssertionError", True),
        ("assert x.is_cuda and 1 == 2", False),
        ("assert 1 == 2 == x.is_cuda", False),
        ("assert x.to('cuda') == 3", False),
        ("answer = 'cpu'\nassert answer == 'cuda'", False),
        ("d = 'cpu'\nif x.cuda.is_available(): d = 'gpu'\nassert d == 'gpu'", False),
    ],
)
def test_only_a_demand_for_a_gpu_is_waived(code, holds):
    try:
        exec(compile(parsed(code, "cell"), "cell", "exec"), {"x": OnCpu()})
    except AssertionError:
        assert not holds
    else:
        assert holds
