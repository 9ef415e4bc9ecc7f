"""Runs the public pipelines and passes on mutated IR, and keeps each module that finds a fault.

    python test/python/fuzz/fuzz_ir.py build/bin/ingle-opt findings --seeds 0:20

The IR starts as the lit tests, random tensor expressions and calls of ATen ops, at each stage.
"""

import argparse
import collections
import functools
import random
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[1]))

from aten_calls import make_call
from batches import GENERIC, Outcome, run_batch, run_compiler
from generic_ir import Block, Op, parse, to_text
from mutations import Mutator
from te_programs import FAMILIES, Program

TESTS = Path(__file__).parents[2]
CPU, GPU = "--ingle-to-llvm=target=x86-64-v3", "--ingle-to-nvvm"
PIPELINES = [
    *[CPU, GPU, "--ingle-to-llvm=target=aarch64 precision=int8"],
    *["--ingle-to-llvm=target=x86-64-v4+bf16 precision=bf16", "--ingle-to-nvvm=precision=tf32"],
]
TORCH_PASSES = [
    *["--torch-prepare-for-globalize-object-graph", "--torch-globalize-object-graph"],
    *["--torch-inline-global-slots", "--torch-erase-module-initializer", "--convert-torch-to-te"],
]
TE_PASSES = [
    *["--convert-linalg-to-te", "--lift-weight-transforms", "--te-fuse", "--te-outline-tasks"],
    *["--te-extract-tasks", "--te-schedule", "--lazy-get-input", "--lazy-set-output"],
    "--convert-te-to-loops",
]
LAZY = ["--ingle-describe-functions", "--lazy-get-input", "--lazy-set-output"]
BUFFER_PASSES = ["--ingle-bufferize", "--ingle-insert-transfers", "--ingle-emit-loops"]
# Each stage is made from an earlier one, by these passes.
STAGES = {
    "slots": ("objects", TORCH_PASSES[:2]),
    "lowered": ("torch", ["--ingle-to-te"]),
    "tasks": ("te", ["--ingle-to-tasks=target=x86-64-v3"]),
    "gpu tasks": ("te", ["--ingle-to-tasks=target=cuda:sm_80"]),
    "lazy": ("tasks", LAZY),
    "buffers": ("lazy", BUFFER_PASSES[:1]),
    "gpu buffers": ("gpu tasks", [*LAZY, *BUFFER_PASSES[:1]]),
}
# What each stage is given to. A single pass is drawn from the list, if there is one.
RUNS = {
    "objects": ([CPU], TORCH_PASSES),
    "slots": (["--ingle-to-te"], TORCH_PASSES),
    "torch": (PIPELINES, TORCH_PASSES[-1:]),
    "linalg": (PIPELINES, TE_PASSES[:1]),
    "lowered": (PIPELINES, TE_PASSES),
    "te": (PIPELINES, TE_PASSES),
    "tasks": ([CPU], TE_PASSES[-3:]),
    "gpu tasks": ([GPU], TE_PASSES[-3:]),
    "lazy": ([CPU], TE_PASSES),
    "buffers": ([CPU], BUFFER_PASSES[-1:]),
    "gpu buffers": ([GPU], TE_PASSES[-1:]),
    "loops": ([CPU, GPU], TE_PASSES),
}


class Mutant(NamedTuple):
    stage: str
    command: str
    text: str
    outcome: Outcome


def _classify(text):
    marks = {
        "objects": "torch.(class_type|global_slot)",
        "torch": r"torch\.",
        "linalg": r'"linalg\.',
        "buffers": r"te\.kernel",
        "loops": "memref<",
        "lazy": r"!lazy\.",
    }
    return next((stage for stage, mark in marks.items() if re.search(mark, text)), "te")


def _cut_into_functions(module):
    """A module for each function that no other calls, unless it holds more than functions."""
    ops = [op for block in module.blocks for op in block.ops]
    if module.attributes or any(op.name != "func.func" for op in ops):
        return [module]
    callees = {op: set(re.findall(r"callee = @([\w.]+)", to_text(op))) for op in ops}
    parts = []
    for root in (op for op in ops if not any(op.symbol in names for names in callees.values())):
        part = [root]
        for caller in part:
            part += [op for op in ops if op.symbol in callees[caller] and op not in part]
        parts.append(Op(module.name, regions=[[Block(ops=part)]]))
    return parts


