"""Layouts, fusion and schedules change no result: random programs against plain loops."""

import math
import random
import re

import pytest
from conftest import choose_seeds, find_host_target, run_tool, runs_here
from plain_loops import TO_LOOPS, TO_SCHEDULES, assert_equal_to_plain_loops, get_text, make_programs

SEEDS = choose_seeds(1)
# The floats in a vector.
LANES = {"x86-64": 4, "x86-64-v3": 8, "x86-64-v4": 16}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("target", LANES)
def test_the_pipeline_equals_plain_loops(tmp_path, target, seed):
    programs = make_programs(f"{target} {seed}")
    text = get_text(programs)
    passes = [f"--ingle-set-target=target={target}", *TO_SCHEDULES]
    scheduled = run_tool("ingle-opt", *passes, text=text)
    loops = run_tool("ingle-opt", *TO_LOOPS[:-1], "--ingle-emit-loops", text=scheduled)
    operation = "arith.mulf" if target == "x86-64" else "math.fma"
    assert re.search(rf"{operation} .* : vector<{LANES[target]}xf32>", loops)
    assert "scf.parallel" in loops

    if not runs_here(target):
        host = find_host_target()
        # LLVM cuts the same vectors into the host's narrower ones.
        text, target = scheduled.replace(f'"{target}"', f'"{host}"'), host
    assert_equal_to_plain_loops(programs, text, tmp_path, f"--target={target}")


def draw_stage(generator, compute, batch_axes, is_alone):
    """A valid stage for the text of a compute, and its tiles of rows and of columns."""
    shape = [int(n) for n in re.findall(r"(\d+)x", re.search(r"tensor<.*?>", compute)[0])]
    shape = shape[batch_axes:]
    reductions = [
        ([int(n) for n in re.findall(r"< (\d+)", ranges)], "," not in results)
        for ranges, results in re.findall(r"(?m)^ {6}\S+ = te.reduce.*?\((.*?)\).* : (.*)", compute)
    ]
    along = bool(reductions) and generator.random() < 0.35
    columns = 0 if along else generator.choice([*range(len(shape) + 1), min(len(shape), 1)])
    stage = {
        "column_axes": columns,
        "lanes": generator.choice([1, 2, 3, 4, 5, 8, 16]),
        "vectors": generator.choice([1, 1, 2, 3]),
        "rows": generator.choice([1, 1, 2, 3]),
        "unroll": generator.choice([1, 1, 2, 3]),
        "along_reduction": str(along).lower(),
        "prefetch": generator.choice(["true", "false"]),
    }
    rows, width = math.prod(shape[: len(shape) - columns]), stage["lanes"] * stage["vectors"]
    tiles = [-(-rows // stage["rows"]), -(-math.prod(shape) // rows // width)]

    if reductions and is_alone and not along and generator.random() < 0.7:
        extents, has_one_result = max(reductions, key=lambda reduction: math.prod(reduction[0]))
        fits_the_stack = tiles[0] * stage["rows"] * width * 8 <= 64 << 10
        counts = [1]
        for axis, extent in enumerate(extents if fits_the_stack else []):
            counts += [math.prod(extents[:axis]) * n for n in range(2, 50) if extent % n == 0]
        stage["reduction_blocks"] = generator.choice(counts) * has_one_result
    return f"<{', '.join(f'{key} = {value}' for key, value in stage.items())}>", tiles


def redraw_schedule(generator, task):
    """Replaces the schedule in the text of a task by a random one that fits."""
    old = re.search(r"#te.schedule<batch_axes = (\d+).*?>\]>", task)
    if not old:
        return task
    computes = task.split(" = te.compute")[1:]
    shape = [int(n) for n in re.findall(r"(\d+)x", re.search(r"tensor<.*?>", computes[0])[0])]
    is_alone = len(computes) == 1
    batch_axes = generator.randint(0, max(len(shape) - 1, 0)) if is_alone else int(old[1])
    drawn = [draw_stage(generator, compute, batch_axes, is_alone) for compute in computes]
    tiles = [math.prod(shape[:batch_axes]), *(drawn[0][1] if is_alone else [1, 1])]
    split = [min(count, generator.choice([1, 2, 3, 7])) for count in tiles]
    stages = ", ".join(stage for stage, _ in drawn)
    new = f"#te.schedule<batch_axes = {batch_axes}, split = {split}, [{stages}]>"
    return task.replace(old[0], new)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_valid_schedule_equals_plain_loops(tmp_path, seed):
    programs, generator = make_programs(seed), random.Random(seed)
    by_rule = run_tool("ingle-opt", "--ingle-set-target", *TO_SCHEDULES, text=get_text(programs))
    text = "func.func".join(redraw_schedule(generator, f) for f in by_rule.split("func.func"))
    assert text.count("prefetch = false") > len(programs) // 2
    assert_equal_to_plain_loops(programs, text, tmp_path)
