"""Weights from checkpoints, mappings and functions, for modules that may have none of their own."""

import copy
import json
import os
import pty
import subprocess
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers
from conftest import BIN, assert_close, refusal, run_tool
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import prune

import ingle

IDS = torch.tensor([[3, 1, 4, 1, 5]])


class Net(nn.Module):
    """Has a tied weight, statistics, and a small and a large constant."""

    def __init__(self):
        super().__init__()
        self.body = nn.ModuleDict({"embed": nn.Embedding(11, 8), "norm": nn.BatchNorm1d(5)})
        self.head = nn.Linear(8, 11)
        self.head.weight = self.body.embed.weight
        self.ramp = nn.Buffer(torch.arange(8.0), persistent=False)
        self.table = nn.Buffer(torch.arange(8000.0).sin().view(1000, 8), persistent=False)

    def forward(self, ids):
        return self.head(self.body.norm(self.body.embed(ids)) * self.ramp + self.table[:5].exp())


def trained():
    module = Net().eval()
    module.body.norm.running_mean.normal_()
    return module


def tensors_of(module):
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("net")
    ingle.compile(trained(), (IDS,)).save(folder)
    return folder


@pytest.fixture
def write(tmp_path):
    def write(tensors, name="fine tünéd.safetensors"):
        save_file(tensors, tmp_path / name)
        return tmp_path / name

    return write


def test_empty_weights_keep_buffers_and_ties(write):
    real = trained()
    with ingle.empty_weights():
        module = Net().eval()
        model = ingle.compile(module, (IDS,), weights=write(tensors_of(real)))
    assert_close(model(IDS), real(IDS))
    assert module.head.weight is module.body.embed.weight and module.head.weight.is_meta
    assert not module.ramp.is_meta and not nn.Linear(1, 1).weight.is_meta


@pytest.mark.parametrize("convert", [lambda module: module, torch.jit.script])
def test_the_meta_device(write, convert):
    def build():
        return nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.Linear(4, 2)).eval()

    real, x = build(), torch.randn(1, 2, 5)
    with torch.device("meta"):
        module = convert(build())
    model = ingle.compile(module, (x.to("meta"),), weights=write(tensors_of(real)))
    assert_close(model(x), real(x))


def test_every_fault_is_listed(write):
    tensors = tensors_of(trained())
    del tensors["body.norm.running_var"]
    tensors["head.bias"] = torch.ones(12)
    tensors["body.norm.bias"] = torch.ones(5, dtype=torch.int64)
    tensors["head.weight"] += 1
    with torch.device("meta"):
        module = Net().eval()
    path = write(tensors)
    first, *faults = refusal(ingle.compile, module, (IDS,), weights=path).splitlines()
    assert first == f"{path}: the weights do not fit the model:"
    hint = (
        "; it is in no state_dict, and the model came without its value, so build the module "
        "under ingle.empty_weights(), which keeps buffers"
    )
    assert sorted(map(str.strip, faults)) == [
        "'body.embed.weight' is ambiguous: the model has one tensor for 'body.embed.weight' and "
        "'head.weight', which differ; to use both, give each its own nn.Parameter before compiling",
        "'body.norm.bias' is int64[5], expected float32[5]",
        "'body.norm.running_var' is missing, expected float32[5]",
        "'head.bias' is float32[12], expected float32[11]",
        "'ramp' is missing, expected float32[8]" + hint,
        "'table' is missing, expected float32[1000, 8]" + hint,
    ]


@pytest.mark.parametrize("dropped", ["head.weight", "body.embed.weight"])
@pytest.mark.parametrize("prefix", ["", "module._orig_mod."])
def test_tied_and_prefixed_names(folder, write, tmp_path, dropped, prefix):
    tuned = trained()
    tensors = {prefix + k: v for k, v in tensors_of(tuned).items() if k != dropped}
    # Saving it again must keep the constants for a third set of weights.
    ingle.load(folder, weights=write(tensors)).save(tmp_path / "tuned")
    assert_close(ingle.load(tmp_path / "tuned")(IDS), tuned(IDS))
    third = trained()
    assert_close(ingle.load(tmp_path / "tuned", third.state_dict())(IDS), third(IDS))


