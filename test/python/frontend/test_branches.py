"""Python code that branches on tensors' values."""

import copy
import math
import re
import sys

import pytest
import torch
import torch.nn.functional as F
import transformers
from conftest import Function, as_module, assert_close, assert_matches_eager, find_line, refusal
from torch import nn
from torch.export import Dim

import ingle
from ingle._frontend.export import decisions, paths

X = torch.tensor([0.5, -1.5, 2.5])


def assert_calls_match(module, *calls, **options):
    """Each call is one argument or a tuple. Where eager raises, the model must say the same."""
    module, calls = as_module(module), [c if isinstance(c, tuple) else (c,) for c in calls]
    model = ingle.compile(module, calls[0], **options)
    for args in calls:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        try:
            with torch.no_grad():
                expected = module(*theirs)
        except (ValueError, AssertionError) as error:
            assert re.split("[:\n]", str(error))[0] in refusal(model, *ours)
        else:
            assert_close((model(*ours), ours), (expected, theirs))
    return model


def trace(function, *args, **options):
    return ingle.to_mlir(as_module(function), args or (X,), **options)


def line_of(function, fragment):
    return f"{__file__}:{find_line(function, fragment)}:"


class Meter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("clips", torch.zeros(()))
        self.table = nn.Parameter(torch.randn(4, 3))

    def forward(self, x, row):
        if x.isnan().any():
            raise ValueError(f"x has a NaN: {x.max():.3f}")
        if x.norm() > 3:
            self.clips += 1
            x.div_(x.norm())
        elif row < 4:
            assert row >= 0, "the row is negative"
            return x + self.table[row], self.clips.clone()
        return x[:2], self.clips.clone()


def test_only_the_path_that_is_taken_checks_and_writes():
    rows = [torch.tensor(row) for row in (1, 9, -1)]
    calls = [(x, row) for x in (X, X * 9, X / 0 * 0, X) for row in rows]
    model = assert_calls_match(Meter(), *calls)
    assert "ValueError: x has a NaN: ?" in refusal(model, X * math.nan, rows[0])


def test_sizes_that_come_from_data():
    def function(x):
        kept = x[x > 0]
        if kept.numel() == 0:
            return x.new_zeros(0, 2)
        if kept.shape[0] > 2:
            raise ValueError("too many")
        # The first test answers this one.
        return kept[:, None] * kept.max().expand(2) if kept.shape[0] else x

    assert_calls_match(function, X, -X, -X.abs(), X.abs())


def test_a_test_inside_an_op():
    def function(x):
        return x[x > 0].reshape(-1, 1).repeat(1, 2).view(x.gt(0).sum().item(), -1).amax()

    model = assert_calls_match(function, X, -X)
    refusal(model, -X.abs())


def test_numbers_that_are_not_finite(monkeypatch):
    def function(x):
        first, second = x[0].item(), x[1].item()
        assert math.isfinite(second), "the second is wild"
        x = torch.stack([x * max(first, 0.5), x * max(0.5, first), x * min(first, second)])
        return x.nan_to_num(1, 2) if (first != first) | (first == math.inf) else x

    monkeypatch.setattr(paths, "_MOST_PATHS", 2)
    wild = [[math.nan, 0], [0, -math.inf], [math.inf, 0], [1, 2]]
    assert_calls_match(function, *torch.tensor(wild))


def test_a_bool_that_is_compared_by_identity():
    def function(x):
        same = torch.equal(x, x.abs())
        return (x + 1, 1) if same is True else (x, 2)

    assert_calls_match(function, X, X.abs())


def test_a_test_is_made_again_only_after_a_write(monkeypatch):
    def function(x):
        y, twin = x.clone(), x.clone()
        for step in range(2):
            if y.sum() < 0:
                raise ValueError(f"negative at step {step}")
            if not step:
                y[:1].sub_(2)
                twin[:1].sub_(4)
        if twin.sum() < 0:
            sys.exit(3)
        for _ in range(3):
            y = y * 2 if x[0] > 0 else y - 1
        return y

    # Neither the checks nor the repeated test add a path.
    monkeypatch.setattr(paths, "_MOST_PATHS", 2)
    model = assert_calls_match(function, X, X + 9, X - 9, X.roll(-1) * 9)
    assert "the module calls exit(3)" in refusal(model, X * 2)


