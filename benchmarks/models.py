"""The models that the benchmarks run. Each takes tensors by position and returns one tensor."""

from collections.abc import Callable
from functools import partial

import timm
import torch
import torchvision
import transformers

Inputs = tuple[torch.Tensor, ...]
Case = tuple[torch.nn.Module, Inputs]

IMAGE_SIZE = 224
TOKENS = 128
PADDING = 16

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class TextModel(torch.nn.Module):
    """Returns a transformer's first output: its hidden states or its logits."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False)[0]


class ImageModel(torch.nn.Module):
    """Returns the first output of an image model of transformers: its logits or hidden states."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.model(image)[0]


def _images(batch: int, size: int = IMAGE_SIZE) -> Inputs:
    return (torch.randn(batch, 3, size, size),)


def _timm(name: str, batch: int) -> Case:
    return timm.create_model(f"hf_hub:{name}", pretrained=True).eval(), _images(batch)


@torch.no_grad()
def _torchvision(name: str, batch: int, size: int = IMAGE_SIZE) -> Case:
    # With random weights, the activations shrink to nothing unless the norms fit them.
    module = torchvision.models.get_model(name)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    module(*_images(4, size))
    return module.eval(), _images(batch, size)


def _classifier(name: str, batch: int) -> Case:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return ImageModel(model).eval(), _images(batch)


def _dinov2(batch: int) -> Case:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    return ImageModel(model).eval(), _images(batch, 280)


def _text(
    load: Callable[[str], transformers.PreTrainedModel], name: str, batch: int, tokens: int = TOKENS
) -> Case:
    model = load(name)
    ids = torch.randint(model.config.vocab_size, (batch, tokens))
    mask = torch.ones_like(ids)
    mask[:, -PADDING:] = 0
    return TextModel(model).eval(), (ids, mask)


_encoder = partial(_text, partial(transformers.AutoModel.from_pretrained, add_pooling_layer=False))
_decoder = partial(_text, transformers.AutoModelForCausalLM.from_pretrained)

# Each makes a module and its inputs for a batch size.
MODELS: dict[str, Callable[[int], Case]] = {
    "resnet18": partial(_timm, "timm/resnet18.a1_in1k"),
    "resnet50": partial(_timm, "timm/resnet50.a1_in1k"),
    "mobilenet-v2": partial(_torchvision, "mobilenet_v2"),
    "efficientnet-b0": partial(_torchvision, "efficientnet_b0"),
    "vit-b16": partial(_classifier, "google/vit-base-patch16-224"),
    "minilm": partial(_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base": partial(_encoder, "google-bert/bert-base-uncased"),
    "distilgpt2": partial(_decoder, "distilbert/distilgpt2"),
    "regnet-y-800mf": partial(_torchvision, "regnet_y_800mf", size=192),
    "densenet121": partial(_torchvision, "densenet121", size=160),
    "convnext-t": partial(_torchvision, "convnext_tiny", size=256),
    "dinov2-small": _dinov2,
    "gpt2": partial(_decoder, "openai-community/gpt2", tokens=64),
}

SETS = {
    "main": [
        "resnet18",
        "resnet50",
        "mobilenet-v2",
        "efficientnet-b0",
        "vit-b16",
        "minilm",
        "bert-base",
    ],
    # These show whether the compiler's rules hold beyond the models that they were written for.
    "others": ["regnet-y-800mf", "densenet121", "convnext-t", "dinov2-small", "gpt2"],
}
