"""Tunes a model, and then times its default and its tuned build in one run."""

import tempfile
from pathlib import Path

import torch
from models import MODELS
from timing import Engine, check, describe_setup, make_parser, median_seconds, positive, print_table

import ingle


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--model", choices=MODELS, default="resnet18", help="to tune")
    parser.add_argument("--budget", type=float, default=120, help="seconds for the search")
    parser.add_argument("--records", type=Path, help="a file to continue and to keep")
    parser.add_argument("--threads", type=positive, default=2, help="for each build")
    parser.add_argument("--batch", type=positive, default=1, help="inputs in a call")
    parser.add_argument("--rounds", type=positive, default=10, help="turns for each build")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    module, inputs = MODELS[options.model](options.batch)
    with tempfile.TemporaryDirectory() as folder:
        records = options.records or Path(folder, "records.jsonl")
        report = ingle.tune(
            module, inputs, records=records, budget=options.budget, threads=options.threads
        )
        tuned = ingle.compile(module, inputs, tuning=records, threads=options.threads)
    default = ingle.compile(module, inputs, threads=options.threads)

    # The report's times decided what to keep, so they lean towards a gain. These do not.
    engines = [
        Engine("Default", [lambda: default(*inputs)]),
        Engine("Tuned", [lambda: tuned(*inputs)]),
    ]
    with torch.no_grad():
        expected = module(*inputs)
    errors = [check(engine, expected) for engine in engines]
    seconds = median_seconds(engines, options.rounds)

    print(f"{describe_setup(options)}\n\n{report}\n")
    rows = [
        ["Call", *(f"{s * 1e3:.2f} ms" for s in seconds), f"{seconds[0] / seconds[1]:.3f}"],
        ["Relative error", *(f"{error:.1e}" for error in errors), ""],
    ]
    title = f"`{options.model}`, {options.budget:g} s of search"
    print_table([title, "Default", "Tuned", "Gain"], rows)


if __name__ == "__main__":
    main()
