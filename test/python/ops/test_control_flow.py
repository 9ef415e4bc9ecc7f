import pytest
from conftest import assert_close
from op_cases import script

import ingle

FIXED_SHAPES = [
    """
    if seven > 3:
        pair = (x * 2, seven)
    elif bool(x.sum() > 0):
        pair = (y, 0)
    else:
        pair = (x + y, -1)
    pair
    """,
    """
    h = row
    for i in range(seven):
        h = torch.tanh(h + x[i % 3]) if i % 2 == 0 else h * i
    h
    """,
    """
    steps = 0
    while bool(x.abs().max() > 0.1):
        x = x / 2
        steps += 1
        if steps == seven:
            break
    x, steps
    """,
    """
    rows = []
    for i in range(x.size(0)):
        for j in range(seven):
            row = row * 0.5 + x[i]
        rows.append(row)
    torch.stack(rows)
    """,
    """
    for i in range(0, 4, 3):
        row = row + x[:, i : i + 3].sum()
    row
    """,
    """
    while row.dim() < 3:
        row = row.unsqueeze(0)
    for i in range(2):
        row = torch.cat([row, row * seven])
    row
    """,
    """
    for i in range(seven):
        if bool(x[i % 3].sum() > 1):
            return x * i
    y
    """,
    """
    assert seven < 50, "{} is too much for {}".format(seven, x.shape)
    seven
    """,
]

VARYING_SHAPES = [
    """
    out = torch.zeros(0, 4)
    for i in range(seven):
        last = out[-1] if i > 0 else row
        out = torch.cat([out, (last * 0.5 + x[i % 3]).unsqueeze(0)])
    out, out.size(0), out.sum(0), out[-2:], (out @ y.t()).relu() + out.mean(1, True)
    """,
    """
    part = x if seven > 3 else x[:1]
    part.amax(0), torch.softmax(part @ part.t(), -1) @ part, torch.stack([part, part + row])
    """,
    """
    part = x[:seven] * 2
    part += row
    other = torch.ones(seven, 4)
    other.copy_(row)
    part.mul_(part + 1), other
    """,
    "row[:seven], x[1::2, seven:], torch.arange(seven), torch.ones(seven, 2).numel()",
]


def _compile_and_compare(cases):
    module, (*tensors, _) = script(cases)
    model = ingle.compile(module, (*tensors, 1))
    for number in (7, 0, 1, 2):
        assert_close(model(*tensors, number), module(*tensors, number))
    return model, tensors


def test_branches_and_loops():
    model, tensors = _compile_and_compare(FIXED_SHAPES)
    with pytest.raises(ingle.Error, match=r"60 is too much for \[3, 4\]"):
        model(*tensors, 60)


def test_sizes_that_vary():
    _compile_and_compare(VARYING_SHAPES)
