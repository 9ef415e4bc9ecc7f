"""A mixture of experts multiplies each row by the experts that it picks, and by no others."""

import copy
import math

import pytest
import torch
import transformers
from conftest import (
    GPU,
    as_module,
    assert_close,
    assert_matches_eager,
    find_largest_workspace,
    find_least_budget,
    refusal,
    run_tool,
    skip_unless_it_runs_here,
)
from expert_layers import Experts
from safetensors.torch import load_file
from torch import nn
from torch.export import Dim
from transformers.models.gpt_oss import modeling_gpt_oss

import ingle
from ingle._frontend.decompositions.experts import multiply_groups

SHAPE = (9, 136, 72)
# The others hold NaN.
SOUND = [0, 1, 4, 5, 7]
TWO_FORMS = ("grouped_mm", "einsum")


def spoil(module):
    for stack in module.stacks:
        stack[[2, 3, 6, 8]] = math.nan
    return module


def compile_two_methods(module, **options):
    counts = {"forward": 13, "decode": 1}
    methods = {name: ingle.Method(module.draw(count, SOUND)) for name, count in counts.items()}
    return ingle.compile(module, methods=methods, **options)


def count_stored_bytes(folder):
    return sum(tensor.nbytes for tensor in load_file(folder / "weights.safetensors").values())


def test_every_form(tmp_path):
    module = spoil(Experts(SHAPE))
    model = compile_two_methods(module)
    for among in SOUND, [7], [0, 0, 0, 0, 0, 0, 0, 0, 1, 4, 5]:
        args = module.draw(13, among)
        assert_close(model(*args), module(*args))
        args = module.draw(1, among)
        assert_close(model.decode(*args), module(*args))
    # The NaN of an expert that is picked stays in its own rows.
    args = module.draw(13)
    assert_close(model(*args), module(*args))

    # No matrix is copied, and both methods read one packed stack, whose panels may be padded.
    model.save(tmp_path)
    stack = module.stacks[0].nbytes
    assert find_largest_workspace(tmp_path) < stack / 2
    assert count_stored_bytes(tmp_path) < 1.5 * stack * len(module.forms)


def test_a_varying_number_of_tokens():
    module = spoil(Experts(SHAPE, TWO_FORMS))
    axes = {0: Dim("tokens")}
    model = ingle.compile(module, module.draw(5, SOUND), dynamic_shapes=(axes, axes))
    for tokens in 1, 2, 7, 200:
        args = module.draw(tokens, SOUND)
        assert_close(model(*args), module(*args))


def test_a_number_of_tokens_that_has_no_bound():
    class Repeated(Experts):
        def forward(self, x, ids, counts):
            tokens = torch.repeat_interleave(counts)
            return x[tokens, None] @ self.stacks[0].mT[ids[tokens, 0]]

    module = Repeated(SHAPE, ["bmm of rows"])
    args, counts = module.draw(4), torch.tensor([1, 0, 9, 2])
    model = assert_matches_eager(module, *args, counts)
    assert_close(model(*args, 0 * counts), module(*args, 0 * counts))


@pytest.mark.parametrize(
    ("precision", "rounding", "tolerance", "size"),
    # In int8 a row of 72 is padded to 80, and its input is rounded too.
    [("bf16", lambda w: w.bfloat16().float(), None, 2), ("int8", lambda w: w, 0.011, 80 / 72)],
)
def test_lower_precision(precision, rounding, tolerance, size, tmp_path):
    # It has no bfloat16 dot products, so inputs are not rounded.
    skip_unless_it_runs_here("x86-64-v3")
    module = spoil(Experts(SHAPE, TWO_FORMS))
    model = compile_two_methods(module, precision=precision, target="x86-64-v3")
    rounded = copy.deepcopy(module)
    for stack in rounded.stacks:
        stack.copy_(rounding(stack))
    for method, tokens in (model.forward, 13), (model.decode, 1):
        args = module.draw(tokens, SOUND)
        assert_close(method(*args), rounded(*args), tolerance)
    model.save(tmp_path)
    assert count_stored_bytes(tmp_path) < 1.2 * 2 * math.prod(SHAPE) * size


