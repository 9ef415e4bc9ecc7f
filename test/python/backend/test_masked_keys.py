"""Attention leaves out the keys past the last one that its mask shows."""

import math

import pytest
import torch
from conftest import as_module, assert_close, compile_text, run_tool
from torch.nn.functional import scaled_dot_product_attention as attend

import ingle


def with_mask(query, key, value, mask):
    return attend(query, key, value, mask, enable_gqa=True)


def make_operands(queries, keys):
    return torch.randn(2, 4, queries, 24), torch.randn(2, 2, keys, 24), torch.randn(2, 2, keys, 8)


@pytest.mark.parametrize("is_bool", [True, False])
@pytest.mark.parametrize("queries", [1, 9])
def test_any_filled_part_of_a_cache(queries, is_bool):
    operands = make_operands(queries, 300)

    def make_mask(filled):
        seen = (torch.arange(300) < filled) & (torch.rand(2, 1, queries, 300) < 0.7)
        return seen if is_bool else torch.randn(seen.shape).masked_fill(~seen, -math.inf)

    model = ingle.compile(as_module(with_mask), (*operands, make_mask(1)))
    for filled in (0, 1, 16, 65, 299, 300):
        mask = make_mask(filled)
        assert_close(model(*operands, mask), with_mask(*operands, mask))


def test_what_lies_past_the_last_shown_key_is_not_read():
    query, key, value = make_operands(1, 300)
    mask = (torch.arange(300) < 40)[None]
    expected = with_mask(query, key, value, mask)
    key[..., 40:, :] = value[..., 40:, :] = math.nan
    model = ingle.compile(as_module(with_mask), (query, key, value, mask))
    assert_close(model(query, key, value, mask), expected)
    # Before it, a NaN comes through the mask as in eager.
    mask[0, 41] = True
    assert model(query, key, value, mask).isnan().all()


@pytest.mark.parametrize(("queries", "keys"), [(530, 530), (515, 300), (40, 90)])
def test_causal_queries_in_the_kernel_and_in_runs_of_computes(tmp_path, queries, keys):
    def both(query, key, value, mask):
        causal = attend(query, key, value, is_causal=True, enable_gqa=True)
        return causal, with_mask(query, key, value, mask)

    operands = make_operands(queries, keys)
    mask = torch.ones(queries, keys, dtype=torch.bool).tril()
    text = ingle.to_mlir(as_module(both), (*operands, mask))
    expanded = run_tool("ingle-opt", "--ingle-to-te", "--te-expand-attention=all", text=text)
    for name, source in {"kernel": text, "computes": expanded}.items():
        model = compile_text(source, tmp_path / name)
        for own in (mask, ~mask):
            assert_close(model(*operands, own), both(*operands, own))


def written_out(query, key, value, mask):
    return (query @ key.mT / 4 + mask).softmax(-1) @ value


@pytest.mark.parametrize("queries", [1, 21])
def test_skipped_keys_count_when_the_shown_ones_have_no_finite_product(queries):
    def both(*operands):
        return attend(*operands), written_out(*operands)

    query, key = torch.rand(4, 1, queries, 20) + 1, torch.rand(4, 1, 300, 20) + 1
    value, is_hidden = torch.randn(4, 1, 300, 20), (torch.arange(300)[None] - 100).abs() > 5
    # The lowest float then outweighs the keys that are shown.
    key[0, :, 95:106, 19] = -math.inf
    # A product of +inf with a hidden key is NaN once it is masked.
    query[1, :, -1, 3], key[1, :, 299, 3] = -math.inf, -1
    query[2, :, 0], key[2, :, 95:106] = 1e20, -1e20
    masks = [is_hidden * torch.finfo().min, torch.where(is_hidden, -math.inf, 0)]
    model = ingle.compile(as_module(both), (query, key, value, masks[0]))
    for mask in (*masks, torch.full_like(masks[0], -math.inf)):
        assert_close(model(query, key, value, mask), both(query, key, value, mask))


@pytest.mark.parametrize(
    ("queries", "dtype"), [(1, torch.float32), (21, torch.float32), (2, torch.float64)]
)
def test_values_whose_sum_overflows_though_their_mean_does_not(queries, dtype):
    query, key = torch.randn(queries, 16, dtype=dtype) / 9, torch.randn(700, 16, dtype=dtype)
    value, mask = torch.rand(700, 8, dtype=dtype), torch.zeros(1, 700, dtype=dtype)
    keys = torch.export.Dim("keys")
    shapes = {"args": (None, {0: keys}, {0: keys}, {1: keys})}
    model = ingle.compile(as_module(written_out), (query, key, value, mask), dynamic_shapes=shapes)
    assert "attention" in [row.kind for row in model.profile(query, key, value, mask).rows]
    for size in torch.finfo(dtype).max, torch.finfo(dtype).tiny * 1000:
        for count in 700, 3:
            operands = query, key[:count], value[:count] * size, mask[:, :count]
            assert_close(model(*operands), written_out(*operands))
