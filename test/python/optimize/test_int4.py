"""With `precision="int4"`, a model is as close to eager as four bits allow, and as small."""

import pytest
import safetensors.torch
import torch
from conftest import ALL_CPU_TARGETS, GPU, find_least_budget, refusal, run_tool
from stateful_llama import Config, StatefulLlama
from torch import nn

import ingle

# Rounding normal numbers to this format gives an error of 0.082.
ERROR = 0.095
# Each form of a product, by its number of rows.
ROWS = {"one": 1, "few": 7, "many": 40}


def measure_error(actual, expected, axis=None):
    return ((actual - expected).double().norm(dim=axis) / expected.double().norm(dim=axis)).max()


class Forms(nn.Module):
    def __init__(self, terms, outputs, transposed=False):
        super().__init__()
        weight = torch.randn(outputs, terms)
        self.weight = nn.Parameter(weight.T.contiguous() if transposed else weight, False)
        self.transposed = transposed

    def forward(self, x):
        return x @ (self.weight if self.transposed else self.weight.T)

    def one(self, x):
        return self(x)

    def few(self, x):
        return self(x)

    def many(self, x):
        return self(x)


def describe_methods(x):
    return {name: ingle.Method((x[:rows],)) for name, rows in ROWS.items()}


def call_all(model, x):
    return [getattr(model, name)(x[:rows]) for name, rows in ROWS.items()]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A layer whose terms fill no whole group, and whose outputs no whole panel."""
    torch.manual_seed(0)
    module, x = Forms(700, 333).eval(), torch.randn(40, 700)
    methods = describe_methods(x)
    methods["forward"] = ingle.Method((x,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    folder = tmp_path_factory.mktemp("int4")
    ingle.compile(module, methods=methods, precision="int4").save(folder)
    return folder, module, x


def load_with(folder, weight):
    return ingle.load(folder, weights={"weight": weight})


def test_all_methods_share_one_copy_of_four_bits(saved):
    folder, module, x = saved
    for result in call_all(ingle.load(folder), x):
        assert measure_error(result, module(x[: len(result)])) < ERROR
    assert (folder / "weights.safetensors").stat().st_size < 0.63 * module.weight.numel()


def test_unpacking_rounds_little(saved):
    folder, _, x = saved
    one, few, many = call_all(ingle.load(folder), x)
    assert measure_error(one, few[:1]) < 1e-6
    assert measure_error(many[:7], few) < 0.025


def test_a_row_does_not_depend_on_the_others(saved):
    folder, module, x = saved
    model, spoilt = ingle.load(folder), x.clone()
    spoilt[1, 5], spoilt[2, 699], spoilt[3] = torch.nan, -torch.inf, 0
    spoilt[4] *= 1e30
    spoilt[5] *= 1e-30
    for method, rows in ((model.few, 7), (model.forward, 40)):
        result = method(spoilt[:rows])
        assert not result[1:3].isfinite().any() and not result[3].any()
        assert measure_error(result[4:6], module(spoilt[4:6]), 1) < 1.15 * ERROR
        assert torch.equal(result[[0, 6]], method(x[:rows])[[0, 6]])
    for rows in (0, 1, 13):
        assert torch.equal(model(x[:rows]), model(x)[:rows])


def test_an_output_does_not_suffer_from_the_weights_of_others(saved):
    folder, module, x = saved
    weight, x = module.weight.clone(), x.clone()
    weight[0, 3], weight[1, 699], weight[2] = torch.nan, torch.inf, 0
    weight[3] *= 1e30
    weight[4] *= 1e-30
    weight[:, 10], x[:, 10] = 0, 1e6
    for result in call_all(load_with(folder, weight), x):
        assert not result[:, :2].isfinite().any() and not result[:, 2].any()
        assert measure_error(result[:, 5:], x[: len(result)] @ weight[5:].T) < ERROR
    assert measure_error(result[:, 3:5], x @ weight[3:5].T, 0) < 1.5 * ERROR


def test_small_weights_of_large_inputs_get_finer_steps(saved):
    folder, module, x = saved
    sizes = torch.where(torch.arange(700) % 10 == 0, 5.0, 1.0)
    model = load_with(folder, module.weight / sizes)
    assert measure_error(model.many(x * sizes), module(x)) < ERROR


def test_weights_that_are_all_alike(saved):
    folder, module, x = saved
    for value in (0.0, 1.0):
        weight = torch.full_like(module.weight, value)
        for result in call_all(load_with(folder, weight), x.abs()):
            expected = x[: len(result)].abs() @ weight.T
            torch.testing.assert_close(result, expected, rtol=ERROR, atol=0)


def test_threads_and_a_budget_change_nothing(saved):
    folder, _, x = saved
    expected = call_all(ingle.load(folder, threads=1), x)
    streamed = ingle.load(folder, threads=3, memory_budget=find_least_budget(folder) + (1 << 20))
    assert all(map(torch.equal, call_all(streamed, x), expected))


@pytest.mark.parametrize("target", ALL_CPU_TARGETS)
def test_every_target(runner, tmp_path, target):
    module, x = Forms(128, 77, transposed=True).eval(), torch.randn(40, 128)
    calls = [("few", [x[:7]]), ("many", [x])]
    methods = {name: ingle.Method(tuple(inputs)) for name, inputs in calls}
    passes = f"--ingle-set-target=target={target}", "--te-lower-precision=precision=int4"
    text = run_tool(
        "ingle-opt", "--ingle-to-te", *passes, text=ingle.to_mlir(module, methods=methods)
    )
    assert "te.lookup" in text
    few, many = (
        a.outputs[0] for a in runner.run(text, target, tmp_path, calls, module.state_dict())
    )
    assert measure_error(many, module(x)) < ERROR
    assert measure_error(many[:7], few) < 0.025


def test_a_decoder_in_bfloat16_keeps_more_bits_where_it_needs_them(tmp_path):
    config = Config(512, 128, 256, 1, 4, 2, max_length=64)
    module, tokens = StatefulLlama(config).eval(), torch.randint(512, (1, 9))
    nn.init.normal_(module.lm_head.weight, std=0.1)
    module.bfloat16()
    length = {"tokens": {1: torch.export.Dim("length", max=64)}}
    methods = {
        "prefill": ingle.Method((tokens,), dynamic_shapes=length),
        "decode": ingle.Method((tokens[:, :1],)),
    }
    model = ingle.compile(module, methods=methods, precision="int4")
    for name, part in (("prefill", tokens[:, :8]), ("decode", tokens[:, 8:])):
        assert measure_error(getattr(model, name)(part), getattr(module, name)(part)) < 2 * ERROR

    model.save(tmp_path)
    stored = safetensors.torch.load_file(tmp_path / "weights.safetensors")
    for name, weight in module.named_parameters():
        if weight.dim() == 2:
            names = (name, "lm_head.weight") if "embed" in name else name
            size = sum(tensor.nbytes for key, tensor in stored.items() if key.startswith(names))
            least = 8 if "embed" in name or "v_proj" in name else 4
            assert least <= 8 * size / weight.numel() < least + 1, name


def test_what_is_no_plain_linear_layer_has_eight_bits():
    module = nn.Sequential(nn.Conv1d(32, 64, 3), nn.Linear(18, 20)).eval()
    x = torch.randn(2, 32, 20)
    four, eight = (ingle.compile(module, (x,), precision=name)(x) for name in ("int4", "int8"))
    assert torch.equal(four, eight) and 1e-4 < measure_error(four, module(x)) < 0.03


def test_a_gpu_is_refused():
    module, x = nn.Linear(64, 64).eval(), torch.randn(1, 64)
    message = refusal(ingle.compile, module, (x,), precision="int4", target=GPU)
    assert "only a CPU has the precision int4" in message
