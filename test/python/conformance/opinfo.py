"""Puts the samples of one of PyTorch's OpInfo entries through Ingle, and judges the results."""

import copy
import fnmatch
import itertools
import random
import warnings
from dataclasses import dataclass
from unittest import mock

import routes
import torch
from comparison import find_difference
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

import ingle
from ingle._model.model import GENERATOR
from ingle._verify.noise import SEED, Noise
from ingle._verify.sandbox import Backups, Sandbox, run_op

# The jiterator entries run only on a GPU, whatever they declare.
ENTRIES = {op.full_name: op for op in op_db if not op.name.startswith("jiterator")}
SAMPLES_PER_ENTRY = 10
# A few entries have thousands of samples.
_MOST_GENERATED = 400
# A run in float32 also takes complex64 samples of these. Some have no others.
ALSO_COMPLEX = """
    fft.* stft istft imag real view_as_real abs angle sgn conj conj_physical resolve_conj H mH
    add sub mul div.no_rounding_mode pow exp log sqrt sum mean prod matmul einsum cat where
"""


@dataclass
class Verdict:
    # "right", "refused" or "wrong". "untested" if eager runs no sample, and "unexportable" if
    # another frontend takes none. Samples that it does not take are not counted.
    outcome: str
    right_samples: int = 0
    samples: int = 0
    # The first wrong result, or else the first refusal.
    detail: str = ""


def _list_dtypes(name, dtype):
    """Those of the entry's samples in a run for `dtype`."""
    is_mixed = any(fnmatch.fnmatchcase(name, pattern) for pattern in ALSO_COMPLEX.split())
    wanted = [dtype, torch.complex64] if is_mixed and dtype == torch.float32 else [dtype]
    return [each for each in wanted if each in ENTRIES[name].supported_dtypes("cpu")]


def list_entries(dtype):
    return [name for name in ENTRIES if _list_dtypes(name, dtype)]


class Sample:
    """One call of an op, whose tensors are inputs and whose other arguments are constants."""

    def __init__(self, op, number, sample):
        self.op, self.number = op, number
        # If it is set, eager gets the random numbers of a model that has just been given SEED.
        self.noise = None
        self._leaves, self._structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.tensors = [leaf for leaf in self._leaves if isinstance(leaf, torch.Tensor)]

    def map(self, function):
        """The same call, with `function` applied to each tensor and constant."""
        other = copy.copy(self)
        other._leaves = list(map(function, self._leaves))
        other.tensors = [leaf for leaf in other._leaves if isinstance(leaf, torch.Tensor)]
        return other

    def arguments(self, tensors):
        tensors = iter(tensors)
        leaves = [next(tensors) if isinstance(x, torch.Tensor) else x for x in self._leaves]
        return tree_unflatten(leaves, self._structure)

    def __call__(self, tensors):
        args, kwargs = self.arguments(tensors)
        if self.noise is None:
            return self.op(*args, **kwargs)
        with Sandbox(Backups(()), self.noise.start(run_op)):
            return self.op(*args, **kwargs)

    def copy_tensors(self):
        """Copies keep their strides, and the storage around them."""
        return [copy.deepcopy(x.detach()) if x.layout == torch.strided else x for x in self.tensors]

    def run_eagerly(self):
        """The result, and the inputs as the call leaves them."""
        tensors = self.copy_tensors()
        return self(tensors), tensors


class Calls(torch.nn.Module):
    """Several samples in one module, since each compile takes a while."""

    def __init__(self, samples):
        super().__init__()
        self.call_all = lambda inputs: [call(x) for call, x in zip(samples, inputs, strict=True)]

    def forward(self, inputs):
        return self.call_all(inputs)


def choose_samples(name, dtype, seed, count):
    """Some of the entry's samples that eager runs: the first ones if the seed is None."""
    op = ENTRIES[name]
    torch.manual_seed(seed or 0)
    generated = itertools.islice(op.sample_inputs("cpu", dtype), _MOST_GENERATED)
    samples = (Sample(op, number, sample) for number, sample in enumerate(generated))
    if seed is not None:
        samples = list(samples)
        random.Random(seed).shuffle(samples)
    return list(itertools.islice(filter(_runs_eagerly, samples), count))


def _runs_eagerly(sample):
    try:
        sample.run_eagerly()
    except (RuntimeError, TypeError, ValueError):
        return False
    return True


def _judge_together(samples, route, is_dynamic):
    """A pair of an outcome and its detail for each sample."""
    inputs = [sample.copy_tensors() for sample in samples]
    try:
        if route:
            model = routes.compile_samples(samples, route, is_dynamic)
        else:
            model = ingle.compile(Calls(samples).eval(), (inputs,))
    except (ingle.Error, routes.NotExportable) as error:
        if len(samples) > 1:
            # A wrong sample must not hide behind a refused one.
            return [_judge_together([sample], route, is_dynamic)[0] for sample in samples]
        if isinstance(error, routes.NotExportable):
            return [("unexportable", str(error))]
        return [("wrong" if "a bug in Ingle" in str(error) else "refused", str(error))]
    if GENERATOR in getattr(model, "state", ()):
        if len(samples) > 1:
            return [_judge_together([sample], route, is_dynamic)[0] for sample in samples]
        model.seed(SEED)
        samples[0].noise = Noise()
    outcomes = []
    for sample, result, tensors in zip(samples, model(inputs), inputs, strict=True):
        difference = find_difference(sample, result, tensors)
        outcomes.append(("wrong", difference) if difference else ("right", ""))
    return outcomes


# OpInfo seeds PyTorch's generator inside some calls, which Ingle refuses.
@mock.patch(
    "torch.testing._internal.common_methods_invocations.wrapper_set_seed",
    lambda op, *args, **kwargs: op(*args, **kwargs),
)
def judge(name, dtype=torch.float32, seed=0, count=SAMPLES_PER_ENTRY, route=None, is_dynamic=False):
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        samples = []
        for each in _list_dtypes(name, dtype):
            # The other frontends are tried on one dtype.
            if each == dtype or not route:
                samples += choose_samples(name, each, seed, (count + 1) // 2 if samples else count)
        if not samples:
            return Verdict("untested")
        try:
            outcomes = _judge_together(samples, route, is_dynamic)
        except Exception as error:  # Eager ran, so only a refusal when compiling is in order.
            return Verdict("wrong", 0, len(samples), f"{type(error).__name__}: {error}")
    right = sum(outcome == "right" for outcome, _ in outcomes)
    taken = sum(outcome != "unexportable" for outcome, _ in outcomes)
    if not taken:
        return Verdict("unexportable", detail=outcomes[0][1])
    for worst in ("wrong", "refused"):
        for sample, (outcome, detail) in zip(samples, outcomes, strict=True):
            if outcome == worst:
                return Verdict(worst, right, taken, f"sample {sample.number}: {detail}")
    return Verdict("right", right, taken)
