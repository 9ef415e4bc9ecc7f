"""Draws methods of random ops as Python source, running each line in eager as it is drawn.

Every value that feeds another op is one that any right implementation gets bit for bit, so a cast,
a comparison or an argmax of it cannot differ by chance. Ops that round otherwise end a chain.
"""

import math
import warnings
from math import inf, nan

import torch
import torch.nn.functional as F

CALLS = 3
HEADER = "from math import inf, nan\n\nimport torch\nimport torch.nn.functional as F\n"

FLOATS = [torch.float32] * 5 + [torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
# Around the widths of vectors and tiles.
SIZES = [0, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12, 16, 17, 33, 70]
MOST_ELEMENTS = 8192


class Unfit(Exception):
    """The op does not suit the operands that were drawn for it."""


def require(condition):
    if not condition:
        raise Unfit


class Value:
    """A variable, and what it holds in each call. An axis is its size in each call."""

    def __init__(self, name, tensors, is_writable=True):
        self.name, self.tensors, self.is_writable = name, tensors, is_writable
        self.dtype, self.rank = tensors[0].dtype, tensors[0].dim()
        self.axes = list(zip(*(tensor.shape for tensor in tensors), strict=True))

    def __str__(self):
        return self.name

    def always(self, test):
        return all(test(tensor) for tensor in self.tensors)

    def shares_memory(self, other):
        return self.tensors[0].untyped_storage() is other.tensors[0].untyped_storage()

    def sums_exactly(self):
        """Whether float32 holds every partial sum of products of such numbers."""
        if not self.dtype.is_floating_point:
            return True
        finite = [tensor.nan_to_num(0, 0, 0) for tensor in self.tensors]
        return all(((t * 4 % 1 == 0) & (t.abs() <= 16)).all() for t in finite)

    def casts_to(self, dtype):
        """C++ leaves the cast of a float undefined if it is out of the integer's range."""
        if not self.dtype.is_floating_point or dtype.is_floating_point or dtype == torch.bool:
            return True
        least = -127 if dtype.is_signed else 0
        return self.always(lambda t: ((t >= least) & (t <= 127)).all())


def fixed(size):
    return (size,) * CALLS


def varies(axis):
    return len(set(axis)) > 1


class Graph:
    """A method, its arguments and buffers before each call, and what eager leaves after it."""

    def __init__(self, name, generator, length, dynamic_axes):
        self.name, self.random = name, generator
        self.dims = dict(self._draw_dim(number) for number in range(dynamic_axes))
        # Each slice of an axis that varies adds sizes that need a trace of their own.
        self.may_slice_dynamic_axis = True
        self._numbers = torch.Generator().manual_seed(generator.getrandbits(32))
        self.arguments = [{} for _ in range(CALLS)]
        self.buffers, self.values, self.rounded = {}, {}, {}
        self._lines, self._unread = [], set()
        self._operands, self._new_inputs = [], []
        while len(self._lines) < length:
            self._draw_line()
        kept = [name for name in self.values if name in self._unread or self.chance(0.1)]
        self.results = [self.values[name] for name in kept] + list(self.rounded.values())

    def _draw_dim(self, number):
        # Two sizes are above 1, so that no axis passes for this one by broadcasting.
        sizes = [*self.random.sample(range(2, 40), 2), self.choose(1, 1, 2, 70)]
        return tuple(sizes), torch.export.Dim(f"n{number}", min=min(sizes), max=max(sizes))

    def dynamic_shapes(self):
        return {n: list(map(self.dims.get, self.values[n].axes)) for n in self.arguments[0]}

    def source(self):
        loads = [f"{name} = self.{self.name}_{name}" for name in self.buffers]
        body = [*loads, *self._lines, f"return [{', '.join(map(str, self.results))}]"]
        start = f"def {self.name}({', '.join(['self', *self.arguments[0]])}):"
        return "\n    ".join([start, *body]) + "\n"

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, *options):
        return self.random.choice(options)

    def pick(self):
        """Most often a recent value, which makes long chains for fusion."""
        if not self.values or self.chance(0.05):
            return self.new_input(
                [self.new_axis() for _ in range(self.choose(0, 1, 2, 2, 3, 3, 4))]
            )
        values = list(self.values.values())
        value = values[-1] if self.chance(0.6) else self.random.choice(values)
        self._operands.append(value)
        return value

    def new_axis(self):
        if self.dims and self.chance(0.35):
            return self.choose(*self.dims)
        return fixed(self.random.choice(SIZES))

    def dim(self, value):
        require(value.rank)
        return self.random.randrange(-value.rank, value.rank)

    def size(self, value, dim):
        require(not varies(value.axes[dim]))
        return value.axes[dim][0]

    def dtype(self):
        return self.random.choice(FLOATS if self.chance(0.6) else INTEGERS)

    def partner(self, value, may_grow=True):
        """A value that broadcasts with this one."""
        if self.chance(0.5):
            return self.pick()
        axes = [fixed(1) if self.chance(0.3) else axis for axis in value.axes]
        if may_grow:
            for dim, axis in enumerate(value.axes):
                if axis == fixed(1) and self.chance(0.5):
                    axes[dim] = self.new_axis()
        dtype = value.dtype if self.chance(0.7) else None
        return self.new_input(axes[self.choose(0, 0, 0, 1, 2, value.rank) :], dtype)

    def new_input(self, axes, dtype=None, draw=None):
        """An argument or a buffer. A buffer is a weight, or state once it is written."""
        dtype, draw = dtype or self.dtype(), draw or self.draw_numbers
        shapes = [[axis[call] for axis in axes] for call in range(CALLS)]
        require(max(map(math.prod, shapes)) <= MOST_ELEMENTS)
        require(all(axis in self.dims for axis in filter(varies, axes)))
        is_buffer = self.chance(0.4) and not any(map(varies, axes))
        tensors = [draw(shape, dtype) for shape in shapes]
        if is_buffer:
            tensors = [tensors[0].clone() for _ in shapes]
        number = len(self.values) + len(self._new_inputs)
        value = Value(f"{'w' if is_buffer else 'x'}{number}", tensors)
        self._new_inputs.append(value)
        self._operands.append(value)
        return value

    def draw_finite(self, shape, dtype):
        numbers = torch.randint(-6, 7, shape, generator=self._numbers)
        if dtype.is_floating_point:
            return (numbers / 2).to(dtype)
        return numbers > 0 if dtype == torch.bool else numbers.to(dtype)

    def draw_numbers(self, shape, dtype):
        tensor = self.draw_finite(shape, dtype)
        if tensor.numel() and dtype != torch.bool and self.chance(0.3):
            extremes = [nan, inf, -inf]
            if not dtype.is_floating_point:
                extremes = [torch.iinfo(dtype).min + 1, torch.iinfo(dtype).max]
            for _ in range(self.choose(1, 2, 3)):
                tensor.view(-1)[self.random.randrange(tensor.numel())] = self.choose(*extremes)
        return tensor

    def new_indices(self, size, least=0):
        """Distinct ones, since eager leaves open which of two writes to an element wins."""
        count = self.random.randint(0, min(size, 5))

        def draw(shape, dtype):
            chosen = self.random.sample(range(size), count)
            return torch.tensor([self.choose(i, i + least) for i in chosen], dtype=dtype)

        return self.new_input([fixed(count)], torch.int64, draw)

    def _draw_line(self):
        self._operands, self._new_inputs = [], []
        family = self.random.choices(list(FAMILIES), FAMILIES.values())[0]
        try:
            x = self.pick()
            expression = family(self, x)
            require(family is not update or x.is_writable)
            # On copies first, so that a write that fails in a later call changes nothing.
            tried = self._evaluate(expression, copied=x if family is update else None)
            require(max(tensor.numel() for tensor in tried) <= MOST_ELEMENTS)
        except (Unfit, RuntimeError, IndexError, TypeError, ValueError):
            return
        for value in self._new_inputs:
            self.values[value.name] = value
            if value.name.startswith("w"):
                self.buffers[value.name] = value.tensors[0].clone()
            else:
                for arguments, tensor in zip(self.arguments, value.tensors, strict=True):
                    arguments[value.name] = tensor.clone()
        self._unread -= {value.name for value in self._operands}
        if family is update:
            self._evaluate(expression)
            self._lines.append(expression)
            self._unread.add(x.name)
            return
        value = Value(f"v{len(self._lines)}", tried)
        self._lines.append(f"{value} = {expression}")
        if family is rounding:
            self.rounded[value.name] = value
            return
        # A write through an expanded view has no one meaning.
        value.is_writable = family is not broadcast and (
            x.is_writable or not value.shares_memory(x)
        )
        self.values[value.name] = value
        self._unread.add(value.name)

    def _evaluate(self, expression, copied=None):
        results = []
        for call in range(CALLS):
            scope = {value.name: value.tensors[call] for value in self._operands}
            if copied:
                scope[copied.name] = scope[copied.name].clone()
            with warnings.catch_warnings(action="ignore"):
                results.append(eval(expression, {"torch": torch, "F": F, "inf": inf}, scope))
        return results


