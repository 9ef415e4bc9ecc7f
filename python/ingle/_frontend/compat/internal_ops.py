"""The ATen ops whose names start with an underscore, which PyTorch is free to change."""

import torch

from ingle._frontend.compat.version import private_names

_aten = torch.ops.aten

with private_names():
    assert_async = _aten._assert_async
    assert_scalar = _aten._assert_scalar
    assert_tensor_metadata = _aten._assert_tensor_metadata
    embedding_bag = _aten._embedding_bag
    embedding_bag_forward_only = _aten._embedding_bag_forward_only
    flash_attention_for_cpu = _aten._scaled_dot_product_flash_attention_for_cpu
    grouped_mm = _aten._grouped_mm
    is_all_true = _aten._is_all_true
    is_any_true = _aten._is_any_true
    softmax_backward_data = _aten._softmax_backward_data
    unsafe_view = _aten._unsafe_view

# How the short name of each op that only checks something starts.
ASSERTION_PREFIX = "_assert"
