"""The ways from some OpInfo samples to a compiled model, other than `ingle.compile` of a module."""

import contextlib
import multiprocessing

import torch
from torch.export import Dim
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import ingle
from ingle._model.model import GENERATOR

# The `output_type` of each route through torch-mlir.
OUTPUT_TYPES = {"raw": "raw", "torch": "torch", "linalg": "linalg-on-tensors"}
ROUTES = [*OUTPUT_TYPES, "script"]
# Set while the other frontend runs. A fork shares it, so its parent can tell who crashed or hung.
is_exporting = multiprocessing.RawValue("b", False)


class NotExportable(Exception):
    """The other frontend gave up, or is known to write a wrong program."""


@contextlib.contextmanager
def _exporting():
    is_exporting.value = True
    try:
        yield
    except Exception as error:
        raise NotExportable(f"{type(error).__name__}: {error}") from error
    finally:
        is_exporting.value = False


def _is_empty_mask(x):
    return x.dtype == torch.bool and not x.any()


def _find_fault(sample, route, is_dynamic):
    """Why the IR that torch-mlir writes for a sample does not give eager's result, if it is so."""
    name, is_lowered = sample.op.name, route != "raw"
    shapes, (_, options) = {x.shape for x in sample.tensors}, sample.arguments(sample.tensors)
    if name.endswith("_scaled_dot_product_flash_attention_for_cpu"):
        return "its second result is the attention's weights, not their logarithmic totals"
    if name == "_native_batch_norm_legit":
        return "it returns the running statistics too"
    if is_lowered and name == "logcumsumexp" and sample.tensors[0].exp().isinf().any():
        return "it sums exponentials that overflow"
    if (
        is_lowered
        and name in ("var", "std", "var_mean", "std_mean")
        and not sample.tensors[0].numel()
    ):
        return "it divides the variance of no elements by a negative count"
    if name == "cfloat":
        return "it gives complex64 the number of complex128"
    if route == "linalg" and name == "byte":
        return "its integers have no sign"
    if route == "linalg" and name.endswith(".gelu") and options.get("approximate") == "tanh":
        return "it has 0.797724 for the square root of 2 / pi, which is 0.797885"
    if route == "linalg" and name == "index_put" and any(map(_is_empty_mask, sample.tensors)):
        return "it reads the first position of a mask that has none"
    is_product = name == "matmul" or name.endswith((".bilinear", ".multi_head_attention_forward"))
    if route == "linalg" and is_dynamic and is_product and sample.tensors[0].dim() > 2:
        return "it merges the wrong axes of a batch"
    if is_lowered and name in ("fmax", "fmin") and len(shapes) > 1:
        return "it gives the test for NaN of one operand the shape of both"
    return None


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
    # A batch norm writes its running statistics without raising their versions.
    originals = tree_leaves([sample.copy_tensors() for sample in samples])
    return results, any(
        x._version != version or (x.layout == torch.strided and ((x != old) & (old == old)).any())
        for x, old, version in zip(tree_leaves(tensors), originals, versions, strict=True)
    )


def export_text(samples, route, is_dynamic):
    from torch_mlir import fx

    inputs = [sample.copy_tensors() for sample in samples]
    shapes = (_choose_axes(inputs, lambda _: Dim.AUTO),) if is_dynamic and any(inputs) else None
    with _exporting():
        module = fx.export_and_import(
            FlatCalls(samples),
            *tree_leaves(inputs),
            output_type=OUTPUT_TYPES[route],
            dynamic_shapes=shapes,
            func_name="forward",
        )
        # The raw output has been through no pass, and so through no verifier.
        module.operation.verify()
        text = str(module)
    # At this depth it is in no branch.
    if any(f"\n    {op} %false," in text for op in ("cf.assert", "torch.runtime.assert")):
        raise NotExportable("torch-mlir's IR is wrong: it always fails an assertion")
    if "ml_program.global_load @global_seed" in text:
        raise NotExportable("torch-mlir's IR has a generator of its own, which eager cannot follow")
    return text


def _compile_script(samples, is_dynamic):
    inputs = [sample.copy_tensors() for sample in samples]
    with _exporting():
        traced = torch.jit.trace(FlatCalls(samples), tuple(tree_leaves(inputs)), check_trace=False)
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
    elif faults := [fault for s in samples if (fault := _find_fault(s, route, is_dynamic))]:
        raise NotExportable(f"torch-mlir's IR is wrong: {faults[0]}")
    else:
        model = ingle.from_mlir(export_text(samples, route, is_dynamic))
    if GENERATOR in model.state:
        raise NotExportable("another frontend may restate a random op with other draws")

    def call(inputs):
        results = iter(tree_leaves(model(*tree_leaves(inputs))))
        given = [None if leaf is None else torch.as_tensor(next(results)) for leaf in leaves]
        pairs = zip(given, leaves, strict=True)
        return tree_unflatten([type(e)(x) if _is_number(e) else x for x, e in pairs], structure)

    return call
