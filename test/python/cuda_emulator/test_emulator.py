"""The emulator that the GPU's kernels are checked on must itself run PTX rightly, and strictly."""

import ctypes
import itertools
import random
import re
import subprocess
from fractions import Fraction

import emulator
import numpy as np
import pytest
import torch
from emulator import DriverError, make_ptx


def run_program(*command, text):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_on_words(body, threads=32, declarations=""):
    """Runs on a word for each thread, which starts as its number."""
    words = np.arange(threads, dtype=np.int32)
    ptx = make_ptx(body, declarations=declarations)
    return emulator.run(ptx, "k", words, 0, 0, threads=threads, shared_bytes=4 * threads)[0]


# What LLVM selects, against the same IR on the CPU


def make_samples(kind):
    """Three operands for each thread, with every pair of the awkward values among them."""
    generator = np.random.default_rng(0)
    dtype = np.dtype(kind)
    if dtype.kind == "i":
        limits = np.iinfo(dtype)
        awkward = [0, 1, -1, 2, -2, 7, 31, 32, 63, 64, limits.min, limits.min + 1, limits.max]
        samples = generator.integers(limits.min, limits.max, (512, 3), dtype)
        samples[256:] >>= generator.integers(0, limits.bits, (256, 3), dtype)
    else:
        limits = np.finfo(dtype)
        awkward = [0.0, -0.0, 1, -1, 0.5, 2.5, -1.5, np.inf, -np.inf, np.nan]
        awkward += [limits.max, limits.tiny, limits.smallest_subnormal]
        scales = 2.0 ** generator.integers(-12, 12, (512, 3))
        samples = (generator.standard_normal((512, 3)) * scales).astype(dtype)
    pairs = list(itertools.product(awkward, repeat=2))
    samples[: len(pairs), :2] = pairs
    return samples


def assert_ir_matches_cpu(tmp_path, functions, chip):
    """Each function is the IR of a body that reads %in and writes %out, an array of inputs with
    a row for each thread, and the dtype and length of a row of results."""
    shared = kernels = loops = ""
    for index, (body, inputs, dtype, width) in enumerate(functions):
        step = f"""
  %in = getelementptr [{inputs[0].nbytes} x i8], ptr %ins, i32 %i
  %out = getelementptr [{np.dtype(dtype).itemsize * width} x i8], ptr %outs, i32 %i
  call void @body{index}(ptr %in, ptr %out)"""
        shared += f"define internal void @body{index}(ptr %in, ptr %out) alwaysinline {{\n"
        shared += f"{body}\n  ret void\n}}\n"
        kernels += f"""
define ptx_kernel void @f{index}(ptr %ins, ptr %outs) {{
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %first = mul i32 %block, 64
  %i = add i32 %first, %thread {step}
  ret void
}}"""
        loops += f"define void @f{index}(ptr %ins, ptr %outs, i32 %i) {{ {step}\n  ret void\n}}\n"

    clang = ["clang-22", "-w", "-x", "ir", "-"]
    gpu_flags = ["--target=nvptx64-nvidia-cuda", f"-march={chip}", "-O1", "-S", "-o", "-"]
    ptx = run_program(*clang, *gpu_flags, text=shared + kernels)
    cpu_flags = ["-march=native", "-shared", "-fPIC", "-lm", "-o", tmp_path / "cpu.so"]
    run_program(*clang, *cpu_flags, text=shared + loops)
    library = ctypes.CDLL(str(tmp_path / "cpu.so"))

    for index, (body, inputs, dtype, width) in enumerate(functions):
        expected = np.zeros((len(inputs), width), dtype)
        shape = {"blocks": len(inputs) // 64, "threads": 64}
        _, actual = emulator.run(ptx, f"f{index}", inputs, expected, **shape)
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in (inputs, expected)]
        for row in range(len(inputs)):
            getattr(library, f"f{index}")(*pointers, row)
        agrees = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
        for row, column in np.argwhere(~agrees & ~(np.isnan(actual) & np.isnan(expected))):
            pytest.fail(
                f"result {column} for {inputs[row]} is {actual[row, column]}, "
                f"not {expected[row, column]}, in\n{body}"
            )
    return ptx


