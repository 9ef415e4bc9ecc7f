"""Functions that call one ATen op, with arguments that go by the names in its record."""

import re

from aten_records import read_schemas

_TYPES = {"Int": "int", "Float": "float", "Bool": "bool", "Str": "str", "Device": "Device"}
_INTEGERS = {"groups": [1], "dtype": [3, 4, 6, 7, 11], "layout": [0], "memory_format": [0]}
_STRINGS = ["none", "tanh", "floor", "constant", "reflect", "same", "sum", "ij,jk->ik"]


class _Call:
    def __init__(self, random, name):
        self.random, self.arguments, self.lines = random, [], []
        axes = re.search(r"(\d)d", name)
        self.axes = int(axes[1]) if axes else 2 if "conv" in name else random.randint(1, 3)
        self.rank = self.axes + 2 * bool(axes or re.search("conv|grid|attention|pixel", name))
        self.extent = random.choice(["2", "4", "4", "4", "6", "?"])

    def define(self, op, type):
        self.lines.append(f"%v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}", type

    def tensor(self, name):
        dtype = "si64" if "ind" in name else "i1" if name in ("mask", "condition") else "f32"
        rank = 1 if re.search("bias|running|vec|^b_", name) else self.rank
        if name in ("index", "weight", "value") and self.random.random() < 0.4:
            rank = name != "value"
        type = f"!torch.vtensor<[{','.join([self.extent] * rank)}],{dtype}>"
        self.arguments.append(f"%a{len(self.arguments)}: {type}")
        return f"%a{len(self.arguments) - 1}", type

    def make(self, kind, name):
        """A value of this kind, and its type."""
        choice = self.random.choice
        outer, _, inner = kind.removesuffix(">").partition("<")
        if outer == "Opt" and self.random.random() < 0.5:
            return self.make(inner, name)
        if outer in ("Opt", "Generator"):
            return self.define("torch.constant.none", "!torch.none")
        if outer == "List":
            inner = {"Any": "Int", "Opt<Tensor>": "Tensor"}.get(inner, inner)
            count = choice([self.axes] * 3 + [1, self.rank, 2 * self.axes])
            items = [self.make(inner, name) for _ in range(count)]
            names, types = (", ".join(column) for column in zip(*items, strict=True))
            type = f"!torch.list<{_TYPES.get(inner, 'vtensor')}>"
            return self.define(f"torch.prim.ListConstruct {names} : ({types}) -> {type}", type)
        if outer == "Tensor":
            return self.tensor(name)
        kind = choice(["Int", "Float"]) if kind == "Scalar" else "Int" if kind == "Any" else kind
        integers = [0, 0, 1] if re.search("dim|pad|start", name) else [1, 1, 2, 2, 4]
        value = {
            "Int": choice(_INTEGERS.get(name, integers)),
            "Float": choice([0.0, 0.5, 2.0]),
            "Bool": choice(["false", "false", "true"]),
            "Str": f'"{choice(_STRINGS)}"',
            "Device": '"cpu"',
        }[kind]
        return self.define(f"torch.constant.{kind.lower()} {value}", f"!torch.{_TYPES[kind]}")


def _get_result_type(kind):
    if kind.startswith("List"):
        return "!torch.list<vtensor>" if "Tensor" in kind else "!torch.list<int>"
    return "!torch.vtensor" if "Tensor" in kind else f"!torch.{_TYPES.get(kind, 'int')}"


def make_call(random):
    name, operands, results = random.choice(read_schemas())
    call = _Call(random, name)
    operands = [call.make(*operand) for operand in operands]
    types = [_get_result_type(kind) for kind in results or ["Tensor"]]
    names, operand_types = (", ".join(operand[n] for operand in operands) for n in (0, 1))
    signature = f"({operand_types}) -> ({', '.join(types)})"
    call.lines.append(f'%r:{len(types)} = "torch.{name}"({names}) : {signature}')
    result, type = "%r#0", types[0]
    if type == "!torch.list<vtensor>":
        index, _ = call.make("Int", "dim")
        op = f"torch.aten.__getitem__.t {result}, {index} : {type}, !torch.int -> !torch.vtensor"
        result, type = call.define(op, "!torch.vtensor")
    header = f"func.func @forward({', '.join(call.arguments)}) -> {type} {{"
    return "\n".join([header, *call.lines, f"return {result} : {type}", "}\n"])