def test_a_layer_raises_and_its_caller_catches():
    def strict(x):
        if x.min() < 0:
            raise ValueError("negative")
        return x.sqrt()

    class Lenient(nn.Sequential):
        def forward(self, x):
            try:
                return self[0](x)
            except ValueError:
                return self[1](x)

    assert_calls_match(Lenient(Function(strict), nn.Tanh()), X, X.abs())


def test_constants_need_no_branch_and_paths_share_their_start():
    flag, table = torch.tensor(1.0), torch.tensor([0.0, 2.0])

    def function(x):
        mask = torch.zeros(4)
        mask[1:].add_(torch.tensor([1.0, 0, 1]))
        for _ in range(mask.sum().long().item()):
            x = x.exp() if mask.any() and flag and table[1] else x.numpy()
        return x.sin() if x.sum() > 0 else x.cos()

    text = trace(function)
    ops = ("prim.If", "aten.exp", "aten.sin", "aten.cos")
    assert [text.count(f"= torch.{op} ") for op in ops] == [1, 2, 1, 1]


def test_branches_on_values_with_sizes_that_vary():
    def function(x):
        if (x > 100).any():
            raise ValueError("large")
        if x.sum() > 0:
            return x * 2 if x.shape[0] > 4 else x * 3
        return x[1:]

    calls = [torch.full((n,), value) for n in (3, 2, 6) for value in (1.0, -1.0, 200.0)]
    assert_calls_match(function, *calls, dynamic_shapes=({0: Dim("n", min=2, max=9)},))


def test_functions_that_read_values():
    def function(x, weights, start):
        rows = torch.stack([x, x * x])
        torch._check_tensor_all(weights < 9, lambda: "a weight is large")
        return (
            torch.allclose(x, x.round(), atol=0.1),
            torch.equal(x, rows),
            torch.cov(rows, fweights=weights, aweights=x.abs()),
            torch.corrcoef(rows),
            F.gaussian_nll_loss(x, x * 2, weights.float()),
            x.narrow(0, start, 2),
            *x.tensor_split(weights[:2]),
            *x.tensor_split(sections=2),
            torch.zeros(2).random_(3, 4),
        )

    weights, start = torch.tensor([1, 2, 3]), torch.tensor(1)
    model = assert_calls_match(function, (X, weights, start), (X * 2, weights.flip(0), -3 * start))
    assert "a weight is large" in refusal(model, X, weights * 9, start)
    assert "a weight of cov is negative" in refusal(model, X, weights - 2, start)
    assert "narrow leaves its axis" in refusal(model, X, weights, start + 1)


def test_a_transformer_with_a_causal_mask():
    class Translator(nn.Transformer):
        def forward(self, source, target):
            mask = self.generate_square_subsequent_mask(target.shape[1])
            return super().forward(source, target, tgt_mask=mask)

    module = Translator(16, 2, 1, 1, 32, batch_first=True)
    # The importer compares the graph with eager.
    assert "prim.If" not in trace(module, torch.randn(2, 6, 16), torch.randn(2, 4, 16))


def test_distributions(monkeypatch):
    # The first torch.compile of a process turns these checks off.
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", True)

    def function(x):
        mean, spread, logits = x.chunk(3, -1)
        move = torch.distributions.Normal(mean, spread.exp())
        choice = torch.distributions.Categorical(logits=logits)
        wait = torch.distributions.Geometric(spread.sigmoid()).mean
        return move.mode, move.log_prob(mean.tanh()), choice.mode, choice.entropy(), wait

    model = assert_matches_eager(function, torch.randn(2, 9))
    assert "constraint" in refusal(model, torch.full((2, 9), math.nan))


def test_a_branch_on_a_random_number():
    def function(x):
        unused, coin = torch.rand(()), torch.rand(())
        return (coin, unused) if coin < 0.5 else (coin - 0.5, -x[0].abs())

    model = ingle.compile(as_module(function), (X,))
    draws = torch.tensor([model(X) for _ in range(40)])
    assert draws[:, 0].min() >= 0 and draws[:, 0].max() < 0.5
    assert draws[:, 1].min() < 0 < draws[:, 1].max()


