"""Each family of ops on sizes that vary, against eager at sizes around those of vectors and tiles.

The cases are TorchScript, which leaves all reasoning about sizes to the compiler.
"""

import pytest
import torch
from conftest import assert_close, refusal, skip_unless_it_runs_here
from op_cases import define_module
from torch.export import Dim

import ingle

ROWS, COLUMNS = Dim("rows", min=1), Dim("columns", min=1, max=200)
SHAPES = {
    "x": (ROWS, COLUMNS),
    "y": (ROWS, COLUMNS),
    "tall": (ROWS, 24),
    "wide": (5, COLUMNS),
    "heads": (2, 4, COLUMNS, 8),
    "image": (1, 3, ROWS, COLUMNS),
    "table": (200, 24),
    "kernel": (20, 3, 3, 3),
    "deep": (ROWS, 2048),
    "matrix": (2048, 70),
}

VIEWS = [
    "x.t().reshape(-1), x.reshape(x.size(1), -1).t(), image.flatten(2).transpose(1, 2)",
    "heads.transpose(1, 2).reshape(-1, 32).view(2, -1, 4, 8), x.flip(0, 1), x.roll(3, 1)",
    "x.roll(-202, 1), x.roll([x.size(1), -1], [0, 1]), x.roll(x.size(1) // 2, 1), x.roll(-3)",
    "x[:, 1 :: x.size(0)], torch.constant_pad_nd(tall, [int(y.argmax()) % 5 - 3, 1])",
    "a, b = torch.cat([x, y, x], 1).split(2 * x.size(1) + x.size(1) // 2, 1)\na, b",
    "x[1:], x[:, ::3], x[-1], x[:, -2:], x[: x.size(0) // 2], table[: x.size(1)]",
    "table[x.size(0) : x.size(0) + 2], table[x.size(1) - 3 : x.size(1) + 2]",
    "x.repeat(2, 3), x.repeat_interleave(2, 1), tall[:, :1].expand(-1, x.size(1))",
    "torch.cat([x, tall, y], 1), torch.cat([x, wide]).narrow(0, 2, x.size(0)), x.diff(2)",
    "torch.cat([x, y], 1).chunk(2, 1), torch.cat([x, tall], 1).split([x.size(1), 24], 1)",
    "torch._C._nn.pad(x, [2, x.size(0), 1, 0]), torch._C._nn.pad(x, [3, 1], 'replicate')",
    "x.triu(1), torch.eye(x.size(0)), torch.arange(x.size(1), -1, -2), x.new_ones(x.numel())",
    "torch.linspace(1, 2, x.size(1)), torch.arange(0.5, x.size(0), 0.75)",
]
REDUCTIONS = [
    "x.sum(0), x.sum(1), x.mean(), x.amax(1), x.argmin(), x.max(0)[1], (x > 2).any(1)",
    "x.softmax(0), x.softmax(1), x.t().log_softmax(1), x.var(1, unbiased=False), x.cumsum(1)",
    "torch.layer_norm(x, [x.size(1)]), torch.group_norm(image, 1), x.double().cumprod(0)",
]
PRODUCTS = [
    "tall @ table.t(), x @ y.t(), x.t() @ y, x @ table[: x.size(1)], x @ x[0], deep @ matrix",
    "torch._C._nn.scaled_dot_product_attention(heads, heads[:, :2], heads[:, 2:], is_causal=True,"
    " enable_gqa=True)",
    "torch.einsum('ij,kj,il->kl', [x, wide, tall])",
]
WINDOWS = [
    "torch.conv2d(image, kernel, None, [2, 1], [1, 1]), torch.conv2d(image, kernel, None, 1, 2, 2)",
    "torch.conv2d(image, kernel[:3, :1], None, 1, 1, 1, 3)",
    "torch.conv_transpose2d(image, kernel[:3], None, 2, 1, 1)",
    "torch.max_pool2d(image, 3, 2, 1, 1, True)",
    "torch._C._nn.avg_pool2d(image, 3, 2, 1, True, False)",
    "torch._C._nn.adaptive_avg_pool2d(image, [3, 1])",
]
INDEXING = [
    "x.gather(1, y.argmax(1, True)), x[y.argmax(0)], torch.embedding(table, x.argmax(1))",
    "x[y > 0], (x > 1).nonzero(), tall[x[:, 0] > 0] @ table.t(), x[y > 9].sum()",
    "x.scatter_add(0, y.argmax(0, True).expand_as(x), y), x.index_fill(1, y.argmin(1), 3)",
    "table.slice_scatter(wide.t()[:, :1].expand(-1, 24), 0, 0, x.size(1))",
    "x.select_scatter(y[0], 0, -1)",
    "z = x.clone()\nz[y > 0] = y[y > 0] * 2\nz",
]


