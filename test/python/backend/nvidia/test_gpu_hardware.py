"""What only a real GPU shows: torch's own CUDA tensors, allocator and streams, and real races."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from conftest import as_module, assert_close, find_least_budget, refusal
from tiled_kernels import keep_low_bits
from torch import nn

import ingle

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")

TARGET = "cuda:sm_80"
ROWS = torch.export.Dim("rows", min=1, max=4096)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """A module, and the folder of its model."""
    layers = [nn.Sequential(nn.Linear(1024, 1024), nn.GELU(), nn.LayerNorm(1024)) for _ in range(8)]
    module, folder = nn.Sequential(*layers).eval(), tmp_path_factory.mktemp("stack")
    x = torch.randn(4, 1024)
    ingle.compile(module, (x,), dynamic_shapes=({0: ROWS},), target=TARGET).save(folder)
    return module, folder


def keep_busy():
    """Delays the current stream, so that work which does not wait for it runs too early."""
    torch.cuda._sleep(100_000_000)


def test_tensors_stay_where_they_are(stack):
    module, model = stack[0], ingle.load(stack[1])
    for rows in 1, 700, 3, 700, 700:
        x = torch.randn(rows, 1024)
        on_device = model(x.cuda())
        assert on_device.is_cuda
        assert_close(on_device.cpu(), module(x))
        assert_close(model(x), module(x))


@pytest.mark.parametrize(
    "view", [lambda x: x[:1024, :1024].t(), lambda x: x[::2, 1:], lambda x: x[0, 1:].expand(5, -1)]
)
def test_strided_tensors(stack, view):
    x = torch.randn(1025, 1025)
    assert_close(ingle.load(stack[1])(view(x.cuda())).cpu(), stack[0](view(x)))


def test_calls_follow_the_current_stream(stack):
    model, x = ingle.load(stack[1]), torch.randn(64, 1024)
    streams, on_device, results = [torch.cuda.Stream() for _ in range(2)], x.cuda(), []
    torch.cuda.synchronize()
    for scale in range(1, 7):
        with torch.cuda.stream(streams[scale % 2]):
            keep_busy()
            results.append(model(on_device * scale) + 0)
    torch.cuda.synchronize()
    assert_close([y.cpu() for y in results], [stack[0](x * scale) for scale in range(1, 7)])


def test_weights_stream_within_a_budget(stack):
    x, budget = torch.randn(16, 1024).cuda(), find_least_budget(stack[1]) + (6 << 20)
    model, expected = ingle.load(stack[1], memory_budget=budget), ingle.load(stack[1])(x)
    keep_busy()
    assert all(torch.equal(y, expected) for y in [model(x) for _ in range(5)])


def test_forks_run_at_once(stack):
    model, inputs = ingle.load(stack[1]), torch.randn(4, 100, 1024)

    def serve(x):
        fork = model.fork()
        with torch.cuda.stream(torch.cuda.Stream()):
            return [fork(x.cuda()) for _ in range(20)][-1].cpu()

    with ThreadPoolExecutor(4) as pool:
        assert_close(torch.stack([*pool.map(serve, inputs)]), stack[0](inputs))


class Total(nn.Embedding):
    def __init__(self):
        super().__init__(10, 300)
        self.total = nn.Buffer(torch.zeros(300))

    def forward(self, ids):
        return self.total.add_(super().forward(ids).sum(0)) * 2


def test_state_survives_a_bad_index_and_a_pickle():
    module, ids = Total().eval(), torch.tensor([1, 9, 4])
    model = ingle.compile(copy.deepcopy(module), (ids,), target=TARGET)
    for _ in range(3):
        keep_busy()
        assert_close(model(ids.cuda()).cpu(), module(ids))
        assert "index 10 is out of range" in refusal(model, ids.cuda() + 1)
        model = pickle.loads(pickle.dumps(model))


def test_an_argument_is_written_and_a_task_runs_on_the_cpu():
    module, x = as_module(lambda x: x.mul_(2).atan().topk(3).values + 1), torch.randn(9, 20)
    with pytest.warns(UserWarning, match="runs on the CPU"):
        model = ingle.compile(module, (x.clone(),), target=TARGET)
    on_device = x.cuda()
    keep_busy()
    assert_close([model(on_device).cpu(), on_device.cpu()], [module(x), x])


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("tf32", 3e-3), ("bf16", 2e-2), ("int8", 4e-2)]
)
def test_fewer_bits(stack, precision, tolerance):
    x = torch.randn(200, 1024)
    model = ingle.compile(stack[0], (x,), target=TARGET, precision=precision)
    assert_close(model(x.cuda()).cpu(), stack[0](x), tolerance)


@pytest.mark.parametrize("length", [5, 1 << 20])
def test_the_low_bits_of_floats(length):
    module, x = as_module(keep_low_bits), torch.randn(length)
    assert_close(ingle.compile(module, (x,), target=TARGET)(x), module(x))


def test_a_call_under_graph_capture_is_refused(stack):
    model, x = ingle.load(stack[1]), torch.randn(8, 1024).cuda()
    expected = [model(x) for _ in range(3)][-1]
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        doubled = x * 2
        message = refusal(model, doubled)
    assert "is being captured" in message
    assert torch.equal(model(x), expected)
