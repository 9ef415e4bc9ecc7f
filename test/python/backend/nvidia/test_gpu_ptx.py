"""What NVIDIA's assembler and stock MLIR make of the kernels."""

import re
import shutil
import subprocess
from functools import partial

import pytest
import torch
import torchvision
from conftest import as_module, run_llvm_tool, run_tool
from generate_text import describe_methods
from plain_loops import get_text, make_programs
from stateful_llama import Config, StatefulLlama
from tiled_kernels import Products, attend_in_all_ways, draw_attention, keep_low_bits
from transformers import BertModel, ViTForImageClassification

import ingle

CHIPS = ["sm_80", "sm_90a"]
needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no CUDA toolkit")


def compile_to_ptx(text, folder, chip, *options):
    run_tool("ingle-compile", "-", "-o", folder, f"--target=cuda:{chip}", *options, text=text)
    library = (folder / "model.so").read_bytes()
    return [module.decode() for module in re.findall(rb"\.version \d[^\0]*", library)]


def find_spills(modules, folder, chip):
    """Assembles each module, and gives the report on those that use local memory."""
    assert modules
    spills = []
    for ptx in modules:
        (folder / "kernel.ptx").write_text(ptx)
        command = ["ptxas", "-v", f"-arch={chip}", "kernel.ptx", "-o", "kernel.cubin"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        if " 0 bytes stack frame, 0 bytes spill stores" not in process.stderr:
            spills.append(process.stderr)
    return spills


@needs_ptxas
@pytest.mark.parametrize("chip", CHIPS)
def test_ptxas_takes_random_programs(tmp_path, chip):
    modules = compile_to_ptx(get_text(make_programs(chip)), tmp_path, chip)
    assert len(modules) > 50
    find_spills(modules, tmp_path, chip)


def test_no_store_takes_part_of_a_float_register(tmp_path):
    text = ingle.to_mlir(as_module(keep_low_bits), (torch.ones(5),))
    ptx = "".join(compile_to_ptx(text, tmp_path, "sm_80"))
    pattern = r"(.*)\n\tst\.\S*b(\d+) \t\[.*\], (%r[ds]?)(\d+);"
    widths = {"%rs": 16, "%r": 32, "%rd": 64}
    stores = re.findall(pattern, ptx)
    narrowing = [store for store in stores if widths[store[2]] > int(store[1])]
    assert len(narrowing) >= 3
    for before, _, kind, number in narrowing:
        assert before == f"\tmov.b{widths[kind]} \t{kind}{number}, {kind}{number};"
    assert ("64", "%rd") in [store[1:3] for store in stores]


def describe_network(name):
    with ingle.empty_weights():
        module = torchvision.models.get_model(name)
    return ingle.to_mlir(module.eval(), (torch.ones(1, 3, 224, 224),))


def describe_transformer(kind, *args, **config):
    with ingle.empty_weights():
        module = kind(kind.config_class(num_hidden_layers=1, **config))
    return ingle.to_mlir(module.eval(), args)


def describe_llama():
    with ingle.empty_weights():
        module = StatefulLlama(Config(num_hidden_layers=1)).bfloat16()
    return ingle.to_mlir(module.eval(), methods=describe_methods(Config.max_length))


TEXT = tuple(torch.ones(1, 128, dtype=torch.int64) for _ in range(2))
# The layers of a transformer share their kernels, so one stands for all.
BENCHMARK_MODELS = {
    **{
        name: partial(describe_network, name)
        for name in ["resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0"]
    },
    "vit-b16": partial(describe_transformer, ViTForImageClassification, torch.ones(1, 3, 224, 224)),
    "minilm": partial(
        describe_transformer, BertModel, *TEXT, hidden_size=384, intermediate_size=1536
    ),
    "bert-base": partial(describe_transformer, BertModel, *TEXT),
    "llama": describe_llama,
}


@needs_ptxas
@pytest.mark.parametrize("name", BENCHMARK_MODELS)
def test_the_benchmark_models_spill_no_registers(tmp_path, name):
    text = BENCHMARK_MODELS[name]()
    for chip, options in zip(CHIPS, [[], ["--precision=bf16"]], strict=True):
        assert not find_spills(compile_to_ptx(text, tmp_path, chip, *options), tmp_path, chip)


@pytest.mark.parametrize("chip", CHIPS)
def test_stock_mlir_opt_makes_ptx_that_needs_no_library(chip):
    class Everything(Products):
        def forward(self, *args):
            return super().forward(*args[:4]), attend_in_all_ways(*args[4:]), args[0].sin()

    shapes = [(2, 32, 72), (72, 40), (35, 19), (1, 3, 9, 9)]
    args = *(torch.randn(shape).bfloat16() for shape in shapes), *draw_attention(16, 16, torch.half)
    text = ingle.to_mlir(Everything().bfloat16().eval(), args)
    text = run_tool("ingle-opt", f"--ingle-to-nvvm=chip={chip}", text=text)
    ptx = run_llvm_tool("mlir-opt", "--gpu-module-to-binary=format=isa", text=text)
    assert f".target {chip}" in ptx and ".extern .func" not in ptx and "gpu.module" not in ptx
    for instruction in [
        ".extern .shared .align 16",
        "cp.async.cg.shared.global",
        "ldmatrix.sync.aligned.m8n8.x4.trans",
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
        "shfl.sync.bfly",
    ]:
        assert instruction in ptx
