"""Compares a module's traces, and its compiled model, with the module's own calls in eager PyTorch.

`imports.check_import` runs in every `compile`, before any code is generated. `models.compare_model`
is what `ingle.verify` adds, and `lowered.compare_lowered` what it does when given a precision.
"""
