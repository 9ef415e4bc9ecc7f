"""Sizes that vary: what the user declares of them, and what one trace assumed of them.

A trace is true only where the guards that PyTorch took on the way hold. So `export.size_cases`
traces a method at one point of the declared range after another, until the traces cover it, and
the compiled code picks the one whose guards hold.
"""
