"""Each math function, over its whole range and on each target, against more exact results."""

import functools
import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import GPU, as_module, assert_close, assert_matches_eager, compile_text, run_llvm_tool

import ingle

COUNT = 20011
# The other CPUs have the formulas of one of these.
TARGETS = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"]
TYPES = {"f32": np.float32, "f64": np.float64}


def by_torch(function):
    """NumPy lacks these, so in float64 they are themselves up to an ulp off."""
    return lambda x: function(torch.from_numpy(x.astype(np.float64))).numpy().astype(x.dtype)


def round_away(x):
    return np.trunc(x + np.copysign(0.5, x).astype(x.dtype))


# A body that works out %r from %a and %b, the exact function, and the error allowed in ulp.
UNARY = {
    f"math.{name} %a": (exact, ulps)
    for name, exact, ulps in [
        ("exp", np.exp, 1.5),
        ("exp2", np.exp2, 1.5),
        ("expm1", np.expm1, 2.5),
        ("log", np.log, 1.5),
        ("log2", np.log2, 2.5),
        ("log10", np.log10, 2.5),
        ("log1p", np.log1p, 2),
        ("sin", np.sin, 1.5),
        ("cos", np.cos, 1.5),
        ("tan", np.tan, 3),
        ("asin", np.arcsin, 3),
        ("acos", np.arccos, 2),
        ("atan", np.arctan, 3),
        ("sinh", np.sinh, 3),
        ("cosh", np.cosh, 3),
        ("tanh", np.tanh, 4),
        ("asinh", np.arcsinh, 3),
        ("acosh", np.arccosh, 3),
        ("atanh", np.arctanh, 3),
        ("erf", by_torch(torch.erf), 4),
        ("erfc", by_torch(torch.erfc), 4),
        ("cbrt", np.cbrt, 1),
        ("floor", np.floor, 0),
        ("ceil", np.ceil, 0),
        ("trunc", np.trunc, 0),
        ("round", round_away, 0),
        ("roundeven", np.rint, 0),
    ]
}
PAIRS = {
    "math.exp %a : T\n%one = arith.constant 1.0 : T\n%r = arith.addf %one, %t": (
        lambda e: 1 + e,
        2,
    ),
    "math.exp %a : T\n%r = math.log1p %t": (np.log1p, 3),
}
BINARY = {
    "math.atan2 %a, %b": (np.arctan2, 3),
    "math.powf %a, %b": (np.power, 4),
    "arith.remf %a, %b": (np.fmod, 0),
}


def write_method(name, bodies, element, count=COUNT):
    tensor = f"tensor<{count}x{element}>"
    computes = "".join(
        f"""%y{n} = te.compute (%i) : {tensor} {{
              %a = te.load %x[%i] : {tensor}
              %b = te.load %y[%i] : {tensor}
              {"%t" if "%r" in body else "%r"} = {body.replace(": T", f": {element}")} : {element}
              te.yield %r : {element}
            }}\n"""
        for n, body in enumerate(bodies)
    )
    results, types = ", ".join(f"%y{n}" for n in range(len(bodies))), [tensor] * len(bodies)
    return f"""func.func @{name}(%x: {tensor}, %y: {tensor}) -> ({", ".join(types)}) {{
      {computes} return {results} : {", ".join(types)}
    }}\n"""


def list_edges(dtype):
    """Special values, and the places where a formula changes or a result leaves the range."""
    limits = np.finfo(dtype)
    least, whole = limits.smallest_subnormal, 2.0**limits.nmant
    edges = [least, limits.tiny, limits.max / 2, 0.5, 0.5**0.5, 1, 2**0.5, 2.5, 3, 4, 10, whole]
    edges += [2.0**18, 2.0**40, np.log(limits.max), np.log(limits.max) + np.log(2), np.log(least)]
    edges = np.array(edges, dtype)
    edges = [*edges, *np.nextafter(edges, 0), *np.nextafter(edges, np.inf), 0, limits.max, np.inf]
    return np.array([*edges, *(-np.array(edges, dtype)), np.nan], dtype)


def draw_numbers(random, dtype, count):
    """Every kind of float and the ranges that models use, shuffled so that vectors mix them."""
    share, reach = count // 8, 1.2 * np.log(np.finfo(dtype).max)
    # These come nearest to a multiple of pi/2.
    hardest = 16367173 * 2.0**72 if dtype == np.float32 else 6381956970095103 * 2.0**797
    parts = [
        list_edges(dtype),
        [hardest],
        np.frombuffer(random.bytes(share * dtype().nbytes), dtype),
        np.round(2 ** random.uniform(0, np.finfo(dtype).nmant, share)) * (np.pi / 2),
        random.uniform(-reach, reach, share),
        random.uniform(-28, 28, share),
        random.choice([-1, 1], share) + random.normal(size=share) ** 9 / 1e4,
        random.uniform(-1, 1, share),
        random.uniform(-6, 6, count),
    ]
    return random.permutation(np.concatenate([np.array(part, dtype) for part in parts])[:count])


