"""Under `torch.compile`, a write to a weight takes effect, however it is made."""

import ctypes
import mmap
import os
import threading

import numpy as np
import pytest
import torch
from conftest import assert_close
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import ingle
from ingle._frontend.export.flat_call import FlatCall
from ingle._model import _runtime

# Too large to be hashed by each call, and the writes go to the last element.
WIDTH = 128
BYTES = 4 * WIDTH * WIDTH
X = torch.ones(2, WIDTH)


@pytest.fixture(scope="module")
def fast():
    """All the tests share one graph."""
    torch.compiler.reset()
    return torch.compile(lambda layer: layer(X), backend="ingle")


@pytest.fixture
def layer():
    with torch.no_grad():
        yield nn.Linear(WIDTH, WIDTH)


def check_writes(fast, layer, write):
    for _ in range(2):
        before = layer(X)
        assert_close([fast(layer), fast(layer), fast(layer)], [before] * 3)
        write()
        assert not torch.equal(layer(X), before)
        assert_close(fast(layer), layer(X))


def bump(array):
    array[-1, -1] += 1


VIEWS = {
    "data": lambda weight: weight.data,
    "numpy": lambda weight: weight.detach().numpy(),
    "dlpack": lambda weight: np.from_dlpack(weight.detach()),
    "dlpack of torch": lambda weight: torch.from_dlpack(torch.utils.dlpack.to_dlpack(weight)),
    "storage": lambda weight: torch.empty(0).set_(weight.untyped_storage()).view(WIDTH, WIDTH),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_made_after_a_call_or_before(fast, layer, view):
    check_writes(fast, layer, lambda: bump(view(layer.weight)))
    kept = view(layer.weight)
    check_writes(fast, layer, lambda: bump(kept))
    other = nn.Linear(WIDTH, WIDTH)
    kept = view(other.weight)
    check_writes(fast, other, lambda: bump(kept))


def test_a_view_that_is_dropped_after_its_write(fast, layer):
    views = [layer.weight.detach().numpy()]
    fast(layer), fast(layer)
    bump(views.pop())
    assert_close(fast(layer), layer(X))


def test_memory_of_numpys(fast, layer):
    array = layer.weight.detach().numpy().copy()
    layer.weight.data = torch.from_numpy(array)
    check_writes(fast, layer, lambda: bump(array))


def test_a_flat_vector_of_parameters(fast, layer):
    vector = parameters_to_vector(layer.parameters())
    vector_to_parameters(vector, layer.parameters())
    check_writes(fast, layer, lambda: vector[WIDTH * WIDTH - 1].add_(1))
    check_writes(
        fast,
        layer,
        lambda: vector_to_parameters(vector.mul(2).add_(layer.bias[0]), layer.parameters()),
    )


def test_an_address_that_was_kept(fast, layer):
    elements = (ctypes.c_float * WIDTH**2).from_address(layer.weight.data_ptr())
    array = np.ctypeslib.as_array(elements)
    check_writes(fast, layer, lambda: np.multiply(array, 2, out=array))


def test_a_storage_that_is_freed_and_filled_again(fast, layer):
    def offload():
        copy, storage = layer.weight.clone(), layer.weight.untyped_storage()
        assert storage.resize_(0).nbytes() == 0
        storage.resize_(BYTES)
        bump(copy)
        layer.weight.data.copy_(copy)

    check_writes(fast, layer, offload)


def test_a_mapped_file(fast, layer, tmp_path):
    (path := tmp_path / "weight").write_bytes(layer.weight.detach().numpy().tobytes())
    layer.weight.data = torch.from_file(str(path), True, WIDTH * WIDTH).view(WIDTH, WIDTH)
    with path.open("r+b") as file:
        array = np.frombuffer(mmap.mmap(file.fileno(), 0), np.float32).reshape(WIDTH, WIDTH)
    check_writes(fast, layer, lambda: bump(array))

    save_file(layer.state_dict(), tmp_path / "checkpoint")
    layer.load_state_dict(load_file(tmp_path / "checkpoint"), assign=True)
    check_writes(fast, layer, lambda: bump(layer.weight.data))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_another_process(fast, layer):
    def write_in_a_child():
        if not (child := os.fork()):
            bump(layer.weight.data)
            os._exit(0)
        os.waitpid(child, 0)

    fast(layer), fast(layer)
    layer.share_memory()
    check_writes(fast, layer, write_in_a_child)


def test_graphs_that_share_a_weight(fast, layer):
    other = torch.compile(lambda layer: layer(X) + 1, backend="ingle")
    check_writes(
        lambda layer: (other(layer), fast(layer))[1], layer, lambda: bump(layer.weight.data)
    )


@pytest.fixture
def count_hashed(monkeypatch):
    """The bytes that a call hashes, once it has settled."""
    sizes, digest = [], _runtime.digest

    def record(spans, threads):
        sizes.extend(size for _, size in spans)
        return digest(spans, threads)

    def count(function, *args):
        function(*args), function(*args), sizes.clear()
        function(*args)
        return sum(sizes)

    monkeypatch.setattr(_runtime, "digest", record)
    return count


def test_ordinary_weights_are_not_read(fast, layer, count_hashed):
    assert count_hashed(fast, layer) < BYTES / 2
    state = layer.state_dict()
    bump(state["weight"])
    assert count_hashed(fast, layer) < BYTES / 2
    view = layer.weight.detach().numpy()
    assert count_hashed(fast, layer) > BYTES
    del view, state
    assert count_hashed(fast, layer) < BYTES / 2


def test_a_mapped_table_is_only_looked_up(layer, count_hashed):
    array, rows = np.zeros((WIDTH, WIDTH), np.float32), torch.tensor([WIDTH - 1])
    table = nn.Embedding.from_pretrained(torch.from_numpy(array))
    lookup = torch.compile(table, backend="ingle")
    assert count_hashed(lookup, rows) == 0
    bump(array)
    assert_close(lookup(rows), table(rows))


def test_a_large_digest_sees_each_block_on_any_threads():
    array = np.zeros(25 << 20, np.uint8)
    spans, digests = [(array.ctypes.data, array.size)], set()
    for place in 0, 1 << 20, 2 << 20, -1:
        array[:] = 0
        array[place] = 1
        digests |= {*_runtime.digest(spans, 1), *_runtime.digest(spans, 3)}
    assert len(digests) == 4


def test_an_export_makes_no_other_thread_edit_its_notes(layer, monkeypatch):
    """Dynamo's wrappers would, and two of them at once end in a KeyError."""
    seen, run = [], FlatCall.run

    @torch.compiler.disable
    def look():
        seen.append("look" in str(torch.fx.traceback.current_meta.get("custom")))

    def run_beside_a_thread(*args):
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        return run(*args)

    monkeypatch.setattr(FlatCall, "run", run_beside_a_thread)
    ingle.to_mlir(layer.eval(), (X,))
    assert seen == [False]


def test_first_calls_from_several_threads(layer):
    """Dynamo traces in some threads while Ingle does in others."""
    inputs, results = [torch.randn(rows, WIDTH) for rows in range(1, 5)], {}
    compiled = torch.compile(lambda x: layer(x).relu(), backend="ingle")

    def serve(first):
        with torch.no_grad():
            results[first] = [compiled(x) for x in inputs[first:] + inputs[:first]]

    threads = [threading.Thread(target=serve, args=(first,)) for first in range(4)]
    for thread in threads:
        thread.start()
    model = ingle.compile(layer.eval(), (X,))
    for thread in threads:
        thread.join()
    assert_close(model(X), layer(X))
    for first in range(4):
        assert_close(results[first], [layer(x).relu() for x in inputs[first:] + inputs[:first]])