def make_arguments(names, rows, columns):
    sizes = {ROWS: rows, COLUMNS: columns}
    return tuple(torch.randn([sizes.get(size, size) for size in SHAPES[name]]) for name in names)


def compile_cases(cases, target="host"):
    module, names = define_module(cases, dict.fromkeys(SHAPES, torch.Tensor))
    dynamic = [{i: s for i, s in enumerate(SHAPES[n]) if s in (ROWS, COLUMNS)} for n in names]
    example = make_arguments(names, 2, 3)
    return module, names, ingle.compile(module, example, dynamic_shapes=dynamic, target=target)


@pytest.mark.parametrize(
    ("cases", "target"),
    [
        (VIEWS, "host"),
        (REDUCTIONS, "host"),
        (REDUCTIONS, "x86-64"),
        (PRODUCTS, "host"),
        (PRODUCTS, "x86-64-v3"),
        (WINDOWS, "host"),
        (INDEXING, "host"),
    ],
)
def test_every_size_matches_eager(cases, target):
    skip_unless_it_runs_here(target)
    module, names, model = compile_cases(cases, target)
    for size in [(1, 1), (2, 15), (3, 16), (6, 17), (7, 64), (8, 65), (65, 2), (300, 200)]:
        args = make_arguments(names, *size)
        assert_close(model(*args), module(*args), 2e-5, name=str(size))


def test_size_of_one_broadcasts():
    cases = [
        "(x + y) * y - x, torch.where(x > 0, y, x[:1]), torch.broadcast_tensors([x, y])",
        "x[:, None, :, None] @ y[None, :, :, None].transpose(2, 3), x[:, :1].sum(0) + y",
        "x.expand_as(x + y), torch.zeros_like(x + y).copy_(y), x[..., None] @ y[:, None]",
    ]
    module, _ = define_module(cases, dict.fromkeys("xy", torch.Tensor))
    axes = Dim.DYNAMIC, Dim.DYNAMIC
    model = ingle.compile(module, (torch.ones(2, 3),) * 2, dynamic_shapes=(axes, axes))
    for shapes in [((3, 17), (3, 17)), ((1, 17), (3, 1)), ((5, 1), (1, 1)), ((1, 2), (0, 2))]:
        args = [torch.randn(shape) for shape in shapes]
        assert_close(model(*args), module(*args), name=str(shapes))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("x + x.t()", "size 2 does not broadcast to size 3"),
        ("x[:, :: x.size(0) - 2]", "the step must be positive, not 0"),
        ("a, b, c = x.unbind()\na", "size 2 does not give 3 parts"),
        ("x.view(-1, 4)", "sizes 4 and 6 must be equal"),
        ("x[2]", "index 2 is out of range for size 2"),
        ("x[1:].squeeze(0)", "a size that varies cannot be squeezed away"),
        ("x.chunk(3)[0]", "size 2 does not give 3 parts of size 1"),
        ("x[2:].amax(0)", "no value over a dimension of size 0"),
        ("x.new_ones(x.size(0) - 3)", "size -1 is not from 0 to 2"),
        ("torch.arange(3, x.size(0))", "leads away from its end"),
        ("torch.conv2d(image, kernel)", "3 must be at most 2"),
        ("x.gather(0, tall.long())", "24 must be at most 3"),
    ],
)
def test_sizes_that_do_not_fit_are_an_error(case, message):
    _, names, model = compile_cases([case])
    assert message in refusal(model, *make_arguments(names, 2, 3))
