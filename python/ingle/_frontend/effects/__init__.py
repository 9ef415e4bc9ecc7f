"""Observes what a module's Python code reads and changes, which no traced graph shows."""
