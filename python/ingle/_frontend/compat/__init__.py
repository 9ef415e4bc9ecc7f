"""All that Ingle takes from PyTorch beyond its public interface, and all that it patches there.

A new release of PyTorch may change any of this, so no other part of Ingle names such a thing. Each
file imports only the part of PyTorch that it is about, since some parts take a second to import.

    version       the tested releases, and the error for a name that is missing
    ops           the classes and schemas of ops
    internal_ops  the ATen ops whose names start with an underscore
    decomposing   PyTorch's tables of decompositions, and its dispatcher
    tensors       version counters, storages, fake tensors and dispatch modes
    modules       the tables and hooks inside an `nn.Module`
    quantization  packed weights, and the ops behind fake quantization
    sequences     the ops behind packed sequences
    pytree        nested containers of tensors
    symbols       symbolic sizes, and their SymPy expressions
    nodes         the metadata of the nodes of an FX graph
    exporting     the lock and the errors of torch.export
    recording     the graph that export is recording
    dynamo        what Dynamo puts in a graph, and copy-on-write storages
    callers       the module that torch.compile was given
    script        the objects and graphs behind a TorchScript module
    patches       the functions of PyTorch's that are replaced for a while
"""

from ingle._frontend.compat.version import warn_if_untested

warn_if_untested()