def test_two_prefixes_are_ambiguous(folder, write):
    tensors = {f"{p}.{k}": v for p in ("ema", "net") for k, v in tensors_of(trained()).items()}
    message = refusal(ingle.load, folder, weights=write(tensors))
    assert "'head.bias' is ambiguous: it could be 'ema.head.bias' or 'net.head.bias'" in message


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_float_types_convert_as_in_torch(write, dtype):
    class Plus(nn.Module):
        def __init__(self):
            super().__init__()
            self.values = nn.Parameter(torch.empty(9 << 16))

        def forward(self, x):
            return self.values * x

    values = torch.arange(9 << 16).to(torch.int16).view(dtype) if dtype.itemsize == 2 else None
    values = torch.randn(9 << 16, dtype=dtype) * 1e38 if values is None else values
    model = ingle.compile(Plus().eval(), (torch.ones(()),), weights=write({"values": values}))
    torch.testing.assert_close(
        model(torch.ones(())), values.float(), rtol=0, atol=0, equal_nan=True
    )


def test_shards(folder, write, tmp_path):
    tuned = trained()
    places = {name: f"{i % 2}.safetensors" for i, name in enumerate(tuned.state_dict())}
    for file in set(places.values()):
        write({k: v for k, v in tensors_of(tuned).items() if places[k] == file}, file)
    (tmp_path / "._0.safetensors").write_text("from macOS")
    assert_close(ingle.load(folder, weights=tmp_path)(IDS), tuned(IDS))

    write(tensors_of(trained()), "stale.safetensors")
    assert f"in {tmp_path / 'stale.safetensors'}, which differ" in refusal(
        ingle.load, folder, weights=tmp_path
    )
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": places}, indent=1), "utf-8-sig", newline="\r\n")
    for path in (tmp_path, index):
        assert_close(ingle.load(folder, weights=path)(IDS), tuned(IDS))
    (tmp_path / "1.safetensors").unlink()
    assert "1.safetensors: cannot open" in refusal(ingle.load, folder, weights=tmp_path)
    index.write_text("{}")
    assert f"{index}: not an index of shards" in refusal(ingle.load, folder, weights=tmp_path)


def test_what_is_no_checkpoint(folder, tmp_path):
    def message(weights):
        return refusal(ingle.load, folder, weights=weights)

    assert "has no safetensors file" in message(tmp_path)
    assert "snapshot_download" in message("org/model")
    assert "weights is a Net" in message(Net())
    assert "weights that Ingle has packed" in message(folder)
    torch.save({}, tmp_path / "pytorch_model.bin")
    assert "pytorch_model.bin: only safetensors" in message(tmp_path)
    assert "pytorch_model.bin: only safetensors" in message(tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "model.safetensors: is a Git LFS pointer" in message(tmp_path)


def test_saving_spares_a_checkpoint(folder, write, tmp_path):
    write(tensors_of(trained()), "weights.safetensors")
    assert "is a checkpoint" in refusal(ingle.load(folder).save, tmp_path)
    assert os.listdir(tmp_path) == ["weights.safetensors"]


def test_a_temporary_folder_that_is_missing(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "gone"))
    assert "gone (TMPDIR" in refusal(ingle.load, folder, weights=trained().state_dict())


def test_a_function_gives_weights_by_name_and_in_any_strides(folder):
    tuned, asked = trained(), []

    def source(name):
        asked.append(name)
        array = tuned.state_dict()[name].numpy()
        return None if name == "body.embed.weight" else np.asfortranarray(array)

    assert_close(ingle.load(folder, weights=source)(IDS), tuned(IDS))
    assert sorted(asked) == sorted(set(tuned.state_dict()) - {"body.norm.num_batches_tracked"})


def test_a_function_may_give_each_weight_in_the_same_memory(folder):
    tuned, staging = trained(), torch.empty(88)

    def source(name):
        tensor = tuned.state_dict()[name]
        return staging[: tensor.numel()].view_as(tensor).copy_(tensor)

    assert_close(ingle.load(folder, weights=source)(IDS), tuned(IDS))


def test_a_source_is_checked(folder):
    def message(value, wrap=lambda tensors: tensors.__getitem__, name="head.bias"):
        tensors = {**trained().state_dict(), name: value}
        return refusal(ingle.load, folder, weights=wrap(tensors))

    assert "'head.bias' is float32[3], expected float32[11]" in message(torch.ones(3))
    assert "'head.bias' is float64[11], expected float32[11]" in message(np.ones(11))
    assert "'head.bias' is a list" in message([0.0] * 11)
    assert "'head.bias' is on the meta device" in message(torch.ones(11, device="meta"))
    assert "the source has no 'head.bias'" in message(None)
    assert "which differ" in message(torch.ones(11, 8), dict, "head.weight")
    assert "'head.bias' is missing" in refusal(ingle.load, folder, weights={})
    with pytest.raises(ingle.Error, match=r"source failed for '.*': ZeroDivisionError") as caught:
        ingle.load(folder, weights=lambda name: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(20_000))
        self.offset = nn.Buffer(torch.zeros(20_000))

    def forward(self, x):
        self.total.add_(x)
        return self.total + self.offset


