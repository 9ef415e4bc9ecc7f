"""Runs loop-stage IR through ingle-compile, and compares the results with exact ones."""

import ctypes
import os
import re

import numpy as np
import pytest
import torch
from conftest import assert_close, compile_text, run_tool, skip_unless_it_runs_here

import ingle

COUNT = 1 << 18
INLINE = ["exp", "log", "tanh", "erf"]
# MLIR's name of each function that libm or one instruction computes, and PyTorch's.
OTHERS = {
    name: name
    for group in (
        ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"),
        ("erfc", "exp2", "expm1", "log2", "log10", "log1p", "sqrt", "rsqrt"),
        ("floor", "ceil", "trunc"),
    )
    for name in group
} | {"roundeven": "round", "absf": "abs"}
TARGETS = [("x86-64", 4), ("x86-64-v3", 8), ("host", 16), ("host", 1)]


def map_method(name, body, element="f32", lanes=16, inputs=1, count=COUNT):
    """A method that computes %r from %v0, %v1, ... for each vector of its inputs."""
    buffer = f"memref<{count}x{element}>"
    value = element if lanes == 1 else f"vector<{lanes}x{element}>"
    dialect, types = ("memref", buffer) if lanes == 1 else ("vector", f"{buffer}, {value}")
    arguments = "".join(f"%x{i}: {buffer}, " for i in range(inputs))
    loads = "\n".join(f"%v{i} = {dialect}.load %x{i}[%i] : {types}" for i in range(inputs))
    return f"""
      func.func @{name}({arguments}%sink: !lazy.sink) {{
        %y = lazy.reserve %sink[0] : {buffer}
        %c0 = arith.constant 0 : index
        %lanes = arith.constant {lanes} : index
        %count = arith.constant {count} : index
        scf.for %i = %c0 to %count step %lanes {{
          {loads}
          {body.replace("TYPE", value)}
          {dialect}.store %r, %y[%i] : {types}
        }}
        lazy.set %sink[0], %y : {buffer}
        return
      }}"""


