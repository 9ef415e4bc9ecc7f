import re
from pathlib import Path

import pytest
import torch
from conftest import as_module

import ingle


def asks_for_huge_pages(tensor):
    mappings = re.findall(
        r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$", Path("/proc/self/smaps").read_text(), re.M | re.S
    )
    (flags,) = (f for a, b, f in mappings if int(a, 16) <= tensor.data_ptr() < int(b, 16))
    return "hg" in flags.split()


@pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="the kernel has no huge pages"
)
def test_a_large_result_asks_for_huge_pages():
    x = torch.ones(1)
    result = ingle.compile(as_module(lambda x: x.repeat(2**23)), (x,))(x)
    assert asks_for_huge_pages(result)
    assert bool((result == 1).all())
