"""Well-known models, at full size for accuracy.py and small for the tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import nn
from torchvision import models
from torchvision.models.convnext import CNBlockConfig
from torchvision.models.efficientnet import MBConvConfig
from torchvision.models.segmentation.deeplabv3 import DeepLabHead, DeepLabV3

Arguments = dict[str, Any]


@dataclass
class Case:
    module: nn.Module
    draw_arguments: Callable[[], Arguments]
    # Its name on the Hugging Face hub, or None for random weights.
    weights: str | None = None


@torch.no_grad()
def with_lively_weights(module: nn.Module, draw_arguments: Callable[[], Arguments]) -> Case:
    """A new module hides faults: its branches are scaled to nothing, its attention is uniform, its
    biases are zero, and its batch norms do not fit what they get."""
    for name, weight in module.named_parameters():
        if "bias" in name:
            weight.normal_(0, 0.1)
        elif weight.squeeze().dim() < 2:
            weight.uniform_(0.5, 1.2)
        else:
            weight.normal_(0, 1 / math.sqrt(weight[0].numel()))
    norms = [layer for layer in module.eval().modules() if isinstance(layer, nn.BatchNorm2d)]

    def fit(norm: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        norm.running_mean.normal_(0, 0.1).mul_(inputs[0].std())
        norm.running_var.uniform_(0.7, 1.5).mul_(inputs[0].square().mean())

    hooks = [norm.register_forward_pre_hook(fit) for norm in norms]
    module(**draw_arguments())
    for hook in hooks:
        hook.remove()
    return Case(module, draw_arguments)


def find_least_influence(case: Case) -> tuple[float, str]:
    """The matrix or kernel that matters least, and the relative change of the results, to first
    order, if noise of its own size were added to it. A fault there shows only above that."""
    leaves = torch.utils._pytree.tree_leaves(case.module(**case.draw_arguments()))
    results = [leaf for leaf in leaves if leaf is not None and leaf.requires_grad]
    total = sum(
        (result * torch.randn_like(result)).sum() / result.norm().item() for result in results
    )
    weights = {n: w for n, w in case.module.named_parameters() if w.dim() > 1 and w.requires_grad}
    gradients = torch.autograd.grad(total, list(weights.values()), allow_unused=True)
    return min(
        ((gradient.norm() * weight.square().mean().sqrt()).item(), name)
        for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
        if gradient is not None
    )


def _from_transformers(
    kind: type[transformers.PreTrainedModel],
    name: str,
    small: dict[str, Any],
    draw: Callable[[Any, bool], Arguments],
) -> Callable[[bool], Case]:
    def build(is_small: bool) -> Case:
        if is_small:
            config = kind.config_class(**small)
            return with_lively_weights(kind(config), lambda: draw(config, True))
        module = kind.from_pretrained(name, dtype=torch.float32).eval()
        return Case(module, lambda: draw(module.config, False), name)

    return build


def _from_torchvision(
    full: Callable[[], nn.Module], small: Callable[[], nn.Module]
) -> Callable[[bool], Case]:
    def build(is_small: bool) -> Case:
        return with_lively_weights((small if is_small else full)(), lambda: {"x": _image(is_small)})

    return build


def _image(is_small: bool) -> torch.Tensor:
    return torch.randn(2, 3, 67, 67) if is_small else torch.randn(1, 3, 224, 224)


def _pixels(config: Any, is_small: bool) -> Arguments:
    return {"pixel_values": _image(is_small)}


def _text(config: Any, is_small: bool) -> Arguments:
    """Two texts, of which one is padded."""
    length = 23 if is_small else 128
    mask = torch.arange(length) < torch.tensor([[length], [torch.randint(1, length, ())]])
    return {
        "input_ids": torch.randint(config.vocab_size, mask.shape),
        "attention_mask": mask.long(),
    }


def _causal_text(config: Any, is_small: bool) -> Arguments:
    return _text(config, is_small) | {"use_cache": False}


def _translation(config: Any, is_small: bool) -> Arguments:
    start = torch.randint(config.vocab_size, (2, 17))
    return _causal_text(config, is_small) | {"decoder_input_ids": start}


def _spectrogram(config: Any, is_small: bool) -> Arguments:
    return {
        "input_features": torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions),
        "decoder_input_ids": torch.randint(config.vocab_size, (1, 17)),
        "use_cache": False,
    }


def _waveform(config: Any, is_small: bool) -> Arguments:
    return {"input_values": torch.randn(1, 4000 if is_small else 32000)}


def _small_deeplab() -> nn.Module:
    resnet = models.ResNet(models.resnet.BasicBlock, [1] * 4)
    stem = list(resnet.children())[:4]
    block = models.resnet.Bottleneck(64, 16, dilation=2)
    backbone = models._utils.IntermediateLayerGetter(nn.Sequential(*stem, block), {"4": "out"})
    return DeepLabV3(backbone, DeepLabHead(64, 21, atrous_rates=(3, 12)))


def _lstm(is_small: bool) -> Case:
    length, width = (7, 20) if is_small else (128, 256)
    module = nn.LSTM(width, 2 * width, num_layers=2, batch_first=True)
    return with_lively_weights(module, lambda: {"input": torch.randn(2, length, width)})


_ENCODER = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
_TEXT = _ENCODER | {"vocab_size": 101, "intermediate_size": 80}
_TOKENS = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], 1)

# Each takes whether to be small.
ARCHITECTURES: dict[str, Callable[[bool], Case]] = {
    "resnet50": _from_transformers(
        transformers.ResNetForImageClassification,
        "microsoft/resnet-50",
        {"embedding_size": 16, "hidden_sizes": [32, 64], "depths": [2, 1], "num_labels": 10},
        _pixels,
    ),
    "mobilenet-v2": _from_torchvision(
        models.mobilenet_v2,
        lambda: models.MobileNetV2(10, inverted_residual_setting=[[1, 16, 1, 1], [6, 24, 2, 2]]),
    ),
    "efficientnet-b0": _from_torchvision(
        models.efficientnet_b0,
        lambda: models.EfficientNet(
            [MBConvConfig(1, 3, 1, 32, 16, 1), MBConvConfig(6, 5, 2, 16, 24, 2)], dropout=0.2
        ),
    ),
    "convnext-t": _from_torchvision(
        models.convnext_tiny,
        lambda: models.ConvNeXt([CNBlockConfig(24, 40, 1), CNBlockConfig(40, None, 2)]),
    ),
    "vit-b16": _from_transformers(
        transformers.ViTForImageClassification,
        "google/vit-base-patch16-224",
        _ENCODER | {"intermediate_size": 80, "image_size": 67, "num_labels": 10},
        _pixels,
    ),
    # As at full size, the positions are for larger images, and are resized.
    "dinov2-small": _from_transformers(
        transformers.Dinov2Model, "facebook/dinov2-small", _ENCODER | {"image_size": 98}, _pixels
    ),
    "deeplabv3": _from_torchvision(
        lambda: models.segmentation.deeplabv3_resnet50(weights_backbone=None), _small_deeplab
    ),
    "bert-base": _from_transformers(
        transformers.BertModel, "google-bert/bert-base-uncased", _TEXT, _text
    ),
    "roberta-base": _from_transformers(
        transformers.RobertaForMaskedLM, "FacebookAI/roberta-base", _TEXT, _text
    ),
    "gpt2": _from_transformers(
        transformers.GPT2LMHeadModel, "openai-community/gpt2", _TEXT | _TOKENS, _causal_text
    ),
    "llama": _from_transformers(
        transformers.LlamaForCausalLM,
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        _TEXT | {"num_key_value_heads": 2},
        _causal_text,
    ),
    "t5-small": _from_transformers(
        transformers.T5ForConditionalGeneration,
        "google-t5/t5-small",
        {"vocab_size": 101, "d_model": 48, "d_kv": 12, "d_ff": 80, "num_layers": 1, "num_heads": 4},
        _translation,
    ),
    "whisper-tiny": _from_transformers(
        transformers.WhisperForConditionalGeneration,
        "openai/whisper-tiny",
        _TOKENS
        | {"vocab_size": 101, "d_model": 48, "max_source_positions": 30}
        | {"encoder_layers": 1, "encoder_ffn_dim": 80, "decoder_layers": 1, "decoder_ffn_dim": 80},
        _spectrogram,
    ),
    "wav2vec2": _from_transformers(
        transformers.Wav2Vec2ForCTC,
        "facebook/wav2vec2-base-960h",
        _TEXT | {"conv_dim": [20] * 7, "num_conv_pos_embeddings": 16},
        _waveform,
    ),
    "lstm": _lstm,
}
