"""Binding calls and building results from a method's metadata."""

import collections
import dataclasses
import inspect
import json
import math

import numpy as np
import pytest

from ingle import Error
from ingle._model.structure import CallStructure, Scalar, describe_call, flatten

A, B, C = (np.full(1, i) for i in range(3))
Pair = collections.namedtuple("Pair", "left right")


def structure(function, *args, result=A, **kwargs):
    metadata = describe_call(inspect.signature(function), args, kwargs, result)
    return CallStructure(metadata, len(flatten((args, kwargs), "")), len(flatten(result, "")))


def bind(call, *args, **kwargs):
    return [int(tensor[0]) for tensor in call.bind(args, kwargs)]


def test_any_parameter_goes_by_position_or_keyword():
    call = structure(lambda x, y, z: 0, A, z=B, y=C)
    assert bind(call, A, C, B) == [0, 1, 2]
    assert bind(call, y=C, x=A, z=B) == [0, 1, 2]


def test_tensors_by_position_are_matched_by_name():
    def function(x, y, scale=1.0):
        pass

    assert bind(structure(function, A, B), B, C) == [1, 2]
    assert bind(structure(function, y=A, x=B), B, C) == [2, 1]
    with pytest.raises(Error, match="argument 'scale' is missing"):
        bind(structure(function, A, B, 2.0), A, B)
    with pytest.raises(Error, match="'y' is 3, but the model was compiled for a tensor"):
        bind(structure(function, A, B), A, 3)


def test_variadic_and_nested_arguments():
    call = structure(lambda *xs, **named: 0, [A, None], first={1: B}, self_=Pair(C, "mean"))
    assert bind(call, (A, None), self_=(C, "mean"), first={1: B}) == [0, 1, 2]


def test_a_default_may_be_left_out_only_if_it_was_compiled_in():
    def function(x, scale=1.0, mask=None, dim=0):
        pass

    call = structure(function, A, 1.0, dim=1)
    assert bind(call, A, dim=1) == bind(call, A, np.float32(1), None, 1) == [0]
    with pytest.raises(Error, match="argument 'dim' is missing"):
        bind(call, A)
    with pytest.raises(Error, match="'mask' is a tensor, but the model was compiled for None"):
        bind(call, A, mask=B, dim=1)


@pytest.mark.parametrize(
    ("example", "given", "message"),
    [
        (2, 3, "'x' is 3, but the model was compiled for 2"),
        (1, True, "is True"),
        (1, 1.0, "is 1.0"),
        (0.0, -0.0, "is -0.0"),
        ("sum", "mean", "is 'mean'"),
        (A, None, "is None, but the model was compiled for a tensor"),
        (A, [1.0], "is a list of length 1"),
        ((A, B), (A,), "is a tuple of length 1, but .* a sequence of length 2"),
        ({"a": [A, 1]}, {"a": [A, 2]}, r"'x\.a\.1' is 2"),
        ({"a": A}, {"a": A, "b": B}, r"is a dict with the keys \['a', 'b'\]"),
        (Pair(A, B), collections.namedtuple("Pair", "right left")(A, B), "with the fields"),
    ],
)
def test_other_arguments_are_refused(example, given, message):
    with pytest.raises(Error, match=message):
        bind(structure(lambda x: 0, example), given)


def test_nan_is_the_constant_nan():
    assert bind(structure(lambda x, fill: 0, A, math.nan), A, float("nan")) == [0]


def test_wrong_calls_are_refused():
    call = structure(lambda x, hook=print: 0, A)
    with pytest.raises(Error, match="unexpected keyword argument 'y'"):
        bind(call, A, y=B)
    with pytest.raises(Error, match="compiled without argument 'hook'"):
        bind(call, A, hook=None)
    with pytest.raises(Error, match="example arguments do not fit"):
        structure(lambda x: 0, A, B)


def test_results_keep_their_structure():
    result = {"a": [A, None], 2: Pair(B, (math.inf, "\udcff", True, 2**70)), "empty": ()}
    built = structure(lambda: 0, result=result).build_result(["first", "second"])
    assert built == {"a": ["first", None], 2: ("second", result[2].right), "empty": ()}
    assert built[2].left == "second"
    assert type(built) is dict


def test_a_dict_subclass_has_attributes_and_positions():
    @dataclasses.dataclass
    class Output(collections.OrderedDict):
        loss: None = None

    result = Output()
    result.update(logits=A, hidden=(B,))
    built = structure(lambda: 0, result=result).build_result(["first", "second"])
    assert built == {"logits": "first", "hidden": ("second",)}
    assert (built.logits, built[0], built[-1]) == ("first", "first", ("second",))
    assert built[:1] == ("first",)
    assert built.loss is None
    assert not hasattr(built, "other")


def test_what_cannot_be_described_is_named():
    with pytest.raises(Error, match=r"'result\.cache' is a set"):
        describe_call(inspect.Signature(), (), {}, {"cache": set()})
    with pytest.raises(Error, match=r"has the key \(1, 2\)"):
        flatten({(1, 2): A}, "x")
    cycle = []
    cycle.append(cycle)
    with pytest.raises(Error, match="nested more than 100 deep"):
        flatten(cycle, "x")


def test_no_metadata_means_positional_tensors():
    assert bind(CallStructure("", 2, 1), A, B) == [0, 1]
    assert CallStructure("", 0, 1).build_result(["only"]) == "only"
    assert CallStructure("", 0, 2).build_result(["a", "b"]) == ("a", "b")
    with pytest.raises(Error, match="pass the inputs by position"):
        bind(CallStructure("", 1, 1), x=A)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"version": 3}, "has version 3"),
        ([], "malformed"),
        ({"version": 1, "parameters": [], "result": {"tensor": 1}}, "malformed"),
        (
            {
                "version": 2,
                "parameters": [],
                "result": {"tensor": 0},
                "demands": {"contiguous": [0], "unshifted": [], "distinct": [], "ordered": []},
            },
            "not all inputs",
        ),
    ],
)
def test_other_metadata_is_refused(metadata, message):
    with pytest.raises(Error, match=message):
        CallStructure(json.dumps(metadata), 0, 1)


def test_scalars_of_the_run():
    def method(x, count, scale=2.0, flag=False): ...

    scalars = [Scalar(kind) for kind in (int, float, bool)]
    text = describe_call(inspect.signature(method), [np.zeros(1), *scalars], {}, scalars)
    call = CallStructure(text, 4, 3)
    assert call.scalar_inputs == {1, 2, 3}
    bound = call.bind([np.zeros(1), np.int8(3)], {"flag": True})[1:]
    assert [array.dtype.name for array in bound] == ["int64", "float64", "bool"]
    assert repr(call.build_result(bound)) == "[3, 2.0, True]"
    assert call.bind([np.zeros(1), 1, 5], {})[2].dtype == np.float64
    for wrong in (1.5, 2**63, "1", None, np.array(1)):
        with pytest.raises(Error, match=r"'count' is .* compiled for an int of 64 bits"):
            call.bind([np.zeros(1), wrong], {})
    with pytest.raises(Error, match="'flag' is 1, but the model was compiled for a bool"):
        call.bind([np.zeros(1), 1], {"flag": 1})
