"""The models that the benchmarks run. Each takes tensors by position and returns one tensor."""

import itertools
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


class FirstOutput(torch.nn.Module):
    """Returns the first output of a model of one input: its logits or hidden states."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


class NamedOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, name: str) -> None:
        super().__init__()
        self.model, self.name = model, name

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[self.name]


class Recommender(torch.nn.Module):
    """Eight bags of embeddings and a dense input, all multiplied in pairs, as in DLRM."""

    def __init__(self) -> None:
        super().__init__()
        nn = torch.nn
        self.bags = nn.ModuleList(nn.EmbeddingBag(50000, 32, mode="sum") for _ in range(8))
        self.bottom = nn.Sequential(nn.Linear(13, 128), nn.ReLU(), nn.Linear(128, 32))
        self.top = nn.Sequential(nn.Linear(81 + 32, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, dense: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        own = self.bottom(dense)
        features = torch.stack([own] + [bag(ids[k]) for k, bag in enumerate(self.bags)], 1)
        return self.top(torch.cat([own, (features @ features.transpose(1, 2)).flatten(1)], 1))


def _images(batch: int, size: int = IMAGE_SIZE) -> Inputs:
    return (torch.randn(batch, 3, size, size),)


def _timm(name: str, batch: int) -> Case:
    return timm.create_model(f"hf_hub:{name}", pretrained=True).eval(), _images(batch)


@torch.no_grad()
def _with_fitted_norms(module: torch.nn.Module, batch: int, size: int = IMAGE_SIZE) -> Case:
    """With random weights, the activations shrink to nothing unless the norms fit them."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    module(*_images(4, size))
    return module.eval(), _images(batch, size)


def _torchvision(name: str, batch: int, size: int = IMAGE_SIZE, **options: object) -> Case:
    return _with_fitted_norms(torchvision.models.get_model(name, **options), batch, size)


def _same_padding(batch: int) -> Case:
    return _with_fitted_norms(timm.create_model("tf_efficientnet_b0"), batch)


def _classifier(name: str, batch: int) -> Case:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return FirstOutput(model).eval(), _images(batch)


def _dinov2(batch: int) -> Case:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    return FirstOutput(model).eval(), _images(batch, 280)


def _segmenter(batch: int) -> Case:
    model, inputs = _torchvision("lraspp_mobilenet_v3_large", batch, 320, weights_backbone=None)
    return NamedOutput(model, "out").eval(), inputs


def _t5_encoder(batch: int) -> Case:
    return _text(transformers.T5EncoderModel.from_pretrained, "google-t5/t5-small", batch, 256)


def _tagger(batch: int) -> Case:
    lstm = torch.nn.LSTM(128, 256, num_layers=2, batch_first=True, bidirectional=True)
    return FirstOutput(lstm).eval(), (torch.randn(batch, 100, 128),)


def _upscaler(batch: int) -> Case:
    nn = torch.nn
    body = [layer for _ in range(4) for layer in (nn.Conv2d(48, 48, 3, padding=1), nn.PReLU(48))]
    head, tail = nn.Conv2d(3, 48, 5, padding=2), nn.Conv2d(48, 27, 3, padding=1)
    return nn.Sequential(head, *body, tail, nn.PixelShuffle(3)).eval(), _images(batch, 120)


def _generator(batch: int) -> Case:
    nn = torch.nn
    layers = [nn.ConvTranspose2d(100, 512, 4)]
    for wide, narrow in itertools.pairwise([512, 256, 128, 64, 3]):
        layers += [nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)]
    return nn.Sequential(*layers, nn.Tanh()).eval(), (torch.randn(4 * batch, 100, 1, 1),)


def _wav2vec2(batch: int) -> Case:
    model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    return FirstOutput(model).eval(), (torch.randn(batch, 2 * SAMPLES_PER_SECOND),)


def _text(
    load: Callable[[str], transformers.PreTrainedModel], name: str, batch: int, tokens: int = TOKENS
) -> Case:
    model = load(name)
    ids = torch.randint(model.config.vocab_size, (batch, tokens))
    mask = torch.ones_like(ids)
    mask[:, -PADDING:] = 0
    return TextModel(model).eval(), (ids, mask)


def _cspdarknet(batch: int) -> Case:
    return timm.create_model("cspdarknet53", act_layer="mish").eval(), _images(batch, 256)


def _recommender(batch: int) -> Case:
    rows = 128 * batch
    return Recommender().eval(), (torch.randn(rows, 13), torch.randint(50000, (8, rows, 20)))


def _encodec_decoder(batch: int) -> Case:
    model = transformers.EncodecModel(transformers.EncodecConfig())
    return model.decoder.eval(), (torch.randn(batch, 128, 75),)


