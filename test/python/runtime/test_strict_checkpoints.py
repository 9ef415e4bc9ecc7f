"""A checkpoint gives what `load_state_dict` gives, or is refused."""

import ctypes
import types

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from conftest import BUILD, assert_close, refusal, run_tool, try_tool
from safetensors.torch import save_file
from torch import nn

import ingle

X = torch.tensor([[1.0, -2.0, 3.0, 0.5]])
ADVICE = "to ignore such tensors, give strict=False or --strict=false"


def stack(layers):
    return nn.Sequential(*(nn.Linear(4, 4) for _ in range(layers))).eval()


class Holder(nn.Module):
    """Calls the first of its children."""

    def __init__(self, **children):
        super().__init__()
        for name, child in children.items():
            self.add_module(name, child)
        self.eval()

    def forward(self, x):
        return next(self.children())(x)


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shallow")
    ingle.compile(stack(2), (X,)).save(folder)
    return folder


@pytest.fixture
def deep(tmp_path):
    """A checkpoint with a layer too many, and what its first two layers give."""
    module, path = stack(3), tmp_path / "deep.safetensors"
    save_file(module.state_dict(), path)
    return path, module[:2](X).detach()


def test_a_deeper_checkpoint_needs_strict_false(shallow, deep):
    path, expected = deep
    message = refusal(ingle.compile, stack(2), (X,), weights=path)
    assert message.endswith(f"the module does not have '2.bias', '2.weight'; {ADVICE}")
    assert refusal(ingle.load, shallow, path) == message
    assert "'2.bias', '2.weight', '3.bias', '3.weight', '4.bias' and 1 more;" in refusal(
        ingle.load, shallow, stack(5).state_dict()
    )
    assert_close(ingle.compile(stack(2), (X,), weights=path, strict=False)(X), expected)
    assert_close(ingle.load(shallow, path, strict=False)(X), expected)
    assert "'1.bias' is missing" in refusal(
        ingle.load, shallow, stack(1).state_dict(), strict=False
    )
    assert "give True or False" in refusal(ingle.load, shallow, path, strict="no")


def test_the_tools_take_strict_as_a_flag(shallow, deep, tmp_path):
    (path, expected), text = deep, ingle.to_mlir(stack(2), (X,))
    np.save(tmp_path / "x.npy", X.numpy())
    compiling = ["ingle-compile", "-", "-o", tmp_path / "model", f"--weights={path}"]
    files = [f"--input={tmp_path}/x.npy", f"--output={tmp_path}/y.npy"]
    for command in compiling, ["ingle-run", shallow, f"--weights={path}", *files]:
        assert ADVICE in try_tool(*command, text=text).stderr
        run_tool(*command, "--strict=false", text=text)
    assert_close(ingle.load(tmp_path / "model")(X), expected)
    assert_close(torch.from_numpy(np.load(tmp_path / "y.npy")), expected)


def test_c_ignores_extra_weights_only_if_asked(shallow, deep):
    runtime = ctypes.CDLL(str(BUILD / "lib/libingle-runtime.so"))
    runtime.ingleProgramLoadWithOptions.restype = ctypes.c_void_p
    runtime.ingleErrorMessage.restype = ctypes.c_char_p
    path = ctypes.create_string_buffer(bytes(deep[0]))

    def load(size, ignores):
        options = (ctypes.c_size_t * 6)(size, ctypes.addressof(path), 0, 0, 0, ignores)
        program = ctypes.c_void_p()
        error = runtime.ingleProgramLoadWithOptions(bytes(shallow), options, ctypes.byref(program))
        runtime.ingleProgramFree(program)
        return error and runtime.ingleErrorMessage(ctypes.c_void_p(error)).decode()

    assert ADVICE in load(48, 0)
    assert load(48, 1) is None
    # A program that was built before the field existed passes a shorter struct.
    assert ADVICE in load(40, 1)


