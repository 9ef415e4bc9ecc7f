"""`ingle.load` and ingle-run, on the hand-written library of test/unit/Runtime."""

import io
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import BIN, as_module
from hand_written import read_library, save_model
from numpy.testing import assert_array_equal

import ingle

X = np.arange(6, dtype=np.float32).reshape(2, 3)
SCALE = np.array([2, 20, 200], np.float32)
Y = X * SCALE + 1
ECHO_INPUTS = [
    np.array([0, 1, 2, 255], np.uint8).view(bool),
    (X.view(np.int32) >> 16).astype(np.int16),  # It comes back as bfloat16.
    np.arange(4.0).reshape(2, 1, 2),
    np.zeros((2, 0), np.float32),
]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "a mödel"
    folder.mkdir()
    return save_model(folder, read_library("Model"), {"doubled": SCALE, "copied": np.ones_like(X)})


@pytest.fixture
def model(folder):
    return ingle.load(folder, threads=2)


def as_field():
    records = np.zeros((2, 3), [("flag", "u1"), ("value", "f4")])
    records["value"] = X
    return records["value"]


@pytest.mark.parametrize(
    "x",
    [
        X,
        np.asfortranarray(X),
        X[::-1, ::-1].copy()[::-1, ::-1],
        X.astype(">f4"),
        np.frombuffer(X.tobytes(), np.float32).reshape(2, 3),
        np.frombuffer(b"?" + X.tobytes(), np.float32, offset=1).reshape(2, 3),
        np.broadcast_to(X[1], (2, 3)),
        as_field(),
    ],
)
def test_numpy_in_numpy_out(model, x):
    y = model(x)
    assert type(y) is np.ndarray
    assert y.flags.writeable
    assert_array_equal(y, x * SCALE + 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        torch.nn.Parameter,
        lambda x: x.requires_grad_() * 2,
        lambda x: x.T.contiguous().T,
        lambda x: x[1].expand(2, 3),
        lambda x: torch.complex(x, x).conj().imag,  # Negated by a flag, not in memory.
    ],
)
def test_torch_in_torch_out(model, make):
    x = make(torch.tensor(X))
    y = model.forward(x)
    assert type(y) is torch.Tensor
    assert torch.equal(y, x * torch.tensor(SCALE) + 1)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.float32, torch.int64])
def test_inputs_with_any_strides_are_read_and_written(dtype):
    def swap(x, y):
        old = x.clone()
        x.copy_(y)
        return old

    axes = dict.fromkeys(range(3), torch.export.Dim.DYNAMIC)
    examples = tuple(torch.zeros(3, 4, 5, dtype=dtype) for _ in "xy")
    model = ingle.compile(as_module(swap), examples, dynamic_shapes=((axes, axes),), threads=2)
    rng = np.random.default_rng(0)

    def draw(shape):
        order, steps = rng.permutation(3), rng.choice([1, 1, -1, 2], 3)
        stored = rng.integers(-9, 9, np.take(shape, order) * abs(steps))
        stored = torch.tensor(stored).to(dtype).numpy()
        return stored[tuple(slice(None, None, step) for step in steps)].transpose(order.argsort())

    for shape in [(2, 3, 4), (3, 700, 70), (2, 33, 17), (40000, 2, 2), (2, 2, 70001)] * 4:
        x, y = draw(shape), draw(shape)
        expected = x.copy()
        assert_array_equal(model(x, y), expected)
        assert_array_equal(x, y)


def test_dtypes(model):
    flags, halves, doubles, empty = model.echo(*ECHO_INPUTS)
    assert flags.view(np.uint8).tolist() == [0, 1, 1, 1]
    assert_array_equal(halves, X, strict=True)
    assert_array_equal(doubles, ECHO_INPUTS[2], strict=True)
    assert empty.shape == (2, 0)
    results = model.echo(*ECHO_INPUTS[:3], torch.zeros(2, 0))
    assert [r.dtype for r in results] == [torch.bool, torch.bfloat16, torch.float64, torch.float32]
    assert results[1].tolist() == X.tolist()


def test_results_outlast_later_calls_and_the_model(folder):
    model = ingle.load(folder)
    first = model(X)
    model(X + 1)
    del model
    assert_array_equal(first, Y)


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(model, [X + i for i in range(200)]))
    assert_array_equal(results, [(X + i) * SCALE + 1 for i in range(200)])


def fake_tensor():
    with torch._subclasses.FakeTensorMode():
        return torch.zeros(2, 3)


@pytest.mark.parametrize(
    ("make", "came"),
    [
        (lambda: X.astype(np.float64), r"is float64\[2, 3\], but .* for float32\[2, 3\]"),
        (lambda: X.T, r"is float32\[3, 2\]"),
        (lambda: np.float32(1), r"is float32\[\]"),
        (lambda: X.astype(object), "is an array of object"),
        (lambda: np.ma.masked_less(X, 1), "is a masked array"),
        (X.tolist, "is a list"),
        (lambda: torch.zeros(2, 3, dtype=torch.bfloat16), r"is bfloat16\[2, 3\]"),
        (lambda: torch.zeros(2, 3, dtype=torch.float8_e5m2), "is "),
        (lambda: torch.zeros(2, 3, dtype=torch.complex64).conj(), r"is complex64\[2, 3\]"),
        (lambda: torch.zeros(2, 3, device="meta"), "is on the meta device"),
        (lambda: torch.zeros(2, 3).to_sparse(), "is a sparse"),
        (fake_tensor, "is a FakeTensor"),
    ],
)
def test_a_wrong_input_is_named(model, make, came):
    with pytest.raises(ingle.Error, match=rf"forward: input 0 \('x'\) {came}"):
        model(make())


