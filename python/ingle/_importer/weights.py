"""Writes tensors to a safetensors file, straight from their own memory."""

from pathlib import Path

import safetensors
import torch

from ingle._errors import Error


def save_weights(weights: dict[str, torch.Tensor], path: Path) -> None:
    # safetensors.torch.save_file refuses tensors that overlap, such as slices of one weight.
    dense = {
        name: tensor.detach().resolve_conj().resolve_neg().contiguous()
        for name, tensor in weights.items()
    }
    specs = {
        name: safetensors.TensorSpec(
            dtype=str(tensor.dtype).removeprefix("torch."),
            shape=tensor.shape,
            data_ptr=tensor.data_ptr(),
            data_len=tensor.nbytes,
        )
        for name, tensor in dense.items()
    }
    try:
        safetensors.serialize_file(specs, path)
    except safetensors.SafetensorError as error:
        raise Error(
            f"cannot write the weights to {path}: {error}; set TMPDIR to a folder with room"
        ) from None