@pytest.mark.parametrize("convert", [lambda module: module, torch.jit.script])
def test_a_tensor_that_the_layer_lacks_is_extra(convert):
    module = convert(nn.Sequential(nn.Linear(4, 4, bias=False)).eval())
    weights = {f"module.{name}": tensor for name, tensor in stack(1).state_dict().items()}
    assert "does not have 'module.0.bias';" in refusal(ingle.compile, module, (X,), weights=weights)


def test_a_constant_is_not_loaded_and_so_is_extra():
    module = stack(1)
    module.scale = nn.Buffer(torch.ones(4), persistent=False)
    weights = module.state_dict() | {"scale": torch.zeros(4)}
    assert "does not have 'scale';" in refusal(ingle.compile, module, (X,), weights=weights)


@pytest.mark.parametrize("convert", [lambda m: m, lambda m: torch.export.export(m, (X,))])
def test_unread_parameters_and_a_head_outside_the_prefix_are_not_extra(convert):
    def build():
        return Holder(body=stack(1), unused=stack(1))

    trained, source = Holder(net=build(), head=nn.Linear(4, 9)), convert(build())
    args = [(X,)] if isinstance(source, nn.Module) else []
    assert_close(ingle.compile(source, *args, weights=trained.state_dict())(X), trained(X))


def test_a_layer_with_two_names_does_not_excuse_extra_tensors():
    layer = stack(1)
    weights, module = stack(2).state_dict(), Holder(first=layer, second=layer)
    assert "have '1.bias', '1.weight';" in refusal(ingle.compile, module, (X,), weights=weights)


def test_a_module_declares_what_it_ignores():
    module, trained = Holder(body=stack(1)), Holder(body=stack(2), other=stack(2))
    module.body._keys_to_ignore_on_load_unexpected = [r"^1\.", "(?P<only_python>x)"]
    model = ingle.compile(module, (X,), weights=trained.body.state_dict())
    assert_close(model(X), trained.body[0](X))
    assert "have 'other.0.bias', 'other.0.weight', 'other.1.bias', 'other.1.weight';" in refusal(
        ingle.compile, module, (X,), weights=trained.state_dict()
    )


def test_a_prefix_is_not_renamed_by_a_guess():
    weights = Holder(critic=stack(1)).state_dict()
    message = refusal(ingle.compile, Holder(actor=stack(1)), (X,), weights=weights)
    assert "'actor.0.weight' is missing" in message
    assert message.endswith("has only other names: 'critic.0.bias', 'critic.0.weight'")


def test_transformers_declares_its_prefix_and_its_old_buffers():
    config = transformers.BertConfig(
        vocab_size=11, hidden_size=8, num_hidden_layers=1, num_attention_heads=2
    )
    ids, trained = torch.tensor([[3, 1, 4]]), transformers.BertForPreTraining(config).eval()
    weights = trained.state_dict() | {"bert.embeddings.position_ids": torch.arange(512)[None]}
    model = ingle.compile(Holder(text=transformers.BertModel(config)), (ids,), weights=weights)
    assert_close(model(ids)[0], trained.bert(ids)[0])


def test_an_old_checkpoint_of_transformers_with_another_head(tmp_path):
    config = transformers.GPTNeoConfig(
        vocab_size=11,
        hidden_size=8,
        num_layers=1,
        num_heads=2,
        attention_types=[[["global"], 1]],
        max_position_embeddings=4,
        use_cache=False,
    )
    ids, trained = torch.tensor([[3, 1, 4]]), transformers.GPTNeoForCausalLM(config).eval()
    ingle.compile(transformers.GPTNeoForCausalLM(config).eval(), (ids,)).save(tmp_path)
    attention = "transformer.h.0.attn.attention"
    others = f"{attention}.bias", f"{attention}.masked_bias", "v_head.summary.weight", "scale"
    weights = trained.state_dict() | dict.fromkeys(others, X)
    assert_close(ingle.load(tmp_path, weights)(ids)["logits"], trained(ids).logits)
    for name in "lm_head.bias", "transformer.h.1.ln_1.bias", f"{attention}.q_proj.bias":
        assert f"does not have '{name}';" in refusal(ingle.load, tmp_path, weights | {name: X})


