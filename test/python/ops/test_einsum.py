from op_cases import assert_family_matches_eager
from torch import einsum

CASES = [
    lambda q, k: einsum("b h i d, b h j d -> b h i j", q, k),
    lambda q, k: (einsum("...id,...jd->...ji", q, k[:1, :1]), einsum("...id,...jd", q, k[0])),
    lambda x, y, row: (einsum("ij,kj,j->ik", x, y, row), einsum("ba,bA", x, y)),
    lambda x, column, real: (einsum("ij,ij->j", x, column), einsum(",->", real, real)),
    lambda cube, n: (einsum("i...->i", cube), einsum("ii->i", n[:, 1:]), einsum("ii", n[:, :3])),
    lambda row, empty: (einsum("i,j", row, row), einsum("ki,kj", empty, empty)),
]


def test_cases():
    assert_family_matches_eager("Einsum", CASES)
