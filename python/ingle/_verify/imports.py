"""All that is done in eager PyTorch between tracing a module and writing it."""

from collections.abc import Mapping

import torch

from ingle._frontend.export.size_cases import Cases
from ingle._frontend.export.trace import Trace
from ingle._frontend.importer import Terms
from ingle._verify.allowances import find_allowances
from ingle._verify.caches import check_caches
from ingle._verify.traces import check_traces


def check_import(
    module: torch.nn.Module,
    methods: Mapping[str, Cases],
    traces: Mapping[str, list[Trace]],
    *,
    compare: bool,
) -> dict[str, Terms]:
    """Only with `compare` are there any terms. The caller holds `EXPORT_LOCK`."""
    check_caches(module, methods, traces)
    return {
        name: Terms(demands, find_allowances(module, methods[name], traces, name))
        for name, demands in check_traces(module, traces, compare=compare).items()
    }
