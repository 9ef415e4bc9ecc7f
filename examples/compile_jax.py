"""Compiles a function that JAX exported, and compares the result with JAX's own.

It needs `pip install jax 'ingle[stablehlo]'`.
"""

import argparse
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

import ingle

TOKENS, WIDTH, HEADS = 16, 64, 4


def make_block() -> Callable[[jax.Array], jax.Array]:
    """A block of a transformer. The arrays that it closes over become the model's weights."""
    random = np.random.default_rng(0)
    shapes = (WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)
    qkv, out, up, down = (random.standard_normal(s, np.float32) / s[0] ** 0.5 for s in shapes)

    def block(x: jax.Array) -> jax.Array:
        q, k, v = jnp.split((jax.nn.standardize(x) @ qkv).reshape(TOKENS, 3 * HEADS, -1), 3, axis=1)
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ out
        return x + jax.nn.gelu(jax.nn.standardize(x) @ up) @ down

    return block


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--save", help="a folder for the model, which then runs without JAX")
    options = parser.parse_args()

    block = jax.jit(make_block())
    x = np.random.default_rng(1).standard_normal((TOKENS, WIDTH), np.float32)
    exported = jax.export.export(block)(x)
    model = ingle.from_mlir(exported.mlir_module())

    expected = np.asarray(block(x))
    error = np.linalg.norm(model(x) - expected) / np.linalg.norm(expected)
    print(f"{model}\nThe relative error against JAX is {error:.1e}.")
    if not error < 1e-4:
        raise SystemExit("The results differ.")
    if options.save:
        model.save(options.save)


if __name__ == "__main__":
    main()
