"""An entry point of a model, as its user describes it."""

from collections.abc import Mapping, Sequence
from typing import Any

from ingle._errors import Error


class Method:
    """An example call of one of a module's methods, for the `methods` of `compile`.

    The arguments are as for `compile`.
    """

    def __init__(
        self,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        dynamic_shapes: Any = None,
    ) -> None:
        if not isinstance(args, tuple | list):
            raise Error(
                f"args must be a tuple of example arguments, but is a {type(args).__name__}; "
                "write (x,) for one argument, and pass keywords as kwargs"
            )
        if kwargs is not None and not isinstance(kwargs, Mapping):
            raise Error(
                f"kwargs must be a dict of example arguments, but is a {type(kwargs).__name__}"
            )
        self.args: tuple[Any, ...] = tuple(args)
        self.kwargs: dict[str, Any] = dict(kwargs or {})
        self.dynamic_shapes = dynamic_shapes
