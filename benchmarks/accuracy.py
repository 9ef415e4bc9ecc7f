"""Compares whole models with eager PyTorch. See README.md for the method."""

import argparse
import sys
from functools import partial

import torch
import transformers
from architectures import ARCHITECTURES, find_least_influence
from other_architectures import OTHERS

import ingle

MODELS = {name: partial(build, False) for name, build in ARCHITECTURES.items()} | OTHERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    failures = []
    print("| Model | Weights | Error | Least influence |\n|---|---|---|---|")
    for name in options.models:
        torch.manual_seed(0)
        case = MODELS[name]()
        try:
            error = ingle.verify(case.module, (), case.draw_arguments())
        except ingle.Error as failure:
            failures.append(f"{name}: {failure}")
            continue
        weights = f"`{case.weights}`" if case.weights else "Random"
        influence = "" if case.weights else f"{find_least_influence(case)[0]:.1e}"
        print(f"| `{name}` | {weights} | {error:.1e} | {influence} |", flush=True)
    if failures:
        sys.exit("\n\n".join(failures))


if __name__ == "__main__":
    main()