def test_a_bfloat16_module(tmp_path):
    module = spoil(Experts(SHAPE, TWO_FORMS)).bfloat16()
    model = assert_matches_eager(module, *module.draw(13, SOUND))
    model.save(tmp_path)
    assert find_least_budget(tmp_path) < module.stacks[0].nbytes / 2


class Unusual(nn.Module):
    def __init__(self):
        super().__init__()
        self.codes = nn.Buffer(torch.randint(-127, 128, (5, 67, 65), dtype=torch.int8))
        self.scales, self.bias = nn.Buffer(torch.rand(5, 67, 1)), nn.Buffer(torch.randn(5, 67))
        self.wide = nn.Buffer(torch.randn(5, 65, 67, dtype=torch.float64))
        self.heads = nn.Buffer(torch.randn(3, 5, 65, 67))
        self.small = nn.Buffer(torch.randn(5, 65, 3))

    def forward(self, x, ids, matrices):
        rows, first = x[:, :1], ids[:, 0]
        quantized = self.codes[first].float() * self.scales[first]
        return (
            torch.baddbmm(self.bias[first][:, None], rows, quantized.mT),
            rows.double() @ self.wide[first],
            # Each choice serves 3 rows, and then 17.
            x[:, :3] @ matrices[first],
            x @ self.heads[1][first],
            torch.einsum("thk,thkn->thn", x[:, :3], self.heads[torch.arange(3), ids]),
            rows @ self.small[first],
            x @ self.heads[0][ids[0, 0]],
        )


def test_unusual_operands():
    x, matrices = torch.randn(11, 17, 65), torch.randn(5, 65, 67)
    ids = torch.randint(-5, 5, (11, 3))
    model = assert_matches_eager(Unusual(), x, ids, matrices)
    ids[3, 0] = 5
    assert "index 5 is out of range" in refusal(model, x, ids, matrices)


def test_rows_past_the_last_group_are_zero():
    rows, matrices = torch.randn(9, 64), torch.randn(3, 64, 64)
    matrices[2] = math.nan
    ends = torch.tensor([2, 7, 7], dtype=torch.int32)

    expected = torch.cat([rows[:2] @ matrices[0], rows[2:7] @ matrices[1], torch.zeros(2, 64)])
    # Eager's own op leaves such rows uninitialised, so this compiles the rule for it.
    model = ingle.compile(as_module(multiply_groups), (rows, matrices, ends))
    assert_close(model(rows, matrices, ends), expected)


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v4", "aarch64"])
def test_other_cpus(runner, target, tmp_path):
    module = spoil(Experts(SHAPE, ["einsum"]))
    args = module.draw(13, [0, 0, 0, 0, 0, 0, 0, 0, 1, 4, 5])
    text = ingle.to_mlir(module, args)
    [answer] = runner.run(text, target, tmp_path, [("forward", args)], module.state_dict())
    assert_close(answer.outputs, module(*args))


@pytest.mark.usefixtures("on_gpu")
def test_a_gpu():
    module = spoil(Experts(SHAPE, TWO_FORMS))
    model = compile_two_methods(module)
    for method, tokens in (model.forward, 13), (model.decode, 1):
        args = module.draw(tokens, [0, 0, 0, 0, 0, 0, 0, 0, 1, 4, 5])
        assert_close(method(*args), module(*args))
    text = ingle.to_mlir(module, module.draw(13, SOUND))
    assert "#te.gpu_tiles" in run_tool("ingle-opt", f"--ingle-to-tasks=target={GPU}", text=text)


def test_the_implementations_of_transformers(tmp_path):
    """This model's experts are transposed, and have biases."""
    config = transformers.GptOssConfig(hidden_size=64, intermediate_size=96, num_local_experts=16)
    module, x = modeling_gpt_oss.GptOssMLP(config).eval(), torch.randn(1, 9, 64)
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.1)
    for implementation in "grouped_mm", "batched_mm":
        config._experts_implementation = implementation
        assert_matches_eager(module, x).save(tmp_path)
        assert find_least_budget(tmp_path) < module.experts.down_proj.nbytes / 2
    config._experts_implementation = "eager"
    assert 'call set_experts_implementation("grouped_mm")' in refusal(ingle.compile, module, (x,))
