"""Small random changes to IR in the generic form, most of which still parse and verify."""

import re

from generic_ir import Block, Op, Value, fix_signature, get_signature, split, to_text

SMALL = [0, 0, 1, 1, 2, 3, 4, 5, 7, 16, 33, 64, 65, 257, 4097]
HUGE = [2**20, 2**31 - 1, 2**31, 2**32, 2**40, 2**40 + 1, 2**61, 2**62, 2**63 - 1]
NEGATIVE = [-1, -1, -2, -5, -(2**31), -(2**63) + 1, -(2**63)]
FLOATS = ["0.0", "-0.0", "-1.0", "0.5", "1.0e+30", "-1.0e+30", "1.0e-30"]
INTEGER_TYPES = ["i1", "i8", "i16", "i32", "i64", "i64", "i0", "i4", "i128", "ui8", "index"]
FLOAT_TYPES = ["f16", "bf16", "f32", "f64"] * 2 + ["f80", "f128", "f8E5M2", "tf32", "complex<f32>"]
TORCH_DTYPES = ["i1", "ui8", "si8", "si32", "si64", "f16", "bf16", "f32", "f64", "unk"]
OTHER_TYPES = [
    *["f32", "i1", "index", "none", "vector<4xf32>", "!lazy.source", "!lazy.sink"],
    *["tensor<f32>", "tensor<?xf32>", "tensor<*xf32>", "tensor<0xi64>", "tensor<2xindex>"],
    *["memref<4xf32>", "memref<*xf32>", "memref<?xf32, strided<[2]>>", 'tensor<4xf32, "sparse">'],
    *["!torch.int", "!torch.none", "!torch.any", "!torch.tensor", "!torch.vtensor"],
    *["!torch.list<int>", "!torch.tuple<int, tensor>", "!torch.optional<tensor>"],
]
ATTRIBUTE_NAMES = [
    *["ingle.name", "ingle.num_inputs", "ingle.target", "ingle.unsigned", "ingle.state"],
    *["ingle.initializer", "ingle.writes_back", "ingle.prepare", "ingle.task", "ingle.tf32"],
    *["ingle.weight_data", "ingle.checkpoint_names", "te.schedule", "te.keeps_shapes"],
    "ingle.state_dict",
]
ATTRIBUTE_VALUES = [
    *["unit", "unit", "unit", "0", "1", "-1", "true", "1 : i128", "1 : ui8", "1.0", "[]", "{}"],
    *['""', '"w"', '"\\FF"', '"cuda:sm_80"', '"aarch64"', "@f", "dense<1> : tensor<2xi8>"],
]
# Nearly any other pair is refused by the verifier, and so reaches no pass.
_NAMED = ['ingle.name = "w"', 'ingle.name = ""', 'ingle.name = "\\FF"']
_OF_RESULT = [*_NAMED, "ingle.unsigned", "ingle.writes_back = 0", "ingle.writes_back = 1 : ui8"]
FITTING_ATTRIBUTES = {
    "argument or result": [*_OF_RESULT, "ingle.state"],
    "func.func": [
        *["ingle.initializer", "ingle.prepare", "ingle.task", "ingle.tf32", "ingle.work_item"],
        *["ingle.num_inputs = 0", "ingle.num_inputs = 1", "ingle.num_inputs = 1 : i128"],
        *[f'ingle.target = "{name}"' for name in ("", "aarch64", "cuda:sm_80")],
    ],
    "lazy.get": ["ingle.unsigned"],
    "lazy.set": _OF_RESULT,
    "scf.for": ["te.keeps_shapes"],
    "te.compute": ["te.packed", "te.stored"],
    "torch.global_slot": _NAMED,
}

_SHAPE = re.compile(r"(?:(?<=[ (<]tensor<)|(?<=memref<))(?:(?:\d+|\?)x)*|(?<=tensor<\[)[\d?,]*")
_INTEGER = re.compile(r'(?<![\w.%^#"+-])-?\d+(?![\w.])')
_ELEMENT = re.compile(r"(?:\b|(?<=x))(?:[su]?i\d+|b?f\d+)\b")


