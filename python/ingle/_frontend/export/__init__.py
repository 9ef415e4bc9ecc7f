"""Traces a module's methods with torch.export."""
