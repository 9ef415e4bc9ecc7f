"""The functions of PyTorch's that Ingle replaces for a while. Each patch is a context manager.

    replacing            how a function is replaced, for all threads or for one
    export               faults and noise of torch.export, and ways to listen to it
    guards               fewer guards on sizes that vary, and guards that export leaves out
    python_numbers       `max`, `min`, `math.pow` and `//` on numbers that vary
    hashing              sizes that vary, as the keys of a dict
    rounding             arithmetic on floats that vary
    quotients            short expressions for sizes that each layer divides
    global_hooks         the hooks of all modules, kept off Ingle's and export's wrappers
    transformer_encoder  the result that eager's fast path gives
    eager                what the checks against eager PyTorch change in its runs

A patch for all threads is applied only under `EXPORT_LOCK`.
"""
