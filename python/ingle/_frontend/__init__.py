"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights.

From the top down, where a part imports only those below it:

    importer        imports an `nn.Module`, by the steps below
    script          imports a TorchScript module, whose graphs need no tracing
    dynamo          wraps a graph of `torch.compile` as an `nn.Module`
    mlir            writes the objects, and a function for each traced method
    export          traces each method with torch.export, at as many sizes as its guards need
    decompositions  rewrites the ops that the compiler has no lowering for
    dynamic         sizes that vary, and the guards on them
    module          a module's state, and its names in a checkpoint
    effects         what Python code reads and changes that no graph shows
    compat          every private name of PyTorch's, and every patch

`import ingle` imports `method`, `external` and `empty_weights`, so those three import torch only
inside their functions.
"""
