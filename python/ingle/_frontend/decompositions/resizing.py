"""Rules that lead the other forms of interpolation and pooling to those that have a lowering."""

import functools
from collections.abc import Sequence

from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import aten, decomposes


def _resize(
    op: OpOverload, x: Tensor, sizes: Sequence[int], align_corners: bool, *factors: float | None
) -> Tensor:
    if align_corners or all(factor is None for factor in factors):
        resized: Tensor = op(x, sizes, align_corners, None)
    else:
        resized = op(x, None, align_corners, factors)
    if list(resized.shape[2:]) != list(sizes):
        raise NotImplementedError("the factors give other sizes")
    return resized


for _packet in (
    aten.upsample_linear1d,
    aten.upsample_bilinear2d,
    aten.upsample_trilinear3d,
    aten.upsample_bicubic2d,
    internal_ops.upsample_bilinear2d_aa,
    internal_ops.upsample_bicubic2d_aa,
    internal_ops.upsample_lanczos2d_aa,
):
    if _packet is not None:
        decomposes(_packet.default)(functools.partial(_resize, _packet.vec))

decomposes(internal_ops.adaptive_avg_pool2d.default)(aten.adaptive_avg_pool2d.default)
decomposes(internal_ops.adaptive_avg_pool3d.default)(aten.adaptive_avg_pool3d.default)
