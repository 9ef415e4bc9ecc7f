"""Weights and saved state carry checksums, so damage is an error wherever it is read."""

import json
import os
import pickle

import numpy as np
import pytest
import torch
from conftest import assert_close, compile_text, refusal, try_tool
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

import ingle

WEIGHTS, BLOCK = "weights.safetensors", 64 << 10
IDS = torch.tensor([0, 3, 4095])


def read_header(path):
    """The header, and where the data starts."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:start]), start


def write_header(path, header):
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    path.write_bytes(
        len(text).to_bytes(8, "little") + text + path.read_bytes()[read_header(path)[1] :]
    )


def flip_bit(path, place):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, place)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), place)


def damage(path, fragment, offset=0):
    """Flips a bit of the first tensor with this in its name. A negative offset is from its end."""
    header, start = read_header(path)
    name = next(name for name in header if fragment in name)
    flip_bit(path, start + header[name]["data_offsets"][offset < 0] + offset)
    return f"is damaged: tensor '{name}' does not match its checksum"


class Lookup(nn.Module):
    """Rows of 1,200 bytes, so that some lie in two blocks."""

    def __init__(self):
        super().__init__()
        self.table, self.fc = nn.Embedding(4096, 300), nn.Linear(300, 200)
        self.total, self.count = nn.Buffer(torch.randn(3, 200)), nn.Buffer(torch.zeros(2))
        self.gain = nn.Buffer(torch.randn(200, 1), persistent=False)

    def forward(self, ids):
        y = nn.functional.linear(self.table(ids), self.fc.weight * self.gain, self.fc.bias)
        self.total += y
        self.count += 1
        return y


@pytest.fixture(scope="module")
def compiled():
    module = Lookup().eval()
    return module, ingle.compile(module, (IDS,), weights=module.state_dict())


@pytest.fixture
def folder(compiled, tmp_path):
    compiled[1].save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3}, {"memory_budget": "1M"}])
@pytest.mark.parametrize("offset", [0, BLOCK, -1])
def test_a_damaged_weight(folder, options, offset):
    expected = damage(folder / WEIGHTS, "fc.weight", offset)
    model = ingle.load(folder, **options)
    for each in model, model, model.fork():
        assert f"{folder / WEIGHTS}: {expected}" in refusal(each, IDS)


@pytest.mark.parametrize("budget", [None, "1M"])
def test_a_lookup_checks_the_blocks_of_its_rows_and_no_others(compiled, folder, budget):
    expected = damage(folder / WEIGHTS, "table", 10 * BLOCK)
    model = ingle.load(folder, memory_budget=budget)
    first, last = 10 * BLOCK // 1200, 11 * BLOCK // 1200
    sound = torch.tensor([first - 1, last + 1, 4095])
    assert torch.equal(model(sound), compiled[1].fork()(sound))
    for row in first, first + 9, last:
        assert expected in refusal(model, torch.tensor([0, row, 1]))
    assert "out of range" in refusal(model, torch.tensor([0, 4096, 1]))


def test_damage_is_not_passed_on(folder, tmp_path):
    """A copy reads every block, even those that no call has needed."""
    expected = damage(folder / WEIGHTS, "table", 40 * BLOCK)
    model = ingle.load(folder)
    model(IDS)
    assert expected in refusal(model.save, tmp_path / "copy")
    assert os.listdir(tmp_path / "copy") == []
    assert expected in refusal(pickle.dumps, model)


def test_a_copy_is_the_same_file(folder, tmp_path):
    ingle.load(folder).save(tmp_path / "copy")
    assert (tmp_path / "copy" / WEIGHTS).read_bytes() == (folder / WEIGHTS).read_bytes()


def test_a_damaged_first_value(folder):
    assert damage(folder / WEIGHTS, "total") in refusal(ingle.load, folder)


def test_a_damaged_first_value_from_a_checkpoint(compiled, folder):
    weights = compiled[0].state_dict() | {"count": torch.ones(2)}
    ingle.load(folder, weights=weights).save(folder)
    assert damage(folder / WEIGHTS, "__state__.count") in refusal(ingle.load, folder)


def test_a_damaged_constant(compiled, folder):
    expected = damage(folder / WEIGHTS, "gain")
    assert expected in refusal(ingle.load, folder, weights=compiled[0].state_dict())


def test_a_damaged_pickle(compiled, folder):
    content = bytearray(pickle.dumps(compiled[1]))
    header, start = read_header(folder / WEIGHTS)
    name = next(name for name in header if "fc.weight" in name)
    weights = content.index((folder / WEIGHTS).read_bytes()[:start])
    content[weights + start + header[name]["data_offsets"][0]] ^= 1
    assert "does not match its checksum" in refusal(lambda: pickle.loads(content)(IDS))


def test_damage_to_data_that_came_with_the_ir(tmp_path):
    text = """
    module attributes {ingle.weight_data = {w = dense<[1.0, 2.0]> : tensor<2xf32>}} {
      func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
        %w = lazy.get %source[0] "w" : memref<2xf32>
        lazy.set %sink[0], %w : memref<2xf32>
        lazy.release %source[0], %w : memref<2xf32>
        return
      }
    }"""
    assert compile_text(text, tmp_path)().tolist() == [1, 2]
    expected = damage(tmp_path / WEIGHTS, "w")
    process = try_tool("ingle-run", tmp_path, f"--output={tmp_path}/y.npy")
    assert process.returncode == 1 and expected in process.stderr
    assert not (tmp_path / "y.npy").exists()


def test_damage_on_the_way_to_a_gpu(on_gpu, tmp_path):
    x = torch.randn(1, 200)
    ingle.compile(nn.Linear(200, 200).eval(), (x,)).save(tmp_path)
    expected = damage(tmp_path / WEIGHTS, "weight", -1)
    for budget in None, "1M":
        model = ingle.load(tmp_path, memory_budget=budget)
        assert expected in refusal(model, x) and expected in refusal(model, x)


def test_every_byte_of_the_header_counts(folder):
    path = folder / WEIGHTS
    for place in range(read_header(path)[1]):
        flip_bit(path, place)
        assert refusal(ingle.load, folder).startswith(f"{path}: "), place
        flip_bit(path, place)


def test_tensors_that_changed_places(tmp_path):
    x = torch.randn(1, 16)
    ingle.compile(nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 16)).eval(), (x,)).save(tmp_path)
    header, _ = read_header(tmp_path / WEIGHTS)
    first, second = (name for name in header if "weight" in name)
    write_header(tmp_path / WEIGHTS, header | {first: header[second], second: header[first]})
    assert "does not match its checksum" in refusal(ingle.load(tmp_path), x)


def test_weights_with_no_checksums_still_open(compiled, folder):
    header, _ = read_header(folder / WEIGHTS)
    for key in "block_size", "checksums", "header_checksum":
        del header["__metadata__"][f"ingle.{key}"]
    write_header(folder / WEIGHTS, header)
    ingle.load(folder).save(folder)
    for budget in None, "1M":
        assert torch.equal(ingle.load(folder, memory_budget=budget)(IDS), compiled[1].fork()(IDS))


def test_damaged_state_as_a_checkpoint(tmp_path):
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.randn(3))

        def forward(self, ids):
            return self.total.add_(ids).clone()

    model, path = ingle.compile(Total().eval(), (IDS,)), tmp_path / "state.safetensors"
    model.save(tmp_path)
    model(IDS)
    model.save_state(path)
    assert torch.equal(ingle.load(tmp_path, path)(IDS), model(IDS))
    assert damage(path, "total") in refusal(ingle.load, tmp_path, path)


def test_damaged_state_changes_nothing(compiled, tmp_path):
    model, path = compiled[1].fork(), tmp_path / "state.safetensors"
    model.save_state(path)
    model(IDS)
    before = dict(model.state)
    for place in *range(read_header(path)[1] + 1), path.stat().st_size - 1:
        flip_bit(path, place)
        assert refusal(model.load_state, path).startswith(f"{path}: "), place
        flip_bit(path, place)
    assert_close(dict(model.state), before, tolerance=0)
    model.load_state(path)
    assert model.state["count"].tolist() == [0, 0]


def test_state_that_another_program_wrote_again(compiled, tmp_path):
    model, path, other = compiled[1].fork(), tmp_path / "state", tmp_path / "other"
    model.save_state(path)
    with safe_open(path, "pt") as file:
        metadata = file.metadata() | {"user": "a note"}
    save_file(load_file(path), other, metadata)
    model.load_state(other)

    edited = load_file(path) | {"count": torch.ones(2)}
    save_file(edited, other, metadata)
    assert "write it without its old metadata" in refusal(model.load_state, other)
    save_file(edited, other)
    model.load_state(other)
    assert model.state["count"].tolist() == [1, 1]


def test_the_checksum_is_xxh3(tmp_path):
    """Stored files depend on it. `printf IngleEnd | xxhsum -H3` ends in these digits."""
    ingle.compile(nn.ReLU().eval(), (np.ones(1, np.float32),)).save(tmp_path)
    assert read_header(tmp_path / WEIGHTS)[0]["__metadata__"]["ingle.checksums"] == "44ba7639"


@pytest.mark.parametrize("shift", [0, 4])
def test_tensors_that_overlap(compiled, folder, tmp_path, shift):
    """The sizes still add up to that of the file."""
    checkpoint, state = tmp_path / "checkpoint.safetensors", tmp_path / "state.safetensors"
    model = ingle.load(folder)
    save_file(compiled[0].state_dict(), checkpoint)
    save_file(dict(model.state), state)
    for path in checkpoint, state:
        header, _ = read_header(path)
        start = header["total"]["data_offsets"][0] + shift
        header["count"]["data_offsets"] = [start, start + 8]
        write_header(path, header)
    for message in (
        refusal(model.load_state, state),
        refusal(ingle.load, folder, weights=checkpoint),
    ):
        assert "'count'" in message and "'total'" in message and "overlap" in message