def test_a_tensor_under_vmap_is_refused(model):
    with pytest.raises(ingle.Error, match="is a tensor whose data cannot be read"):
        torch.vmap(model)(torch.zeros(4, 2, 3))


def test_other_errors(model, folder):
    with pytest.raises(ingle.Error, match="forward: expected 1 input"):
        model(X, X)
    with pytest.raises(ingle.Error, match="index -7 is not below 3, in module"):
        model.misbehave(np.int64(0))
    with pytest.raises(AttributeError, match="no method 'decode'"):
        model.decode(X)
    with pytest.raises(ingle.Error, match=r"\\xff/model\.so: cannot open"):
        ingle.load(folder / os.fsdecode(b"\xff"))
    for threads in (0, -1, 1.5, "2", 2**40):
        with pytest.raises(ingle.Error, match="give an integer from 1 to 1024"):
            ingle.load(folder, threads=threads)


def test_save_needs_no_source_folder(model, folder, tmp_path):
    model.save(folder)
    shutil.rmtree(folder)
    model.save(str(tmp_path / "new" / "copy"))
    assert_array_equal(ingle.load(tmp_path / "new" / "copy")(X), Y)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def run(folder, *arguments, status=0, **options):
    command = [BIN / "ingle-run", *arguments, folder]
    process = subprocess.run(command, capture_output=True, cwd=folder.parent, **options)
    assert process.returncode == status, process.stderr
    return process.stderr.decode() if status else process.stdout


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("x", [X, np.asfortranarray(X.astype(">f4"))])
def test_run_reads_every_npy(folder, x, version):
    output = run(folder, "--input=/dev/stdin", "--output=/dev/stdout", input=npy(x, version))
    assert_array_equal(np.load(io.BytesIO(output)), Y, strict=True)


def test_run_takes_several_files(folder, tmp_path):
    arguments = ["--method=echo", "--threads=1"]
    for i, array in enumerate(ECHO_INPUTS):
        np.save(tmp_path / f"x, {i}.npy", np.asfortranarray(array))
        arguments += ["--input", f"x, {i}.npy", "--output", f"y{i}.npy"]
    run(folder, *arguments)
    for i, expected in enumerate([np.arange(4) > 0, X, *ECHO_INPUTS[2:]]):
        assert_array_equal(np.load(tmp_path / f"y{i}.npy"), expected, strict=True)


BAD_FILES = {
    "not a .npy file": b"1,2,3\n",
    "truncated": npy(X)[:-1],
    "more bytes than its header describes": npy(X) * 2,
    "version 4": npy(X).replace(b"NUMPY\1", b"NUMPY\4"),
    "longer than the limit": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "unknown key 'shope'": npy(X).replace(b"shape", b"shope"),
    "it needs descr": npy(X).replace(b"'descr': '<f4',", b" " * 15),
    "expected False": npy(X).replace(b"False", b"Maybe"),
    "expected an extent": npy(X).replace(b"(2, 3)", b"(2, ?)"),
    "is negative": npy(X).replace(b"(2, 3)", b"(2,-3)"),
    "holds records": npy(np.zeros(1, "f4,f4")),
    "no type of number": npy(np.array(["a"])),
    "input 0 ('x') is float64[2, 3]": npy(X.astype(np.float64)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_run_names_a_bad_file(folder, tmp_path, cause):
    (tmp_path / "x.npy").write_bytes(BAD_FILES[cause])
    error = run(folder, "--input=x.npy", "--output=y.npy", status=1)
    assert error.startswith("ingle-run: error: x.npy: ")
    assert cause in error
    assert not (tmp_path / "y.npy").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "forward: expected 1 input (x: float32[2, 3]), but got 0"),
        ("--input=none.npy", "none.npy: cannot open: No such file"),
        ("--input=.", ".: cannot read: Is a directory"),
        ("--input=x.npy --output=none/y.npy", "none/y.npy: cannot write"),
        ("--input=x.npy --output=/dev/full", "/dev/full: cannot write: No space"),
        ("--output=a --output=b", "expected 1 of --output, but got 2"),
        ("--method=survey --output=a --output=./a", "./a: given for two outputs"),
        ("--method=other", "no method 'other'; it has 'forward', 'echo'"),
        ("--threads=0", "--threads"),
        ("--describe --benchmark", "excludes"),
    ],
)
def test_run_refuses_a_bad_command(folder, tmp_path, arguments, cause):
    np.save(tmp_path / "x.npy", X)
    assert cause in run(folder, *arguments.split(), status=1)


def test_run_benchmarks(folder):
    assert run(folder, "--benchmark", "--threads=1").startswith(b"forward: median ")


def test_run_describes_a_library_with_no_weights(folder):
    (folder / "weights.safetensors").unlink()
    assert run(folder, "--describe").decode().splitlines()[:6] == [
        "target: x86-64",
        "method forward",
        "  input 0: x float32[2, 3]",
        "  output 0: y float32[2, 3]",
        "  weights: 2, of 36 bytes",
        "  workspace: 24 bytes",
    ]
