"""Loads and runs a saved model. This needs NumPy, and never imports torch."""
