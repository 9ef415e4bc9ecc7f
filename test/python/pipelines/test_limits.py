"""The limits of docs/limits.md that no test of their own component reaches."""

import json
import subprocess

import pytest
import torch
from conftest import BIN, as_module, refusal
from torch.export import Dim

import ingle
from ingle._tuning.tasks import find_tasks


def find_fault(text, *options):
    """What ingle-opt has to say of some IR, unless it hangs or dies of a signal."""
    command = [BIN / "ingle-opt", *options, "-o", "/dev/null"]
    process = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert process.returncode == ("error: " in process.stderr), process.stderr
    return process.stderr


def in_function(lines):
    return "func.func @f(%c: !torch.bool, %n: !torch.int) {\n" + "\n".join(lines) + "\nreturn\n}"


def nest_branches(depth):
    end = "torch.prim.If.yield } else { torch.prim.If.yield }"
    return in_function(["torch.prim.If %c -> () {"] * depth + [end] * depth)


def choose_between_lists(lines, names, type):
    branches = " else ".join(f"{{ torch.prim.If.yield {name} : {type} }}" for name in names)
    return in_function([*lines, f"%chosen = torch.prim.If %c -> ({type}) {branches}"])


def nest_lists(levels):
    lines, names, item = [], ["%n", "%n"], "int"
    for level in range(levels):
        types = f"(!torch.{item}) -> !torch.list<{item}>"
        lists = [f"%a{level}", f"%b{level}"]
        for outer, inner in zip(lists, names, strict=True):
            lines.append(f"{outer} = torch.prim.ListConstruct {inner} : {types}")
        names, item = lists, f"list<{item}>"
    return choose_between_lists(lines, names, f"!torch.{item}")


def repeat(count):
    return [
        f"%count = torch.constant.int {count}",
        "%zero = torch.constant.int 0",
        "%one = torch.prim.ListConstruct %zero : (!torch.int) -> !torch.list<int>",
        "%list = torch.aten.mul.left_t %one, %count"
        " : !torch.list<int>, !torch.int -> !torch.list<int>",
    ]


def choose_a_long_list(length):
    copy = "%copy = torch.aten.list.t %list : !torch.list<int> -> !torch.list<int>"
    return choose_between_lists([*repeat(length), copy], ["%list", "%copy"], "!torch.list<int>")


def make_a_tensor_of_a_list(length):
    constants = ["%none = torch.constant.none", "%no = torch.constant.bool false"]
    types = "!torch.list<int>, !torch.none, !torch.none, !torch.bool -> !torch.vtensor"
    tensor = f"%t = torch.aten.tensor %list, %none, %none, %no : {types}"
    return in_function([*repeat(length), *constants, tensor])


@pytest.mark.parametrize(
    ("make", "most", "message"),
    [
        (nest_branches, 256, "branches and loops nest more than 256 deep"),
        (nest_lists, 31, "a list has more than 65536 values or 32 levels"),
        (choose_a_long_list, 65535, "a list has more than 65536 values or 32 levels"),
        (make_a_tensor_of_a_list, 1024, "the list must have from 1 to 1024 numbers"),
    ],
)
def test_a_limit_of_lowering(make, most, message):
    assert find_fault(make(most), "--convert-torch-to-te") == ""
    assert message in find_fault(make(most + 1), "--convert-torch-to-te")


@pytest.mark.parametrize("length", [4096, 4097, 1_000_000])
def test_the_length_of_a_schedule(tmp_path, length):
    text = """
    func.func @forward(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = te.compute (%i) : tensor<8xf32> {
        %v = te.load %x[%i] : tensor<8xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<8xf32>
    }"""
    (task,) = find_tasks(text, "x86-64")
    schedule = f"{task.schedule} : {'(' * length}"[:length]
    record = {"version": 1, "hash": task.hash, "target": "x86-64", "schedule": schedule}
    times = {"status": "accepted", "seconds": 1, "default_seconds": 2}
    (tmp_path / "records").write_text(json.dumps(record | times))
    warning = find_fault(text, f'--ingle-to-tasks=target=x86-64 tuning="{tmp_path}/records"')
    assert "records:1:0: warning: using the default schedule" in warning
    assert ("it is longer than 4096 bytes" in warning) == (length > 4096)


def test_the_stride_of_a_window():
    module = torch.jit.script(torch.nn.AvgPool2d(1, stride=2**31).eval())
    assert "from 1 to 2^31 - 1" in refusal(ingle.compile, module, (torch.ones(1, 1, 2, 2),))


def test_the_length_of_slices_that_are_made_unique():
    module = as_module(lambda x: x.unique(dim=0))
    assert "aten.unique_dim" in refusal(ingle.compile, module, (torch.ones(2, 65),))


def test_the_number_of_traces(monkeypatch):
    monkeypatch.setattr("ingle._frontend.export.size_cases._MOST_TRACES", 1)
    module, shapes = as_module(lambda x: x * len(x.split(2))), {"args": ({0: Dim("n", max=6)},)}
    message = refusal(ingle.to_mlir, module, (torch.ones(3),), dynamic_shapes=shapes)
    assert "takes too many paths as its sizes vary" in message
