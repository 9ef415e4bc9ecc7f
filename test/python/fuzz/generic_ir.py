"""Reads and writes MLIR's generic form, as a tree whose uses follow their values' types."""

import collections
import itertools
import re
from dataclasses import dataclass, field

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|->|[<>()\[\]{},]| : ')
_HEAD = re.compile(r'(?:(%.*?) = )?"([^"]+)"\((.*?)\)(.*)')
_SIGNATURE = "function_type = ?"


@dataclass(eq=False)
class Value:
    type: str


@dataclass(eq=False)
class Block:
    label: str = "^bb0"
    arguments: list[Value] = field(default_factory=list)
    ops: list["Op"] = field(default_factory=list)


@dataclass(eq=False)
class Op:
    name: str
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    # With the successors, if there are any.
    properties: str = ""
    regions: list[list[Block]] = field(default_factory=list)
    attributes: str = ""

    @property
    def blocks(self):
        return [block for region in self.regions for block in region]

    @property
    def symbol(self):
        found = re.search(r'sym_name = "([^"]*)"', self.properties)
        return found and found[1]

    def walk(self, visible=()):
        """Each op inside this one, with its block and the values that it can use."""
        for block in self.blocks:
            values = [*visible, *block.arguments]
            for op in block.ops:
                yield op, block, tuple(values)
                yield from op.walk(() if op.symbol else values)
                values += op.results

    def get_own_values(self):
        ops = [self, *(op for op, _, _ in self.walk())]
        arguments = [value for op in ops for block in op.blocks for value in block.arguments]
        return [*arguments, *(value for op in ops for value in op.results)]

    def clone(self, replacements=()):
        copies = {value: Value(value.type) for value in self.get_own_values()} | dict(replacements)

        def copy_values(values):
            return [copies.get(value, value) for value in values]

        def copy_block(block):
            return Block(block.label, copy_values(block.arguments), [*map(copy, block.ops)])

        def copy(op):
            operands, results = copy_values(op.operands), copy_values(op.results)
            regions = [[*map(copy_block, region)] for region in op.regions]
            return Op(op.name, operands, results, op.properties, regions, op.attributes)

        return copy(self)


def split(text, separator=","):
    """Cuts at the separators that are outside all brackets and strings."""
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] == separator and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
        depth += (token[0] in ("<", "(", "[", "{")) - (token[0] in (">", ")", "]", "}"))
    return [*parts, text[start:].strip()] if text.strip() else []


def parse(text):
    """The module in the text, which is as ingle-opt prints it. Resources are left out."""
    lines = (line.strip() for line in text.splitlines() if line.strip())
    return _parse_op(next(lines), lines, collections.defaultdict(lambda: Value("")))


def _parse_op(line, lines, values):
    results, name, operands, rest = _HEAD.fullmatch(line).groups()
    op = Op(name, [values[operand] for operand in split(operands)])
    if rest.endswith(" ({"):
        op.properties, rest = rest[:-3], _parse_regions(op, lines, values)
    middle, signature = split(" " + rest, " : ")
    if op.regions:
        op.attributes = middle
    elif middle.endswith(("}>", "]")):
        op.properties = middle
    else:
        before, end, op.attributes = middle.rpartition("}> ")
        op.properties = before + end
    if name == "func.func" and op.blocks:
        entries = split(op.properties.strip()[2:-2])
        entries = [_SIGNATURE if e.startswith("function_type") else e for e in entries]
        if op.blocks[-1].ops[-1].name == "func.return":
            op.properties = f"<{{{', '.join(entries)}}}>"

    types = split(signature, "->")[1]
    names = []
    for group in split(results or ""):
        first, _, count = group.partition(":")
        names += [f"{first}#{n}" for n in range(int(count))] if count else [first]
    types = split(types[1:-1] if types[0] == "(" else types)
    op.results = _define(values, zip(names, types, strict=True))
    return op


def _define(values, names_and_types):
    """No two values have the same name, and a module may use one before it defines it."""
    types = dict(names_and_types)
    for name, type in types.items():
        values[name].type = type
    return [values[name] for name in types]


def _parse_regions(op, lines, values):
    """Returns the text that follows them."""
    op.regions.append([])
    while not (line := next(lines)).startswith("})"):
        region = op.regions[-1]
        if line == "}, {":
            op.regions.append([])
        elif label := re.fullmatch(r"(\^\w+)(?:\((.*)\))?:(?: +//.*)?", line):
            arguments = (argument.split(": ", 1) for argument in split(label[2] or ""))
            region.append(Block(label[1], _define(values, arguments)))
        else:
            if not region:
                region.append(Block())
            region[-1].ops.append(_parse_op(line, lines, values))
    return line[2:]


def _list_types(values):
    return f"({', '.join(value.type for value in values)})"


def get_signature(function):
    """The values that a function with a body takes, and those that it returns."""
    returns = [op for block in function.blocks for op in block.ops if op.name == "func.return"]
    return function.blocks[0].arguments, returns[-1].operands if returns else []


def fix_signature(function):
    """Keeps the type that a function has now, whatever happens to its body."""
    function.properties = _get_properties(function)


def _get_properties(op):
    if _SIGNATURE not in op.properties:
        return op.properties
    signature = " -> ".join(map(_list_types, get_signature(op)))
    return op.properties.replace(_SIGNATURE, f"function_type = {signature}")


def to_text(module):
    lines, names, numbers = [], {}, itertools.count()

    def name(value):
        return names.get(value) or names.setdefault(value, f"%{next(numbers)}")

    def write(op):
        line = f"{', '.join(map(name, op.results))} = " if op.results else ""
        line += f'"{op.name}"({", ".join(map(name, op.operands))}) {_get_properties(op).strip()}'
        for number, region in enumerate(op.regions):
            lines.append("}, {" if number else line.rstrip() + " ({")
            line = "})"
            for block in region:
                arguments = ", ".join(f"{name(value)}: {value.type}" for value in block.arguments)
                lines.append(f"{block.label}({arguments}):")
                for inner in block.ops:
                    write(inner)
        types = f"{_list_types(op.operands)} -> {_list_types(op.results)}"
        lines.append(" ".join(filter(None, [line.rstrip(), op.attributes, ":", types])))

    write(module)
    return "\n".join(lines) + "\n"
