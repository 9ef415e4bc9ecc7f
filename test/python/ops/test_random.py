"""Ingle's stream is not PyTorch's, so these compare distributions, on seeds that are fixed."""

from math import nan

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, compile_text, refusal
from op_cases import assert_family_matches_eager, define_module, find_op_names, get_label
from torch import distributions, nn

import ingle

aten = torch.ops.aten

COUNT = 20_000
# Two samples of one distribution are further apart in one run of 100,000.
LARGEST_DISTANCE = 2.47 * (2 / COUNT) ** 0.5
WEIGHTS = torch.tensor([0, 3, 1, 0, 0.5, 6, 0])
NONE = {"generator": None}


def rows(x, values):
    return values.expand(len(x), -1)


# `x` is 0.3 throughout. Each column of each result is compared by itself.
DRAWS = [
    lambda x: (torch.rand(COUNT), aten.rand.generator([COUNT], **NONE, dtype=torch.float64)),
    lambda x: (torch.rand_like(x, dtype=torch.bfloat16), aten.rand_like.generator(x, **NONE)),
    lambda x: (torch.randn(COUNT, 2), aten.randn.generator([COUNT], **NONE, dtype=torch.float64)),
    # Equal draws are not merged, and one draw is the same for all its readers.
    lambda x: torch.randn_like(x) - aten.randn_like.generator(x, **NONE),
    lambda x: ((y := torch.randn_like(x)) - y.flip(0).flip(0), y * y.roll(1)),
    lambda x: (x.clone().uniform_(-2, 5), x.half().uniform_(1, 1.01)),
    lambda x: (torch.normal(x, x * 2), torch.normal(x, 3), torch.normal(-1, x)),
    lambda x: (torch.normal(1, 2, [COUNT]), x.clone().normal_(2, 0.5), x.clone().log_normal_(1, 2)),
    lambda x: (x.clone().exponential_(3), x.clone().cauchy_(1, 2), x.long().geometric_(0.2)),
    lambda x: (torch.randint(7, [COUNT]), aten.randint.generator(3, [COUNT], **NONE, dtype=None)),
    lambda x: (
        torch.randint(-3, 4, [COUNT]),
        aten.randint.low_generator(1, 2**62, [COUNT], **NONE),
    ),
    lambda x: (torch.randint_like(x, 7), aten.randint_like.generator(x > 0, 2, **NONE)),
    lambda x: torch.randint_like(x, -128, 128, dtype=torch.int8),
    lambda x: aten.randint_like.low_generator_dtype(x, 5, 9, **NONE),
    lambda x: (x.byte().random_(), x.clone().random_(7)),
    lambda x: (torch.randperm(COUNT).diff(), aten.randperm.generator(COUNT, **NONE)),
    lambda x: (x.bernoulli(), x.int().bernoulli_(0.9), (x > 0).bernoulli_(x[:1])),
    lambda x: torch.multinomial(WEIGHTS, COUNT, replacement=True),
    lambda x: [torch.multinomial(rows(x, WEIGHTS), count) for count in (1, 3)],
    lambda x: torch._standard_gamma(rows(x, torch.tensor([0.2, 1, 30]))),
    lambda x: torch._sample_dirichlet(rows(x, torch.tensor([0.5, 1, 4]))),
    lambda x: (F.dropout(x, 0.2), *aten.native_dropout(x, 1.0, None)),
]


