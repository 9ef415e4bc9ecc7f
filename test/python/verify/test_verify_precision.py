"""`full_precision` keeps layers as they are, and `ingle.verify` says which are worth keeping."""

import ast
import pickle

import pytest
import torch
from conftest import refusal
from torch import nn
from torch.export import Dim

import ingle
from ingle._tuning import tasks


def find_error(actual, expected):
    return float((actual - expected).norm() / expected.norm())


def make_sensitive(layer, x):
    """Its weights grow in directions that `x` lacks, so only their rounding changes its result."""
    unseen = torch.linalg.svd(x.reshape(-1, x.shape[-1])).Vh[-1]
    layer.weight.data += 20 * torch.randn(len(layer.weight), 1) * unseen


class Branches(nn.Module):
    """Each result comes from one layer, so it shows whether that layer was kept."""

    def __init__(self, *names):
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.ModuleDict({name: nn.Linear(32, 32) for name in names}) for _ in range(2)
        )
        self.act = nn.ReLU()

    def forward(self, x):
        return {
            f"{number} {name}": self.act(layer(x))
            for number, block in enumerate(self.blocks)
            for name, layer in block.items()
        }


def find_kept(model, module, x):
    with torch.no_grad():
        actual, expected = model(x), module(x)
    return [key for key in expected if find_error(actual[key], expected[key]) < 1e-5]


@pytest.mark.parametrize("precision", ["bf16", "int8", "int4"])
def test_names_patterns_and_layers_are_kept(precision):
    module, x = Branches("up", "up_2", "down").eval(), torch.randn(3, 32)
    layers = ["blocks.0.up", "*.down", module.blocks[1]["up_2"]]
    model = ingle.compile(module, (x,), precision=precision, full_precision=layers)
    assert find_kept(model, module, x) == ["0 up", "0 down", "1 up_2", "1 down"]


@pytest.mark.filterwarnings("ignore:.*torch.jit.")
@pytest.mark.parametrize("convert", [torch.export.export, torch.jit.trace])
def test_a_name_covers_all_beneath_it_in_any_kind_of_module(convert):
    module, x = Branches("up", "down").eval(), torch.randn(3, 32)
    source = convert(module, (x,), strict=False)
    args = (x,) if isinstance(source, nn.Module) else None
    model = ingle.compile(source, args, precision="int8", full_precision="blocks.1")
    assert find_kept(model, module, x) == ["1 up", "1 down"]


def test_a_slice_stands_for_its_layers():
    module = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32), nn.Linear(32, 32))
    report = ingle.verify(
        module.eval(), (torch.randn(3, 32),), precision="int8", full_precision=module[:3]
    )
    assert list(report.shares) == ["3"] and report.full_precision == ["0", "2", "3"]


def test_a_name_stays_text(tmp_path, monkeypatch):
    odd = 'a*b, {c} "d" \\ target=x\0é'
    module, x = Branches(odd, odd.replace("*", "-")).eval(), torch.randn(3, 32)
    options = {"precision": "bf16", "full_precision": [f"blocks.0.{odd}"]}
    assert find_kept(ingle.compile(module, (x,), **options), module, x) == [f"0 {odd}"]

    found = []
    monkeypatch.setattr(
        ingle._tuning, "find_tasks", lambda *args: found.extend(tasks.find_tasks(*args)) or found
    )
    ingle.tune(module, (x,), records=tmp_path / "records", budget=0, **options)
    weights = [o for task in found for o in task.inputs * task.count if o.is_weight]
    assert sorted(o.number for o in weights if o.bytes >= 2048) == ["bf16"] * 3 + ["f32"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"full_precision": ["blocks.0.dwon"]}, "the nearest names are 'blocks.0.down', "),
        ({"full_precision": ["up"]}, "for every layer whose name ends so, give '*.up'"),
        ({"full_precision": ["blocks.0.u"]}, "names 'blocks.0.u', but the module has no such"),
        ({"full_precision": ["*.side"], "precision": None}, "has no such layer"),
        ({"full_precision": ["act"]}, "names 'act', which holds no weight"),
        ({"full_precision": [nn.Linear(2, 2)]}, "a Linear that is no layer of this module"),
        ({"full_precision": True}, "full_precision has a bool; give a list of layers"),
        ({"full_precision": ["blocks"], "precision": "tf32"}, "no layer can be kept"),
    ],
)
def test_what_matches_no_weight_is_refused(options, message):
    module, options = Branches("up", "down").eval(), {"precision": "int8"} | options
    assert message in refusal(ingle.compile, module, (torch.randn(3, 32),), **options)


