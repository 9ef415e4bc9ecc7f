"""Random scripted programs that write through views must match eager, or be refused."""

import random

import torch
from conftest import assert_close, try_tool

import ingle

# Each turns a 4 x 4 tensor into another.
VIEWS = [
    "{}",
    "{}.t()",
    "{}.permute(1, 0)",
    "{}.unsqueeze(0).squeeze(0)",
    "{}.detach()",
    "{}[:, :]",
]
PARTS = ["{}", "{}[1]", "{}[:, -1]", "{}[1:3]", "{}[::2, 1:]", "{}.narrow(1, -2, 2)"]
WRITES = ["{}.add_(1)", "{}.mul_(-2)", "{}.relu_()", "{}.zero_()", "{}.fill_(3)", "{}.sub_(k)"]
COMMON = ["a", "b", "c", "x", "self.s"]
EXAMPLE = ingle.Method((torch.zeros(4, 4, dtype=torch.int64), 1))


def statement(rng, depth):
    one, other = rng.choice(COMMON), rng.choice(COMMON)
    local, part = rng.choice("abc"), rng.choice(PARTS)
    kind = rng.randrange(8 if depth < 2 else 6)
    if kind < 3:
        return [rng.choice(WRITES).format(part.format(one))]
    if kind == 3:
        return [f"{part.format(one)}.copy_({part.format(other)} + 1)"]
    # A view that a branch or a loop assigns is mostly refused, and would test little.
    if kind == 4 and depth == 0:
        return [f"{local} = {rng.choice(VIEWS).format(one)}"]
    if kind < 6:
        fresh = f"{one} - {other}.t() + 1"
        return [rng.choice([f"{local} = {fresh}", f"self.s = {fresh}", "a, b = b, a"])]
    body = [line for _ in range(2) for line in statement(rng, depth + 1)]
    head = f"if k > {rng.randrange(3)}:" if kind == 6 else f"for i{depth} in range(k):"
    return [head, *(f"    {line}" for line in body)]


def source(seed):
    rng = random.Random(seed)
    lines = ["a = x + 1", "b = self.s.t()", "c = a.t()"]
    lines += [line for _ in range(6) for line in statement(rng, 0)]
    lines.append("return a + 0, b + 0, c + 0")
    return f"def run{seed}(self, x: Tensor, k: int):\n" + "".join(f"    {s}\n" for s in lines)


class Programs(torch.nn.Module):
    """A class of its own, since TorchScript defines methods on the class."""


def scripted(seeds):
    module = Programs()
    module.register_buffer("s", torch.arange(16).view(4, 4) - 8)
    module = torch.jit.script(module.eval())
    for seed in seeds:
        module.define(source(seed))
    return module


def is_decidable(module, seed):
    text = ingle.to_mlir(module, methods={f"run{seed}": EXAMPLE})
    process = try_tool("ingle-opt", "--ingle-to-te", text=text)
    assert process.returncode == 0 or "error: cannot tell whether" in process.stderr, process.stderr
    return process.returncode == 0


def test_writes_reach_the_aliases_that_they_reach_in_eager():
    module = scripted(range(12))
    seeds = [seed for seed in range(12) if is_decidable(module, seed)]
    assert len(seeds) >= 6
    model = ingle.compile(module, methods={f"run{seed}": EXAMPLE for seed in seeds})
    for seed in seeds:
        for k in (0, 3, 1, 2):
            x = torch.randint(-9, 9, (4, 4))
            ours = x.clone()
            with torch.jit.optimized_execution(False):
                expected = getattr(module, f"run{seed}")(x, k)
            actual = getattr(model, f"run{seed}")(ours, k)
            assert_close(
                (actual, ours, model.state["s"]), (expected, x, module.s), name=source(seed)
            )
