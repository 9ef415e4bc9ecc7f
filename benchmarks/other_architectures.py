"""Small versions of models of other kinds, each as its library wrote it, for accuracy.py."""

from collections.abc import Callable
from typing import Any

import torch
import transformers as hf
from architectures import Case, with_lively_weights
from torch import nn
from torchvision import models

_LAYERS = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
_ENCODER = _LAYERS | {"intermediate_size": 80}
_TEXT = _ENCODER | {"vocab_size": 101}
_DECODER = _TEXT | {"num_key_value_heads": 2, "use_cache": False}


def _case(module: nn.Module, **arguments: Any) -> Case:
    return with_lively_weights(module, lambda: arguments)


def _image(size: int = 64) -> torch.Tensor:
    return torch.randn(2, 3, size, size)


def _text() -> dict[str, torch.Tensor]:
    mask = torch.arange(23) < torch.tensor([[23], [14]])
    return {"input_ids": torch.randint(101, mask.shape), "attention_mask": mask.long()}


def _clip() -> Case:
    config = hf.CLIPConfig(
        text_config=_TEXT | {"bos_token_id": 1, "eos_token_id": 2},
        vision_config=_ENCODER | {"image_size": 64, "patch_size": 16},
    )
    return _case(hf.CLIPModel(config), pixel_values=_image(), **_text())


def _deberta() -> Case:
    config = hf.DebertaV2Config(
        **_TEXT, relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=8
    )
    return _case(hf.DebertaV2Model(config), **_text())


def _detr() -> Case:
    backbone = hf.ResNetConfig(embedding_size=16, hidden_sizes=[32, 64], depths=[1, 1])
    config = hf.DetrConfig(
        backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=2, num_queries=10
    )
    return _case(hf.DetrForObjectDetection(config), pixel_values=_image())


def _encodec() -> Case:
    config = hf.EncodecConfig(hidden_size=16, num_filters=4, upsampling_ratios=[4, 2])
    config.target_bandwidths = [60.0]
    module = hf.EncodecModel(config)
    for layer in module.quantizer.layers:
        layer.codebook.embed.normal_()
    return _case(module, input_values=torch.randn(1, 1, 500))


def _gemma3() -> Case:
    kinds = ["sliding_attention", "full_attention"]
    config = hf.Gemma3TextConfig(**_DECODER, head_dim=16, sliding_window=8, layer_types=kinds)
    return _case(hf.Gemma3ForCausalLM(config), **_text())


def _mamba() -> Case:
    config = hf.MambaConfig(vocab_size=101, hidden_size=48, num_hidden_layers=2, use_cache=False)
    return _case(hf.MambaForCausalLM(config), **_text())


def _mixtral() -> Case:
    case = _case(hf.MixtralForCausalLM(hf.MixtralConfig(**_DECODER)), **_text())
    for name, weight in case.module.named_parameters():
        if "experts" in name:  # Each is a stack of matrices, not a kernel.
            nn.init.normal_(weight, std=weight.shape[-1] ** -0.5)
    return case


def _raft() -> Case:
    module = models.optical_flow.raft_small()
    return _case(module, image1=_image(128), image2=_image(128), num_flow_updates=2)


def _segformer() -> Case:
    config = hf.SegformerConfig(depths=[1] * 4, decoder_hidden_size=32, num_labels=5)
    return _case(hf.SegformerForSemanticSegmentation(config), pixel_values=_image())


def _swin() -> Case:
    module = models.SwinTransformer([4, 4], 24, depths=[2, 2], num_heads=[2, 4], window_size=[7, 7])
    return _case(module, x=_image())


OTHERS: dict[str, Callable[[], Case]] = {
    "clip": _clip,
    "deberta-v2": _deberta,
    "detr": _detr,
    "encodec": _encodec,
    "gemma3": _gemma3,
    "mamba": _mamba,
    "mixtral": _mixtral,
    "raft": _raft,
    "segformer": _segformer,
    "swin": _swin,
}