def draw_slice(g, x, dim):
    before = ":, " * (dim % x.rank)
    if varies(x.axes[dim]) and g.may_slice_dynamic_axis:
        g.may_slice_dynamic_axis = False
        return f"{x}[{before}{g.choose('1:', ':-1', '::2', '-1:', '-1', '0')}]"
    size = g.size(x, dim)
    start = g.choose("", "", 1, -size - 3, g.random.randint(-size, size))
    stop = g.choose("", "", -1, size + 3, g.random.randint(-size, size))
    return f"{x}[{before}{start}:{stop}:{g.choose(1, 1, 2, 3)}]"


def view(g, x):
    if g.chance(0.15):
        return f"{x}.unsqueeze({g.random.randint(0, x.rank)})"
    dim = g.dim(x)
    if x.axes[dim] == fixed(1) and g.chance(0.5):
        return f"{x}.squeeze({dim})"
    match g.random.randrange(7):
        case 0:
            return f"{x}.transpose({dim}, {g.dim(x)})"
        case 1:
            return f"{x}.permute({g.random.sample(range(x.rank), x.rank)})"
        case 2:
            size = g.size(x, dim)
            return f"{x}.select({dim}, {g.random.randrange(-size, size)})"
        case 3:
            size = g.size(x, dim)
            first = g.random.randint(0, size)
            return f"{x}.split([{first}, {size - first}], {dim})[{g.choose(0, 1)}]"
        case 4:
            other = g.dim(x)
            require(not varies(x.axes[dim]) and not varies(x.axes[other]))
            return f"{x}.diagonal({g.choose(0, 1, -2)}, {dim}, {other})"
    return draw_slice(g, x, dim)


