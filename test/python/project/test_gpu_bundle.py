"""The GPU check of benchmarks/gpu, from end to end on the emulator."""

import subprocess
import sys

from conftest import ROOT

BUNDLER = ROOT / "benchmarks/gpu/bundle.py"
CASES = ["product-4096-bf16", "bert-base-f32", "llama-135m-32-tokens-bf16"]


def test_the_bundle_checks_its_models(tmp_path):
    bundle = tmp_path / "a bundle"
    build = [sys.executable, BUNDLER, bundle, "--small", "--variants=1", "--cases", *CASES]
    subprocess.run(build, check=True)

    # The second model's variant now multiplies where it should divide.
    library = bundle / "models" / CASES[1] / "1/model.so"
    library.write_bytes(library.read_bytes().replace(b"div.rn.f32", b"mul.rn.f32"))
    (library.parent / "weights.safetensors").unlink(missing_ok=True)
    check = [sys.executable, bundle / "check.py", "--emulator", "--seconds=0", "--no-torch-compile"]
    process = subprocess.run(check, capture_output=True, text=True, cwd=tmp_path)
    assert process.returncode == 1 and process.stdout.endswith("2 passed, 1 failed\n"), process
    assert process.stdout.count("WRONG") == 1 and process.stdout.count("Fastest: Ingle") == 3
    assert "| cuBLAS |" in process.stdout
