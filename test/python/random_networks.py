"""Draws networks whose tensors are large enough for layers to share tasks, in awkward shapes.

They are TorchScript, which imports far sooner than a trace. random_graphs.py covers more ops, but
its tensors are so small that few of its tasks have more than one compute.
"""

import itertools
import math
import warnings

import torch

import ingle

BATCHES = [1, 1, 1, 2, 3]
CHANNELS = [1, 1, 1, 2, 3, 8, 16, 17, 48, 64]
SIDES = [1, 1, 2, 3, 7, 16, 33, 64, 64, 65, 128, 500, 4099, 20000]
ELEMENTS = range(1 << 11, 1 << 19)

_class_numbers = itertools.count()


class Network:
    """A method of one image, and the buffers that it reads."""

    def __init__(self, name, generator, length=7):
        self.name, self.random = name, generator
        self.buffers, self._lines = {}, []
        shape = [0]
        while math.prod(shape) not in ELEMENTS:
            shape = [self.choose(*sizes) for sizes in (BATCHES, CHANNELS, SIDES, SIDES)]
        self.example = torch.randn(shape)
        self.dims = {
            axis: torch.export.Dim(f"n{axis}", max=self.choose(None, shape[axis], 4 * shape[axis]))
            for axis in self.choose([], [], [], [0], [2], [3], [0, 2], [2, 3])
            if shape[axis] > 1
        }
        # A second call tells which sizes vary.
        smaller = [size - (axis in self.dims) for axis, size in enumerate(shape)]
        self.inputs = [self.example, torch.randn(smaller)]
        self.values = {"x": self.inputs}
        while len(self._lines) < length:
            self._draw_line()
        self.results = [name for name in list(self.values)[1:-1] if generator.random() < 0.1]
        self.results.append(list(self.values)[-1])

    def source(self):
        body = [*self._lines, f"return [{', '.join(self.results)}]"]
        return "\n    ".join([f"def {self.name}(self, x):", *body]) + "\n"

    def expected(self, call):
        return [self.values[name][call] for name in self.results]

    def choose(self, *options):
        return self.random.choice(options)

    def pick(self):
        names = list(self.values)
        return names[-1] if self.random.random() < 0.7 else self.choose(*names)

    def size(self, name, axis):
        """Of an axis that must not vary."""
        (size,) = {tensor.size(axis) for tensor in self.values[name]}
        return size

    def weight(self, *shape):
        if math.prod(shape) >= ELEMENTS.stop:
            raise ValueError("too large")
        name = f"{self.name}_w{len(self.buffers)}"
        self.buffers[name] = torch.randn(shape) / math.sqrt(math.prod(shape[1:]))
        return f"self.{name}"

    def _draw_line(self):
        before = dict(self.buffers)
        try:
            expression = self.choose(*LAYERS)(self, self.pick())
            results = [self._evaluate(expression, call) for call in range(2)]
        except (RuntimeError, ValueError):
            results = []
        if not results or not all(0 < tensor.numel() < ELEMENTS.stop for tensor in results):
            self.buffers = before
            return
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        self.values[name] = results

    def _evaluate(self, expression, call):
        scope = {name: tensors[call] for name, tensors in self.values.items()}
        return eval(expression, {"torch": torch, "self": type("Buffers", (), self.buffers)}, scope)


def convolve(n, x):
    channels, side = n.size(x, 1), n.choose(1, 1, 3, 3, 5)
    groups = n.choose(1, 1, channels)
    weight = n.weight(
        n.choose(*CHANNELS) if groups == 1 else channels, channels // groups, side, side
    )
    stride = n.choose(1, 1, 1, 2)
    return f"torch.conv2d({x}, {weight}, None, {stride}, {side // 2}, 1, {groups})"


def join(n, x):
    parts = [x, n.pick(), *n.choose([], [f"{n.pick()}.relu()"], [convolve(n, x)])]
    n.random.shuffle(parts)
    return f"torch.cat([{', '.join(parts)}], {n.choose(0, 1, 1, 1, 2, 3)})"


def pool(n, x):
    """The plain mean of a norm would be nothing but rounding errors."""
    return n.choose(
        f"torch.max_pool2d({x}, 3, {n.choose(1, 2)}, 1)",
        f"torch.nn.functional.avg_pool2d({x}, 3, {n.choose(1, 2)}, 1)",
        f"{x}.{n.choose('abs().mean', 'amax')}({n.choose([1], [2], [3], [2, 3], [1, 2, 3])}, True)",
    )


def normalize(n, x):
    match n.random.randrange(4):
        case 0:
            return f"torch.group_norm({x}, {n.choose(1, n.size(x, 1))}, eps=1.0)"
        case 1:
            return f"torch.layer_norm({x}, [{n.size(x, 3)}], eps=1.0)"
        case 2:
            n.size(x, 1)
            return f"torch.instance_norm({x}, None, None, None, None, True, 0.1, 1.0, False)"
    return f"{x}.softmax({n.choose(1, 2, 3, 3)})"


def multiply(n, x):
    example = n.values[x][0]
    if example[..., 0].numel() * example.size(2) in ELEMENTS and n.choose(True, False):
        return f"({x} @ {x}.transpose(2, 3) / 16).softmax(3) @ {x}"
    return f"{x} @ {n.weight(n.choose(*CHANNELS), n.size(x, 3))}.t()"


def move(n, x):
    axis = n.random.randrange(4)
    widths = [n.choose(0, 0, 1, 2) for _ in range(2 * n.choose(1, 2, 3))]
    return n.choose(
        f"{x}.permute({n.random.sample(range(4), 4)})",
        f"{x}[{':, ' * axis}{n.choose(':1', '-1:', '::2')}]",
        f"torch.constant_pad_nd({x}, {widths})",
        f"{x}.flip({axis})",
    )


def combine(n, x):
    other = n.pick()
    return n.choose(f"{x} + {other}", f"{x} * {other}.sigmoid()", f"{x}.relu()")


LAYERS = [convolve] * 3 + [join] * 3 + [pool] * 2 + [normalize] * 2 + [multiply, move, combine]


def script_networks(networks):
    """A module with a method for each network, and an example call of each."""
    # Methods are defined on a class, so each module needs its own.

    def initialize(self):
        torch.jit.ScriptModule.__init__(self)
        for network in networks:
            for name, tensor in network.buffers.items():
                self.register_buffer(name, tensor)

    name = f"Networks{next(_class_numbers)}"
    module = type(name, (torch.jit.ScriptModule,), {"__init__": initialize})()
    with warnings.catch_warnings(action="ignore"):
        module.define("\n".join(network.source() for network in networks))
    methods = {n.name: ingle.Method((n.example,), None, (n.dims,)) for n in networks}
    return module.eval(), methods