def make_body(type_, size, expressions):
    """Stores each expression of %a, %b and %c, in which T is the type and `;` names a step %_."""
    lines = []
    for index, name in enumerate("abc"):
        lines.append(f"%at.{name} = getelementptr i8, ptr %in, i32 {index * size}")
        lines.append(f"%{name} = load T, ptr %at.{name}, align {min(size, 16)}")
    for index, expression in enumerate(expressions):
        value = None
        for number, step in enumerate(expression.split("; ")):
            lines.append(f"%v{index}.{number} = {step.replace('%_', str(value))}")
            value = f"%v{index}.{number}"
        lines.append(f"%at{index} = getelementptr i8, ptr %out, i32 {index * size}")
        lines.append(f"store T {value}, ptr %at{index}, align {min(size, 16)}")
    return "\n".join(lines).replace("T", type_)


def list_integer_expressions(bits):
    binary = ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
    comparisons = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
    yield from (f"{op} T %a, %b" for op in ["add", "sub", "mul", "and", "or", "xor"])
    yield from (f"call T @llvm.{op}(T %a, T %b)" for op in binary)
    yield from (f"call T @llvm.{op}(T %a, i1 0)" for op in ("abs", "ctlz", "cttz"))
    yield from (f"call T @llvm.{op}(T %a)" for op in ("ctpop", "bitreverse"))
    yield from (f"call T @llvm.{op}(T %a, T %b, T %c)" for op in ("fshl", "fshr"))
    yield from (f"icmp {op} T %a, %b; select i1 %_, T %c, T 5" for op in comparisons)
    yield from (f"and T %b, {bits - 1}; {op} T %a, %_" for op in ("shl", "lshr", "ashr"))
    for op in ("sdiv", "udiv", "srem", "urem"):
        yield f"or T %b, 1; and T %_, -3; {op} T %a, %_"
        yield f"{op} T %a, 7"
    yield "mul T %a, %b; add T %_, %c"
    yield "sub T 0, %a"
    yield "xor T %a, -1"
    yield "lshr T %a, 3; and T %_, 15"
    yield "shl T %a, 2; ashr T %_, 5"
    yield f"zext T %a to i{2 * bits}; mul i{2 * bits} %_, -1234567; add i{2 * bits} %_, -77; " + (
        f"lshr i{2 * bits} %_, {bits}; trunc i{2 * bits} %_ to T"
    )
    if bits > 8:
        yield "call T @llvm.bswap(T %a)"
    for narrow, extension in itertools.product((1, 8, 16, 32), ("sext", "zext")):
        if narrow < bits:
            yield f"trunc T %a to i{narrow}; {extension} i{narrow} %_ to T"
    for real, (to, back) in itertools.product(("half", "float", "double"), ("ss", "uu")):
        yield f"{to}itofp T %a to {real}; call T @llvm.fpto{back}i.sat({real} %_)"