def assert_same_distributions(actual, expected, label):
    """By the test of Kolmogorov and Smirnov, which here takes values that all but agree as one."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    columns = (x.reshape(len(x), -1).T.double().sort().values for x in (actual, expected))
    for ours, theirs in zip(*columns, strict=True):
        points = torch.cat([ours, theirs])
        points += 1e-6 * (1 + points.abs())
        counts = [torch.searchsorted(x.contiguous(), points, right=True) for x in (ours, theirs)]
        assert (counts[0] - counts[1]).abs().max() / len(ours) < LARGEST_DISTANCE, label
        if len(theirs.unique()) < 20:
            torch.testing.assert_close(ours.unique(), theirs.unique(), msg=label)


def compare_results(actual, expected, labels):
    for ours, theirs, label in zip(actual, expected, labels, strict=True):
        pairs = [(ours, theirs)] if torch.is_tensor(ours) else zip(ours, theirs, strict=True)
        for pair in pairs:
            assert_same_distributions(*pair, label)


def test_distributions(tmp_path):
    x = torch.full([COUNT], 0.3)
    module = as_module(lambda x: [case(x) for case in DRAWS])
    text = ingle.to_mlir(module, (x,))
    model = compile_text(text, tmp_path / "model")
    model.seed(0)
    compare_results(model(x), module(x), map(get_label, DRAWS))

    idle = "torch.alpha_dropout(x, 0.5, False), torch.feature_alpha_dropout(cube, 0.0, True)"
    scripted = {"aten.dropout", "aten.feature_dropout", "aten.random.from"}
    assert_family_matches_eager("Random", [idle], elsewhere=find_op_names(text) | scripted)


SCRIPTS = [
    "x.clone().random_(-2, 3), x.long().clone().random_(-9223372036854775807 - 1, None)",
    "x.clone().normal_(p, p), x.clone().bernoulli_(p), torch.randint(-n, n, x.shape)",
    "torch.dropout(x, p, True), torch.alpha_dropout(x, p, True)",
    """
    cube = x.view(-1, 1, 1).expand(-1, 2, 2)
    dropped = torch.feature_dropout(cube, 0.4, True), torch.feature_alpha_dropout(cube, 0.4, True)
    dropped[0].sum(2), dropped[1].sum(2)
    """,
    """
    total = torch.zeros_like(x)
    for step in range(n):
        if step != 1:
            total += torch.rand_like(x)
        assert p < 0.9 or step < 2, "too late"
    while bool(total[0] < 100):
        total = total + 60 * torch.ones_like(x).bernoulli_(1.0) + torch.randn_like(x)
    total + torch.rand_like(x)
    """,
]


def test_torchscript_with_loops_and_numbers_that_vary():
    module, _ = define_module(SCRIPTS, {"x": torch.Tensor, "p": float, "n": int})
    sizes = {"x": {0: torch.export.Dim("length", min=1)}}
    model = ingle.compile(module, (torch.ones(5), 0.5, 2), dynamic_shapes=sizes)
    model.seed(0)
    x = torch.full([COUNT], 0.3)
    compare_results(model(x, 0.25, 4), module(x, 0.25, 4), SCRIPTS)

    # A call that fails draws nothing, and loses no state.
    before = model.state["ingle.generator"]
    assert "too late" in refusal(model, x, 0.95, 4)
    assert "the standard deviation must be at least 0" in refusal(model, x, -1.0, 4)
    assert "the probability must be from 0 to 1" in refusal(model, x, 1.5, 4)
    assert "the upper bound must be above the lower one" in refusal(model, x, 0.5, 0)
    assert torch.equal(model.state["ingle.generator"], before)


def test_the_checks_of_tensors():
    def draw(weights, p, deviation):
        return torch.multinomial(weights, 1), p.bernoulli(), torch.normal(p, deviation)

    eye, p, zeros = torch.eye(4), torch.tensor([0.0, 1.0]), torch.zeros(2)
    model = ingle.compile(as_module(draw), (eye, p, zeros))
    assert [x.tolist() for x in model(eye, p, zeros)] == [[[0], [1], [2], [3]], [0, 1], [0, 1]]
    assert model(eye * 1e-44, p, zeros)[0].flatten().tolist() == [0, 1, 2, 3]
    for weights in (eye - 0.1, eye * nan, 1 / eye):
        assert "negative, infinite or NaN" in refusal(model, weights, p, zeros)
    assert "of a row are all 0" in refusal(model, eye * p.repeat(2), p, zeros)
    assert "each probability must be from 0 to 1" in refusal(model, eye, p + 0.5, zeros)
    assert "each standard deviation must be" in refusal(model, eye, p, zeros - 1)


class Autoencoder(nn.Module):
    """As diffusers has it: `encode(x).latent_dist.sample()`."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Conv2d(3, 8, 3, stride=2)

    def forward(self, image, generator=None):
        mean, log_variance = self.encoder(image).chunk(2, dim=1)
        noise = torch.randn(mean.shape, generator=generator, device=mean.device, dtype=mean.dtype)
        return mean + torch.exp(0.5 * log_variance.clamp(-30, 20)) * noise


