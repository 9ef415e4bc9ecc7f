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
SAMPLES_PER_SECOND = 16000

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
    """Returns the first output of a model of images or sound: its logits or hidden states."""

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


def _wav2vec2(batch: int) -> Case:
    model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    return ImageModel(model).eval(), (torch.randn(batch, 2 * SAMPLES_PER_SECOND),)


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
    "inception-v3": partial(_torchvision, "inception_v3", size=299),
    "mobilenet-v3": partial(_torchvision, "mobilenet_v3_large", size=256),
    "vgg16": partial(_torchvision, "vgg16_bn", size=160),
    "dinov2-small": _dinov2,
    "wav2vec2": _wav2vec2,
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
    "others": ["inception-v3", "mobilenet-v3", "vgg16", "dinov2-small", "wav2vec2"],
}