def test_a_path_that_changes_python_values_at_some_sizes():
    class Growing(nn.Module):
        def __init__(self):
            super().__init__()
            self.longest = 8

        def forward(self, x):
            length = torch.arange(x.shape[0]).max() + 1
            if length > self.longest:
                self.longest = length
            return x / self.longest

    shapes = ({0: Dim("n", min=2, max=64)},)
    model = assert_calls_match(Growing(), X, torch.ones(8), dynamic_shapes=shapes)
    assert "at these sizes the module changes Python values" in refusal(model, torch.ones(9))


def test_llava_with_a_dynamic_rope():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    vision = transformers.CLIPVisionConfig(**sizes, num_hidden_layers=1, image_size=8, patch_size=4)
    text = transformers.LlamaConfig(
        **sizes,
        vocab_size=8,
        num_hidden_layers=1,
        use_cache=False,
        max_position_embeddings=16,
        rope_parameters={"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4},
    )
    config = transformers.LlavaConfig(vision_config=vision, text_config=text, image_token_id=5)
    ids, image = torch.tensor([[1, 5, 5, 5, 5, 7]]), torch.randn(1, 3, 8, 8)
    module = transformers.LlavaForConditionalGeneration(config)
    model = assert_calls_match(module, (ids, image), (ids.flip(1), -image))
    assert "a check of values failed" in refusal(model, ids.clamp(max=5), image)


# The check against eager


@pytest.mark.parametrize("is_rare", [lambda x: x[0] == 7, lambda x: x.max().item() > 100])
def test_a_path_that_the_example_does_not_take_is_checked(is_rare):
    def function(x):
        return x * (2 if torch.compiler.is_exporting() else 3) if is_rare(x) else x + 1

    assert "differs from eager PyTorch" in refusal(trace, function)


def test_what_a_rare_path_needs_of_its_arguments():
    def function(a, b):
        return a * (a is b) if a[0] == 7 else a + b

    model = ingle.compile(as_module(function), (X, X + 1))
    assert "same" in refusal(model, X, X)


# Refusals


def halve(x):
    while x.norm() > 1:
        x = x / 2
    return x


def double(x):
    while not x.norm() > 9:
        x = x * 2
    return x


def repeat(x):
    for _ in range(x.argmax().item()):
        x = x * 2
    return x


def change_rank(x):
    return x.sum() if x[0] > 0 else x


def use_numpy(x):
    if x[0] > 0:
        return torch.from_numpy(x.numpy() * 2)
    return x


def catch_everything(x):
    try:
        return x if x[0] > 0 else -x
    except BaseException:
        return x


def look_up_text(x):
    key = f"head{int(x[0])}"
    return -x if key in ("head1", "head2") else x


def compare_text(x):
    return -x if str(x[0].item()) == "7.0" else x


def look_up_number(x):
    return x * {1: 2}.get(int(x[0]), 3)


def always_raise(x):
    raise ValueError("positive" if x[0] > 0 else "negative")


@pytest.mark.parametrize(
    ("function", "fragment", "words"),
    [
        (halve, "while", "takes more than 2 paths"),
        (double, "while", "makes more than 3 tests"),
        (repeat, "range", "needs a plain Python number"),
        (look_up_text, "key =", "needs a plain Python number"),
        (compare_text, "str(", "needs a plain Python number"),
        (look_up_number, "get", "cannot be a key"),
        (change_rank, "if", "differ in rank, dtype or structure"),
        (use_numpy, "from_numpy", "on a path where a test of values on this line gives True"),
        (catch_everything, "if", "write `except Exception`"),
        (always_raise, "ValueError", "ValueError: negative"),
    ],
)
def test_a_refusal_names_the_line(function, fragment, words, monkeypatch):
    monkeypatch.setattr(paths, "_MOST_PATHS", 2)
    monkeypatch.setattr(decisions, "_MOST_DECISIONS", 3)
    message = refusal(trace, function)
    assert message.startswith(line_of(function, fragment)) and words in message


def test_a_failure_of_decomposition_names_the_op(monkeypatch):
    def function(x):
        return torch.special.ndtri(x).sin()

    def fail(program):
        raise AssertionError("no rule")

    monkeypatch.setattr("ingle._frontend.export.trace.decompose", fail)
    monkeypatch.setattr("ingle._frontend.export.failures.list_lowered_ops", lambda: {"aten.sin"})
    start = f"{line_of(function, 'ndtri')} error: cannot compile aten.special_ndtri: PyTorch fails"
    assert refusal(trace, function).startswith(start)
