"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights."""