def list_float_expressions(type_):
    unary = ["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "roundeven", "round"]
    comparisons = [
        "oeq",
        "one",
        "olt",
        "ole",
        "ogt",
        "oge",
        "ueq",
        "une",
        "ult",
        "ule",
        "ugt",
        "uge",
        "ord",
        "uno",
    ]
    yield from (f"{op} T %a, %b" for op in ("fadd", "fsub", "fmul", "fdiv"))
    yield from (f"call T @llvm.{op}(T %a)" for op in unary)
    yield from (f"call T @llvm.{op}(T %a, T %b)" for op in ("copysign", "minimum", "maximum"))
    # Between zeros, these may give either sign.
    yield from (f"call T @llvm.{op}(T %a, T %b); fadd T %_, 0.0" for op in ("minnum", "maxnum"))
    yield from (f"fcmp {op} T %a, %b; select i1 %_, T %c, T 2.0" for op in comparisons)
    yield "fneg T %a"
    yield "fdiv T 1.0, %a"
    for narrow in {"half": [], "float": ["half"], "double": ["half", "float"]}[type_]:
        yield f"fptrunc T %a to {narrow}; fpext {narrow} %_ to T"
    for integer, sign in itertools.product(("i8", "i16", "i32", "i64"), "su"):
        yield f"call {integer} @llvm.fpto{sign}i.sat(T %a); {sign}itofp {integer} %_ to T"
    if type_ != "half":
        yield "call T @llvm.fma(T %a, T %b, T %c)"


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_scalars_match_the_cpu(tmp_path, chip):
    functions = []
    for type_, dtype in {"half": "f2", "float": "f4", "double": "f8"}.items():
        functions.append((type_, dtype, list(list_float_expressions(type_))))
    for bits in (8, 16, 32, 64):
        functions.append((f"i{bits}", f"i{bits // 8}", list(list_integer_expressions(bits))))
    functions = [
        (make_body(type_, int(dtype[1]), steps), make_samples(dtype), dtype, len(steps))
        for type_, dtype, steps in functions
    ]
    assert_ir_matches_cpu(tmp_path, functions, chip)


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a", "sm_100"])
def test_vectors_match_the_cpu(tmp_path, chip, monkeypatch):
    monkeypatch.setenv("INGLE_EMULATOR_CHIP", chip[3:].rstrip("a"))
    elements = {"i8": "i1", "i16": "i2", "half": "f2", "float": "f4", "i64": "i8"}
    functions = []
    for (element, dtype), count in itertools.product(elements.items(), (2, 4, 8)):
        condition, size = f"<{count} x i1>", count * int(dtype[1])
        order = ", ".join(f"i32 {(5 * index + 3) % (2 * count)}" for index in range(count))
        steps = [f"shufflevector T %a, T %b, <{count} x i32> <{order}>"]
        steps.append(f"extractelement T %a, i32 1; insertelement T %b, {element} %_, i32 0")
        if dtype[0] == "i":
            steps += ["add T %a, %b", "mul T %a, %b", "call T @llvm.smax(T %a, T %b)"]
            steps.append(f"icmp ult T %a, %b; select {condition} %_, T %a, T %c")
        else:
            steps += ["fadd T %a, %b", "fmul T %a, %b", "fneg T %a"]
            steps.append("call T @llvm.maximum(T %a, T %b)")
            steps.append(f"fcmp olt T %a, %b; select {condition} %_, T %a, T %c")
        if element == "float":
            halves = f"<{count} x half>"
            steps.append(f"fptrunc T %a to {halves}; fpext {halves} %_ to T")
        inputs = make_samples(dtype).reshape(-1, count, 3).swapaxes(1, 2).copy()
        body = make_body(f"<{count} x {element}>", size, steps)
        functions.append((body, inputs, dtype, count * len(steps)))
    assert_ir_matches_cpu(tmp_path, functions, chip)


def make_maze(seed, count=12):
    """Blocks that jump anywhere by the data, until fuel runs out, and index a local array."""
    generator = random.Random(seed)
    body = """
  %state = alloca i32
  %fuel = alloca i32
  %array = alloca [8 x i32]
  store [8 x i32] [i32 3, i32 1, i32 4, i32 1, i32 5, i32 9, i32 2, i32 6], ptr %array
  %seed = load i32, ptr %in
  store i32 %seed, ptr %state
  %budget = and i32 %seed, 63
  store i32 %budget, ptr %fuel
  br label %b0"""
    for i in range(count):
        cases = generator.choice([1, 1, 7])
        targets = [f"i32 {case}, label %b{generator.randrange(count)}" for case in range(cases)]
        body += f"""
b{i}:
  %old{i} = load i32, ptr %state
  %top{i} = lshr i32 %old{i}, 29
  %at{i} = getelementptr i32, ptr %array, i32 %top{i}
  %kept{i} = load i32, ptr %at{i}
  store i32 %old{i}, ptr %at{i}
  %mixed{i} = mul i32 %old{i}, {generator.randrange(2**31) | 1}
  %new{i} = add i32 %mixed{i}, %kept{i}
  store i32 %new{i}, ptr %state
  %had{i} = load i32, ptr %fuel
  %left{i} = sub i32 %had{i}, 1
  store i32 %left{i}, ptr %fuel
  %spent{i} = icmp slt i32 %left{i}, 0
  br i1 %spent{i}, label %end, label %go{i}
go{i}:
  %way{i} = lshr i32 %new{i}, {32 - cases.bit_length()}
  switch i32 %way{i}, label %b{(i + 1) % count} [{" ".join(targets)}]"""
    return body + "\nend:\n  %last = load i32, ptr %state\n  store i32 %last, ptr %out"


def test_divergent_control_flow_matches_the_cpu(tmp_path):
    functions = [(make_maze(seed), make_samples("i4"), "i4", 1) for seed in range(6)]
    ptx = assert_ir_matches_cpu(tmp_path, functions, "sm_80")
    assert "brx.idx" in ptx and ".local" in ptx


# Single instructions


def run_instruction(text, result, *operands):
    """The registers of the result and the operands are numbered in order, by their widths."""
    arrays = [np.zeros(len(operands[0]), result), *operands]
    names = [f"%{'.hrd'[array.itemsize.bit_length() - 1]}{i}" for i, array in enumerate(arrays)]
    table = np.stack([array.view(f"u{array.itemsize}").astype("u8") for array in arrays], axis=1)
    body = f"mad.wide.u32 %a, %t, {8 * len(arrays)}, %a;"
    for index, (name, array) in enumerate(zip(names, arrays, strict=True)):
        body += f"ld.global.b{8 * array.itemsize} {name}, [%a+{8 * index}];"
    body += f"{text} {', '.join(names)}; st.global.b{8 * arrays[0].itemsize} [%a], {names[0]};"
    (table,) = emulator.run(make_ptx(body, "sm_90"), "k", table, 0, 0, threads=len(table))
    return table[:, 0].astype(f"u{arrays[0].itemsize}").view(result)


def round_exactly(value, mode, precision, lowest_exponent):
    if value == 0:
        return 0.0
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, lowest_exponent) - precision + 1)
    units = value / unit
    return float(
        {"rn": round(units), "rz": int(units), "rm": units // 1, "rp": -(-units // 1)}[mode] * unit
    )


FORMATS = {"f16": (11, -14), "bf16": (8, -126), "f32": (24, -126), "tf32": (11, -126)}
TORCH_TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}


