"""Builds a folder that checks and times Ingle on a GPU, with Python and PyTorch alone."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import ingle

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOLS = (Path(ingle.__file__).parent / "bin").resolve()
MOST_BYTES = 50_000_000

sys.path.append(str(ROOT / "examples"))
from cases import CASES, Case, make_case  # noqa: E402

TILES = [
    (256, 128, 128, 32, 4),
    (256, 128, 128, 64, 2),
    (256, 128, 128, 16, 4),
    (128, 128, 64, 32, 4),
    (128, 64, 64, 32, 4),
    (128, 64, 64, 64, 3),
    (128, 32, 64, 64, 4),
    (128, 32, 32, 128, 3),
]
# Each sets some fields in all of a model's schedules of one kind.
VARIANTS = [
    *(
        ("tiles", dict(zip(["threads", "rows", "columns", "terms", "stages"], tile, strict=True)))
        for tile in TILES
    ),
    ("attention", {"threads": 128, "queries": 64, "keys": 64}),
    ("attention", {"threads": 128, "queries": 32, "keys": 64}),
    ("rows", {"threads": 64, "team": 32}),
    ("rows", {"threads": 256, "team": 32}),
    ("rows", {"threads": 128, "team": 128}),
    ("map", {"threads": 256}),
]


def vary(text: str, kind: str, fields: dict[str, int]) -> str:
    def replace(schedule: re.Match[str]) -> str:
        return re.sub(r"(\w+) = (\d+)", lambda m: f"{m[1]} = {fields.get(m[1], m[2])}", schedule[0])

    return re.sub(rf"#te.gpu_{kind}<.*?>", replace, text)


def list_variants(case: Case, target: str) -> Iterator[tuple[str, str]]:
    methods = {name: ingle.Method(args) for name, args in case.calls}
    text = subprocess.check_output(
        [TOOLS / "ingle-opt", f"--ingle-to-tasks=target={target}"],
        input=ingle.to_mlir(case.module, methods=methods),
        text=True,
    )
    yield "Ingle", text
    for kind, fields in VARIANTS:
        if (varied := vary(text, kind, fields)) != text:
            settings = ", ".join(f"{key} = {value}" for key, value in fields.items())
            yield f"Ingle, `gpu_{kind}<{settings}>`", varied


def compile_case(name: str, folder: Path, options: argparse.Namespace) -> list[str]:
    """Returns the names of the variants that fit, which are in numbered folders."""
    built: list[str] = []
    for label, text in list_variants(make_case(name, options.small), options.target):
        command = [TOOLS / "ingle-compile", "-", "-o", folder / str(len(built))]
        process = subprocess.run(command, input=text, capture_output=True, text=True)
        if process.returncode == 0:
            built.append(label)
        elif not built or "does not fit" not in process.stderr:
            sys.exit(f"{name}, {label}: {process.stderr}")
        if len(built) > options.variants:
            break
    return built


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--target", default="cuda:sm_90a")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--variants", type=int, default=len(VARIANTS), help="the most for a model")
    parser.add_argument("--small", action="store_true", help="shrink the models for the emulator")
    options = parser.parse_args()
    folder = options.folder
    if folder.exists():
        parser.error(f"{folder} exists already")

    folder.mkdir(parents=True)
    for file in [
        *(HERE / name for name in ["binding.py", "cases.py", "check.py"]),
        ROOT / "examples/stateful_llama.py",
        *(TOOLS.parent / f"lib/libingle-{name}.so" for name in ["runtime", "cuda-emulator"]),
    ]:
        shutil.copy(file, folder)
    cases = {}
    for name in options.cases:
        print(f"Compiling {name}", flush=True)
        cases[name] = compile_case(name, folder / "models" / name, options)
    manifest = {"target": options.target, "is_small": options.small, "cases": cases}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1))

    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    if size >= MOST_BYTES:
        sys.exit(f"{folder} has {size / 1e6:.0f} MB; ask for fewer --cases or --variants")
    print(f"Wrote {size / 1e6:.1f} MB. Copy it to the machine, and run: python {folder}/check.py")


if __name__ == "__main__":
    main()
