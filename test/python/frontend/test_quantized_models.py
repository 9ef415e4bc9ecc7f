"""Models that PyTorch's and torchao's own tools have quantized."""

import re
from unittest import mock

import pytest
import torch
import torch.ao.quantization as eager_mode
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
import torchao.quantization as ao
from conftest import as_module, assert_close, compile_text, refusal, run_tool
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

import ingle
from ingle import _compiler

pytestmark = pytest.mark.filterwarnings("ignore")
ops = torch.ops.quantized_decomposed


class Each(nn.ModuleList):
    """Several small models, since each compile takes a while."""

    def forward(self, *inputs):
        return [layer(x) for layer, x in zip(self, inputs, strict=True)]


def compile_and_describe(module, *args, **options):
    """The model, the number of its integer products, and the types of its weights."""
    with mock.patch.object(_compiler, "_run_compiler", wraps=_compiler._run_compiler) as compiler:
        model = ingle.compile(module, args, **options)
    passes = ["--ingle-to-te", "--te-fold-dequantization", "--lift-weight-transforms"]
    text = run_tool("ingle-opt", *passes, text=compiler.call_args.args[0])
    products = re.findall(r"arith.muli .*: i32\s+te.yield", text)
    return model, len(products), re.findall(r"tensor<(\w+)>", re.search("@forward.*", text)[0])


@torch.no_grad()
def check(module, *args, products, floats=(), **options):
    """No weight may be stored in floats, whose shapes `floats` gives."""
    model, found, types = compile_and_describe(module, *args, **options)
    assert_close(model(*args), module(*args))
    assert found == products
    assert not {f"{shape}xf32" for shape in floats} & {*types}
    return model


def convert(module, x, **settings):
    config = x86.get_default_x86_inductor_quantization_config(**settings)
    graph = torch.export.export(module.eval(), (x,)).module()
    prepared = prepare_pt2e(graph, x86.X86InductorQuantizer().set_global(config))
    prepared(x)
    return convert_pt2e(prepared)


def test_pt2e():
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Flatten(), nn.Linear(72, 5)),
    )
    image = torch.randn(2, 3, 6, 6)
    module = convert(network, image)
    model, products, types = compile_and_describe(module, image, precision="int8")
    assert products == 3 and "5x72xi8" in types
    # Rounding may tip a value to the next level.
    assert_close(model(image), module(image), 2e-3)


def test_torchao():
    group = ao.PerGroup(16)
    configs = [
        ao.Int8WeightOnlyConfig(),
        ao.Int8WeightOnlyConfig(granularity=group),
        ao.Int8DynamicActivationInt8WeightConfig(),
        ao.Int8DynamicActivationInt8WeightConfig(act_mapping_type=ao.MappingType.ASYMMETRIC),
        ao.Int8DynamicActivationIntxWeightConfig(weight_granularity=ao.PerAxis(0)),
        ao.Int8DynamicActivationIntxWeightConfig(torch.int4, weight_granularity=group),
        ao.IntxWeightOnlyConfig(mapping_type=ao.MappingType.ASYMMETRIC),
        ao.Int8WeightOnlyConfig(),
    ]
    module = Each([*(nn.Linear(32, 9) for _ in range(6)), *(nn.Embedding(9, 32) for _ in "ab")])
    for layer, config in zip(module.eval(), configs, strict=True):
        ao.quantize_(layer, config, filter_fn=lambda *_: True)
    before = [(type(layer), layer.weight, list(layer.state_dict())) for layer in module]
    inputs = *[torch.randn(2, 5, 32)] * 6, *[torch.tensor([8, 0, 3])] * 2
    check(module, *inputs, products=3, floats=["9x32", "32x9"])
    for layer, (kind, weight, names) in zip(module, before, strict=True):
        assert type(layer) is kind and layer.weight is weight and list(layer.state_dict()) == names


def test_quantize_dynamic(monkeypatch):
    def quantize(layer, config):
        return eager_mode.quantize_dynamic(nn.Sequential(layer), {type(layer): config})

    affine = eager_mode.MinMaxObserver.with_args(dtype=torch.qint8)
    default = eager_mode.default_dynamic_qconfig
    layers = [
        quantize(nn.Linear(32, 9), default),
        quantize(nn.Linear(32, 9, bias=False), eager_mode.per_channel_dynamic_qconfig),
        quantize(nn.Linear(32, 9), default._replace(weight=affine)),
        quantize(nn.Linear(32, 9), eager_mode.float16_dynamic_qconfig),
    ]
    # This engine gives the input 8 bits, and the others 7.
    monkeypatch.setattr(torch.backends.quantized, "engine", "qnnpack")
    layers += [quantize(nn.Linear(32, 9), default)]
    monkeypatch.undo()
    layers += [quantize(nn.Embedding(9, 32), eager_mode.float_qparams_weight_only_qconfig)]
    module, x, ids = Each().eval(), torch.randn(2, 5, 32), torch.tensor([8, 0, 3])
    module.extend(layers)
    model = check(module, *[x] * 5, ids, products=4, floats=["9x32"])
    for other in (x * 0, x * 1e-4, x.abs() + 1, -x.abs(), x * 1e6):
        assert_close(model(*[other] * 5, ids), module(*[other] * 5, ids))