def encode(values, type_):
    """16-bit floats are held as their bits."""
    if type_ not in TORCH_TYPES:
        return np.array(
            values, {"f": "f", "t": "f", "s": "i", "u": "u"}[type_[0]] + str(int(type_[-2:]) // 8)
        )
    return torch.tensor(np.array(values)).to(TORCH_TYPES[type_]).view(torch.int16).numpy()


def decode(array, type_):
    if type_ in TORCH_TYPES:
        return torch.from_numpy(array).view(TORCH_TYPES[type_]).double().numpy()
    return array


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{op}.{mode}.{types}"
            for mode in ("rn", "rz", "rm", "rp")
            for op, types in [
                *(("cvt", types) for types in ("f16.f32", "bf16.f32", "bf16.f64", "f32.f64")),
                *(("cvt", types) for types in ("bf16.s32", "f32.u32", "f32.s64", "bf16.u64")),
                *((op, "f32") for op in ("add", "mul", "div", "fma")),
            ]
        ),
        *(f"{op}.rn.{type_}" for op in ("add", "mul", "fma") for type_ in TORCH_TYPES),
        "cvt.rn.tf32.f32",
        "cvt.rz.tf32.f32",
    ],
)
def test_results_are_rounded_once(text):
    op, mode, *types = text.split(".")
    arity, formula = {
        "cvt": (1, lambda a: a),
        "add": (2, lambda a, b: a + b),
        "mul": (2, lambda a, b: a * b),
        "div": (2, lambda a, b: a / b),
        "fma": (3, lambda a, b, c: a * b + c),
    }[op]
    generator = np.random.default_rng(0)
    # Few bits make ties, and a nudge far below them shows a second rounding.
    if types[-1][0] in "su":
        bits = int(types[-1][1:])
        values = generator.integers(1, 512, (1, 256)) << (bits - 10) | np.arange(256) % 2
    else:
        values = generator.integers(1, 512, (arity, 256)) * generator.choice([-1, 1], (arity, 256))
        values = values * 2.0 ** generator.integers(-20, -2, (arity, 256))
        values *= 1 + 2.0 ** -generator.integers(1, 50, (arity, 256))
        values[2:] *= 2.0 ** generator.choice([0, -70], 256)
    operands = [encode(row, types[-1]) for row in values]
    actual = run_instruction(text, encode([0.0], types[0]).dtype, *operands)
    rows = zip(*(decode(operand, types[-1]).tolist() for operand in operands), strict=True)
    exact = [formula(*map(Fraction, row)) for row in rows]
    expected = [round_exactly(value, mode, *FORMATS[types[0]]) for value in exact]
    assert decode(actual, types[0]).tolist() == expected


def f32(value):
    return np.array([value], "f4")


def u32(value):
    return np.array([value], "u4")