def test_the_option_of_torch_compile():
    class Block(nn.Linear):
        def forward(self, x):
            # So all blocks share one graph, which knows none of their names.
            torch._dynamo.graph_break()
            return super().forward(x)

    module, x = Branches("up").eval(), torch.randn(3, 32)
    for block in module.blocks:
        block["up"] = Block(32, 32).eval()

    def compile(source, layers):
        torch.compiler.reset()
        options = {"precision": "int8", "full_precision": layers}
        return torch.compile(source, backend="ingle", options=options)

    assert find_kept(compile(module, ["blocks.1"]), module, x) == ["1 up"]
    assert find_kept(compile(lambda x: module(x), [module.blocks[0]]), module, x) == ["0 up"]
    for source, message in (module, "nearest names"), (lambda x: module(x), "the layer itself"):
        assert message in refusal(find_kept, compile(source, ["block.1"]), module, x)
    with pytest.raises(Exception, match="can be read only once; give a list"):
        find_kept(compile(module, module.blocks.children()), module, x)


def make_chain():
    """`side` is sensitive. So is `branch`, but it adds little to the result."""

    class Chain(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(*(nn.Linear(64, 64) for _ in range(3)))
            self.side, self.branch = nn.Linear(64, 64), nn.Linear(64, 64)

        def forward(self, x):
            # In int4, layers that read one tensor share factors, which keeping one would change.
            return self.layers(x) + self.side(-x) + 1e-4 * self.branch(2 * x)

    module, x = Chain().eval(), torch.randn(24, 64)
    with torch.no_grad():
        make_sensitive(module.branch, x)
        make_sensitive(module.side, x)
    return module, x


@pytest.mark.parametrize("precision", ["bf16", "int8", "int4"])
def test_the_sensitive_layer_comes_first_and_keeping_it_helps_as_predicted(precision):
    module, x = make_chain()
    report = ingle.verify(module, (x,), precision=precision, tolerance=100)
    assert isinstance(report, float) and report.full_precision == ["side"]
    first, *_, last = report.shares
    assert (first, last) == ("side", "branch")
    assert sum(report.shares.values()) == pytest.approx(1) and len(report.shares) == 5
    assert str(pickle.loads(pickle.dumps(report))).endswith('give full_precision=["side"]')

    model = ingle.compile(module, (x,), precision=precision, full_precision=report.full_precision)
    with torch.no_grad():
        error = find_error(model(x), module(x))
    assert error == pytest.approx(report.predicted_error, rel=0.02) and error < report / 2


def test_a_mismatch_says_what_to_keep():
    module, x = make_chain()
    options = {"precision": "int8", "tolerance": 2e-3}
    message = refusal(ingle.verify, module, (x,), full_precision=[module.branch], **options)
    assert message.startswith("forward differs from eager PyTorch: 'result' has a relative error")
    layers = ast.literal_eval(message.partition("give full_precision=")[2])
    assert layers[:2] == ["branch", "side"]
    assert ingle.verify(module, (x,), full_precision=layers, **options) <= 2e-3


def test_a_fault_is_not_blamed_on_the_precision():
    class Shortcut(nn.Module):
        def forward(self, x):
            return -x if torch.compiler.is_exporting() else x

    module = nn.Sequential(nn.Linear(32, 32), Shortcut()).eval()
    message = refusal(ingle.verify, module, (torch.randn(3, 32),), precision="int8")
    assert "the first layer that differs is '1' (Shortcut)" in message


class Decoder(nn.Module):
    """`remember` spoils only the state, which shows in the result of `answer`."""

    def __init__(self):
        super().__init__()
        self.embedding, self.write = nn.Embedding(200, 32), nn.Linear(32, 32)
        self.attention, self.head = nn.MultiheadAttention(32, 2), nn.Linear(32, 200, bias=False)
        self.head.weight = self.embedding.weight
        self.register_buffer("memory", torch.zeros(32))

    def remember(self, ids, x):
        self.memory += self.write(x).mean(0) + self.embedding(ids).mean(0)

    def answer(self, x):
        x = x + self.memory
        logits = self.head(x + self.attention(x, x, x)[0])
        return logits, logits.argmax(-1)


def test_state_methods_varying_sizes_and_tied_weights():
    module, x, ids = Decoder().eval(), torch.randn(8, 32), torch.arange(5)
    with torch.no_grad():
        make_sensitive(module.write, x)
    methods = {
        "remember": ingle.Method((ids, x), dynamic_shapes=({0: Dim("n")}, {0: Dim("m")})),
        "answer": ingle.Method((torch.randn(100, 32) / 3,), dynamic_shapes=({0: Dim("rows")},)),
    }
    options = {"methods": methods, "precision": "int8", "tolerance": 1}
    report = ingle.verify(module, **options)
    first, *others = report.shares
    assert first == "write"
    assert sorted(others) == ["attention.in_proj_weight", "attention.out_proj", "head"]
    assert not module.memory.any()

    # Either name keeps a tied weight, in every method.
    report = ingle.verify(module, full_precision=["write", "head", "attention"], **options)
    assert report < 1e-5 and not report.shares