def test_sizes_that_vary():
    def run(x):
        scales, zeros = torch.full([4], 0.1), torch.arange(4, dtype=torch.int32)
        fake = torch.fake_quantize_per_channel_affine(x, scales, zeros, 1, 0, 255)
        return module.layers(x), torch.fake_quantize_per_tensor_affine(fake, 0.3, 1, 0, 15)

    module = as_module(run)
    module.layers = eager_mode.quantize_dynamic(nn.Sequential(nn.Linear(4, 3)))
    shapes = {"args": ({0: torch.export.Dim("rows", max=99)},)}
    model = ingle.compile(module, (torch.randn(5, 4),), dynamic_shapes=shapes)
    for x in (torch.randn(rows, 4) for rows in (1, 33)):
        assert_close(model(x), module(x))


def test_an_exported_program_with_torchao_weights():
    module, ids = nn.Sequential(nn.Embedding(9, 32), nn.Linear(32, 5)).eval(), torch.tensor([8, 0])
    ao.quantize_(module, ao.Int8WeightOnlyConfig(), filter_fn=lambda m, _: m is not module)
    assert_close(ingle.compile(torch.export.export(module, (ids,)))(ids), module(ids))


def test_huge_inputs_do_not_overflow_on_the_levels_of_a_weight():
    def forward(self, x):
        return x @ ops.dequantize_per_channel(self.w, self.s, None, 0, -128, 127, torch.int8).T

    module = type("Layer", (nn.Module,), {"forward": forward})().eval()
    module.register_buffer("w", torch.randint(64, 128, (20, 64), dtype=torch.int8))
    module.register_buffer("s", torch.full((20,), 1e-4))
    x = (1 + torch.rand(7, 64)) * 1e36
    model, _, types = compile_and_describe(module, x)
    assert "20x64xi8" in types
    torch.testing.assert_close(model(x), module(x), rtol=1e-5, atol=0)


def make_fake(version, image):
    module = nn.Sequential(eager_mode.QuantStub(), nn.Conv2d(3, 4, 3, padding=1))
    module.qconfig = eager_mode.get_default_qat_qconfig("x86", version)
    module = eager_mode.prepare_qat(module.train())
    module(image)
    return module.eval()


def test_fake_quantizers():
    image = torch.randn(1, 3, 4, 4)
    module = Each(make_fake(version, image) for version in (0, 1)).eval()
    message = refusal(ingle.compile, module, (image, image))
    assert "still choose new scales in each call: '0.0.activation_post_process'" in message
    module.apply(eager_mode.disable_observer)
    for layers in module:
        layers[1].activation_post_process.disable_fake_quant()
    check(module, image, image, products=2, floats=["4x3x3x3"])


def test_a_checkpoint_may_have_other_scales_but_not_other_zero_points(tmp_path):
    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("levels", torch.randint(-128, 128, (8, 8), dtype=torch.int8))
            self.register_buffer("scales", torch.rand(8))
            self.register_buffer("zeros", torch.zeros(8, dtype=torch.int64))

        def forward(self, x):
            levels = -128, 127, torch.int8
            x = ops.quantize_per_tensor(x, 0.05, 0, *levels)
            weight = ops.dequantize_per_channel(self.levels, self.scales, self.zeros, 0, *levels)
            return ops.dequantize_per_tensor(x, 0.05, 0, *levels) @ weight.T

    x, other = torch.randn(2, 8), Layer()
    check(Layer().eval(), x, products=1).save(tmp_path / "model")
    assert_close(ingle.load(tmp_path / "model", weights=other.state_dict())(x), other(x))
    other.zeros[3] = 1
    model = ingle.load(tmp_path / "model", weights=other.state_dict())
    assert "other zero points" in refusal(model, x)


def test_zero_points_padding_and_long_sums_are_exact():
    def run(a, w, zeros, long):
        image, kernel = a.view(-1, 4, 3, 3), w.view(6, 4, 3, 3)
        unsigned = image.to(torch.uint8).float() - 200
        return (
            (a.float() - zeros[0]) @ (w.float() - zeros[:, None]).T,
            (a.int() - 7) @ (w.int() - zeros[:, None].int()).T,
            F.conv2d(unsigned.mT, kernel.float() - 3, padding=2, stride=2),
            F.conv2d(unsigned, kernel[:, :2] / 4, padding=1, groups=2),
            (long.float() - 127) @ (long.float() - 127).T,
            # No level stands for the padding, and then no scale is the same for all terms.
            F.conv2d(image.float() - 200, kernel.float(), padding=1),
            (a.float() * w[0].float()) @ w.float().T,
        )

    a, w = (torch.randint(-128, 128, (rows, 36), dtype=torch.int8) for rows in (3, 6))
    zeros, long = torch.tensor([0.5, -1e5, 3, 0, 127, -9]), torch.full((2, 40000), -128).to(a.dtype)
    shapes = {"args": ({0: torch.export.Dim("rows", max=9)}, None, None, None)}
    model, products, _ = compile_and_describe(
        as_module(run), a, w, zeros, long, dynamic_shapes=shapes
    )
    assert products == 5
    for rows in (a, a[:1], a[:0]):
        results, expected = model(rows, w, zeros, long), run(rows, w, zeros, long)
        assert (results[4] == 40000 * 255.0**2).all()
        assert_close(results[:4] + results[5:], expected[:4] + expected[5:])