@pytest.mark.parametrize(
    ("text", "expected", "operands"),
    [
        ("cvt.rna.tf32.f32", f32(1 + 2**-10), [f32(1 + 2**-11)]),
        ("cvt.rn.bf16x2.f32", u32(0x3F80_C000), [f32(1), f32(-2)]),
        ("cvt.rn.relu.f16x2.f32", u32(0x3C00_0000), [f32(1), f32(-2)]),
        ("cvt.rn.satfinite.f16x2.f32", u32(0x7BFF_FBFF), [f32(1e9), f32(-np.inf)]),
        ("cvt.rz.f16x2.f32", u32(0x7BFF_FC00), [f32(1e9), f32(-np.inf)]),
        ("cvt.rzi.s32.f32", u32(0), [f32(np.nan)]),
        ("cvt.rzi.s32.f32", u32(2**31 - 1), [f32(3e9)]),
        ("cvt.rni.u32.f32", u32(0), [f32(-5)]),
        ("cvt.sat.f32.f32", f32(1), [f32(3)]),
        ("cvt.sat.s8.s32", u32(127), [u32(1000)]),
        ("add.ftz.f32", f32(0), [f32(1e-40), f32(1e-40)]),
        ("div.approx.f32", f32(0), [f32(2**127), f32(2**127)]),
        ("ex2.approx.ftz.f32", f32(8), [f32(3)]),
        ("lg2.approx.f32", f32(3), [f32(8)]),
        ("rsqrt.approx.f32", f32(0.25), [f32(16)]),
        ("tanh.approx.f32", f32(np.float16(np.tanh(0.5))), [f32(0.5)]),
        ("max.f32", f32(0), [f32(-0.0), f32(0)]),
        ("fma.rn.bf16x2", u32(0x40E0_4000), [u32(0x4000_3F80), u32(0x4040_3F80), u32(0x3F80_3F80)]),
        ("set.lt.f16x2.f16x2", u32(0x3C00_0000), [u32(0x0000_4000), u32(0x3C00_3C00)]),
        ("set.gt.u32.s32", u32(2**32 - 1), [u32(1), u32(2**31)]),
        ("shl.b32", u32(0), [u32(1), u32(32)]),
        ("shr.s32", u32(2**32 - 1), [u32(2**31), u32(99)]),
        ("shf.l.clamp.b32", u32(5), [u32(5), u32(6), u32(40)]),
        ("bfe.s32", u32(0xFFFF_FFF8), [u32(0x8000_0000), u32(28), u32(9)]),
        ("bfe.s32", u32(0), [u32(2**32 - 1), u32(4), u32(0)]),
        ("bfi.b32", u32(0x1234_AB78), [u32(0xFAB), u32(0x1234_5678), u32(8), u32(8)]),
        ("szext.wrap.s32", u32(2**32 - 3), [u32(0x1D), u32(36)]),
        ("prmt.b32", u32(0xFF88_1155), [u32(0x4433_2211), u32(0x8877_6655), u32(0xF704)]),
        ("prmt.b32.f4e", u32(0x5544_3322), [u32(0x4433_2211), u32(0x8877_6655), u32(1)]),
    ],
)
def test_corners_of_instructions(text, expected, operands):
    assert run_instruction(text, expected.dtype, *operands).tobytes() == expected.tobytes()


def test_a_truth_table_applies_to_each_bit():
    actual = run_on_words("lop3.b32 %r0, %t, 0xcc, 0xaa, 0x1a; st.global.b32 [%a4], %r0;")
    assert (actual == (np.arange(32) & 0xCC | 0xAA) ^ np.arange(32)).all()


def test_scopes_tables_and_guards():
    declarations = """
      .const .align 4 .b8 low[8] = {1, 0, 0, 0, 2};
      .global .align 4 .u32 high[2] = {100, 200};"""
    body = """
      and.b32 %r0, %t, 1; mul.wide.u32 %d0, %r0, 4;
      mov.u64 %d1, low; add.s64 %d1, %d1, %d0; cvta.const.u64 %d1, %d1; ld.b32 %r1, [%d1];
      ld.global.nc.b32 %r2, [high+4];
      { .reg .b32 %r1; mov.b32 %r1, 0f7FC00000; testp.notanumber.f32 %p0, %r1;
        @%p0 bra L; trap; L: }
      { setp.lt.and.u32 %p1|%p2, %t, 4, %p0; bra L; trap; L: }
      @!%p2 add.s32 %r1, %r1, %r2;
      st.global.b32 [%a4], %r1;"""
    assert run_on_words(body, 6, declarations).tolist() == [201, 202, 201, 202, 1, 2]


