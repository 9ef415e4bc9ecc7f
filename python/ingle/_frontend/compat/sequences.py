"""The ops behind packed sequences, and the functions by which `torch.nn` calls them."""

import torch

from ingle._frontend.compat.version import private_names

with private_names():
    pack_function, pad_function = torch._pack_padded_sequence, torch._pad_packed_sequence
    pack_op = torch.ops.aten._pack_padded_sequence.default
    pad_op = torch.ops.aten._pad_packed_sequence.default