def _convert(tool, options, texts):
    """The generic form of those that the passes take."""
    outcomes = run_batch(tool, [*options, *GENERIC], texts)
    return [outcome.output for outcome in outcomes if outcome.output.strip()]


@functools.cache
def _read_pieces(folder):
    files = sorted(Path(folder).rglob("*.mlir"))
    return [piece for file in files for piece in file.read_text().split("// -----")]


def make_corpus(tool, generator, size, folder=TESTS):
    """For each stage, up to `size` modules."""
    texts = generator.sample(_read_pieces(folder), min(8 * size, len(_read_pieces(folder))))
    texts += [(TESTS / "Conversion/LinalgToTE/Inputs/ops.mlir").read_text()]
    texts += [make_call(generator) for _ in range(3 * size)]
    families = generator.choices(FAMILIES, k=size)
    texts += [Program(family, 0, generator).text(with_weights=True) for family in families]

    corpus = {stage: [] for stage in RUNS}
    for text in _convert(tool, [], texts):
        for module in _cut_into_functions(parse(text)):
            corpus[_classify(to_text(module))].append(module)
    for stage, modules in corpus.items():
        corpus[stage] = generator.sample(
            modules, min(len(modules), size * (1 + (stage == "torch")))
        )
    for stage, (source, options) in STAGES.items():
        texts = [to_text(module) for module in corpus[source][:size]]
        corpus[stage] += map(parse, _convert(tool, options, texts))
    return {stage: [m for m in modules if any(m.walk())] for stage, modules in corpus.items()}


def fuzz(tool, seed, count, folder=TESTS, stages=RUNS, compiler=None):
    """Runs `count` mutants of each stage. A compiler gets one in 40 that reach the LLVM dialect."""
    generator = random.Random(seed)
    corpus = make_corpus(tool, generator, max(count // 4, 1), folder)
    mutator = Mutator(generator, [module for modules in corpus.values() for module in modules])
    for stage in filter(corpus.get, stages):
        for options in RUNS[stage]:
            option = generator.choice(options)
            texts = [mutator.mutate(generator.choice(corpus[stage])) for _ in range(count // 2)]
            compiled = []
            for text, outcome in zip(texts, run_batch(tool, [option], texts), strict=True):
                yield Mutant(stage, f"ingle-opt {shlex.quote(option)}", text, outcome)
                if compiler and option in PIPELINES and outcome.kind == "compiled":
                    compiled.append(outcome.output)
            for text in filter(None, compiled[::40]):
                yield Mutant(stage, "ingle-compile", text, run_compiler(compiler, text))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tool", help="the path of ingle-opt")
    parser.add_argument("findings", type=Path, help="the folder for modules that find a fault")
    parser.add_argument("--compiler", help="the path of ingle-compile, for a sample")
    parser.add_argument("--seeds", default="1", help="a count, or a range such as 5:10")
    parser.add_argument("--count", type=int, default=200, help="mutants of each stage and seed")
    parser.add_argument("--corpus", default=TESTS, help="a folder of IR, in place of the lit tests")
    parser.add_argument("--stages", nargs="+", choices=RUNS, default=RUNS)
    options = parser.parse_args()

    options.findings.mkdir(parents=True, exist_ok=True)
    counts, faults = collections.defaultdict(collections.Counter), 0
    for seed in range(*map(int, options.seeds.split(":"))):
        mutants = fuzz(
            options.tool, seed, options.count, options.corpus, options.stages, options.compiler
        )
        for number, (stage, command, text, outcome) in enumerate(mutants):
            counts[stage][outcome.kind] += 1
            if outcome.is_fault:
                faults += 1
                path = options.findings / f"{seed}-{number}.mlir"
                path.write_text(f"// {outcome.kind}: {command}\n{text}")
                path.with_suffix(".log").write_text(outcome.errors)
                print(f"{path}: {outcome.kind}", flush=True)
    for stage, kinds in counts.items():
        print(f"{stage}: {', '.join(f'{count} {kind}' for kind, count in kinds.most_common())}")
    return faults != 0


if __name__ == "__main__":
    sys.exit(main())