LANES = np.arange(32)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", LANES ^ 5),
        ("shfl.sync.down.b32 %r0, %t, 3, 31, -1;", np.where(LANES < 29, LANES + 3, LANES)),
        ("shfl.sync.up.b32 %r0, %t, 2, 0x1800, -1;", np.where(LANES % 8 > 1, LANES - 2, LANES)),
        ("shfl.sync.idx.b32 %r0, %t, 9, 0x181f, -1;", LANES // 8 * 8 + 1),
        (
            "shfl.sync.down.b32 %r1|%p1, %t, 1, 0x101f, -1; selp.b32 %r0, 1, 0, %p1;",
            LANES % 16 < 15,
        ),
        ("vote.sync.ballot.b32 %r0, %p0, -1;", 31),
        ("vote.sync.any.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1;", 1),
        ("vote.sync.all.pred %p1, !%p0, -1; selp.b32 %r0, 1, 0, %p1;", 0),
        ("mov.b32 %r0, 9; @%p0 shfl.sync.idx.b32 %r0, %t, 2, 31, 31;", np.where(LANES < 5, 2, 9)),
    ],
)
def test_shuffles_and_votes(text, expected):
    actual = run_on_words(f"setp.lt.u32 %p0, %t, 5; {text} st.global.b32 [%a4], %r0;")
    assert (actual == expected).all()


def test_lanes_reconverge_whatever_the_order_of_blocks():
    body = """
      mov.b32 %r0, 0; bra LOOP;
      JOIN: shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1; st.global.b32 [%a4], %r1; ret;
      NEXT: add.s32 %r0, %r0, 1;
      LOOP: setp.ge.u32 %p0, %r0, %t; @%p0 bra JOIN; bra NEXT;"""
    assert (run_on_words(body) == LANES ^ 1).all()


# Traps

WRITE = "st.shared.b32 [%s4], %t;"
READ_OWN = "ld.shared.b32 %r0, [%s4];"
READ_NEXT_LANE = "xor.b32 %r1, %s4, 4; ld.shared.b32 %r0, [%r1];"
READ_OTHER_WARP = "xor.b32 %r1, %s4, 128; ld.shared.b32 %r0, [%r1];"
COPY = "cp.async.ca.shared.global [%s4], [%a4], 4; cp.async.commit_group;"
BARRIER, WARP_BARRIER = "bar.sync 0;", "bar.warp.sync -1;"
UNLESS_FIRST = "setp.ne.u32 %p0, %t, 0; @%p0 "
MMA = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {0}, {{%r4, %r5}}, {{%r6}}, {0};".format(
    "{%r0, %r1, %r2, %r3}"
)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ld.global.b8 %r0, [%a4+4];", "out of bounds: 1 bytes at offset 256 of .* 256 bytes"),
        ("st.b32 [%a4+-4], %t;", "out of bounds: 4 bytes at offset -4"),
        ("ld.global.b32 %r0, [%b];", "0x0, which is not device memory"),
        ("ld.global.v2.b32 {%r0, %r1}, [%a+4];", "MISALIGNED_ADDRESS.*access of 8 bytes"),
        ("st.shared.b32 [%s4+4], %t;", "offset 256 of 256 bytes of shared memory"),
        (".local .b32 depot[2]; st.local.b32 [depot+8], %t;", "offset 8 of 8 bytes of local"),
        (READ_OWN, "nothing has written"),
        ("st.shared.b16 [%s4], %t;" + READ_OWN, "nothing has written"),
        ("st.shared.b32 [%s], %t;", "race: write .* wrote it"),
        (WRITE + READ_NEXT_LANE, "race: read .* wrote it"),
        (WRITE + BARRIER + READ_NEXT_LANE + WRITE, "race: write .* read it"),
        (WRITE + BARRIER + READ_OTHER_WARP + WARP_BARRIER + WRITE, "race"),
        (COPY + READ_OWN, "read .* copy by thread 32 is pending"),
        (COPY + BARRIER + WRITE, "write .* is pending"),
        (COPY + "cp.async.wait_group 1;" + READ_OWN, "is pending"),
        (COPY + BARRIER + "cp.async.wait_group 0;" + READ_NEXT_LANE, "race: read"),
        (WRITE + BARRIER + READ_NEXT_LANE + COPY, "race: write .* read it"),
        ("cp.async.cg.shared.global [%s], [%a+4], 16;", "misaligned access of 16 bytes"),
        (UNLESS_FIRST + BARRIER + BARRIER, "not all threads reach this barrier"),
        (UNLESS_FIRST + "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", "lanes 0x1 of the mask never"),
        (UNLESS_FIRST + MMA + BARRIER, "lanes 0x1 of the mask never"),
        (
            WRITE
            + BARRIER
            + UNLESS_FIRST
            + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s];",
            "lanes 0x1 of the mask never",
        ),
        ("shfl.sync.bfly.b32 %r0, %t, 1, 31, 0xffff;", "not in its own mask"),
        ("trap;", "the kernel trapped"),
    ],
)
def test_traps(body, message):
    with pytest.raises(DriverError, match=f"(?s){message}"):
        run_on_words(body, threads=64)