def reshape(g, x):
    """Merges some adjacent axes, and splits them anew."""
    start = g.random.randint(0, x.rank)
    stop = g.random.randint(start, x.rank)
    sizes = [f"{x}.shape[{dim}]" if varies(axis) else axis[0] for dim, axis in enumerate(x.axes)]
    unknown = [size for size in sizes[start:stop] if isinstance(size, str)]
    rest, parts = math.prod(size for size in sizes[start:stop] if size not in unknown), []
    while g.chance(0.5):
        parts.append(g.choose(*(n for n in range(1, 20) if rest % n == 0)))
        rest //= parts[-1]
    parts.insert(g.random.randint(0, len(parts)), " * ".join([str(rest), *unknown]))
    shape = [*sizes[:start], *parts, *sizes[stop:]]
    require(len(shape) <= 5)
    # Whether `reshape` copies depends on strides, which eager and export may choose otherwise.
    is_dense = x.always(torch.Tensor.is_contiguous)
    copy = "" if is_dense else ".clone(memory_format=torch.contiguous_format)"
    return f"{x}{copy}.view([{', '.join(map(str, shape))}])"


def broadcast(g, x):
    sizes = [g.choose(*SIZES) if axis == fixed(1) else -1 for axis in x.axes]
    require(x.rank < 5)
    return f"{x}.expand({[g.choose(*SIZES)] * g.chance(0.5) + sizes})"


def rearrange(g, x):
    dim = g.dim(x)
    match g.random.randrange(8):
        case 0:
            return f"{x}.flip({dim})"
        case 1:
            return f"{x}.roll({g.random.randint(-9, 9)}, {dim})"
        case 2:
            return f"{x}.repeat({[g.choose(1, 1, 2, 3) for _ in x.axes]})"
        case 3:
            widths = [g.choose(0, 1, 2, 5) for _ in range(2 * g.random.randint(1, x.rank))]
            return f"F.pad({x}, {widths}, value={g.choose(0, 1)})"
        case 4:
            return f"{x}.{g.choose('tril', 'triu')}({g.random.randint(-2, 2)})"
        case 5:
            size = g.size(x, dim)
            return f"{x}[{':, ' * (dim % x.rank)}{g.new_indices(size, -size)}]"
        case 6:
            require(x.rank < 5)
            return f"torch.stack([{x}, {g.new_input(x.axes, x.dtype)}], {dim})"
    axes = list(x.axes)
    axes[dim] = g.new_axis()
    parts = [x, g.new_input(axes, x.dtype if g.chance(0.8) else None), *[x] * g.chance(0.3)]
    return f"torch.cat([{', '.join(map(str, parts))}], {dim})"


def cast(g, x):
    dtype = g.dtype()
    require(x.casts_to(dtype))
    return f"{x}.to({dtype}, copy=True)"


