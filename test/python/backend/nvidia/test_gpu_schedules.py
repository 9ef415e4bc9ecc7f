"""A GPU's schedules change no result: on the emulator, against plain loops or eager."""

import random
import re
from math import inf, nan

import pytest
import torch
from conftest import GPU, as_module, assert_close, choose_seeds, compile_text, run_tool, try_tool
from plain_loops import TO_SCHEDULES, assert_equal_to_plain_loops, get_text, make_programs
from tiled_kernels import Products, attend_in_all_ways, draw_attention
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as attend

import ingle

pytestmark = pytest.mark.usefixtures("on_gpu")

SEEDS = choose_seeds(1)
SCHEDULE = re.compile(r"#te.gpu_(\w+)<(.*?)>")


def draw_schedule(generator, kind, fields):
    """Another schedule of the same kind, which fits too."""
    kept = re.findall(r"(?:batch_axes|tensor_cores) = \w+", fields)
    threads = generator.choice([32, 64, 128, 256])
    team, lanes = 2 ** generator.randrange(threads.bit_length()), generator.choice([1, 2, 4, 8])
    if kind == "map":
        drawn = generator.choice([{"team": team}, {"lanes": lanes}])
    elif kind == "rows":
        drawn = {"team": max(team, threads // 8), "lanes": lanes}
    elif kind == "tiles":
        threads, rows, columns = generator.choice([(32, 16, 16), (64, 32, 16), (128, 96, 32)])
        terms, stages = generator.choice([(16, 2), (16, 4), (32, 3), (48, 2)])
        # A narrow tile stays so: it may be as wide as a group of a convolution.
        if "columns = 16" in fields:
            threads, columns = min(threads, 64), 16
        drawn = {"rows": rows, "columns": columns, "terms": terms, "stages": stages}
    else:
        threads, queries = generator.choice([(32, 16), (64, 32), (128, 64)])
        drawn = {"queries": queries, "keys": generator.choice([16, 32, 48])}
    drawn = [f"{key} = {value}" for key, value in ({"threads": threads} | drawn).items()]
    return f"#te.gpu_{kind}<{', '.join(drawn + kept)}>"


def redraw_schedules(text, seed):
    generator = random.Random(seed)
    return SCHEDULE.sub(lambda old: draw_schedule(generator, *old.groups()), text)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_redrawn", [False, True])
def test_random_programs_equal_plain_loops(tmp_path, seed, is_redrawn):
    programs = make_programs(f"gpu {seed} {is_redrawn}")
    passes = [f"--ingle-set-target=target={GPU}", *TO_SCHEDULES]
    text = run_tool("ingle-opt", *passes, text=get_text(programs))
    assert {kind for kind, _ in SCHEDULE.findall(text)} >= {"map", "rows", "tiles"}
    text = redraw_schedules(text, seed) if is_redrawn else text
    assert_equal_to_plain_loops(programs, text, tmp_path)


def build(module, args, folder, *, seed=None, precision="", dynamic_shapes=None):
    """The model, with schedules drawn from `seed` if there is one, and the rule's schedules."""
    text = ingle.to_mlir(module, args, dynamic_shapes=dynamic_shapes)
    option = f"--ingle-to-tasks=target={GPU}" + (f" precision={precision}" if precision else "")
    text = run_tool("ingle-opt", option, text=text)
    schedules = SCHEDULE.findall(text)
    text = text if seed is None else redraw_schedules(text, seed)
    return compile_text(text, folder, weights=module.state_dict()), schedules


@pytest.mark.parametrize("seed", [None, *SEEDS])
@pytest.mark.parametrize("kind", ["float32", "tf32", "float16", "bfloat16"])
def test_products_of_small_integers_are_exact(tmp_path, kind, seed):
    dtype = getattr(torch, kind, torch.float32)
    module = Products().to(dtype).eval().requires_grad_(False)
    for weight in module.parameters():
        weight.copy_(torch.randint(-1, 2, weight.shape))
    shapes = [(2, 150, 72), (72, 40), (35, 19), (2, 3, 21, 18)]
    args = tuple(torch.randint(-2, 3, shape).to(dtype) for shape in shapes)
    precision = "tf32" if kind == "tf32" else ""
    model, schedules = build(module, args, tmp_path, seed=seed, precision=precision)

    tiles = [fields for name, fields in schedules if name == "tiles"]
    assert len(tiles) == 9
    assert all(("tensor_cores = true" in fields) == (kind != "float32") for fields in tiles)
    expected = module.double()(*(arg.double() for arg in args))
    assert_close(model(*args), [result.to(dtype) for result in expected], 0)


def test_a_large_product_takes_the_largest_tile(tmp_path):
    a, b = (torch.randint(-2, 3, shape).bfloat16() for shape in [(1270, 72), (72, 1272)])
    model, schedules = build(as_module(torch.matmul), (a, b), tmp_path)
    assert "rows = 128, columns = 128" in schedules[0][1]
    assert_close(model(a, b), (a.double() @ b.double()).bfloat16(), 0)


@pytest.mark.parametrize(
    ("precision", "least", "most"), [(None, 0, 1e-6), ("tf32", 1e-5, 1e-3), ("bf16", 1e-3, 1e-2)]
)
def test_factors_are_rounded_only_when_asked(precision, least, most):
    module, x = nn.Linear(96, 48).eval().requires_grad_(False), torch.randn(32, 96)
    error = ingle.compile(module, (x,), precision=precision)(x) - module(x)
    assert least <= error.norm() / module(x).norm() < most


@pytest.mark.parametrize("seed", [None, *SEEDS])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_attention_takes_one_pass(tmp_path, dtype, seed):
    args = draw_attention(37, 150, dtype)
    model, schedules = build(as_module(attend_in_all_ways), args, tmp_path, seed=seed)
    assert [kind for kind, _ in schedules].count("attention") == 3
    assert_close(model(*args), attend_in_all_ways(*args))

    args[0][1, 2, 5, 0] = nan
    assert_close(model(*args)[0], attend_in_all_ways(*args)[0])


def test_attention_of_any_length(tmp_path):
    queries, keys = torch.export.Dim("queries", min=2), torch.export.Dim("keys", min=2, max=9000)
    shapes = ({2: queries}, {2: keys}, {2: keys}, {0: queries, 1: keys})
    args = draw_attention(5, 7, torch.float32)
    model, schedules = build(as_module(attend), args, tmp_path, dynamic_shapes=(shapes,))
    assert "attention" in dict(schedules)
    for lengths in [(2, 2), (16, 64), (70, 65), (3, 700)]:
        args = draw_attention(*lengths, torch.float32)
        assert_close(model(*args), attend(*args))


@pytest.mark.parametrize(("name", "ulps"), [("sin", 1), ("cos", 1), ("expm1", 4), ("log1p", 4)])
def test_a_function_at_arguments_of_any_size(name, ulps):
    bits = torch.randint(-(2**31), 2**31, (20000,), dtype=torch.int32)
    turns = torch.arange(1, 4000) * (torch.pi / 2)
    special = torch.tensor([-1, inf, -inf, nan, 0, -0.0])
    x = torch.cat([bits.view(torch.float32), turns, torch.linspace(-3, 3, 4000), special])
    function = getattr(torch, name)
    actual, expected = ingle.compile(as_module(function), (x,))(x), function(x.double()).float()
    torch.testing.assert_close(actual, expected, rtol=ulps * 2**-23, atol=2**-149, equal_nan=True)
    assert torch.equal(actual[-2:].signbit(), expected[-2:].signbit())


@pytest.mark.filterwarnings("ignore:.*runs on the CPU")
@pytest.mark.parametrize(
    ("make", "shape", "precision"),
    [
        (lambda: [nn.Linear(64, 48), nn.Mish()], (20, 64), "int8"),
        (lambda: [nn.Linear(64, 48), as_module(lambda x: x.sort().values)], (20, 64), ""),
        (lambda: [nn.ConvTranspose2d(16, 24, 4, 2, 1)], (1, 16, 5, 5), ""),
    ],
)
def test_a_half_product_stays_on_tensor_cores(tmp_path, make, shape, precision):
    module, x = nn.Sequential(*make()).half().eval(), torch.randn(shape).half()
    model, schedules = build(module, (x,), tmp_path, precision=precision)
    assert "tensor_cores = true" in dict(schedules)["tiles"]
    assert_close(model(x), module(x), 1e-2 if precision else None)


@pytest.fixture(scope="module")
def tasks_by_kind():
    class Kinds(nn.Conv2d):
        def forward(self, q, image):
            return attend(q, q, q), q.softmax(-1), q + 1, super().forward(image)

    args = torch.ones(1, 2, 40, 128), torch.ones(1, 32, 9, 9)
    text = ingle.to_mlir(Kinds(32, 32, 3, groups=2).eval(), args)
    text = run_tool("ingle-opt", f"--ingle-to-tasks=target={GPU}", text=text)
    tasks = re.findall(r"(?s)func.func private.*?\n  }", text)
    return {found[1]: task for task in tasks if (found := SCHEDULE.search(task))}


def tiles(threads=32, rows=16, columns=16, terms=16, stages=2, more=""):
    return f"gpu_tiles<{threads = }, {rows = }, {columns = }, {terms = }, {stages = }{more}>"


@pytest.mark.parametrize(
    ("kind", "schedule", "cause"),
    [
        ("map", "schedule<batch_axes = 0, split = [1, 1, 1], [<>]>", "needs a schedule for a GPU"),
        ("map", "gpu_map<threads = 48>", "threads is 48, but must be a power of two from 32"),
        ("map", "gpu_map<threads = 32, team = 64>", "team is 64, but must be .* from 1 to 32"),
        ("map", "gpu_map<threads = 32, lanes = 2, team = 2>", "team is 2 and lanes is 2, but one"),
        ("map", tiles(), "tiles are for a contraction, .*: it has no reduction"),
        ("rows", "gpu_map<threads = 32>", "it is for 1 compute, but the task has 4"),
        ("rows", "gpu_rows<threads = 32, team = 1, batch_axes = 4>", "batch_axes is 4, .* 0 to 3"),
        ("rows", "gpu_rows<threads = 256, team = 1, batch_axes = 3>", "the 256 rows of a block"),
        ("rows", "gpu_attention<threads = 32, queries = 16, keys = 16>", "not those of attention"),
        ("tiles", tiles(terms=8), "a tile has 8 terms, but must have a multiple of 16"),
        ("tiles", tiles(threads=512), "512 threads cannot share a tile of 16 by 16 evenly"),
        ("tiles", tiles(rows=256, columns=32), "each thread has 256 sums, but at most 128 fit"),
        ("tiles", tiles(stages=1), "stages is 1, but must be from 2 to 8"),
        ("tiles", tiles(columns=32), "the 32 columns of a tile do not all multiply the same rows"),
        ("tiles", tiles(more=", tensor_cores = true"), "tensor cores need .* they are f32 and f32"),
        ("tiles", tiles(terms=256, stages=4), "bytes of shared memory, but at most 101376 fit"),
        ("attention", "gpu_attention<threads = 64, queries = 48, keys = 16>", "64 threads for 48"),
        ("attention", "gpu_attention<threads = 128, queries = 64, keys = 64>", "at most 101376"),
    ],
)
def test_a_schedule_that_does_not_fit_is_refused(tasks_by_kind, kind, schedule, cause):
    text = SCHEDULE.sub(f"#te.{schedule}", tasks_by_kind[kind])
    process = try_tool("ingle-opt", "--convert-te-to-loops", text=text)
    assert process.returncode == 1 and re.search(f"does not fit: .*{cause}", process.stderr)
