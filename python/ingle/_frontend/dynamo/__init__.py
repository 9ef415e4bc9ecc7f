"""Turns a graph that `torch.compile` hands to its backend into a module that can be traced."""
