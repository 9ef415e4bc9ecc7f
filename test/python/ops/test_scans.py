from op_cases import assert_family_matches_eager

CASES = [
    lambda s, n, b: [(*t.cummax(1), *t.cummin(0)) for t in (s, s.flip(1), n, b)],
    lambda u8, real, empty: [(*t.cummax(0), *t.cummin(-1)) for t in (u8, real, empty)],
    lambda s, x, real: (s.logcumsumexp(0), (x * 100).logcumsumexp(1), real.logcumsumexp(0)),
    lambda s: s[0, [2, 2, 3, 1, 1]].logcumsumexp(0),
]


def test_cases():
    assert_family_matches_eager("Scans", CASES)