@pytest.mark.parametrize("convert", [lambda module: module, torch.jit.script])
def test_a_checkpoint_replaces_buffers_that_were_all_zeros(write, tmp_path, convert):
    x, tuned = torch.randn(20_000), Memory().eval()
    tuned.total.normal_(), tuned.offset.normal_()
    ingle.compile(convert(Memory().eval()), (x,)).save(tmp_path / "model")
    ingle.load(tmp_path / "model", write(tensors_of(tuned))).save(tmp_path / "model")
    model = ingle.load(tmp_path / "model")
    for _ in range(2):
        assert_close(model(x), copy.deepcopy(tuned)(x))
        model.reset()
    # A checkpoint need not have a cache.
    assert_close(ingle.load(tmp_path / "model", {"offset": x})(x), 2 * x)


def test_weights_that_cannot_take_effect_are_refused(tmp_path):
    x, layer = torch.randn(3), nn.Linear(3, 3).eval()
    frozen = torch.jit.freeze(torch.jit.script(layer))
    assert "takes no weights" in refusal(ingle.compile, frozen, (x,), weights=layer.state_dict())

    class Viewing(nn.Linear):
        def forward(self, x):
            return x @ self.view + self.bias

    module = Viewing(3, 3).eval()
    module.view = module.weight.detach().t()
    assert "'view' is missing" in refusal(ingle.compile, module, (x,), weights=layer.state_dict())


class Listing(nn.Module):
    """Reads its tensors through a list, a plain attribute and a closure."""

    def __init__(self, has_closure):
        super().__init__()
        self.listed = [nn.Parameter(torch.randn(3)), nn.Buffer(torch.randn(()))]
        self.first, self.scale = self.listed
        self.alias = self.listed[0].data
        enclosed = self.second = nn.Parameter(torch.randn(3))
        self.shift = lambda x: x + (enclosed if has_closure else self.second)

    def forward(self, x):
        return self.shift(x * self.listed[0] * self.listed[1].item() + self.alias)


@pytest.mark.parametrize(
    ("context", "has_closure"),
    [(nullcontext, True), (ingle.empty_weights, True), (lambda: torch.device("meta"), False)],
)
def test_a_weight_is_replaced_wherever_the_module_holds_it(context, has_closure):
    real, x = Listing(has_closure).eval(), torch.randn(3)
    with context():
        module = Listing(has_closure).eval()
    assert_close(ingle.compile(module, (x,), weights=real.state_dict())(x), real(x))


class Enclosing(nn.Module):
    def __init__(self, read):
        super().__init__()
        scale = self.scale = nn.Parameter(torch.randn(1))
        pair = self.pair = nn.Buffer(torch.randn(2))
        second = pair.detach()[1]
        self.read = lambda: read(scale, pair, second)

    def forward(self, x):
        return x * self.read()


@pytest.mark.parametrize("context", [nullcontext, ingle.empty_weights])
@pytest.mark.parametrize(
    "read",
    [
        lambda scale, pair, second: scale.item(),
        lambda scale, pair, second: (scale.data * 2).item(),
        lambda scale, pair, second: pair.tolist()[1],
        lambda scale, pair, second: pair[1].item(),
        lambda scale, pair, second: pair.sum().item(),
        lambda scale, pair, second: second.item(),
    ],
)
def test_the_value_of_a_weight_in_a_closure_follows_the_checkpoint(context, read):
    real, x = Enclosing(read).eval(), torch.randn(3)
    with context():
        module = Enclosing(read).eval()
    assert_close(ingle.compile(module, (x,), weights=real.state_dict())(x), real(x))


def test_a_closure_keeps_the_first_value_of_state_that_is_assigned():
    class Doubling(nn.Module):
        def __init__(self):
            super().__init__()
            first = torch.arange(1.0, 4.0)
            self.inner = nn.Module()
            self.inner.level, self.get_first = nn.Buffer(first), lambda: first

        def read(self, x):
            return x * self.get_first()

        def double(self):
            self.inner.level = self.inner.level * 2
            return self.inner.level + 0

    module, x = Doubling().eval(), torch.randn(3)
    model = ingle.compile(module, methods={"read": ingle.Method((x,)), "double": ingle.Method(())})
    assert_close([model.double(), model.read(x)], [module.double(), module.read(x)])


