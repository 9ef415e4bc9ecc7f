"""Imports methods whose arguments vary in size.

A trace is true only where the guards that PyTorch took on the way hold. So a method is traced at
one point of the declared range after another, until the traces cover it, and the compiled code
picks the one whose guards hold.
"""
