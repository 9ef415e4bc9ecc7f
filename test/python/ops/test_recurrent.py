import pytest
import torch
from conftest import assert_matches_eager
from op_cases import assert_family_matches_eager
from torch import nn

# One layer in one direction, on 2 steps of a batch of 3, with 4 features and 2 hidden ones.
SETUP = """
h = y[:, :2].unsqueeze(0)
weights = [k.reshape(-1, 4)[:{rows}], q.reshape(-1, 2)[:{rows}]]
torch.{op}(cube, {state}, weights, False, 1, 0.0, False, False, False)
"""

# The same on a packed sequence, whose second step has only the first two of the batch.
PACKED = SETUP.replace("(cube,", "(cube.view(6, 4)[:5], m[2, 2:].flip(0),").replace(", False)", ")")

CASES = [
    "torch.rnn_tanh_cell(x, y, k[0, 0, :, :4], k[0, 1, :, :4], row, None)",
    "torch.rnn_relu_cell(x, y, k[0, 0, :, :4], k[0, 1, :, :4], None, row)",
    "torch.gru_cell(x, y[:, :2], cube.view(6, 4), kernel[:, 0, 0], bias, bias.flip(0))",
    "torch.lstm_cell(x, [y[:, :2], y[:, 2:]], k[0, :, 0].t(), k[1, :2, 0].t(), k[0, 0, 1], None)",
    *(
        setup.format(op=op, rows=rows, state="[h, h * 2]" if op == "lstm" else "h")
        for setup in (SETUP, PACKED)
        for op, rows in (("rnn_tanh", 2), ("rnn_relu", 2), ("gru", 6), ("lstm", 8))
    ),
]


def test_cases():
    assert_family_matches_eager("Recurrent", CASES)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(5, 20, num_layers=2, bidirectional=True, batch_first=True),
        lambda: nn.LSTM(5, 20, num_layers=2, proj_size=3, bias=False).double(),
        lambda: nn.GRU(5, 7, num_layers=3, bidirectional=True, dropout=0.5),
    ],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_layers(make):
    layer = make()
    assert_matches_eager(layer, torch.randn(3, 6, 5, dtype=layer.weight_ih_l0.dtype))
