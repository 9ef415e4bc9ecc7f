"""Prints IR that is too large to keep in a test: `generate.py KIND SIZE`."""

import sys


def regions(depth: int) -> None:
    """The module and the function are two of them."""
    print("func.func @f(%c: i1) {", "scf.if %c {\n" * (depth - 2), "}\n" * (depth - 2), "return\n}")


def _types(count: int, parts: int) -> None:
    print("!t0 = tuple<>")
    for n in range(count):
        print(f"!t{n + 1} = tuple<{', '.join([f'!t{n}'] * parts)}>")
    print(f"func.func private @f(!t{count})")


def types(depth: int) -> None:
    _types(depth, parts=1)


def doubling_types(depth: int) -> None:
    _types(depth, parts=2)


def locations(depth: int) -> None:
    print('#l0 = loc("a")')
    for n in range(depth):
        print(f'#l{n + 1} = loc("a"(#l{n}))')
    print(f"func.func private @f() loc(#l{depth})")


def calls(depth: int) -> None:
    """The innermost function comes first."""
    print(f"func.func private @f{depth}()")
    for n in reversed(range(depth)):
        print(f"func.func private @f{n}() {{\ncall @f{n + 1}() : () -> ()\nreturn\n}}")


KINDS = [regions, types, doubling_types, locations, calls]
{kind.__name__: kind for kind in KINDS}[sys.argv[1]](int(sys.argv[2]))
