"""Random graphs of ops, through the whole compiler, against eager PyTorch."""

import pytest
from conftest import choose_seeds
from graph_check import assert_random_graphs_match_eager


@pytest.mark.parametrize("seed", choose_seeds(2))
def test_random_graphs(tmp_path, seed):
    assert_random_graphs_match_eager(seed, tmp_path)
