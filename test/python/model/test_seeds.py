"""The generator of random numbers: its stream, and what seeds, forks and saves do to it."""

import copy
import ctypes
import os
import pickle

import numpy as np
import pytest
import torch
from conftest import BUILD, compile_text, refusal, run_tool

import ingle

# A weight is all that the draw reads, so it must be kept from `prepare`.
TEXT = """
func.func @forward(%x: !torch.vtensor<[?,3],si64>) -> !torch.vtensor {
  %none = torch.constant.none
  %high = torch.constant.int 4611686018427387904
  %0 = torch.aten.random.to %x, %high, %none
      : !torch.vtensor<[?,3],si64>, !torch.int, !torch.none -> !torch.vtensor
  return %0 : !torch.vtensor
}
func.func @noise() -> !torch.vtensor {
  %none = torch.constant.none
  %one = torch.constant.float 1.0
  %w = torch.vtensor.literal(dense<[1.0, 2.0]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %0 = torch.aten.normal.Tensor_float %w, %one, %none
      : !torch.vtensor<[2],f32>, !torch.float, !torch.none -> !torch.vtensor
  return %0 : !torch.vtensor
}
"""
X = np.zeros((2, 3), np.int64)


def threefry(key, counter):
    """Threefry-2x32-20, on uint64s whose low half is the first word."""
    keys = np.array([key], np.uint64).view(np.uint32)[:, None]
    keys = [*keys, keys[0] ^ keys[1] ^ 0x1BD11BDA]
    a, b = np.array(counter, np.uint64).reshape(-1, 1).view(np.uint32).T + np.array(keys[:2])
    for group in range(1, 6):
        for bits in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = a + b
            b = (b << bits | b >> 32 - bits) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return np.stack([a, b], 1).view(np.uint64).ravel()


def expect(seed, draws, rows=2):
    return (threefry(threefry(seed, draws)[0], range(3 * rows)) % 2**62).tolist()


def draw(model, x=X):
    return model(x).ravel().tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds") / "model"
    compile_text(TEXT, folder)
    return folder


def test_the_reference_gives_the_published_answers():
    assert threefry(0, 0) == 0x99BA4EFE_6B200159
    assert threefry(0x03707344_13198A2E, 0x85A308D3_243F6A88) == 0x483DF7A0_C4923A9C


def assert_follows_the_reference(model):
    model.seed(-7)
    for draws, rows in enumerate([1, 0, 40_001]):
        assert draw(model, np.zeros((rows, 3), np.int64)) == expect(2**64 - 7, draws, rows)
    assert model.state["ingle.generator"].tolist() == [-7, 3]


@pytest.mark.parametrize("threads", [1, 3])
def test_the_stream_is_the_same_for_any_threads(folder, threads):
    assert_follows_the_reference(ingle.load(folder, threads=threads))


def test_the_stream_is_the_same_on_a_gpu(on_gpu, tmp_path):
    assert_follows_the_reference(compile_text(TEXT, tmp_path / "model", "--target=cuda:sm_80"))


def list_copies(model):
    return [model.fork(), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]


def test_no_copy_of_a_model_without_a_seed_repeats_another(folder):
    model, unseeded = ingle.load(folder), ingle.load(folder)
    unseeded.seed(1)
    unseeded.seed(None)
    models = [model, ingle.load(folder), *list_copies(model), unseeded, *list_copies(unseeded)]
    assert len({draw(each)[0] for each in models}) == len(models)
    assert model.noise().tolist() != model.noise().tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_nor_does_a_forked_process(folder):
    model = ingle.load(folder, threads=1)
    draw(model)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, model(X).tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        theirs = pipe.read()
    os.waitpid(child, 0)
    assert len(theirs) == X.nbytes and theirs != model(X).tobytes()


def test_copies_of_a_seeded_model_continue_its_numbers(folder):
    model = ingle.load(folder)
    model.seed(5)
    assert draw(model) == expect(5, 0)
    model.reset()
    for each in [*list_copies(model), model.fork().fork(), model]:
        assert draw(each) == expect(5, 1)


def test_saved_state_repeats(folder, tmp_path):
    model, other = ingle.load(folder), ingle.load(folder)
    model.save_state(tmp_path / "state")
    other.load_state(tmp_path / "state")
    assert draw(other.fork()) == draw(other) == draw(model)


def test_other_weights_need_no_generator(tmp_path):
    text = TEXT.replace("dense<[1.0, 2.0]>", "dense_resource<w>")
    run_tool("ingle-compile", "-", "-o", tmp_path, text=text)
    asked = []
    ingle.load(tmp_path, lambda name: asked.append(name) or torch.ones(2))
    assert asked == ["w"]


@pytest.mark.parametrize("seed", [1.0, "1", 2**64, -(2**63) - 1])
def test_a_bad_seed(folder, seed):
    assert "give an integer of at most 64 bits" in refusal(ingle.load(folder).seed, seed)


def test_seeding_from_c_and_the_command_line(folder, tmp_path):
    runtime = ctypes.CDLL(BUILD / "lib/libingle-runtime.so")
    program, instance = ctypes.c_void_p(), ctypes.c_void_p()
    assert not runtime.ingleProgramLoad(bytes(folder), ctypes.byref(program))
    assert not runtime.ingleInstanceCreate(program, 1, ctypes.byref(instance))
    assert not runtime.ingleInstanceSeed(instance, ctypes.c_uint64(2**63 + 1))
    assert not runtime.ingleInstanceSaveState(instance, bytes(tmp_path / "state"))
    runtime.ingleInstanceFree(instance)
    runtime.ingleProgramFree(program)
    model = ingle.load(folder)
    model.load_state(tmp_path / "state")
    assert draw(model) == expect(2**63 + 1, 0)

    np.save(file := tmp_path / "x.npy", X)
    run_tool("ingle-run", folder, "--seed=9", f"--input={file}", f"--output={tmp_path}/y.npy")
    assert np.load(tmp_path / "y.npy").ravel().tolist() == expect(9, 0)


def test_torch_compile_follows_manual_seed():
    fast = torch.compile(lambda x: x + torch.rand_like(x), backend="ingle")

    def draw_twice(seed):
        torch.manual_seed(seed)
        return [fast(torch.zeros(4)).tolist() for _ in range(2)]

    first, second = draw_twice(1)
    assert first != second and draw_twice(1) == [first, second] and first not in draw_twice(2)
