"""Compiles IR for any CPU, and runs it if this machine can: by itself, or under qemu."""

import dataclasses
import io
import math
import subprocess
from pathlib import Path

import torch
from conftest import ARM_TARGETS, ROOT, find_host_target, link_with_runtime, run_tool, runs_here
from safetensors.torch import save_file

# For each target, the oldest core that qemu has, so that any instruction beyond it is caught.
QEMU = {
    target: ["qemu-aarch64", "-cpu", core, "-L", "/usr/aarch64-linux-gnu"]
    for target, core in zip(ARM_TARGETS, ["cortex-a53", "neoverse-n1", "max,sve=off"], strict=True)
}

# By DLPack's code, and by bits.
DTYPES = {
    0: {8: torch.int8, 16: torch.int16, 32: torch.int32, 64: torch.int64},
    1: {8: torch.uint8},
    2: {16: torch.float16, 32: torch.float32, 64: torch.float64},
    4: {16: torch.bfloat16},
    5: {64: torch.complex64, 128: torch.complex128},
    6: {8: torch.bool},
}


def build_runtime_for_arm():
    subprocess.run([ROOT / "scripts/build-aarch64"], check=True)
    return ROOT / "build/aarch64"


@dataclasses.dataclass
class Answer:
    """What a call gave, and what it left."""

    outputs: list = dataclasses.field(default_factory=list)
    inputs: list = dataclasses.field(default_factory=list)
    state: dict = dataclasses.field(default_factory=dict)


def _encode(method, inputs):
    parts = [part for tensor in inputs for part in (torch.tensor(tensor.shape).long(), tensor)]
    rows = [part.new_empty(part.numel()).copy_(part.flatten()) for part in parts if part.numel()]
    return b"".join([f"{method}\n".encode(), *(row.view(torch.uint8).numpy() for row in rows)])


def _decode(stream):
    answer = Answer()
    while header := stream.readline().decode().split():
        role, (code, bits, *shape) = header[0], map(int, header[1:])
        tensor = torch.empty(math.prod(shape), dtype=DTYPES[code][bits])
        if tensor.numel():
            stream.readinto(tensor.view(torch.uint8).numpy())
        if role.startswith("state:"):
            answer.state[role.removeprefix("state:")] = tensor.view(shape)
        else:
            (answer.inputs if role == "input" else answer.outputs).append(tensor.view(shape))
    return answer


class Runner:
    def __init__(self, folder):
        source = Path(__file__).with_name("run_calls.c")
        link_with_runtime(source, folder / "here")
        arm = build_runtime_for_arm()
        link_with_runtime(source, folder / "arm", "--target=aarch64-linux-gnu", build=arm)
        self._here, self._on_arm = folder / "here", folder / "arm"

    def run(self, text, target, folder, calls, weights=None):
        """An answer for each call, which is a method's name and its inputs.

        The library for `target` is left in the folder of that name. If nothing here can run it,
        the host runs its layouts and schedules, and LLVM cuts the vectors into narrower ones.
        """
        options = []
        if weights:
            save_file({k: v.contiguous().clone() for k, v in weights.items()}, folder / "weights")
            options.append(f"--weights={folder}/weights")

        def build(text, target, model):
            run_tool("ingle-compile", "-", "-o", model, f"--target={target}", *options, text=text)
            return model

        model = build(text, target, folder / target)
        if target not in QEMU and not runs_here(target):
            host = find_host_target()
            tasks = run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=text)
            model = build(tasks.replace(f'"{target}"', f'"{host}"'), host, folder / "stand-in")

        command = [*QEMU[target], self._on_arm, model] if target in QEMU else [self._here, model]
        requests = b"".join(_encode(*call) for call in calls)
        process = subprocess.run(command, input=requests, capture_output=True)
        assert process.returncode == 0, f"{target}: {process.stderr.decode()}"
        stream = io.BytesIO(process.stdout)
        return [_decode(stream) for _ in calls]
