"""The ways from some OpInfo samples to a compiled model, other than `ingle.compile` of a module."""

import torch
from torch.export import Dim
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import ingle

# The `output_type` of each route through torch-mlir.
OUTPUT_TYPES = {"raw": "raw", "torch": "torch", "linalg": "linalg-on-tensors"}
ROUTES = [*OUTPUT_TYPES, "script"]


class NotExportable(Exception):
    """The other frontend gave up, before Ingle saw anything."""


def _is_number(leaf):
    return isinstance(leaf, bool | int | float)


class FlatCalls(torch.nn.Module):
    """Takes the tensors of all samples, and gives their tensors and numbers as tensors."""

    def __init__(self, samples):
        super().__init__()
        self.samples = samples

    def forward(self, *tensors):
        rest = iter(tensors)
        results = [sample([next(rest) for _ in sample.tensors]) for sample in self.samples]
        return tuple(
            leaf if torch.is_tensor(leaf) else torch.scalar_tensor(leaf, dtype=torch.float64)
            for leaf in tree_leaves(results)
            if leaf is not None
        )


def _choose_axes(inputs, make_dim):
    """Only tensors of the first one's shape vary, since the others are often weights."""
    return tuple(
        {axis: make_dim(size) for axis, size in enumerate(x.shape) if size > 1}
        if x.shape == tensors[0].shape
        else {}
        for tensors in inputs
        for x in tensors
    )


def _run_eagerly(samples):
    """The results of the samples, and whether one of them changes an input."""
    tensors = [sample.copy_tensors() for sample in samples]
    versions = [x._version for x in tree_leaves(tensors)]
    results = [sample(own) for sample, own in zip(samples, tensors, strict=True)]
    return results, versions != [x._version for x in tree_leaves(tensors)]


def export_text(samples, route, is_dynamic):
    from torch_mlir import fx

    inputs = [sample.copy_tensors() for sample in samples]
    shapes = (_choose_axes(inputs, lambda _: Dim.AUTO),) if is_dynamic and any(inputs) else None
    try:
        module = fx.export_and_import(
            FlatCalls(samples),
            *tree_leaves(inputs),
            output_type=OUTPUT_TYPES[route],
            dynamic_shapes=shapes,
            func_name="forward",
        )
    except Exception as error:
        raise NotExportable(f"{type(error).__name__}: {error}") from error
    return str(module)


def _compile_script(samples, is_dynamic):
    inputs = [sample.copy_tensors() for sample in samples]
    try:
        traced = torch.jit.trace(FlatCalls(samples), tuple(tree_leaves(inputs)), check_trace=False)
    except Exception as error:
        raise NotExportable(f"{type(error).__name__}: {error}") from error
    shapes = _choose_axes(inputs, lambda size: Dim(f"size{size}")) if is_dynamic else None
    fresh = tuple(tree_leaves([sample.copy_tensors() for sample in samples]))
    return ingle.compile(traced.eval(), fresh, dynamic_shapes=shapes)


def compile_samples(samples, route, is_dynamic):
    """A function from the tensors of each sample to the result of each."""
    expected, changes_inputs = _run_eagerly(samples)
    leaves, structure = tree_flatten(expected)
    if route == "script":
        if any(map(_is_number, leaves)):
            raise NotExportable("a trace makes a constant of a number")
        model = _compile_script(samples, is_dynamic)
    elif changes_inputs:
        raise NotExportable("torch-mlir writes to no input")
    else:
        model = ingle.from_mlir(export_text(samples, route, is_dynamic))

    def call(inputs):
        results = iter(tree_leaves(model(*tree_leaves(inputs))))
        given = [None if leaf is None else torch.as_tensor(next(results)) for leaf in leaves]
        pairs = zip(given, leaves, strict=True)
        return tree_unflatten([type(e)(x) if _is_number(e) else x for x, e in pairs], structure)

    return call