def elementwise(g, x):
    if g.chance(0.3):
        name = g.choose("neg", "abs", "relu", "sign", "floor", "round", "isnan", "logical_not")
        return g.choose(f"{x}.{name}()", f"{x}.{name}()", f"{x}.clamp(1, 2)", f"{x}.clone()")
    if g.chance(0.25):
        return f"{x} {g.choose('+', '-', '*', '//', '%', '<')} {g.choose(0, 1, 2, -3, 0.5)}"
    y = g.partner(x)
    match g.random.randrange(8):
        case 0:
            return f"{x}.{g.choose('maximum', 'minimum')}({y})"
        case 1:
            return f"{x}.where({g.partner(x)} > 0, {y})"
        case 2:
            # The sign of a zero may differ, as after `maximum`, until 0 is added.
            return f"{x} / ({y} + 0)"
    return f"{x} {g.choose('+', '+', '-', '*', '*', '<', '>=', '==', '!=', '&', '^')} {y}"


def draw_dims(g, x):
    return sorted(g.random.sample(range(x.rank), g.random.randint(min(x.rank, 1), x.rank)))


def reduction(g, x):
    keepdim = g.chance(0.5)
    match g.random.randrange(9):
        case 0:
            return f"{x}.{g.choose('amax', 'amin', 'any', 'all')}({draw_dims(g, x)}, {keepdim})"
        case 1:
            return f"{x}.{g.choose('argmax', 'argmin')}({g.dim(x)}, {keepdim})"
        case 2:
            return f"{x}.{g.choose('max', 'min')}({g.dim(x)}, {keepdim})[{g.choose(0, 1)}]"
        case 3:
            return f"{x}.{g.choose('cummax', 'cummin')}({g.dim(x)})[{g.choose(0, 1)}]"
        case 4:
            order = f"dim={g.dim(x)}, descending={g.chance(0.5)}, stable=True"
            return f"{x}.sort({order})[{g.choose(0, 1)}]"
    require(x.sums_exactly())
    if g.chance(0.25):
        return f"{x}.cumsum({g.dim(x)})"
    return f"{x}.sum({draw_dims(g, x)}, {keepdim})"


def product(g, x):
    require(x.rank and x.sums_exactly())
    match g.random.randrange(4):
        case 0:
            weight = g.new_input([g.new_axis(), x.axes[-1]], x.dtype)
            return f"F.linear({x}, {weight}, {g.new_input(weight.axes[:1], x.dtype)})"
        case 1:
            require(x.rank in (3, 4) and x.dtype.is_floating_point and all(map(min, x.axes)))
            window = [fixed(g.choose(1, 2, 3)) for _ in x.axes[2:]]
            # Eager's kernels differ on whether padding is multiplied by an infinite weight.
            kernel = g.new_input([g.new_axis(), x.axes[1], *window], x.dtype, g.draw_finite)
            require(not any(map(varies, kernel.axes)))
            return f"F.conv{len(window)}d({x}, {kernel}, None, {g.choose(1, 2)}, {g.choose(0, 1)})"
        case 2:
            require(x.rank > 1)
            return g.choose(f"{x} @ {x}.mT", f"{x}.mT @ {x}")
    batch = x.axes[g.random.randint(0, x.rank) : -2]
    return f"{x} @ {g.new_input([*batch, x.axes[-1], g.new_axis()], x.dtype)}"


def update(g, x):
    if x.rank and g.chance(0.3):
        dim = g.dim(x)
        indices, axes = g.new_indices(g.size(x, dim)), list(x.axes)
        axes[dim] = indices.axes[0]
        name = g.choose("index_copy_", "index_add_", "index_fill_")
        source = 1 if name == "index_fill_" else g.new_input(axes, x.dtype)
        return f"{x}.{name}({dim}, {indices}, {source})"
    if g.chance(0.3):
        target = draw_slice(g, x, g.dim(x)) if g.chance(0.7) else x
        return f"{target}.{g.choose('zero_()', 'fill_(1)', 'neg_()', 'add_(1)', 'mul_(2)')}"
    y = g.partner(x, may_grow=False)
    require(y.casts_to(x.dtype))
    source = f"{y}.clone()" if y.shares_memory(x) else y
    if g.chance(0.2):
        return f"{x}.masked_fill_({source} > 0, 1)"
    return f"{x}.{g.choose('add_', 'sub_', 'mul_', 'copy_')}({source})"


def rounding(g, x):
    require(x.dtype.is_floating_point and x.sums_exactly())
    match g.random.randrange(4):
        case 0:
            return f"{x}.{g.choose('exp', 'tanh', 'sigmoid', 'sqrt')}()"
        case 1:
            return f"{x}.{g.choose('mean', 'var', 'logsumexp')}({draw_dims(g, x)})"
        case 2:
            return f"F.layer_norm({x}, [{g.size(x, g.dim(x))}])"
    return f"{x}.softmax({g.dim(x)})"


# How often each is tried.
FAMILIES = {
    view: 6,
    reshape: 3,
    broadcast: 1,
    rearrange: 3,
    cast: 2,
    elementwise: 6,
    reduction: 3,
    product: 3,
    update: 4,
    rounding: 2,
}
