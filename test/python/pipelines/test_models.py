"""Whole models against eager PyTorch. The pretrained ones come from the Hugging Face hub."""

import re

import pytest
import timm
import torch
import torchvision
import transformers
from architectures import ARCHITECTURES, find_least_influence, with_lively_weights
from conftest import assert_close, assert_matches_eager, run_llvm_tool, run_tool
from other_architectures import OTHERS
from torch import nn

import ingle

TOLERANCE = 1e-4


def check_model(module, example, other):
    """Compiles for the keyword arguments `example`, and checks the model on `other` too."""
    model = assert_matches_eager(module, kwargs=example, tolerance=TOLERANCE)
    with torch.no_grad():
        assert_close(model(**other), module(**other), TOLERANCE)


def image():
    return {"x": torch.randn(1, 3, 224, 224)}


def tokens(module, lengths, padded_length, **options):
    mask = torch.arange(padded_length) < torch.tensor(lengths)[:, None]
    ids = torch.randint(module.config.vocab_size, mask.shape)
    return {"input_ids": ids, "attention_mask": mask.long(), **options}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_small_version(name):
    case = ARCHITECTURES[name](True)
    influence, weight = find_least_influence(case)
    assert influence > 10 * TOLERANCE, f"a fault in {weight} would hardly show"
    check_model(case.module, case.draw_arguments(), case.draw_arguments())


def test_a_mixture_of_experts():
    case = OTHERS["mixtral"]()
    check_model(case.module, case.draw_arguments(), tokens(case.module, [23, 5], 23))


def test_grouped_mm_with_an_empty_group():
    rows, matrices = torch.randn(9, 8).bfloat16(), torch.randn(3, 16, 8).bfloat16()
    ends = torch.tensor([2, 2, 9], dtype=torch.int32)
    assert_matches_eager(lambda x, w, at: torch._grouped_mm(x, w.mT, at), rows, matrices, ends)


def test_pretrained_resnet18():
    check_model(
        timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True), image(), image()
    )


def test_torchvision_resnet18():
    check_model(with_lively_weights(torchvision.models.resnet18(), image).module, image(), image())


def test_minilm():
    module = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    check_model(module, tokens(module, [128], 128), tokens(module, [37], 128))


def test_distilgpt2():
    module = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    example, other = (tokens(module, [n], 32, use_cache=False) for n in (32, 19))
    check_model(module, example, other)


def test_a_decoder_that_returns_its_cache_is_told_not_to():
    config = transformers.GPT2Config(vocab_size=16, n_embd=8, n_layer=1, n_head=2)
    with pytest.raises(ingle.Error, match=r"is a DynamicCache, .* use_cache=False"):
        ingle.to_mlir(transformers.GPT2Model(config).eval(), (torch.ones(1, 4, dtype=torch.int64),))


def test_bert_with_awkward_sizes():
    config = transformers.BertConfig(
        vocab_size=1009,
        hidden_size=96,
        intermediate_size=200,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    module = transformers.BertModel(config)
    example, other = tokens(module, [23, 9, 1], 23), tokens(module, [5, 23, 17], 23)
    check_model(with_lively_weights(module, lambda: example).module, example, other)


def test_stock_mlir_translate_shows_vector_fmas():
    module = nn.Sequential(nn.Linear(96, 200), nn.ReLU()).eval()
    text = ingle.to_mlir(module, (torch.randn(24, 96),))
    lowered = run_tool("ingle-opt", "--ingle-to-llvm", text=text)
    llvm = run_llvm_tool("mlir-translate", "--mlir-to-llvmir", text=lowered)
    assert re.search(r"call .*<(\d+) x float> @llvm\.(fma|fmuladd)\.v\1f32", llvm)