def test_a_buffer_that_timm_no_longer_saves():
    x = torch.randn(1, 2, 4, 4)
    module = nn.Sequential(timm.layers.BlurPool2d(2), nn.Linear(2, 2)).eval()
    weights = module.state_dict() | {"0.filt": module[0].filt}
    assert_close(ingle.compile(module, (x,), weights=weights)(x), module(x))


class Calibrated(nn.Linear):
    temperature = 1.0

    def get_extra_state(self):
        return torch.tensor(self.temperature)

    def set_extra_state(self, state):
        self.temperature = float(state)


class Transposing(nn.Linear):
    def _load_from_state_dict(self, tensors, prefix, *args):
        tensors[f"{prefix}weight"] = tensors[f"{prefix}weight"].t()
        super()._load_from_state_dict(tensors, prefix, *args)


class Versioned(nn.Linear):
    def _load_from_state_dict(self, tensors, prefix, metadata, *args):
        if "version" not in metadata:
            tensors[f"{prefix}bias"] = -tensors[f"{prefix}bias"]
        super()._load_from_state_dict(tensors, prefix, metadata, *args)


def with_hook(kind, hook):
    layer = nn.Linear(4, 4)
    layer.cache = {"shift": 1}
    getattr(layer, f"register_load_state_dict_{kind}_hook")(hook)
    return layer


def with_closure():
    layer = with_hook("post", lambda *_: layer.cache.clear())
    return layer


def with_an_owner():
    owner = types.SimpleNamespace(layer=with_hook("post", lambda *_: owner.layer.bias.data.add_(1)))
    return owner.layer


def with_a_cycle():
    layer = with_hook("post", lambda *_: registry["layer"].cache.clear())
    registry = {"layer": layer}
    registry["all"] = registry
    return layer


def with_swapped_names():
    def swap(module, tensors, prefix, *_):
        first, second = f"{prefix}0.bias", f"{prefix}1.bias"
        tensors[first], tensors[second] = tensors[second], tensors[first]

    layer = stack(2)
    layer.register_state_dict_post_hook(swap)
    layer.register_load_state_dict_pre_hook(swap)
    return layer


def clamp(module, tensors, prefix, *_):
    tensors[f"{prefix}weight"].data.clamp_(min=0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Calibrated(4, 4),
        lambda: Transposing(4, 4),
        lambda: Versioned(4, 4),
        lambda: with_hook("pre", clamp),
        lambda: with_hook("post", lambda module, _: module.cache.clear()),
        with_closure,
        with_an_owner,
        with_a_cycle,
        with_swapped_names,
    ],
)
def test_python_that_runs_on_loading_refuses_a_checkpoint(build, tmp_path):
    module = Holder(layer=build())
    expected, before = module(X), str(vars(module.layer))
    ingle.compile(module, (X,)).save(tmp_path)
    assert str(vars(module.layer)) == before
    assert_close(ingle.load(tmp_path)(X), expected)
    for weights in module.state_dict(), module.state_dict().get:
        message = refusal(ingle.load, tmp_path, weights, strict=False)
        assert f" of 'layer' ({type(module.layer).__name__}); call load_state_dict on" in message


def test_hooks_that_only_take_older_names_are_no_obstacle():
    def build(norm):
        layers = nn.utils.parametrizations.weight_norm(nn.Conv2d(2, 2, 1)), nn.InstanceNorm2d(2)
        return nn.Sequential(*layers, norm(2)).eval()

    x, trained = torch.randn(1, 2, 3, 3), build(nn.BatchNorm2d)
    trained[2].running_mean.normal_()
    module = build(torchvision.ops.FrozenBatchNorm2d)
    assert_close(ingle.compile(module, (x,), weights=trained.state_dict())(x), trained(x))
