"""Writes a traced module as text in the `torch` dialect."""