@pytest.mark.parametrize(
    ("body", "partner"),
    [
        (WRITE + READ_OWN + WRITE, 0),
        (WRITE + WARP_BARRIER + READ_NEXT_LANE + WARP_BARRIER + READ_OWN + WRITE, 0),
        (WRITE + BARRIER + READ_OTHER_WARP + BARRIER + WRITE, 32),
        (COPY + "cp.async.commit_group; cp.async.wait_group 1;" + READ_OWN, 0),
        (COPY + "cp.async.wait_all;" + BARRIER + READ_NEXT_LANE, 1),
        ("cvt.u64.u32 %d0, %s4; cvta.shared.u64 %d0, %d0; st.b32 [%d0], %t;" + READ_OWN, 0),
    ],
)
def test_ordered_accesses_do_not_trap(body, partner):
    actual = run_on_words(body + "st.global.b32 [%a4], %r0;", threads=64)
    assert (actual == np.arange(64) ^ partner).all()


def test_a_trap_says_where(capfd):
    with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
        run_on_words("ld.global.b32 %r0, [%a4+4];", threads=40)
    assert "in kernel k, block 0, thread 39\n  at line 13: ld.global.b32" in capfd.readouterr().err


def test_a_block_does_not_see_the_last_ones_shared_memory():
    body = f"mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 1; @%p0 {WRITE} {BARRIER} {READ_OWN}"
    with pytest.raises(DriverError, match=r"(?s)nothing has written.*block 0"):
        emulator.run(make_ptx(body), "k", 0, 0, 0, blocks=2, shared_bytes=128)


def test_a_copy_lands_at_its_wait_and_pads_with_zeros():
    body = """
      and.b32 %r0, %t, 1; cp.async.ca.shared.global [%s4], [%a4], 4, %r0;
      st.global.b32 [%a4], 0x107; cp.async.wait_all;"""
    actual = run_on_words(body + READ_OWN + "st.global.b32 [%a4], %r0;")
    assert (actual == LANES % 2 * 7).all()


# Tensor cores, against the layouts of upstream's lowering