class Mutator:
    """Takes op names and attributes from other modules too."""

    def __init__(self, random, modules):
        self.random = random
        self.alike, self.entries = {}, {}
        for module in modules:
            for op, _, _ in module.walk():
                kinds = self.alike.setdefault(_get_form(op), {})
                kinds.setdefault(op.name, op.properties)
                for entry in split(op.attributes[1:-1]):
                    self.entries.setdefault(op.name, []).append(entry)

    def mutate(self, module):
        """The text of a changed copy."""
        module, original = module.clone(), to_text(module)
        count = self.random.choice([1, 1, 1, 2, 2, 3])
        changes = self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=count)
        for change in changes:
            if change not in _ON_TEXT and any(map(_is_movable, places := [*module.walk()])):
                change(self, places)
        _repair_calls(module)
        text = to_text(module)
        for change in changes:
            if change in _ON_TEXT:
                text = change(self, text)
        return text if text != original else self.mutate(module)

    def pick(self, items):
        items = list(items)
        return self.random.choice(items) if items else None

    def chance(self, probability):
        return self.random.random() < probability

    def number(self, old=1):
        near = [max(old - 1, -(2**63)), min(old + 1, 2**63 - 1)]
        return self.pick(self.pick([SMALL, SMALL, HUGE, NEGATIVE, near]))

    def replace_match(self, pattern, text, make):
        found = self.pick(re.finditer(pattern, text))
        return text[: found.start()] + str(make(found[0])) + text[found.end() :] if found else text

    # Changes to the text, which reach all places that have the same type.

    def change_extent(self, text):
        old = self.pick(re.findall(r"\d+", " ".join(_SHAPE.findall(text))))
        new = str(self.pick([*SMALL, *HUGE[:6], *"????" * ("torch." in text)]))
        text = _SHAPE.sub(lambda shape: re.sub(rf"(?<!\d){old}(?!\d)", new, shape[0]), text)
        ranges = r"(?<=xtents = array<i64)[^>]*"
        return re.sub(ranges, lambda extents: re.sub(rf"\b{old}\b", new, extents[0]), text)

    def change_shape(self, text):
        old = self.pick(_SHAPE.finditer(text))
        if not old:
            return text
        is_torch = text[old.start() - 1] == "["
        extents = re.findall(r"\d+|\?", old[0])
        axis = self.random.randint(0, len(extents))
        new = [[], ["?"], ["0"], ["1"], ["3"], [str(self.pick(HUGE))]]
        new += [["1"] * self.pick([7, 31, 64, 3000])] * is_torch
        extents[axis : axis + self.chance(0.5 if is_torch else 0.95)] = self.pick(new)
        shape = ",".join(extents) if is_torch else "".join(f"{n}x" for n in extents)
        return _SHAPE.sub(lambda other: shape if other[0] == old[0] else other[0], text)

    def change_element(self, text):
        # Those of attributes such as `0 : i64` mostly have to stay.
        old = self.pick(re.findall(r"[x<,(](?:[su]?i\d+|b?f\d+)(?=[>)])", text)) or " f32"
        types = TORCH_DTYPES if old[0] == "," else FLOAT_TYPES if "f" in old else INTEGER_TYPES
        new = self.pick(types)

        def change(found):
            before = text[max(found.start() - 6, 0) : found.start()]
            is_fixed = before == "array<" or (before.endswith(" : ") and old.endswith("i64"))
            return new if found[0] == old[1:] and not is_fixed else found[0]

        return _ELEMENT.sub(change, text)

    def change_mutability(self, text):
        old, new = self.random.sample(["torch.tensor<", "torch.vtensor<"], 2)
        return text.replace(old, new)

    # Changes to the tree.

    def change_operand(self, places):
        if place := self.pick(p for p in places if p[0].operands and p[2]):
            op, _, visible = place
            number = self.random.randrange(len(op.operands))
            old = op.operands[number]
            kind = re.split("<", old.type)[0] if self.chance(0.3) else None
            alike = [v for v in visible if v.type == old.type or v.type.split("<")[0] == kind]
            op.operands[number] = self.pick(v for v in alike if v is not old) or self.pick(visible)

    def swap_operands(self, places):
        if op := self.pick(op for op, _, _ in places if len(op.operands) > 1):
            a, b = self.random.sample(range(len(op.operands)), 2)
            op.operands[a], op.operands[b] = op.operands[b], op.operands[a]

    def count_operands(self, places):
        """Adds or drops one, where the number is likely to be free."""
        names = "Construct|return|yield|operator|condition|check|choose|CallMethod"
        if place := self.pick(p for p in places if re.search(names, p[0].name)):
            op, _, visible = place
            if op.operands and self.chance(0.5):
                op.operands.remove(self.pick(op.operands))
            elif visible:
                op.operands.append(
                    self.pick(op.operands if self.chance(0.4) else []) or visible[-1]
                )

    def return_another(self, places):
        if place := self.pick(p for p in places if p[0].name == "func.return" and p[2]):
            op, _, visible = place
            op.operands[-1:] = [self.pick(visible)]

    def use_constant(self, places):
        """Puts a number in place of an operand."""
        scalars = ("index", "i1", "i32", "i64", "!torch.int")
        uses = [(p, n) for p in places for n, v in enumerate(p[0].operands) if v.type in scalars]
        if use := self.pick(uses):
            (op, block, _), number = use
            type = op.operands[number].type
            name, kind = ("torch.constant.int", "i64") if "!" in type else ("arith.constant", type)
            value = self.number() % {"i1": 2, "i32": 2**31}[kind] if kind in scalars[1:3] else None
            value = self.number() if value is None else value
            op.operands[number] = Value(type)
            constant = Op(name, [], [op.operands[number]], f"<{{value = {value} : {kind}}}>")
            block.ops.insert(block.ops.index(op), constant)

    def use_argument(self, places):
        """Makes an operand one that only run time knows."""
        function = self.pick_function(places)
        if function and (op := self.pick(op for op, _, _ in function.walk() if op.operands)):
            number = self.random.randrange(len(op.operands))
            op.operands[number] = Value(op.operands[number].type)
            _add_argument(function, op.operands[number])

    def add_argument(self, places):
        if function := self.pick_function(places):
            _add_argument(function, Value(self.pick(OTHER_TYPES)))

    def change_type(self, places):
        values = [v for op, block, _ in places for v in op.results + block.arguments]
        if value := self.pick(values):
            value.type = self.pick(OTHER_TYPES) if self.chance(0.5) else self.pick(values).type

    def vary_extent(self, places):
        """Leaves an extent of a function's first argument, wherever it occurs, to run time."""
        function = self.pick_function(places)
        first = function and next(iter(function.blocks[0].arguments), None)
        extents = re.findall(r"(\d+)x", first.type) if first else []
        if not extents or not first.type.startswith("tensor"):
            return
        axis = self.random.randrange(len(extents))
        number, whole, size = (Value("index") for _ in range(3))
        least, most = sorted([self.pick([0, 1, 1, 2]), self.pick([*SMALL, *HUGE])])
        function.blocks[0].ops[:0] = [
            Op("arith.constant", [], [number], f"<{{value = {axis} : index}}>"),
            Op("tensor.dim", [first, number], [whole]),
            Op("te.bounded", [whole], [size], f"<{{max = {most} : i64, min = {least} : i64}}>"),
        ]
        for value in function.get_own_values():
            value.type = re.sub(rf"(?<=[<x]){extents[axis]}x", "?x", value.type)
        for op, _, _ in function.walk():
            if op.name == "te.compute" and op.results and not op.operands:
                op.operands = [self.pick([size] * 9 + [whole])] * op.results[0].type.count("?")
            elif op.name == "te.reduce" and "array<i32: 0, 0>" in op.properties:
                start, key, rest = op.properties.partition("staticExtents")
                rest, count = re.subn(rf" {extents[axis]}\b", f" {-(2**63)}", rest)
                op.properties = start.replace("i32: 0, 0", f"i32: {count}, 0") + key + rest
                op.operands = [size] * count

    def change_number(self, places):
        def has_numbers(text):
            return _INTEGER.search(re.sub("operandSegmentSizes[^>]*", "", text))

        parts = [(op, key) for op, _, _ in places for key in ("properties", "attributes")]
        if part := self.pick(part for part in parts if has_numbers(getattr(*part))):
            text, rest, sizes = getattr(*part).partition("operandSegmentSizes")
            if not has_numbers(text):
                text, rest, sizes = getattr(*part), "", ""
            text = self.replace_match(_INTEGER, text, lambda old: self.number(int(old)))
            setattr(*part, text + rest + sizes)

    def change_word(self, places):
        """Changes a float, a flag, a string or a reference to a symbol."""
        symbols = [op.symbol for op, _, _ in places if op.symbol] or ["f"]
        strings = [s for op, _, _ in places for s in re.findall(r'"[^"\\]*"', op.properties)]
        choices = {
            r"-?\d+\.\d+e[+-]\d+": FLOATS,
            r"\btrue\b": ["false"],
            r"\bfalse\b": ["true"],
            r'(?<!sym_name = )(?<!visibility = )(?<== )"[^"\\]*"': [
                *strings,
                '""',
                '"{}"',
                '"a.b"',
                '"\\00"',
            ],
            r"@[\w.]+": [f'@"{symbol}"' for symbol in symbols],
            r"\bfloordiv\b|\bmod\b": ["floordiv", "ceildiv", "mod"],
        }
        parts = [(op, key) for op, _, _ in places for key in ("properties", "attributes")]
        found = [(p, form) for p in parts for form in choices if re.search(form, getattr(*p))]
        if found:
            part, form = self.pick(found)
            text = self.replace_match(form, getattr(*part), lambda _: self.pick(choices[form]))
            setattr(*part, text)

    def change_subscript(self, places):
        if op := self.pick(op for op, _, _ in places if "affine_map" in op.properties):
            inputs, arrow, results = op.properties.rpartition(") -> (")
            other = self.pick(re.findall(r"\b[ds]\d+\b", inputs.rpartition("affine_map")[2])) or 1
            number = abs(self.number()) % 2**63
            forms = [f"* {number}", f"+ {number}", f"- {number}", f"mod {number}", "* 0", "* -1"]
            forms += [f"floordiv {number}", f"ceildiv {number}", f"+ {other}", f"* 0 + {other}"]
            results = self.replace_match(
                r"\b[ds]\d+\b", results, lambda old: f"({old} {self.pick(forms)})"
            )
            op.properties = inputs + arrow + results

    def change_schedule(self, places):
        if not (op := self.pick(op for op, _, _ in places if "te.schedule" in op.attributes)):
            return
        counts = ["column_axes", "lanes", "vectors", "rows", "unroll", "reduction_blocks"]
        name = self.pick([*counts, "batch_axes", "along_reduction", "prefetch", "spread"])
        value = self.pick(SMALL[:10]) if name in counts or "axes" in name else "true"

        def change(stage):
            fields = [field for field in split(stage[1:-1]) if not field.startswith(name)]
            return f"<{', '.join([*fields, f'{name} = {value}'])}>"

        stage = r"(?<=[\[ ])<[\w =,]*>"
        if re.search(stage, op.attributes) and self.chance(0.6):
            op.attributes = self.replace_match(stage, op.attributes, change)
        else:
            numbers = [0, 1, 2, 4, 16, 32, 64, 128, 256, self.number()]
            op.attributes = self.replace_match(
                _INTEGER, op.attributes, lambda _: self.pick(numbers)
            )

    def change_attribute(self, places):
        """Adds, drops or replaces one, on an op or on an argument or a result of a function."""
        holders = [op for op, _, _ in places if op.name in FITTING_ATTRIBUTES]
        functions = [op for op in holders if op.name == "func.func"]
        op = self.pick((self.chance(0.5) and functions) or holders or [places[0][0]])
        in_signature = "_attrs = [" in op.properties and self.chance(0.5)
        fitting = FITTING_ATTRIBUTES.get("argument or result" if in_signature else op.name)
        entry = f"{self.pick(ATTRIBUTE_NAMES)} = {self.pick(ATTRIBUTE_VALUES)}"
        if fitting and self.chance(0.8):
            entry = self.pick(fitting)
        if not in_signature and self.chance(0.3):
            entry = self.pick(self.entries.get(op.name, [entry]))

        def change(dictionary):
            entries = [e for e in split(dictionary[1:-1]) if e.split()[0] != entry.split()[0]]
            if entries and self.chance(0.4):
                entries.remove(self.pick(entries))
            else:
                entries.append(entry)
            return f"{{{', '.join(entries)}}}"

        if in_signature:
            op.properties = self.replace_match(r"(?<=[\[ ])\{[^{}]*\}", op.properties, change)
        else:
            op.attributes = change(op.attributes)

    def rename(self, places):
        op = self.pick(op for op, _, _ in places)
        kinds = self.alike.get(_get_form(op), {})
        if name := self.pick(name for name in kinds if name != op.name):
            op.name, op.properties = name, kinds[name]

    def delete(self, places):
        op, block, visible = self.pick(filter(_is_movable, places))
        block.ops.remove(op)
        for result in op.results:
            other = self.pick(v for v in visible if v.type == result.type) or self.pick(visible)
            _replace_uses(places, result, other or result)

    def repeat(self, places):
        """Copies an op, perhaps as a chain in which each copy takes the last one's result."""
        op, block, _ = self.pick(filter(_is_movable, places))
        source = self.pick(
            v for v in _get_inputs(op) if op.results and v.type == op.results[0].type
        )
        last = op
        for number in range(self.pick([1, 1, 2, 40]) if source else 1):
            copy = op.clone({source: last.results[0]} if source else {})
            if op.symbol:
                copy.properties = copy.properties.replace('sym_name = "', f'sym_name = "c{number}')
            block.ops.insert(block.ops.index(last) + 1, copy)
            last = copy
        if source:
            _replace_uses([p for p in places if p[0] is not op], op.results[0], last.results[0])

    def move(self, places):
        """Copies or moves an op to any place where its operands are known."""
        op, block, _ = self.pick(filter(_is_movable, places))
        inputs, inside = set(_get_inputs(op)), {op, *(inner for inner, _, _ in op.walk())}
        targets = [p for p in places if p[0] not in inside and inputs <= set(p[2])]
        if target := self.pick(targets):
            before, other, _ = target
            copy = op.clone()
            other.ops.insert(other.ops.index(before), copy)
            if not op.results:
                block.ops.remove(op)
            for result in copy.results[:1]:
                alike = [n for n, v in enumerate(before.operands) if v.type == result.type]
                for number in alike[:1]:
                    before.operands[number] = result

    def wrap(self, places):
        """Puts an op in branches or loops."""
        op, block, _ = self.pick(filter(_is_movable, places))
        kinds = ["torch.prim.If"] if "torch." in op.name else ["scf.if", "scf.execute_region"]
        kind, function = self.pick(kinds), self.pick_function(places, op)
        if not function:
            return
        flag = Value("!torch.bool" if "torch" in kind else "i1")
        end = "torch.prim.If.yield" if "torch" in kind else "scf.yield"
        branches = [op.clone() for _ in range(1 if "region" in kind else 2)]
        regions = [[Block(ops=[inner, Op(end, list(inner.results))])] for inner in branches]
        block.ops[block.ops.index(op)] = Op(
            kind, [flag][: len(regions) - 1], op.results, "", regions
        )
        if "torch" in kind:
            _add_argument(function, flag)
        else:
            constant = Op("arith.constant", [], [flag], "<{value = true}>")
            function.blocks[0].ops.insert(0, constant)

    def call(self, places):
        """Calls any function, which may be the caller."""
        callee = self.pick_function(places)
        if not callee or not (caller := self.pick([callee, self.pick_function(places)])):
            return
        arguments, results = get_signature(callee)
        place = self.pick(list(caller.walk())[-3:])
        if not place:
            return
        before, block, visible = place
        operands = [self.pick(v for v in visible if v.type == a.type) for a in arguments]
        if None not in operands:
            results = [Value(result.type) for result in results]
            call = Op("func.call", operands, results, f'<{{callee = @"{callee.symbol}"}}>')
            block.ops.insert(block.ops.index(before), call)
            same = {result.type: result for result in results}
            before.operands = [same.get(value.type, value) for value in before.operands]

    def outline(self, places):
        """Moves an op to a function of its own."""
        op, block, _ = self.pick(filter(_is_movable, places))
        if not (caller := self.pick_function(places, op)):
            return
        inputs = _get_inputs(op)
        arguments = [Value(value.type) for value in inputs]
        inner = op.clone(zip(inputs, arguments, strict=True))
        name = f"outlined{len(places)}"
        body = Block("^bb0", arguments, [inner, Op("func.return", list(inner.results))])
        properties = f'<{{function_type = ?, sym_name = "{name}", sym_visibility = "private"}}>'
        module = next(outer for other, outer, _ in places if other is caller)
        module.ops.append(Op("func.func", [], [], properties, [[body]]))
        block.ops[block.ops.index(op)] = Op(
            "func.call", inputs, op.results, f"<{{callee = @{name}}}>"
        )

    def change_visibility(self, places):
        if op := self.pick(op for op, _, _ in places if op.symbol):
            _set_visibility(op, self.pick(["private", "public", "public", "nested"]))

    def drop_body(self, places):
        if function := self.pick_function(places):
            fix_signature(function)
            _set_visibility(function, "private")
            function.regions = [[]]

    def split_block(self, places):
        function = self.pick_function(places)
        if not function or not (last := function.blocks[-1]).ops:
            return
        cut, label = self.random.randrange(len(last.ops)), f"^cut{len(function.blocks)}"
        after = Block(label, [], last.ops[cut:])
        last.ops[cut:] = [Op("cf.br", properties=f"[{label}]")]
        function.regions[0].append(after)
        if self.chance(0.2):
            fix_signature(function)
            after.ops[-1] = Op("cf.br", properties=f"[{label}]")

    def nest_module(self, places):
        op, block, _ = self.pick([p for p in places if p[0].symbol] or places)
        block.ops.insert(0, Op("builtin.module", regions=[[Block(ops=[op.clone()])]]))

    def pick_function(self, places, around=None):
        functions = (op for op, _, _ in places if op.name == "func.func" and op.blocks)
        return self.pick(
            f for f in functions if not around or any(p[0] is around for p in f.walk())
        )