class Sampler(nn.Module):
    def __init__(self):
        super().__init__()
        self.autoencoder = Autoencoder()
        self.register_buffer("last", torch.zeros(2, 4, 3, 3))

    def forward(self, image):
        torch.rand(1)  # One that nothing reads still counts.
        z = self.autoencoder(image)
        self.last.copy_(z)
        hides = torch.ones(3, 3, dtype=torch.bool).triu(1)
        attended = F.scaled_dot_product_attention(z, z, z, hides, dropout_p=0.3)
        causal = F.scaled_dot_product_attention(z, z, z, dropout_p=0.3, is_causal=True)
        token = distributions.Categorical(logits=z).sample()
        return attended, causal, token, z + 0.0 * torch.randn_like(z)

    def choose(self):
        # As in VITS, the noise decides a size.
        lengths = torch.rand(4, out=torch.empty(4)).mul(50).long()
        return F.gumbel_softmax(self.last, hard=True), torch.arange(lengths.sum().item())


def test_verify_gives_eager_the_same_numbers():
    image = torch.randn(2, 3, 8, 8)
    methods = {"forward": ingle.Method((image,)), "choose": ingle.Method(())}
    assert ingle.verify(Sampler().eval(), methods=methods) < 1e-5


def test_verify_sees_a_small_fault_under_the_noise():
    def blur(x):
        return x * (1.01 if torch.compiler.is_exporting() else 1) + torch.randn_like(x)

    module = as_module(nn.Sequential(nn.Identity(), as_module(blur)))
    assert "the first layer that differs is '1'" in refusal(ingle.verify, module, (torch.ones(9),))


def test_a_branch_on_a_draw_keeps_that_draw():
    def choose(x):
        count = (x == 0).sum().item()
        other, coin = torch.rand(count).sum(), torch.rand(count).sum()
        return (coin, other) if coin < 0.5 and count == 1 else (-coin, torch.rand(()))

    model = ingle.compile(as_module(choose), (x := torch.arange(3.0),))
    model.seed(0)
    coins, others = torch.tensor([model(x) for _ in range(100)]).T
    assert torch.equal(coins >= 0, coins.abs() < 0.5) and 30 < (coins >= 0).sum() < 70
    assert len(torch.cat([coins.abs(), others]).unique()) == 200


def draw_from_a_generator(x):
    return torch.rand(2, generator=torch.Generator().manual_seed(0))


def seed_and_draw(x):
    torch.manual_seed(0)
    return torch.rand_like(x)


def draw_and_rewind(x):
    with torch.random.fork_rng([]):
        return torch.rand_like(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (draw_from_a_generator, "cannot draw from a torch.Generator"),
        (seed_and_draw, "seeds or rewinds PyTorch's generator"),
        (draw_and_rewind, "seeds or rewinds PyTorch's generator"),
    ],
)
def test_a_module_cannot_control_the_generator(function, message):
    text = refusal(ingle.to_mlir, as_module(function), (torch.ones(2),))
    assert message in text and "test_random.py:" in text and "seed() on the model" in text


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_traced_script_cannot_have_a_generator():
    module = torch.jit.trace(as_module(draw_from_a_generator), (WEIGHTS,), check_trace=False)
    assert "cannot compile a torch.Generator" in refusal(ingle.to_mlir, module, (WEIGHTS,))


def test_a_model_whose_draws_are_all_unread_has_no_generator():
    def skip_in_training(x, training=False):
        torch.manual_seed(0)
        coins = torch.rand([]), torch.empty(3).uniform_()
        return x if training and coins[0] < coins[1][0] else F.dropout(x + 1, 0.5, training)

    model = ingle.compile(as_module(skip_in_training), (WEIGHTS,))
    model.seed(1)
    assert not model.state and torch.equal(model(WEIGHTS), WEIGHTS + 1)
