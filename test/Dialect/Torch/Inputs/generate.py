"""Prints IR that is too large to keep in a test: `generate.py KIND SIZE`."""

import sys


def modules(depth: int) -> None:
    """A chain of modules, each inside the next."""
    print('torch.class_type @Net { torch.attr "child" : !torch.any }')
    print("%m0 = torch.constant.none")
    held, module = "!torch.none", '!torch.nn.Module<"Net">'
    for i in range(depth):
        print(f'%m{i + 1} = torch.nn_module {{ torch.slot "child", %m{i} : {held} }} : {module}')
        held = module


def calls(depth: int, calls_per_function: int = 1) -> None:
    """A chain of functions, each calling the next."""
    for i in range(depth + 1):
        print(f"func.func {'private' if i else ''} @f{i}(%n: !torch.int) {{")
        for _ in range(calls_per_function if i < depth else 0):
            print(f"  call @f{i + 1}(%n) : (!torch.int) -> ()")
        print("  return\n}")


def doubling(depth: int) -> None:
    calls(depth, calls_per_function=2)


def branches(depth: int) -> None:
    """A chain of calls, each of them inside two branches."""
    for i in range(depth):
        print(f"func.func {'private' if i else ''} @f{i}(%c: !torch.bool) {{")
        print("torch.prim.If %c -> () {\n" * 2, f"func.call @f{i + 1}(%c) : (!torch.bool) -> ()")
        print("torch.prim.If.yield } else { torch.prim.If.yield }\n" * 2, "return\n}")
    print(f"func.func private @f{depth}(%c: !torch.bool) {{ return }}")


def pairs(depth: int) -> None:
    """A result that is a chain of tuples, each of which holds the last one twice."""
    held, pair = "!torch.int", "!torch.tuple<any, any>"
    print(f"func.func @f(%t0: {held}) -> {pair} {{")
    for i in range(depth):
        print(f"%t{i + 1} = torch.prim.TupleConstruct %t{i}, %t{i} : {held}, {held} -> {pair}")
        held = pair
    print(f"return %t{depth} : {pair}\n}}")


def tuples(depth: int) -> None:
    """A slot that holds a chain of tuples, each inside the next."""
    print("torch.global_slot.module_initializer {\n%t0 = torch.constant.none")
    held, pair = "!torch.none", "!torch.tuple<any>"
    for i in range(depth):
        print(f"%t{i + 1} = torch.prim.TupleConstruct %t{i} : {held} -> {pair}")
        held = pair
    print(f"torch.initialize.global_slots [ @t(%t{depth} : {held}) ]\n}}")
    print('torch.global_slot "private" @t : !torch.any')


KINDS = [modules, calls, doubling, branches, pairs, tuples]
{kind.__name__: kind for kind in KINDS}[sys.argv[1]](int(sys.argv[2]))