def _get_form(op):
    """What ops that may stand in for each other have in common."""
    kinds = [re.sub(r"<.*", "", value.type) for value in op.operands + op.results]
    return op.name.split(".")[0], len(op.operands), len(op.regions), op.symbol, *kinds


def _is_movable(place):
    op, block, _ = place
    return op is not block.ops[-1] or op.symbol


def _repair_calls(module):
    """Gives each call the type of its callee, as far as the values around it allow."""
    functions = {op.symbol: op for op, _, _ in module.walk() if op.name == "func.func"}
    for op, _, visible in module.walk():
        name = op.name == "func.call" and re.search(r'@"?([^"}]*)', op.properties)[1]
        if name not in functions or not functions[name].blocks:
            continue
        arguments, results = get_signature(functions[name])
        if [value.type for value in op.operands] != [value.type for value in arguments]:
            by_type = {value.type: value for value in [*visible, *op.operands]}
            op.operands = [by_type[a.type] for a in arguments if a.type in by_type]
        op.results = [*op.results, *(Value("") for _ in results)][: len(results)]
        for own, returned in zip(op.results, results, strict=True):
            own.type = returned.type


def _get_inputs(op):
    inner, own = [op, *(other for other, _, _ in op.walk())], set(op.get_own_values())
    return list(dict.fromkeys(v for other in inner for v in other.operands if v not in own))


