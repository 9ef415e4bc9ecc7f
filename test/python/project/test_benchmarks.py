"""The parts of benchmarks/ that decide what is reported. No test depends on a time."""

import json
import math
import sys

import bandwidth
import cache
import latency
import peers
import pytest
import timing
import torch


@pytest.fixture(autouse=True)
def quick_and_private(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "FOLDER", tmp_path / "cache")
    for name in ("PAUSE_SECONDS", "WARM_UP_SECONDS", "TURN_SECONDS"):
        monkeypatch.setattr(timing, name, 0)


def make_linear(batch):
    return torch.nn.Linear(8, 8).eval(), (torch.randn(batch, 8),)


def test_a_file_is_made_once_for_a_key():
    first = cache.cached("file", 1, lambda path: path.write_text("first"))
    assert cache.cached("file", 1, lambda path: path.write_text("again")) == first
    assert cache.cached("file", 2, lambda path: path.write_text("second")).read_text() == "second"
    assert first.read_text() == "first"


def test_half_a_file_is_not_kept():
    def write(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached("file", 1, write)
    assert not list(cache.FOLDER.iterdir())


def test_the_key_follows_weights_and_shapes():
    def key(seed, batch):
        torch.manual_seed(seed)
        return peers.Workload("linear", *make_linear(batch), threads=1).key

    assert key(0, 1) == key(0, 1)
    assert key(1, 1) != key(0, 1) != key(0, 2)


def test_turns_rotate():
    clock = iter(range(9))
    assert timing.take_turns([lambda: next(clock)] * 3, 3) == [[0, 5, 7], [1, 3, 8], [2, 4, 6]]


def test_a_missing_or_wrong_peer_is_named(monkeypatch, capsys, tmp_path):
    wrong = peers.Peer("Wrong", "torch", lambda work: [lambda: torch.full((1, 8), torch.nan)])
    monkeypatch.setitem(peers.PEERS, "wrong", wrong)
    monkeypatch.setitem(sys.modules, "openvino", None)
    monkeypatch.setitem(latency.MODELS, "linear", make_linear)
    path, threads = tmp_path / "results.json", torch.get_num_threads()
    options = f"--models linear --peers eager openvino wrong --rounds 1 --threads {threads}"
    monkeypatch.setattr(sys, "argv", ["latency.py", *options.split(), f"--json={path}"])
    latency.main()
    output = capsys.readouterr().out
    assert "OpenVINO failed on `linear`. ModuleNotFoundError" in output
    assert "Wrong failed on `linear`. ValueError: Wrong has a relative error of nan" in output
    assert list(json.loads(path.read_text())["results"][0]["seconds"]) == ["Ingle", "Eager"]


def test_a_route_is_not_among_the_best_peers(capsys):
    route = peers.ROUTES["from-onnx"].title
    seconds = {"Ingle": 1, "One": 4, "Other": 3, route: 2}
    latency.print_times([latency.Result("a", 1, 1, seconds)], list(seconds)[1:])
    assert "| Least |  | 4.00 | 3.00 | 2.00 | 3.00 |" in capsys.readouterr().out


def test_a_mean_says_when_it_leaves_models_out(capsys):
    results = [
        latency.Result("a", 1, 1, {"Ingle": 1, "Peer": 2}),
        latency.Result("b", 1, 1, {"Ingle": 1, "Peer": 8}),
        latency.Result("c", 1, 1, {"Ingle": 1}, failures={"Peer": "No"}),
    ]
    latency.print_times(results, ["Peer"])
    output = capsys.readouterr().out
    assert "| Geometric mean |  | 4.00, of 2 models |\n| Least |  | 2.00, of 2 models |" in output


def test_the_best_peer_is_chosen_for_each_model(capsys):
    results = [
        latency.Result("a", 1, 1, {"Ingle": 1, "One": 2, "Two": 3}),
        latency.Result("b", 1, 1, {"Ingle": 1, "One": 9, "Two": 8}),
        latency.Result("c", 1, 1, {"Ingle": 1, "Two": 4}, failures={"One": "No"}),
    ]
    latency.print_times(results, ["One", "Two"])
    lines = capsys.readouterr().out.splitlines()
    best = [line.split("|")[-2].strip() for line in lines[2:7]]
    assert best == ["2.00", "8.00", "4.00", "4.00", "2.00"]


def test_the_search_for_cliffs_times_or_names_each_entry(monkeypatch, capsys, tmp_path):
    import cliffs

    monkeypatch.setattr(cliffs, "ELEMENTS", {"small": 300, "large": 5000})
    path, threads = tmp_path / "rows.json", torch.get_num_threads()
    options = f"gather view_as linalg.qr item --dtypes float32 --rounds 1 --threads {threads}"
    monkeypatch.setattr(sys, "argv", ["cliffs.py", *options.split(), f"--json={path}"])
    cliffs.main()
    output, rows = capsys.readouterr().out, json.loads(path.read_text())
    assert "Refused: linalg.qr in float32" in output and "No sample grows: item" in output
    gathers = [(row["size"], row["layout"]) for row in rows if row["entry"] == "gather"]
    assert gathers == [(size, layout) for size in cliffs.ELEMENTS for layout in cliffs.LAYOUTS]
    assert all(row["agrees"] and row["ingle_seconds"] > 0 < row["eager_seconds"] for row in rows)
    for row in rows:
        sizes = [math.prod(map(int, shape.split("x"))) for shape in row["shapes"].split(", ")]
        assert max(sizes) >= cliffs.ELEMENTS[row["size"]]


@pytest.mark.parametrize("streams", bandwidth.STREAMS)
def test_the_bandwidth_kernel_reads_every_word_once(streams):
    words = bandwidth.allocate(48 * bandwidth.LINE, huge=False)
    words[:] = torch.randint(2**62, words.shape).numpy()
    expected = 0
    for word in words.tolist():
        expected ^= word
    assert bandwidth.load_library().readLines(words.ctypes.data, 48, streams, 2) == expected