def test_linalg(tmp_path):
    text = """
    func.func @forward(%a: tensor<1x5x8xi8>, %w: tensor<1x8x3xi8>, %image: tensor<1x4x4x8xi8>,
                       %kernel: tensor<3x3x8x2xi8>) -> (tensor<5x3xi32>, tensor<1x5x3xi32>, tensor<1x4x4x2xi32>) {
      %za = arith.constant -5 : i32
      %zw = arith.constant 9 : i32
      %pad = arith.constant -5 : i8
      %0 = arith.constant dense<0> : tensor<5x3xi32>
      %1 = arith.constant dense<0> : tensor<1x5x3xi32>
      %2 = arith.constant dense<0> : tensor<1x4x4x2xi32>
      %left = tensor.collapse_shape %a [[0, 1], [2]] : tensor<1x5x8xi8> into tensor<5x8xi8>
      %right = tensor.collapse_shape %w [[0, 1], [2]] : tensor<1x8x3xi8> into tensor<8x3xi8>
      %x = linalg.quantized_matmul ins(%left, %right, %za, %zw : tensor<5x8xi8>, tensor<8x3xi8>, i32, i32)
          outs(%0 : tensor<5x3xi32>) -> tensor<5x3xi32>
      %y = linalg.quantized_batch_matmul ins(%a, %w, %za, %zw : tensor<1x5x8xi8>, tensor<1x8x3xi8>, i32, i32)
          outs(%1 : tensor<1x5x3xi32>) -> tensor<1x5x3xi32>
      %padded = tensor.pad %image low[0, 1, 1, 0] high[0, 1, 1, 0] {
      ^bb0(%n: index, %h: index, %v: index, %c: index):
        tensor.yield %pad : i8
      } : tensor<1x4x4x8xi8> to tensor<1x6x6x8xi8>
      %z = linalg.conv_2d_nhwc_hwcf_q ins(%padded, %kernel, %za, %zw : tensor<1x6x6x8xi8>, tensor<3x3x8x2xi8>, i32, i32)
          outs(%2 : tensor<1x4x4x2xi32>) -> tensor<1x4x4x2xi32>
      return %x, %y, %z : tensor<5x3xi32>, tensor<1x5x3xi32>, tensor<1x4x4x2xi32>
    }"""  # noqa: E501
    folded = run_tool("ingle-opt", "--ingle-to-te", "--te-fold-dequantization", text=text)
    assert len(re.findall(r"arith.extsi .*\s+.* arith.muli .*\s+te.yield", folded)) == 3
    shapes = (1, 5, 8), (1, 8, 3), (1, 4, 4, 8), (3, 3, 8, 2)
    a, w, image, kernel = inputs = [torch.randint(-128, 128, s, dtype=torch.int8) for s in shapes]
    product = (a.int() + 5) @ (w.int() - 9)
    image, kernel = image.int().permute(0, 3, 1, 2) + 5, kernel.int().permute(3, 2, 0, 1) - 9
    convolved = F.conv2d(image, kernel, padding=1).permute(0, 2, 3, 1)
    assert_close(compile_text(text, tmp_path / "model")(*inputs), (product[0], product, convolved))


def test_layers_that_are_refused():
    image = torch.randn(1, 3, 4, 4)
    static = eager_mode.convert(make_fake(0, image))
    message = refusal(ingle.compile, static, (image,))
    assert "statically quantized" in message and "'0', '1'" in message and "convert_pt2e" in message

    recurrent = eager_mode.quantize_dynamic(nn.Sequential(nn.Linear(4, 4), nn.LSTM(4, 4)).eval())
    before = list(recurrent.named_modules())
    message = refusal(ingle.compile, recurrent, (image[0],))
    assert "not supported: '1'; leave them in float32" in message
    assert list(recurrent.named_modules()) == before

    levels = torch.quantize_per_tensor(image, 0.1, 0, torch.quint8)
    assert ".dequantize()" in refusal(ingle.compile, as_module(torch.dequantize), (levels,))

    quantize = as_module(lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.quint8).dequantize())
    assert "round with torch.fake_quantize" in refusal(ingle.compile, quantize, (image,))
    script = torch.jit.script(recurrent[0].eval())
    assert "module that the script was made from" in refusal(ingle.compile, script, (image,))

    layer = nn.Linear(4, 4).eval()
    ao.quantize_(layer, ao.Int8WeightOnlyConfig())
    layer.forward = lambda x: x + layer.weight[:1]
    assert "give any other op its .dequantize()" in refusal(ingle.compile, layer, (image,))
