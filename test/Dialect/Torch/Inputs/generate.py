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


def tuples(depth: int) -> None:
    """A slot that holds a chain of tuples, each inside the next."""
    print("torch.global_slot.module_initializer {\n%t0 = torch.constant.none")
    held, pair = "!torch.none", "!torch.tuple<any>"
    for i in range(depth):
        print(f"%t{i + 1} = torch.prim.TupleConstruct %t{i} : {held} -> {pair}")
        held = pair
    print(f"torch.initialize.global_slots [ @t(%t{depth} : {held}) ]\n}}")
    print('torch.global_slot "private" @t : !torch.any')


KINDS = {"modules": modules, "calls": calls, "doubling": doubling, "tuples": tuples}
KINDS[sys.argv[1]](int(sys.argv[2]))
