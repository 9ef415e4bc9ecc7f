"""The ATen ops whose names start with an underscore, which PyTorch is free to change."""

import torch

from ingle._frontend.compat.version import private_names

_aten = torch.ops.aten

with private_names():
    adaptive_avg_pool2d = _aten._adaptive_avg_pool2d
    adaptive_avg_pool3d = _aten._adaptive_avg_pool3d
    assert_async = _aten._assert_async
    assert_scalar = _aten._assert_scalar
    assert_tensor_metadata = _aten._assert_tensor_metadata
    cdist_forward = _aten._cdist_forward
    embedding_bag = _aten._embedding_bag
    embedding_bag_forward_only = _aten._embedding_bag_forward_only
    flash_attention_for_cpu = _aten._scaled_dot_product_flash_attention_for_cpu
    grouped_mm = _aten._grouped_mm
    pdist_forward = _aten._pdist_forward
    softmax_backward_data = _aten._softmax_backward_data
    trilinear = _aten._trilinear
    unique2 = _aten._unique2
    unsafe_masked_index = _aten._unsafe_masked_index
    unsafe_view = _aten._unsafe_view
    upsample_bicubic2d_aa = _aten._upsample_bicubic2d_aa
    upsample_bilinear2d_aa = _aten._upsample_bilinear2d_aa
    # PyTorch 2.11 has none.
    upsample_lanczos2d_aa = getattr(_aten, "_upsample_lanczos2d_aa", None)

# How the short name of each op that only checks something starts.
ASSERTION_PREFIX = "_assert"