def draw_pairs(random, dtype, count):
    edges = np.array([0, np.finfo(dtype).smallest_subnormal, 0.5, 1, 2, 3, 2**24 + 2, np.inf])
    edges = [*edges, *-edges, np.finfo(dtype).max, np.finfo(dtype).tiny, np.nan]
    x, y = draw_numbers(random, dtype, count), draw_numbers(random, dtype, count)
    # Powers all over the range, many of them of numbers near 1.
    reach = np.log(np.finfo(dtype).max)
    x[::3] = random.uniform(0.5, 2, len(x[::3]))
    y[::3] = random.uniform(-1.2 * reach, reach, len(x[::3])) / np.log(x[::3])
    y[1::6] = y[1::6].round()
    x[: len(edges) ** 2], y[: len(edges) ** 2] = np.array(list(itertools.product(edges, edges))).T
    return x, y


@functools.cache
@np.errstate(all="ignore")
def make_cases(element, count=COUNT):
    """The IR, its calls, and for each call the body, exact result and tolerance of each output."""
    dtype, random = TYPES[element], np.random.default_rng(0)
    x, pair = draw_numbers(random, dtype, count), draw_pairs(random, dtype, count)
    wide = np.float64 if element == "f32" else np.longdouble
    power = np.exp(x.astype(wide))
    power[np.isinf(power.astype(dtype))] = np.inf
    expected = [
        [(body, exact(x.astype(wide)), ulps) for body, (exact, ulps) in UNARY.items()]
        + [(body, exact(power), ulps) for body, (exact, ulps) in PAIRS.items()],
        [(body, exact(*np.array(pair, wide)), ulps) for body, (exact, ulps) in BINARY.items()],
    ]
    text = write_method("unary", UNARY | PAIRS, element, count)
    text += write_method("binary", BINARY, element, count)
    calls = [("unary", [x, x]), ("binary", pair)]
    return text, [(name, list(map(torch.from_numpy, args))) for name, args in calls], expected


@np.errstate(all="ignore")
def measure_errors(actual, exact):
    """In ulp. A wrong NaN, infinity or sign of zero is infinitely far off."""
    rounded = exact.astype(actual.dtype)
    errors = np.abs(actual - exact) / np.spacing(np.nextafter(np.abs(rounded), 0))
    errors[(actual == rounded) & np.isinf(rounded)] = 0
    errors[(np.signbit(actual) != np.signbit(rounded)) | np.isnan(errors)] = np.inf
    errors[np.isnan(actual) & np.isnan(rounded)] = 0
    return errors


def assert_accurate(outputs, calls, expected):
    faults = []
    for results, (_, args), wanted in zip(outputs, calls, expected, strict=True):
        for actual, (body, exact, ulps) in zip(results, wanted, strict=True):
            errors = measure_errors(actual.numpy(), exact)
            at = errors.argmax()
            if errors[at] > ulps:
                operands = [arg[at].item() for arg in args]
                faults.append(f"{body} of {operands} is {actual[at]}: {errors[at]:.2f} ulp")
    assert not faults, "\n".join(faults)


def assert_calls_nothing(library):
    assert "libm.so" not in run_llvm_tool("llvm-readelf", "--needed-libs", library)


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("target", TARGETS)
def test_on_a_cpu(runner, tmp_path, target, element):
    text, calls, expected = make_cases(element)
    answers = runner.run(text, target, tmp_path, calls)
    assert_accurate([answer.outputs for answer in answers], calls, expected)
    assert_calls_nothing(tmp_path / target / "model.so")


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize("element", TYPES)
def test_on_a_gpu(tmp_path, element):
    text, calls, expected = make_cases(element, 3001)
    model = compile_text(text, tmp_path, f"--target={GPU}")
    assert_accurate([getattr(model, name)(*args) for name, args in calls], calls, expected)
    assert_calls_nothing(tmp_path / "model.so")


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("target", ["x86-64", "host"])
def test_results_that_a_float_holds_are_exact(tmp_path, target, element):
    """Models round such results down to an integer, or compare them with a limit."""
    dtype, count = TYPES[element], 2000
    limits = np.finfo(dtype)
    twos = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    tens = np.arange(11 if element == "f32" else 23)
    powers = [(b, e, b**e) for b in range(-99, 100) for e in range(9) if abs(b**e) < 2**24]
    bases, exponents, results = np.array(powers).T
    cases = {
        "math.powf %a, %b": (bases, exponents, results),
        "math.powf %b, %a": (0.5, np.arange(count) ** 2, np.arange(count)),
        "math.exp2 %a": (twos, 0, 2.0**twos),
        "math.log2 %a": (2.0**twos, 0, twos),
        "math.log10 %a": (10.0**tens, 0, tens),
        "math.cbrt %a": (np.arange(-99, 100) ** 3, 0, np.arange(-99, 100)),
        "math.exp %a": (0, 0, 1),
        "math.log %a": (1, 0, 0),
        "math.erfc %a": ([0, 30, -30], 0, [1, 0, 2]),
        "math.cos %a": ([0, 1e-9, np.pi], 0, [1, 1, -1]),
        "math.sin %a": (np.pi / 2, 0, 1),
        "math.cosh %a": ([0, 1e-9, -1e-9], 0, 1),
        "math.acos %a": ([1, 0, -1], 0, [0, np.pi / 2, np.pi]),
        "math.atan2 %a, %b": ([0, 1, 5], [-1, 0, 5], [np.pi, np.pi / 2, np.pi / 4]),
        "math.tanh %a": ([20, -1e9], 0, [1, -1]),
        "math.erf %a": ([6, -1e9], 0, [1, -1]),
    }
    text = "".join(write_method(f"f{n}", [body], element, count) for n, body in enumerate(cases))
    model = compile_text(text, tmp_path, f"--target={target}")
    for n, (body, arrays) in enumerate(cases.items()):
        a, b, exact = (np.resize(array, count).astype(dtype) for array in arrays)
        np.testing.assert_array_equal(getattr(model, f"f{n}")(a, b), exact, body)