def lower_product(element, depth, transposes_b):
    """PTX for C += A @ B, by a warp that stages A and B in shared memory."""
    b_shape = f"{depth}x8" if transposes_b else f"8x{depth}"
    space = "#gpu.address_space<workgroup>"
    a_type, b_type = f"memref<16x{depth}x{element}", f"memref<{b_shape}x{element}"

    def stage(name, type_, rows, columns):
        return f"""
      %{name}.rows = arith.constant {rows} : index
      scf.for %i = %t to %{name}.rows step %threads {{
        %v = vector.load %{name}[%i, %c0] : {type_}>, vector<{columns}x{element}>
        vector.store %v, %s{name}[%i, %c0] : {type_}, {space}>, vector<{columns}x{element}>
      }}"""

    b_map = ", permutation_map = affine_map<(k, n) -> (n, k)>" if transposes_b else ""
    source = f"""
module attributes {{gpu.container_module}} {{
  gpu.module @kernels {{
    memref.global "private" @sa : {a_type}, {space}> = uninitialized {{alignment = 16}}
    memref.global "private" @sb : {b_type}, {space}> = uninitialized {{alignment = 16}}
    gpu.func @product(%a: {a_type}>, %b: {b_type}>, %c: memref<16x8xf32>) kernel {{
      %c0 = arith.constant 0 : index
      %pad = arith.constant 0.0 : {element}
      %zero = arith.constant 0.0 : f32
      %t = gpu.thread_id x
      %threads = gpu.block_dim x
      %sa = memref.get_global @sa : {a_type}, {space}>
      %sb = memref.get_global @sb : {b_type}, {space}>
      {stage("a", a_type, 16, depth)}
      {stage("b", b_type, *b_shape.split("x"))}
      gpu.barrier
      %left = vector.transfer_read %sa[%c0, %c0], %pad {{in_bounds = [true, true]}}
          : {a_type}, {space}>, vector<16x{depth}x{element}>
      %right = vector.transfer_read %sb[%c0, %c0], %pad {{in_bounds = [true, true]{b_map}}}
          : {b_type}, {space}>, vector<8x{depth}x{element}>
      %old = vector.transfer_read %c[%c0, %c0], %zero {{in_bounds = [true, true]}}
          : memref<16x8xf32>, vector<16x8xf32>
      %new = vector.contract {{
          indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                           affine_map<(m, n, k) -> (m, n)>],
          iterator_types = ["parallel", "parallel", "reduction"]}} %left, %right, %old
          : vector<16x{depth}x{element}>, vector<8x{depth}x{element}> into vector<16x8xf32>
      vector.transfer_write %new, %c[%c0, %c0] {{in_bounds = [true, true]}}
          : vector<16x8xf32>, memref<16x8xf32>
      gpu.return
    }}
  }}
}}"""
    pipeline = "--pass-pipeline=builtin.module({})".format
    source = run_program(
        "mlir-opt-22", pipeline("convert-vector-to-gpu{use-nvgpu},cse"), text=source
    )
    # This lowering leaves it to its user to allow TF32.
    if element == "f32":
        source = source.replace("{mmaShape = [16, 8, 8]}", "{mmaShape = [16, 8, 8], tf32Enabled}")
    passes = """convert-nvgpu-to-nvvm,lower-affine,convert-scf-to-cf,
      nvvm-attach-target{chip=sm_80 features=+ptx80},
      gpu.module(convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv},
                 convert-nvvm-to-llvm,reconcile-unrealized-casts),
      gpu-module-to-binary{format=isa}"""
    binary = run_program("mlir-opt-22", pipeline(passes), text=source)
    escaped = binary.split('assembly = "')[1].split('"')[0]
    return escaped.replace("\\0A", "\n").replace("\\09", "\t")


def multiply(ptx, element, depth, transposes_b=False):
    """Returns what the kernel computes, and what it should. Small integers keep both exact."""
    generator = np.random.default_rng(0)
    a, b, c = (
        generator.integers(-8, 8, shape) * 1.0 for shape in [(16, depth), (depth, 8), (16, 8)]
    )
    operands = encode(a, element), encode(b if transposes_b else b.T, element), encode(c, "f32")
    return emulator.run(ptx, "product", *operands)[2], a @ b + c


@pytest.fixture(scope="module")
def product_ptx():
    return lower_product("f16", 16, transposes_b=False)


@pytest.mark.parametrize(
    ("element", "depth", "transposes_b", "instructions"),
    [
        ("f16", 16, False, ["m16n8k16", "x4", "x2"]),
        ("f16", 16, True, ["m16n8k16", "x2.trans"]),
        ("f16", 8, False, ["m16n8k8", "x1"]),
        ("f32", 8, False, ["m16n8k8", "tf32", "x4"]),
    ],
)
def test_fragments_match_upstream(element, depth, transposes_b, instructions):
    ptx = lower_product(element, depth, transposes_b)
    assert all(f".{instruction}." in ptx for instruction in instructions)
    np.testing.assert_array_equal(*multiply(ptx, element, depth, transposes_b))


def test_bf16_fragments_are_laid_out_as_f16(product_ptx):
    ptx = product_ptx.replace("f32.f16.f16.f32", "f32.bf16.bf16.f32")
    np.testing.assert_array_equal(*multiply(ptx, "bf16", 16))


def test_a_wrong_fragment_layout_gives_a_wrong_product(product_ptx):
    registers = r"(ldmatrix\S*x4\S*\s+\{%\w+, )(%\w+), (%\w+)"
    for wrong in re.sub(registers, r"\1\3, \2", product_ptx), product_ptx.replace("x2", "x2.trans"):
        actual, expected = multiply(wrong, "f16", 16)
        assert (actual != expected).mean() > 0.9


def test_a_removed_barrier_is_caught(product_ptx):
    with pytest.raises(DriverError, match=r"(?s)race: read of shared memory.*ldmatrix"):
        multiply(re.sub(r"bar.sync\s+0;", "", product_ptx), "f16", 16)