def hard_inputs(dtype=np.float32):
    """Every kind of float, the range that models use, and the edges of each formula."""
    random = np.random.default_rng(0)
    limits = np.finfo(dtype)
    edges = [0.0, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal, 1, 4, 10]
    edges += [87.33654, 88.72283, 88.72284, 89, 103.97207, 103.97208, 104, 0.70710677, 1.4142135]
    parts = [
        np.array(edges + [-edge for edge in edges], dtype),
        np.frombuffer(random.bytes(COUNT // 4 * limits.bits // 8), dtype),
        random.uniform(-110, 110, COUNT // 4).astype(dtype),
        random.uniform(0.5, 2, COUNT // 8).astype(dtype),
        random.uniform(-6, 6, COUNT).astype(dtype),
    ]
    return np.concatenate(parts)[:COUNT]


def assert_within_ulps(actual, function, x, limit):
    with np.errstate(all="ignore"):
        exact = getattr(torch, function)(torch.from_numpy(x).double()).numpy()
        rounded = exact.astype(x.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite], function)
        known = ~np.isnan(rounded) & ((exact != 0) | (x == 0))
        np.testing.assert_array_equal(
            np.signbit(actual[known]), np.signbit(rounded[known]), function
        )
        ulp = np.spacing(np.nextafter(np.abs(rounded[finite]), 0))
        errors = np.abs(actual[finite] - exact[finite]) / ulp
    assert errors.max() <= limit, f"{function}({x[finite][errors.argmax()]}): {errors.max()} ulp"


@pytest.mark.parametrize(("target", "lanes"), TARGETS)
def test_inline_math_is_accurate_and_calls_nothing(tmp_path, target, lanes):
    skip_unless_it_runs_here(target)
    text = "".join(map_method(f, f"%r = math.{f} %v0 : TYPE", lanes=lanes) for f in INLINE)
    model = compile_text(text, tmp_path, f"--target={target}")
    x = hard_inputs()
    for function in INLINE:
        assert_within_ulps(getattr(model, function)(x), function, x, 4)
    assert b"libm.so" not in (tmp_path / "model.so").read_bytes()

    # GELU multiplies 1 + f(x) by x, so the limits must be met exactly.
    far = np.abs(x) >= 10
    np.testing.assert_array_equal(model.tanh(x)[far], np.sign(x[far]))
    np.testing.assert_array_equal(model.erf(x)[far], np.sign(x[far]))
    assert np.nanmax(np.abs([model.tanh(x), model.erf(x)])) == 1
    assert (model.exp(x)[x == 0] == 1).all() and (model.log(x)[x == 1] == 0).all()


def test_functions_of_python_numbers_come_from_libm(tmp_path):
    """Each method has the name of the function that it calls, which must not clash."""
    functions = OTHERS | {f: f for f in INLINE}
    count = 1 << 12
    text = "".join(
        map_method(f, f"%r = math.{f} %v0 : TYPE", "f64", 1, count=count) for f in functions
    )
    model = compile_text(text, tmp_path)
    x = hard_inputs(np.float64)
    x = np.concatenate([x[:64], x[:: COUNT // count][64:]])
    # PyTorch's float64 sinh and cosh overflow early.
    x[(np.abs(x) > 700) & (np.abs(x) < 711)] = 1
    for ours, theirs in functions.items():
        assert_within_ulps(getattr(model, ours)(x), theirs, x, 4)
    # A program that has not loaded libm gets it with the model.
    assert b"libm.so.6" in (tmp_path / "model.so").read_bytes()


@pytest.mark.parametrize(("target", "lanes"), TARGETS)
def test_extrema_keep_nan(tmp_path, target, lanes):
    skip_unless_it_runs_here(target)
    zero = "0.0" if lanes == 1 else "dense<0.0>"
    bodies = {
        "maximum": "%r = arith.maximumf %v0, %v1 : TYPE",
        "minimum": "%r = arith.minimumf %v0, %v1 : TYPE",
        "clamp": f"%z = arith.constant {zero} : TYPE\n%r = math.clampf %v0 to [%z, %z] : TYPE",
        "relu": f"%z = arith.constant {zero} : TYPE\n%r = arith.maximumf %v0, %z : TYPE",
    }
    text = "".join(map_method(*item, lanes=lanes, inputs=2, count=64) for item in bodies.items())
    model = compile_text(text, tmp_path, f"--target={target}")
    values = np.array([np.nan, -np.inf, -1, -0.0, 0, 1e-45, 2, np.inf], np.float32)
    a, b = np.repeat(values, 8), np.tile(values, 8)
    np.testing.assert_array_equal(model.maximum(a, b), np.maximum(a, b))
    np.testing.assert_array_equal(model.minimum(a, b), np.minimum(a, b))
    np.testing.assert_array_equal(model.clamp(a, b), np.clip(a, 0, 0))
    assert model.relu(a, b).tobytes() == torch.relu(torch.from_numpy(a)).numpy().tobytes()


def test_classes_of_floats(tmp_path):
    body = "%b = math.{} %v0 : TYPE\n%r = arith.uitofp %b : vector<16xi1> to TYPE"
    names = ["isnan", "isinf", "isfinite", "isnormal"]
    model = compile_text("".join(map_method(f, body.format(f)) for f in names), tmp_path)
    x = hard_inputs()
    normal = np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).tiny)
    for name, expected in zip(
        names, [np.isnan(x), np.isinf(x), np.isfinite(x), normal], strict=True
    ):
        np.testing.assert_array_equal(getattr(model, name)(x), expected, name)


@pytest.mark.parametrize("target", ["x86-64", "host"])
@pytest.mark.parametrize(("short", "dtype"), [("f16", torch.float16), ("bf16", torch.bfloat16)])
def test_short_floats_round_as_in_eager(tmp_path, target, short, dtype):
    narrow = f"vector<4x{short}>"
    down = f"%h = arith.truncf %v0 : TYPE to {narrow}\n"
    text = "".join(
        map_method(name, f"{down}{work}\n%r = arith.extf {last} : {narrow} to TYPE", element, 4)
        for name, element, work, last in [
            ("single", "f32", "", "%h"),
            ("double", "f64", "", "%h"),
            ("square", "f32", f"%s = arith.mulf %h, %h : {narrow}", "%s"),
        ]
    )
    model = compile_text(text, tmp_path, f"--target={target}")
    # Every value, every tie between two, and floats of all kinds.
    every = torch.arange(-(1 << 15), 1 << 15).short().view(dtype).double()
    ties = (every + every.roll(1)) / 2
    x = torch.cat([every.float(), ties.float(), torch.from_numpy(hard_inputs())])[:COUNT]
    rounded = x.to(dtype)
    np.testing.assert_array_equal(model.single(x), rounded.float())
    np.testing.assert_array_equal(model.double(x.double()), rounded.double())
    np.testing.assert_array_equal(model.square(x), (rounded * rounded).float())


@pytest.mark.parametrize("lanes", [1, 5])
def test_any_op_on_bfloat16_works_in_float32(tmp_path, lanes):
    flags, tenth = ("i1", "0.1") if lanes == 1 else ("vector<5xi1>", "dense<0.1>")
    cases = {
        "arith.negf %v0 : TYPE": lambda a, b: -a,
        "arith.maxnumf %v0, %v1 : TYPE": torch.fmax,
        "math.sqrt %v0 : TYPE": lambda a, b: a.sqrt(),
        f"arith.constant {tenth} : TYPE": lambda a, b: torch.full_like(a, 0.1),
        f"math.isinf %v0 : TYPE\n%r = arith.uitofp %t : {flags} to TYPE": lambda a, b: a.isinf(),
        f"arith.cmpf olt, %v0, %v1 : TYPE\n%r = arith.select %t, %v0, %v1 : {flags}, TYPE": (
            lambda a, b: a.where(a < b, b)
        ),
        "arith.addf %v0, %v1 : TYPE\n%r = arith.subf %t, %v0 : TYPE": lambda a, b: a + b - a,
    }
    text = "".join(
        map_method(f"op{i}", f"{'%t' if '%r' in op else '%r'} = {op}", "bf16", lanes, 2, count=100)
        for i, op in enumerate(cases)
    )
    run_tool("ingle-compile", "-", "-o", tmp_path / "dot", "--target=x86-64-v4+bf16", text=text)
    model = compile_text(text, tmp_path)
    values = torch.tensor([np.nan, np.inf, -np.inf, 0, 1e-39, -3e-40, 1, -0.3, 257, 3e38])
    a, b = values.bfloat16().repeat(10), values.bfloat16().repeat_interleave(10)
    for i, (op, eager) in enumerate(cases.items()):
        assert_close(getattr(model, f"op{i}")(a, b), eager(a, b).bfloat16(), 0, op)


@pytest.mark.parametrize("lanes", [2, 7, 16])
def test_reductions_see_every_lane(tmp_path, lanes):
    kinds = {"maximumf": np.max, "minimumf": np.min, "add": np.sum}
    text = "".join(
        map_method(
            kind,
            f"""%s = vector.reduction <{kind}>, %v0 : TYPE into f32
                %r = vector.broadcast %s : f32 to TYPE""",
            lanes=lanes,
            count=3 * lanes * lanes,
        )
        for kind in kinds
    )
    model = compile_text(text, tmp_path)
    x = np.concatenate([np.diag(np.full(lanes, v, np.float32)) for v in (1, -1, np.nan)])
    for kind, reduce in kinds.items():
        np.testing.assert_array_equal(getattr(model, kind)(x.ravel())[::lanes], reduce(x, axis=1))


@pytest.mark.parametrize("target", ["x86-64", "host"])
def test_integer_ops_that_llvm_lacks(tmp_path, target):
    ops = {
        "arith.floordivsi": np.floor_divide,
        "arith.ceildivsi": lambda a, b: -(-a // b),
        "math.ipowi": np.power,
    }
    text = "".join(
        map_method(f"op{i}", f"%r = {op} %v0, %v1 : TYPE", "i64", 4, inputs=2, count=64)
        for i, op in enumerate(ops)
    )
    model = compile_text(text, tmp_path, f"--target={target}")
    a, b = np.arange(-32, 32), np.arange(64) % 5 + 1
    for i, expected in enumerate(ops.values()):
        np.testing.assert_array_equal(getattr(model, f"op{i}")(a, b), expected(a, b))


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3", "host"])
def test_masked_vectors_and_scratch(tmp_path, target):
    """y[i] = x[i] + x[n - 1 - i] + i, eight lanes at a time, for a prime n."""
    skip_unless_it_runs_here(target)
    text = """
      func.func private @task.mirror(%x: memref<37xf32>, %y: memref<37xf32>) {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c5 = arith.constant 5 : index
        %c8 = arith.constant 8 : index
        %n = arith.constant 37 : index
        %last = arith.constant dense<36> : vector<8xindex>
        %zero = arith.constant dense<0.0> : vector<8xf32>
        scf.parallel (%item) = (%c0) to (%c5) step (%c1) {
          %scratch = memref.alloca() : memref<8xf32>
          %i = arith.muli %item, %c8 : index
          %left = arith.subi %n, %i : index
          memref.prefetch %x[%n], read, locality<3>, data : memref<37xf32>
          %mask = vector.create_mask %left : vector<8xi1>
          %all = vector.constant_mask [8] : vector<8xi1>
          %a = vector.maskedload %x[%i], %mask, %zero
              : memref<37xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
          %step = vector.step : vector<8xindex>
          %first = vector.broadcast %i : index to vector<8xindex>
          %lanes = arith.addi %first, %step : vector<8xindex>
          %mirrored = arith.subi %last, %lanes : vector<8xindex>
          %b = vector.gather %x[%c0][%mirrored], %mask, %zero
              : memref<37xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32> into vector<8xf32>
          vector.maskedstore %scratch[%c0], %all, %b : memref<8xf32>, vector<8xi1>, vector<8xf32>
          %reloaded = vector.load %scratch[%c0] : memref<8xf32>, vector<8xf32>
          %ints = arith.index_cast %lanes : vector<8xindex> to vector<8xi32>
          %floats = arith.sitofp %ints : vector<8xi32> to vector<8xf32>
          %e0 = vector.extract %floats[0] : f32 from vector<8xf32>
          %e1 = vector.extract %floats[1] : f32 from vector<8xf32>
          %pair = vector.from_elements %e1, %e1 : vector<2xf32>
          %head = vector.insert %e0, %pair[0] : f32 into vector<2xf32>
          %again = vector.shuffle %head, %floats [0, 1, 4, 5, 6, 7, 8, 9]
              : vector<2xf32>, vector<8xf32>
          %ab = arith.addf %a, %reloaded : vector<8xf32>
          %sum = arith.addf %ab, %again : vector<8xf32>
          vector.maskedstore %y[%i], %mask, %sum : memref<37xf32>, vector<8xi1>, vector<8xf32>
          scf.reduce
        }
        return
      }
      func.func @forward(%x: memref<37xf32>, %sink: !lazy.sink) {
        %y = lazy.reserve %sink[0] : memref<37xf32>
        call @task.mirror(%x, %y) : (memref<37xf32>, memref<37xf32>) -> ()
        lazy.set %sink[0], %y : memref<37xf32>
        return
      }"""
    x = np.arange(37, dtype=np.float32) ** 2
    y = compile_text(text, tmp_path, f"--target={target}")(x)
    np.testing.assert_array_equal(y, x + x[::-1] + np.arange(37))


def test_any_name_gives_its_own_method(tmp_path):
    names = ["ingle_library", "memcpy", "llvm.trap", "a-b", "a_b", "é", 'q"\\', "text.1"]
    text = "".join(
        map_method(
            '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"',
            f"%r = arith.constant {index} : i64",
            "i64",
            lanes=1,
            inputs=0,
            count=1,
        )
        for index, name in enumerate(names)
    )
    model = compile_text(text, tmp_path)
    assert [getattr(model, name)().item() for name in names] == list(range(len(names)))
    library = ctypes.CDLL(str(tmp_path / "model.so"))
    assert hasattr(library, "ingle_library") and not hasattr(library, "method.memcpy")


@pytest.mark.parametrize(("count", "longest"), [(300, 3), (300, 40), (3000, 3000)])
def test_planner_keeps_live_buffers_apart(count, longest):
    random = np.random.default_rng(count + longest)
    sizes = random.integers(1, 5000, count)
    starts = np.arange(count)
    ends = starts + random.integers(0, longest, count)
    events = sorted(
        [(t, 0, i) for i, t in enumerate(starts)] + [(t, 1, i) for i, t in enumerate(ends)]
    )
    lines = [f"%b{i} = memref.alloc() : memref<{size}xi8>" for i, size in enumerate(sizes)]
    lines += [f"memref.store %v, %b{i}[%at] : memref<{sizes[i]}xi8>" for *_, i in events]
    text = "func.func @f(%v: i8, %at: index) {\n" + "\n".join(lines) + "\nreturn\n}"

    planned = run_tool("ingle-opt", "--ingle-plan-workspace", text=text)
    total = int(re.search(r"memref<(\d+)xi8> \{ingle.workspace", planned)[1])
    offsets = np.array(re.findall(r"arith.constant (\d+) : index", planned), int)
    assert len(offsets) == count and not (offsets % 64).any() and (offsets + sizes <= total).all()
    in_time = (starts[:, None] <= ends) & (starts <= ends[:, None])
    in_space = (offsets[:, None] < offsets + sizes) & (offsets < (offsets + sizes)[:, None])
    assert (in_time & in_space).sum() == count
    live = (starts <= starts[:, None]) & (starts[:, None] <= ends)
    assert total <= 1.25 * (live @ (-(-sizes // 64) * 64)).max()


def test_a_library_in_several_parts_is_the_same_on_one_core(tmp_path):
    layers = [torch.nn.Linear(64 + n, 65 + n) for n in range(12)]
    module, x = torch.nn.Sequential(*layers).eval(), torch.randn(20, 64)
    text = ingle.to_mlir(module, (x,))
    run_tool("ingle-compile", "-", "-o", tmp_path / "all", text=text)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        run_tool("ingle-compile", "-", "-o", tmp_path / "one", text=text)
    finally:
        os.sched_setaffinity(0, cores)
    assert (tmp_path / "all/model.so").read_bytes() == (tmp_path / "one/model.so").read_bytes()
