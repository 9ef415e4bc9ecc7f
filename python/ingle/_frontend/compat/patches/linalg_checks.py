"""Keeps the checks that eager's solvers make, such as that a matrix is not singular."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ingle._frontend.compat.patches.replacing import patch_for_this_thread
from ingle._frontend.compat.version import get_private, private_names

_aten = torch.ops.aten

with private_names():
    from torch._higher_order_ops import effects

    _CHECK = _aten._linalg_check_errors.default

# A module may call one only to see whether it raises.
_RAISING = {
    _CHECK,
    _aten.cholesky_inverse.default,
    _aten.inverse.default,
    _aten.linalg_cholesky.default,
    _aten.linalg_cholesky_ex.default,
    _aten.linalg_inv.default,
    _aten.linalg_inv_ex.default,
    _aten.linalg_lu_factor.default,
    _aten.linalg_lu_factor_ex.default,
    _aten.linalg_matrix_power.default,
    _aten.linalg_solve.default,
    _aten.linalg_solve_ex.default,
    _aten.linalg_tensorinv.default,
    _aten.linalg_tensorsolve.default,
    _aten.matrix_power.default,
}


@contextlib.contextmanager
def keeping_linalg_checks() -> Iterator[None]:
    """No such op is dead code. The check needs no token, which a compiled method cannot take."""

    def find_effect(original: Any, op: Any) -> Any:
        return None if op is _CHECK else original(op)

    kept = get_private(torch.fx.node, "_side_effectful_functions")
    added = _RAISING - kept
    kept |= added
    try:
        with patch_for_this_thread(effects, "_get_effect", find_effect):
            yield
    finally:
        kept -= added
