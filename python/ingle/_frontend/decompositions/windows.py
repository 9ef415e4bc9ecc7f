"""The rule for `fold`. PyTorch's own scatters, whereas this one only makes views."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._frontend.decompositions.rules import apply_pytorch_rule, aten, decomposes

Pair = Sequence[int]


def _slide(x: Tensor, dim: int, size: int, dilation: int, stride: int) -> Tensor:
    """The windows along `dim`, whose elements go in a new last dimension."""
    return x.unfold(dim, (size - 1) * dilation + 1, stride)[..., ::dilation]


@decomposes(aten.col2im.default)
def fold(
    columns: Tensor, size: Pair, kernel: Pair, dilation: Pair, padding: Pair, stride: Pair
) -> Tensor:
    """Each pixel sums the windows that cover it.

    Along one axis, element `tap * stride + phase` of a window goes to the pixel
    `(window + tap * dilation) * stride + phase`, if the stride or the dilation is 1.
    """
    if not columns.is_floating_point() or any(
        min(pair) > 1 for pair in zip(stride, dilation, strict=True)
    ):
        return apply_pytorch_rule(
            aten.col2im.default, columns, size, kernel, dilation, padding, stride
        )
    taps = [-(-kernel[axis] // stride[axis]) for axis in (0, 1)]
    reach = [(taps[axis] - 1) * dilation[axis] for axis in (0, 1)]
    counts = [
        (size[axis] + 2 * padding[axis] - (kernel[axis] - 1) * dilation[axis] - 1) // stride[axis]
        + 1
        for axis in (0, 1)
    ]
    channels = columns.shape[-2] // (kernel[0] * kernel[1])
    x = torch.unflatten(columns, -2, (channels, *kernel))
    spare = [taps[axis] * stride[axis] - kernel[axis] for axis in (0, 1)]
    x = torch.constant_pad_nd(
        torch.unflatten(x, -1, counts),
        (reach[1], reach[1], reach[0], reach[0], 0, spare[1], 0, spare[0]),
    )
    for axis in (0, 1):
        x = torch.unflatten(x, axis - 4, (taps[axis], stride[axis]))
    # The last dimensions are now: row tap, row phase, column tap, column phase, row, column.
    x = _slide(x, -2, taps[0], dilation[0], 1).flip(-1).diagonal(0, -7, -1)
    x = _slide(x, -2, taps[1], dilation[1], 1).flip(-1).diagonal(0, -6, -1)
    image = x.sum((-2, -1)).movedim((-4, -3), (-3, -1)).flatten(-2).flatten(-3, -2)
    ends = [size[axis] + padding[axis] - image.shape[axis - 2] for axis in (0, 1)]
    image = torch.constant_pad_nd(image, (0, ends[1], 0, ends[0]))
    return image[..., padding[0] :, padding[1] :]