@pytest.mark.parametrize("target", TARGETS)
def test_integer_division(runner, tmp_path, target):
    random, count = np.random.default_rng(0), 4001
    ops = ["arith.divsi %a, %b", "arith.remsi %a, %b", "arith.divui %a, %b", "arith.remui %a, %b"]
    widths = [8, 16, 32, 64]
    text = "".join(write_method(f"i{width}", ops, f"i{width}", count) for width in widths)

    def draw(width):
        """Runs of each size, so that some vectors have no large lane."""
        bits = np.frombuffer(random.bytes(count * width // 8), f"i{width // 8}")
        return bits >> np.resize(random.integers(0, width, 200).repeat(21), count).astype(
            bits.dtype
        )

    pairs = [(draw(width), draw(width)) for width in widths]
    for a, b in pairs:
        b[(b == 0) | ((b == -1) & (a == np.iinfo(a.dtype).min))] = 7
        # Whole quotients, and those just short of one.
        a[::2] -= np.fmod(a, b)[::2] + (a[::2] > 0) * random.integers(0, 2, len(a[::2]), a.dtype)
    calls = [
        (f"i{w}", list(map(torch.from_numpy, pair))) for w, pair in zip(widths, pairs, strict=True)
    ]
    for answer, (a, b) in zip(runner.run(text, target, tmp_path, calls), pairs, strict=True):
        unsigned = [x.view(f"u{x.itemsize}") for x in (a, b)]
        expected = [(a - np.fmod(a, b)) // b, np.fmod(a, b), *np.divmod(*unsigned)]
        for actual, exact, op in zip(answer.outputs, expected, ops, strict=True):
            np.testing.assert_array_equal(actual, exact.view(a.dtype), op)


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3"])
def test_casts_of_long_integers(runner, tmp_path, target):
    """Only the sizes from 2^31 on take the slow way."""
    sizes = (2 ** torch.linspace(0, 62, 2000, dtype=torch.float64)).long()
    n = torch.cat([sizes, -sizes, torch.arange(-40, 40) + 2**31, torch.arange(-40, 40) - 2**31])
    x = torch.cat([n.double() + 0.5, torch.tensor([torch.nan, torch.inf, 1e30]).repeat(9)])
    module = as_module(lambda n, x: (n.float(), n.double(), x.long(), x.float().long()))
    (answer,) = runner.run(ingle.to_mlir(module, (n, x)), target, tmp_path, [("forward", (n, x))])
    assert_close(answer.outputs, module(n, x), 0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-13)])
def test_functions_that_are_made_of_others(dtype, tolerance):
    x = torch.from_numpy(draw_numbers(np.random.default_rng(0), TYPES["f32"], COUNT)).to(dtype)
    # Further out, eager's float32 overflows where its float64 does not.
    x = x.clamp(-80, 80)
    near_one = (1 - 2 ** -torch.linspace(0, 54, 2000, dtype=torch.float64)).to(dtype)
    y = torch.cat([x, near_one, -near_one])

    def compute(x, y):
        activations = F.mish(x), F.softplus(x), F.logsigmoid(x), F.elu(x), F.silu(x)
        # Near the zeros of lgamma only its absolute error is small.
        return *activations, x.i0(), y.erfinv(), x.lgamma().abs() + 1

    actual = ingle.compile(as_module(compute), (x, y))(x, y)
    expected = [result.to(dtype) for result in compute(x.double(), y.double())]
    least = torch.finfo(dtype).tiny
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=least, equal_nan=True)


def test_special_functions_overflow_to_infinity():
    x = torch.tensor([1e308, 3e305, 2.0**52, 2.0**53, torch.inf], dtype=torch.float64)
    assert_matches_eager(lambda x: (x.lgamma(), x.i0()), torch.cat([x, -x]))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64])
def test_powers_of_integers_wrap(dtype):
    base, exponent = torch.cartesian_prod(torch.arange(-5, 6), torch.arange(-3, 128)).T.to(dtype)
    model = ingle.compile(as_module(torch.pow), (base, exponent))
    assert torch.equal(model(base, exponent), base**exponent)