def _replace_uses(places, old, new):
    for op, _, _ in places:
        op.operands = [new if value is old else value for value in op.operands]


def _add_argument(function, value):
    function.blocks[0].arguments.insert(0, value)
    function.properties = function.properties.replace("arg_attrs = [", "arg_attrs = [{}, ")
    function.attributes = re.sub(
        r"(?<=num_inputs = )\d+", lambda count: str(int(count[0]) + 1), function.attributes
    )


def _set_visibility(op, visibility):
    properties = re.sub(r', sym_visibility = "\w+"', "", op.properties)
    op.properties = properties.replace("sym_name", f'sym_visibility = "{visibility}", sym_name', 1)


_ON_TEXT = {
    Mutator.change_extent: 5,
    Mutator.change_shape: 3,
    Mutator.change_element: 4,
    Mutator.change_mutability: 1,
}
_WEIGHTS = _ON_TEXT | {
    Mutator.change_operand: 5,
    Mutator.swap_operands: 1,
    Mutator.count_operands: 2,
    Mutator.return_another: 1,
    Mutator.use_constant: 3,
    Mutator.use_argument: 2,
    Mutator.add_argument: 1,
    Mutator.change_type: 2,
    Mutator.vary_extent: 4,
    Mutator.change_number: 6,
    Mutator.change_word: 3,
    Mutator.change_subscript: 4,
    Mutator.change_schedule: 8,
    Mutator.change_attribute: 4,
    Mutator.rename: 3,
    Mutator.delete: 3,
    Mutator.repeat: 2,
    Mutator.move: 2,
    Mutator.wrap: 1,
    Mutator.call: 1,
    Mutator.outline: 1,
    Mutator.change_visibility: 1,
    Mutator.drop_body: 1,
    Mutator.split_block: 1,
    Mutator.nest_module: 0.3,
}
