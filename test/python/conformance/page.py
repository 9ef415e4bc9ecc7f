"""Writes the supported-ops page from the verdicts of a whole run."""

import collections
import fnmatch
import re
import textwrap

import torch

# The kinds of entry that Ingle does not aim at. They must still be right or refused.
LEFT_OUT = {
    # Eager is given Ingle's own numbers, so only test_random.py checks their distributions.
    "random": """
        bernoulli cauchy exponential geometric log_normal multinomial normal normal.* rand_like
        randint randint_like randn randn_like uniform nn.functional.dropout*
        nn.functional.alpha_dropout nn.functional.feature_alpha_dropout.with_train
        nn.functional.fractional_max_pool?d nn.functional.rrelu
    """,
    "sparse": "sparse.* to_sparse",
    "factorisation other than LU or Cholesky": """
        geqrf ormqr pca_lowrank pinverse svd svd_lowrank linalg.cond linalg.eig*
        linalg.householder_product linalg.ldl_* linalg.lstsq* linalg.matrix_rank* linalg.pinv*
        linalg.polar linalg.qr linalg.svd*
    """,
    "special": "special.*",
}
OUTCOMES = ("right", "refused", "wrong", "untested")

PAGE = """\
# Supported ops

<!-- Written by scripts/conformance --write-page. -->

PyTorch {version} ships sample calls of its ops, in entries called OpInfo. This page shows what
Ingle does with up to {samples} samples of each entry that runs in float32 on the CPU. An entry is
right if all its samples match eager, refused if Ingle declines to compile one of them, and wrong if
one gives another result or crashes. An untested entry has no sample that eager runs here.

| Entries | Right | Refused | Wrong | Untested |
|---|---|---|---|---|
{counts}

Of the counted entries, {share:.1%} are right. [Adding an op](adding-an-op.md#conformance) says how
results are compared, and how to repeat the run. A TorchScript module can use only the ops that have
a [lowering](reference/torch.md).

## Counted, and not right

| Entry | Right samples | First cause |
|---|---|---|
{failures}

## Right

{right}

## Left out, and refused

{left_out}
"""


def find_kind(name):
    """The reason to leave an entry out of the count, if there is one."""
    for kind, patterns in LEFT_OUT.items():
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split()):
            return kind
    return None


def _list_names(names):
    return textwrap.fill(", ".join(f"`{name}`" for name in names) + ".", 100)


def _find_cause(verdict):
    cause = verdict.detail.partition("\n")[0].rpartition("error: ")[2]
    cause = re.sub(r"^sample \d+: |cannot compile (?=\w+\.)|: 'inputs.*|;.*", "", cause)
    cause = re.sub(r"(torch.export cannot trace) the module: (\w+).*", r"\1 it (`\2`)", cause)
    return re.sub(r"\b(aten|prims|torch_nn)\.[\w.]+", r"`\g<0>`", cause).replace("|", r"\|")


def write(verdicts, samples):
    verdicts = dict(sorted(verdicts.items()))
    counts = {kind: collections.Counter() for kind in (None, *LEFT_OUT)}
    for name, verdict in verdicts.items():
        counts[find_kind(name)][verdict.outcome] += 1

    def names(outcome, kinds):
        return [n for n, v in verdicts.items() if v.outcome == outcome and find_kind(n) in kinds]

    def row(*cells):
        return f"| {' | '.join(map(str, cells))} |"

    return PAGE.format(
        version=torch.__version__.partition("+")[0],
        samples=samples,
        counts="\n".join(
            row(f"Left out: {kind}" if kind else "Counted", *map(count.__getitem__, OUTCOMES))
            for kind, count in counts.items()
        ),
        share=counts[None]["right"] / counts[None].total(),
        failures="\n".join(
            row(f"`{name}`", f"{v.right_samples} of {v.samples}", _find_cause(v))
            for name, v in verdicts.items()
            if v.outcome == "wrong" or (v.outcome != "right" and not find_kind(name))
        ),
        right=_list_names(names("right", counts)),
        left_out=_list_names(names("refused", LEFT_OUT)),
    )


def read_right_entries(text):
    return re.findall(r"`(.+?)`", text.partition("## Right")[2].partition("##")[0])
