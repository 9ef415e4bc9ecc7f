"""Runs the graphs that `torch.compile` hands to a backend as compiled models."""
