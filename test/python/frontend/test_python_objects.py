"""Dataclasses and pytree classes as arguments and results, and dicts that a call changes."""

import collections
import dataclasses
import subprocess
import sys
import types

import pytest
import torch
from conftest import as_module, assert_close, refusal
from torch.export import Dim
from torch.utils import _pytree as pytree

import ingle

X = torch.tensor([[0.5, -1.5, 2.5], [1.0, 0.0, -1.0]])


@dataclasses.dataclass(frozen=True, slots=True)
class Batch:
    x: torch.Tensor
    scale: float = 2.0

    def scaled(self):
        return self.x * self.scale


@dataclasses.dataclass
class Prediction:
    scores: torch.Tensor
    label: torch.Tensor

    def __post_init__(self):
        self.scores = self.scores.softmax(-1)
        self.count = self.scores.shape[0]


class Boxes:
    def __init__(self, corners, mode):
        self.corners, self.mode = corners, mode


pytree.register_pytree_node(
    Boxes, lambda b: ([b.corners], b.mode), lambda children, mode: Boxes(*children, mode)
)


def predict(batch, boxes):
    y = batch.scaled()
    return Prediction(y, y.argmax(-1)), Boxes(boxes.corners + len(boxes.mode), "moved")


@pytest.fixture(scope="module")
def model():
    shapes = ([{0: Dim("n", min=2)}, None], None)
    return ingle.compile(as_module(predict), (Batch(X), Boxes(X, "xy")), dynamic_shapes=shapes)


def test_objects_go_in_and_come_out(model):
    arguments = Batch(torch.randn(5, 3)), Boxes(-X, "xy")
    for actual, expected in zip(model(*arguments), predict(*arguments), strict=True):
        assert type(actual) is type(expected)
        assert_close(vars(actual), vars(expected))


def test_other_objects_are_refused(model):
    boxes = Boxes(X, "xy")
    assert "'args.0.scale' is 3.0" in refusal(model, Batch(X, 3.0), boxes)
    assert "context of args.1' is 'xywh'" in refusal(model, Batch(X), Boxes(X, "xywh"))
    other = dataclasses.make_dataclass("Other", ["x", "scale"])(X, 2.0)
    assert "compiled for a Batch with ['x', 'scale']" in refusal(model, other, boxes)
    assert "the pytree context of" in refusal(ingle.compile, as_module(id), (Boxes(X, object()),))


def test_stand_ins_where_the_classes_are_not_loaded(model, tmp_path):
    model.save(tmp_path)
    program = """
import sys, numpy as np, ingle
x = np.float32([[0, 1, 0], [0, 0, 1]])
prediction, boxes = ingle.load(sys.argv[1])({"x": x, "scale": 2.0}, (x,))
assert (prediction.label.tolist(), prediction.count) == ([1, 2], 2)
assert (boxes[0] == x + 2).all() and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


def test_a_module_that_changes_a_dataclass():
    example = Prediction(X, X)
    module = as_module(lambda given: setattr(given, "label", given.label + 1))
    assert "changes its arguments: 'argument 0.label'" in refusal(ingle.to_mlir, module, (example,))
    assert example.label is X


def embed(features, other):
    features["mask"] = features["mask"] > 0
    features.update(embedding=features.pop("x").mean(1), names=["mean", other["x"].shape[0]])
    return features


@pytest.mark.parametrize("kind", [dict, collections.UserDict])
def test_a_module_that_changes_a_dict(kind):
    example = kind(x=X, mask=X), {"x": X, "mask": X}
    model = ingle.compile(as_module(embed), example)
    assert list(example[0]) == ["x", "mask"]
    given, wanted = kind(x=-X, mask=X), kind(x=-X, mask=X)
    assert_close(model(given, example[1]), embed(wanted, example[1]))
    assert_close(given, wanted)
    assert "read-only" in refusal(model, types.MappingProxyType(example[1]), example[1])
    assert "are the same dict" in refusal(model, example[1], example[1])


def test_a_dict_that_has_been_through_a_call():
    def add(features, weigh):
        features["y"] = features["x"] + (features.get("y", 0) if weigh else 1)

    model, features = ingle.compile(as_module(add), ({"x": X}, False)), {"x": X}
    for x in (X, -X):
        features["x"] = x
        assert model(features, False) is None
        assert_close(features, {"x": x, "y": x + 1})
    model = ingle.compile(as_module(add), ({"x": X}, True))
    assert "compiled for a dict with the keys ['x']" in refusal(model, features, True)
