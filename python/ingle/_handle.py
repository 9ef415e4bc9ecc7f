"""Stored pickles name `ingle._handle.unpickle`, so this module is part of their format."""

from ingle._model.handle import unpickle

__all__ = ["unpickle"]