def _experts(batch: int, tokens: int = 64) -> Case:
    config = transformers.Qwen3MoeConfig(
        vocab_size=2000,
        hidden_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        num_experts=32,
        num_experts_per_tok=2,
        moe_intermediate_size=256,
        use_cache=False,
    )
    model = transformers.Qwen3MoeForCausalLM(config)
    return FirstOutput(model).eval(), (torch.randint(2000, (batch, tokens)),)


def _whisper_encoder(batch: int) -> Case:
    model = transformers.WhisperModel(transformers.WhisperConfig())
    return FirstOutput(model.encoder).eval(), (torch.randn(batch, 80, 3000),)


def _hifi_gan(batch: int) -> Case:
    config = transformers.SpeechT5HifiGanConfig(
        upsample_initial_channel=256, initializer_range=0.03
    )
    return transformers.SpeechT5HifiGan(config).eval(), (torch.randn(batch, 80, 80),)


def _segformer(batch: int) -> Case:
    model = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig())
    return FirstOutput(model).eval(), _images(batch, 256)


_encoder = partial(_text, partial(transformers.AutoModel.from_pretrained, add_pooling_layer=False))
_decoder = partial(
    _text, partial(transformers.AutoModelForCausalLM.from_pretrained, dtype=torch.float32)
)

# Each makes a module and its inputs for a batch size.
MODELS: dict[str, Callable[[int], Case]] = {
    "resnet18": partial(_timm, "timm/resnet18.a1_in1k"),
    "resnet50": partial(_timm, "timm/resnet50.a1_in1k"),
    "mobilenet-v2": partial(_torchvision, "mobilenet_v2"),
    "mobilenet-v2-timm": partial(_timm, "timm/mobilenetv2_100.ra_in1k"),
    "efficientnet-b0": partial(_torchvision, "efficientnet_b0"),
    "vit-b16": partial(_classifier, "google/vit-base-patch16-224"),
    "minilm": partial(_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base": partial(_encoder, "google-bert/bert-base-uncased"),
    "distilgpt2": partial(_decoder, "distilbert/distilgpt2"),
    "gpt2": partial(_decoder, "openai-community/gpt2"),
    "smollm2": partial(_decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "mpnet": partial(_encoder, "sentence-transformers/all-mpnet-base-v2", tokens=256),
    "e5-small": partial(_encoder, "intfloat/e5-small-v2", tokens=192),
    "efficientnet-same": _same_padding,
    "cspdarknet-mish": _cspdarknet,
    "recommender": _recommender,
    "encodec-decoder": _encodec_decoder,
    "experts": _experts,
    "experts-1-token": partial(_experts, tokens=1),
    "whisper-encoder": _whisper_encoder,
    "hifi-gan": _hifi_gan,
    "segformer": _segformer,
    "inception-v3": partial(_torchvision, "inception_v3", size=299),
    "mobilenet-v3": partial(_torchvision, "mobilenet_v3_large", size=256),
    "vgg16": partial(_torchvision, "vgg16_bn", size=160),
    "dinov2-small": _dinov2,
    "wav2vec2": _wav2vec2,
    "convnext-t": partial(_torchvision, "convnext_tiny"),
    "swin-t": partial(_torchvision, "swin_t"),
    "densenet-121": partial(_torchvision, "densenet121"),
    "shufflenet-v2": partial(_torchvision, "shufflenet_v2_x1_0"),
    "lr-aspp": _segmenter,
    "t5-encoder": _t5_encoder,
    "gpt2-512": partial(_decoder, "distilbert/distilgpt2", tokens=512),
    "bilstm": _tagger,
    "upscaler": _upscaler,
    "dcgan": _generator,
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
    "varied": [
        "cspdarknet-mish",
        "recommender",
        "encodec-decoder",
        "experts",
        "whisper-encoder",
        "hifi-gan",
        "segformer",
    ],
    # These show whether the compiler's rules hold beyond the models that they were written for.
    "unseen": [
        "convnext-t",
        "swin-t",
        "densenet-121",
        "shufflenet-v2",
        "lr-aspp",
        "t5-encoder",
        "gpt2-512",
        "bilstm",
        "upscaler",
        "dcgan",
    ],
    "precision": [
        "minilm",
        "bert-base",
        "vit-b16",
        "mpnet",
        "e5-small",
        "resnet50",
        "mobilenet-v2-timm",
    ],
    "frontends": ["gpt2", "smollm2", "bert-base", "t5-encoder", "resnet18"],
    "others": ["inception-v3", "mobilenet-v3", "vgg16", "dinov2-small", "wav2vec2"],
}
SETS["wide"] = SETS["main"] + SETS["varied"] + SETS["unseen"]
