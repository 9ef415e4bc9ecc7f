"""Decides whether Ingle's result for an OpInfo sample is eager's."""

import torch
from torch.utils._pytree import tree_leaves

# Each element's relative and absolute tolerance. Every other dtype must be exact.
TOLERANCES = {
    torch.float64: (1e-10, 1e-10),
    torch.float32: (1e-5, 1e-5),
    torch.complex128: (1e-10, 1e-10),
    torch.complex64: (1e-5, 1e-5),
    torch.float16: (2e-3, 1e-3),
    torch.bfloat16: (1.6e-2, 1e-2),
}
# Beyond this relative L2 error, eager in float64 has computed something else.
ROUNDING_ERRORS = {
    torch.float32: 1e-6,
    torch.complex64: 1e-6,
    torch.float16: 0.125,
    torch.bfloat16: 0.125,
}
# Eager leaves the elements of their results as it finds them in memory.
UNINITIALISED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}
# They give values and positions, and PyTorch does not say which of equal values it picks.
PICKS_AMONG_TIES = {"topk", "kthvalue", "median", "nanmedian", "mode"}


def find_difference(sample, result, inputs):
    """Empty if the result, and the inputs as the call left them, are as in eager."""
    expected, expected_inputs = sample.run_eagerly()
    if sample.op.name in PICKS_AMONG_TIES and isinstance(expected, tuple):
        result, expected = (_look_up_positions(sample, *pair) for pair in (result, expected))
    actual, wanted = tree_leaves((result, inputs)), tree_leaves((expected, expected_inputs))
    if len(actual) != len(wanted):
        return f"there are {len(actual)} results and inputs, not {len(wanted)}"
    for number, (got, want) in enumerate(zip(actual, wanted, strict=True)):
        if not isinstance(want, torch.Tensor):
            if type(got) is not type(want) or got != want:
                return f"result {number} is {got!r}, not {want!r}"
            continue
        if sample.op.name in UNINITIALISED:
            got, want = torch.zeros_like(got), torch.zeros_like(want)
        try:
            rtol, atol = TOLERANCES.get(want.dtype, (0, 0))
            torch.testing.assert_close(got, want, rtol=rtol, atol=atol, equal_nan=True)
        except AssertionError as error:
            if not _is_as_accurate(sample, number, got, want):
                return f"result {number}: {error}"
    return ""


def _look_up_positions(sample, values, positions):
    """The values, the elements that the positions name, and whether a position repeats."""
    (x, *args), kwargs = sample.arguments(sample.tensors)
    takes_k = sample.op.name in ("topk", "kthvalue")
    dim = kwargs.get("dim", [*args[takes_k:], -1][0])
    if x.dim() == 0:
        return values, positions
    if positions.dim() < x.dim():
        positions = positions.unsqueeze(dim)
    found = x.gather(dim, positions)
    if takes_k and not kwargs.get("sorted", [*args[3:], True][0]):
        values, found = values.sort(dim).values, found.sort(dim).values
    return values, found, positions.sort(dim).values.diff(dim=dim) == 0


def _widen(x):
    return x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() else x


def _is_as_accurate(sample, number, got, want):
    """Where terms cancel, eager's own rounding errors exceed the tolerance. Then float64 judges."""
    if want.dtype not in ROUNDING_ERRORS:
        return False
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    wide = list(map(_widen, sample.copy_tensors()))
    try:
        exact = tree_leaves((sample(wide), wide))[number]
    except RuntimeError:
        return False
    finite = want.isfinite()
    if exact.dtype != _widen(want).dtype or not torch.allclose(
        got[~finite], want[~finite], 0, 0, True
    ):
        return False
    own_error, eager_error = ((_widen(x) - exact)[finite].norm() for x in (got, want))
    is_rounding = eager_error <= ROUNDING_ERRORS[want.dtype] * exact[finite].norm()
    return bool(is_rounding and own_error <= 4 * eager_error)
