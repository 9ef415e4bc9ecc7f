"""The ways in which models write the product of a mixture of experts."""

import torch
from torch import nn


def _grouped(x, ids, w):
    experts, order = ids.flatten().sort()
    ends = (experts <= torch.arange(len(w))[:, None]).sum(1).int()
    y = torch._grouped_mm(x[order // ids.shape[1]], w.mT, ends)
    return y[order.argsort()].unflatten(0, ids.shape)


def _rows(x, ids, w):
    rows = x.repeat_interleave(ids.shape[1], 0)
    return torch.bmm(rows[:, None], w.mT[ids.flatten()])[:, 0].unflatten(0, ids.shape)


def _halves(x, ids, w):
    chosen = w.index_select(0, ids.flatten()).unflatten(0, ids.shape)
    return torch.cat([(x[:, None, None] @ half.mT)[:, :, 0] for half in chosen.chunk(2, 2)], 2)


def _table(x, ids, w):
    chosen = nn.functional.embedding(ids, w.flatten(1)).unflatten(2, w.shape[1:])
    return torch.einsum("tk,tjnk->tjn", x, chosen)


# Each takes x[token, k], ids[token, choice] and w[expert, n, k], and gives y[token, choice, n].
FORMS = {
    "grouped_mm": _grouped,
    "bmm of rows": _rows,
    "matmul of columns": lambda x, ids, w: (w[ids] @ x[:, None, :, None])[..., 0],
    "einsum": lambda x, ids, w: torch.einsum("tk,tjnk->tjn", x, w[ids]),
    "halves": _halves,
    "embedding": _table,
}


class Experts(nn.Module):
    """A stack of matrices for each form."""

    def __init__(self, shape, forms=tuple(FORMS)):
        super().__init__()
        self.forms = forms
        self.stacks = nn.ParameterList(torch.randn(shape) for _ in forms)
        self.eval().requires_grad_(False)

    def forward(self, x, ids):
        return [FORMS[form](x, ids, w) for form, w in zip(self.forms, self.stacks, strict=True)]

    def decode(self, x, ids):
        return self.forward(x, ids)

    def vary(self, x, ids):
        return self.forward(x, ids)

    def draw(self, tokens, among=None):
        """Arguments in which each token picks two of the experts `among`."""
        w = self.stacks[0]
        among = torch.tensor(among or range(len(w)))
        ids = among[torch.randint(len(among), (tokens, 2))]
        return torch.randn(tokens, w.shape[2], dtype=w.dtype), ids
