"""Prints IR that is too large to keep in a test: `generate.py KIND SIZE`."""

import sys

OPEN = "tensor<?xf32>"


def _map(type: str, indices: str, subscripts: str, extents: str = "", source: str = "%x") -> str:
    return f"""te.compute ({indices}) {extents} : {type} {{
      %zero = arith.constant 0.0 : f32
      %v = te.load {source}[{subscripts}] else %zero : {type}
      %r = arith.negf %v : f32
      te.yield %r : f32
    }}"""


def _function(type: str, lines: list[str], result: str) -> None:
    print(f"func.func @f(%x: {type}) -> {type} {{", *lines, f"%y = {result}", sep="\n")
    print(f"return %y : {type}\n}}")


def remainders(depth: int) -> None:
    """Each remainder doubles the parts of a subscript."""
    subscript = "%i"
    for n in range(depth):
        subscript = f"({subscript} * 7 + %i) mod {61 + 2 * n}"
    _function("tensor<64xf32>", [], _map("tensor<64xf32>", "%i", subscript))


def long_sum(count: int) -> None:
    subscript = " + ".join(f"%i floordiv {n + 2}" for n in range(count))
    _function("tensor<64xf32>", [], _map("tensor<64xf32>", "%i", subscript))


def _sizes(count: int, formula: str) -> None:
    lines = ["%first = arith.constant 0 : index", f"%s0 = tensor.dim %x, %first : {OPEN}"]
    lines += [f"%s{n + 1} = te.size [{formula.format(f'symbol(%s{n})')}]" for n in range(count)]
    _function(OPEN, lines, _map(OPEN, "%i", "%i", f"[%s{count}]"))


def squares(count: int) -> None:
    _sizes(count, "{0} * {0}")


def increments(count: int) -> None:
    _sizes(count, "{} + 1")


def quotients(count: int) -> None:
    _sizes(count, "({} * 2 + 1) floordiv 3")


def layers(count: int) -> None:
    """Each takes both of its extents from the last."""
    type, last = "tensor<?x?xf32>", "%x"
    lines = [f"%axis{axis} = arith.constant {axis} : index" for axis in (0, 1)]
    for n in range(count):
        lines += [f"%d{n}_{axis} = tensor.dim {last}, %axis{axis} : {type}" for axis in (0, 1)]
        lines += [f"%t{n} = {_map(type, '%i, %j', '%i, %j', f'[%d{n}_0, %d{n}_1]', last)}"]
        last = f"%t{n}"
    _function(type, lines[:-1], lines[-1].partition(" = ")[2])


def _axes(count: int, margin: int) -> None:
    type, lines = f"tensor<{'?x' * count}f32>", []
    for n in range(count):
        lines += [
            f"%axis{n} = arith.constant {n} : index",
            f"%dim{n} = tensor.dim %x, %axis{n} : {type}",
            f"%bounded{n} = te.bounded %dim{n} from 1 to 2",
            f"%size{n} = te.size [symbol(%bounded{n}) + {margin}]",
        ]
    indices, sizes = (", ".join(f"%{name}{n}" for n in range(count)) for name in ("i", "size"))
    _function(type, lines, _map(type, indices, indices, f"[{sizes}]"))


def axes(count: int) -> None:
    _axes(count, margin=0)


def padded_axes(count: int) -> None:
    _axes(count, margin=1)


KINDS = [remainders, long_sum, squares, increments, quotients, layers, axes, padded_axes]
{kind.__name__: kind for kind in KINDS}[sys.argv[1]](int(sys.argv[2]))