def test_a_view_of_a_parameter_that_was_emptied_is_no_constant():
    class Viewing(nn.Linear):
        def forward(self, x):
            return x @ self.view + self.bias

    with ingle.empty_weights():
        module, weight = Viewing(3, 3).eval(), nn.Parameter(torch.randn(3, 3))
        module.weight, module.view = weight, weight.detach().t()
    del weight
    weights = nn.Linear(3, 3).state_dict()
    assert "'view' is missing" in refusal(ingle.compile, module, (torch.ones(3),), weights=weights)


@pytest.mark.parametrize(
    "wrap", [nn.utils.spectral_norm, lambda layer: prune.identity(layer, "weight")]
)
def test_a_weight_that_a_hook_computes_need_not_be_in_the_checkpoint(wrap):
    real, x = wrap(nn.Linear(3, 2)), torch.randn(3)
    real(x)  # Training finds the spectral norm.
    real.eval()
    with ingle.empty_weights():
        module = wrap(nn.Linear(3, 2)).eval()
    assert_close(ingle.compile(module, (x,), weights=real.state_dict())(x), real(x))


def test_a_prefix_is_found_if_there_is_only_state():
    class Total(Memory):
        def forward(self, x):
            return self.total.add_(x) * 2

    x = torch.randn(20_000)
    model = ingle.compile(Total().eval(), (x,), weights={"module.total": x})
    assert_close(model(x), 4 * x)


def test_text_compiles_before_its_weights_exist(write, tmp_path):
    def build():
        module = Net().eval()
        module.table = module.table[:5].clone()
        return module

    real = build()
    with ingle.empty_weights():
        text = ingle.to_mlir(build(), (IDS,))
    run_tool("ingle-compile", "-", "-o", tmp_path / "model", text=text)
    assert "holds only the model's constants" in refusal(ingle.load, tmp_path / "model")
    path = write(tensors_of(real))
    assert_close(ingle.load(tmp_path / "model", weights=path)(IDS), real(IDS))

    # A terminal is shown the progress.
    reader, terminal = pty.openpty()
    command = [BIN / "ingle-compile", "-", "-o", tmp_path / "model", f"--weights={path}"]
    subprocess.run(command, input=text.encode(), stderr=terminal, check=True)
    assert b"Packing weights: " in os.read(reader, 1000)
    os.close(reader), os.close(terminal)
    assert_close(ingle.load(tmp_path / "model")(IDS), real(IDS))


def test_slow_packing_shows_its_progress(folder, capsys, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    ingle.load(folder, weights=trained().state_dict())
    assert "Packing weights: 100%" in capsys.readouterr().err


def download(name):
    return snapshot_download(name, allow_patterns=["config.json", "model.safetensors"])


def compile_without_weights(kind, path, *args, **kwargs):
    with ingle.empty_weights():
        config = transformers.AutoConfig.from_pretrained(path, use_cache=False)
        module = kind.from_config(config, dtype=torch.float32).eval()
    model = ingle.compile(module, args, weights=path, **kwargs)
    real = kind.from_pretrained(path, dtype=torch.float32, use_cache=False)
    with torch.no_grad():
        assert_close(model(*args)[0], real(*args)[0], 1e-4)


def test_real_bert_with_a_prefix_and_older_names():
    path = download("google-bert/bert-base-uncased")
    compile_without_weights(transformers.AutoModel, path, IDS * 999, memory_budget="32M")


def test_real_llama_with_tied_bfloat16_weights():
    path = download("HuggingFaceTB/SmolLM2-135M-Instruct")
    compile_without_weights(transformers.AutoModelForCausalLM, path, IDS, memory_budget="120M")


def test_shards_with_the_names_that_transformers_changes(tmp_path):
    config = transformers.GPTNeoXConfig(
        vocab_size=11, hidden_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    module = transformers.GPTNeoXForCausalLM(config).half()
    module.save_pretrained(tmp_path, max_shard_size="100KB")
    index = json.loads((tmp_path / "model.safetensors.index.json").read_text())
    assert set(index["weight_map"]) != set(module.state_dict())
    compile_without_weights(transformers.AutoModelForCausalLM, tmp_path, IDS)
