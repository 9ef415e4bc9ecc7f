"""A pickle of what `torch.compile` returns names its backend, `ingle._dynamo.compile_graph`."""

from ingle._torch_compile import compile_graph

__all__ = ["compile_graph"]
