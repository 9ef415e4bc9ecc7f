"""Real prose and photographs. Quantisation's error depends on the input, so noise will not do."""

from functools import cache
from pydoc_data.topics import topics

import torch
import transformers
from models import Inputs, TextModel
from torchvision.transforms import v2

# Pages of Python's language reference: English prose that needs no download.
TOPICS = ["objects", "execmodel", "exceptions", "import", "customization"]
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _read_prose() -> str:
    return " ".join(" ".join(topics[topic] for topic in TOPICS).split())


def read_passages(model: str, count: int, length: int) -> torch.Tensor:
    """Consecutive rows of tokens, each with the special tokens that the model expects."""
    rows = transformers.AutoTokenizer.from_pretrained(model)(
        _read_prose(), max_length=length, truncation=True, return_overflowing_tokens=True
    ).input_ids
    if len(rows) <= count:
        raise ValueError(f"the prose has only {len(rows) - 1} passages of {length} tokens")
    return torch.tensor(rows[:count])


@cache
def _read_photographs() -> list[torch.Tensor]:
    from sklearn.datasets import load_sample_images

    return [torch.tensor(image).permute(2, 0, 1) / 255 for image in load_sample_images().images]


def _crop(number: int, size: torch.Size) -> torch.Tensor:
    photographs = _read_photographs()
    image = v2.RandomResizedCrop(size, scale=(0.15, 1))(photographs[number % len(photographs)])
    return v2.functional.normalize(image, IMAGENET_MEAN, IMAGENET_DEVIATION)


def draw_samples(module: torch.nn.Module, example: Inputs, count: int) -> list[Inputs]:
    """Inputs like `example`, which is a batch of images, or token ids and their mask."""
    batch = len(example[0])
    if isinstance(module, TextModel):
        mask = example[1]
        name, length = module.model.name_or_path, int(mask[0].sum())
        padding = transformers.AutoTokenizer.from_pretrained(name).pad_token_id or 0
        passages = read_passages(name, count * batch, length)
        ids = torch.nn.functional.pad(passages, (0, mask.shape[1] - length), value=padding)
        return [(rows, mask) for rows in ids.split(batch)]
    images = torch.stack([_crop(n, example[0].shape[2:]) for n in range(count * batch)])
    return [(rows,) for rows in images.split(batch)]
