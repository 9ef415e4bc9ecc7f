"""Builds a module without the memory for its parameters."""

import contextlib
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def empty_weights() -> Iterator[None]:
    """Within this, the modules that a thread builds have their parameters on the meta device.

    Unlike `torch.device("meta")`, it keeps the values of buffers, which a checkpoint may not have.
    Compile such a module with `weights=`.
    """
    import torch
    from torch.utils.weak import WeakTensorKeyDictionary

    thread = threading.get_ident()
    # A parameter that is registered twice stays tied.
    twins = WeakTensorKeyDictionary()

    def discard(_: object, name: str, parameter: torch.nn.Parameter) -> torch.nn.Parameter:
        is_plain = type(parameter) is torch.nn.Parameter and not parameter.is_meta
        if not is_plain or threading.get_ident() != thread:
            return parameter
        if parameter not in twins:
            twins[parameter] = torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)
            vars(twins[parameter]).update(vars(parameter))
        twin: torch.nn.Parameter = twins[parameter]
        return twin

    register = torch.nn.modules.module.register_module_parameter_registration_hook
    with register(discard):  # type: ignore[arg-type]
        yield
