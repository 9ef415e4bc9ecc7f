"""The libraries of test/unit/Runtime, which let the runtime be tested without the compiler."""

from conftest import BUILD
from safetensors.numpy import save_file

# The metadata that each of them wants of its weights.
PACKED = {"ingle.format": "1", "ingle.fingerprint": "f00d"}


def read_library(name):
    return (BUILD / f"test/unit/Runtime/lib{name}Library.so").read_bytes()


def save_model(folder, library, weights):
    (folder / "model.so").write_bytes(library)
    save_file(weights, folder / "weights.safetensors", PACKED)
    return folder
