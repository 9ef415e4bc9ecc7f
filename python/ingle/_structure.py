"""Pickled results name `ingle._structure.Record`, so this module is part of their format."""

from ingle._model.structure.trees import Record

__all__ = ["Record"]
