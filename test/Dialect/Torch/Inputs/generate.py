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


{"modules": modules, "calls": calls, "doubling": doubling}[sys.argv[1]](int(sys.argv[2]))
