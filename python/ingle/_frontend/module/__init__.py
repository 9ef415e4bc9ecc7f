"""Inspects an `nn.Module`: its tensors, its state and their names in a checkpoint."""
