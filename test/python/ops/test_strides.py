from op_cases import assert_family_matches_eager

CASES = [
    lambda x: [x.diagonal(offset) for offset in (0, 2, -1, 4, -9)],
    lambda image, empty: (image.diagonal(1, 3, 1), empty.diagonal()),
    lambda image: (image.unfold(-1, 4, 2), image.unfold(1, 2, 5), image.unfold(0, 0, 1)),
    lambda real: real.unfold(0, 1, 1),
    lambda x, row: (x.diagonal_scatter(row[:2], -1), x.diag_embed(1, 2, 0)),
]


def test_cases():
    assert_family_matches_eager("Strides", CASES)
