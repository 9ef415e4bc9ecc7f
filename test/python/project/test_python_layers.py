"""The package's parts import each other in one direction, and only compat reaches into PyTorch.

Each rule reads the syntax tree of a module, so it also sees an import inside a function.
"""

import ast
import functools
import importlib.util
import re

import pytest
from conftest import ROOT

COMPAT = "ingle._frontend.compat"

# The parts of a package, from the top down. A part may import only those on later lines.
LAYERS = {
    "ingle": [
        "__init__",
        "_dynamo _handle _structure",
        "_foreign _torch_compile _tuning",
        "_compiler",
        "_verify",
        "_frontend",
        "_model",
        "_progress _tools",
        "_errors",
    ],
    "ingle._frontend": [
        "__init__",
        "dynamo importer script",
        "mlir",
        "export",
        "decompositions dynamic quantized",
        "module",
        "effects",
        "empty_weights external locations method names tensors",
        "compat",
    ],
    "ingle._foreign.onnx": [
        "__init__",
        "model",
        "nodes",
        "attention corrections opsets quantized recurrent resizing",
        "windows",
        "shapes",
        "graph",
        "folding",
        "audited values",
        "text",
    ],
}
# What a program depends on that only loads models, or compiles those of other frontends.
WITHOUT_TORCH = (
    "ingle._foreign",
    "ingle._model",
    "ingle._progress",
    "ingle._tools",
    "ingle._errors",
)

# Names with an underscore that belong to others.
NOT_PYTORCHS = {
    "_experts_implementation",  # Of transformers.
    *("_asdict", "_fields", "_make", "_replace"),  # A namedtuple's.
    "_getframe",  # Of `sys`.
    "_keys_to_ignore_on_load_unexpected",  # Of transformers.
    *("_index", "_instance"),  # Of a compiled model's method.
}
# Parts of PyTorch that have no underscore, but no promise either.
UNSTABLE_MODULES = ("torch.fx.experimental", "torch.fx.proxy", "torch.multiprocessing.reductions")
UNSTABLE_ATTRIBUTES = {"fake_mode", "shape_env", "py_kernels", "py_impl", "experimental"}


@functools.cache
def read_modules():
    """Each module's tree, by a name such as `ingle._model.__init__`."""
    paths = sorted((ROOT / "python/ingle").rglob("*.py"))
    names = (".".join(path.relative_to(ROOT / "python").with_suffix("").parts) for path in paths)
    return {name: ast.parse(path.read_text()) for name, path in zip(names, paths, strict=True)}


def is_within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def is_private(name):
    return bool(re.fullmatch(r"_[A-Za-z]\w*", name))


def is_of_self(attribute):
    return isinstance(attribute.value, ast.Name) and attribute.value.id in ("self", "cls")


def find_calls(tree, pattern):
    """The calls with arguments, of functions whose dotted name matches."""
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    return [call for call in calls if re.fullmatch(pattern, ast.unparse(call.func))]


def find_imports(module, tree):
    """The full name of each thing that is imported, and the variable that it is bound to."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((a.name, a.asname or a.name.partition(".")[0]) for a in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            source = importlib.util.resolve_name(relative, module.rpartition(".")[0])
            yield from ((f"{source}.{a.name}", a.asname or a.name) for a in node.names)
    for call in find_calls(tree, r"__import__|(importlib\.)?import_module"):
        if isinstance(call.args[0], ast.Constant):
            yield call.args[0].value, None


def find_imports_against_layers(module, tree):
    for package, layers in LAYERS.items():
        depths = {part: depth for depth, layer in enumerate(layers) for part in layer.split()}
        if not is_within(module, package):
            continue
        own = module.removeprefix(f"{package}.").partition(".")[0]
        if own not in depths:
            yield f"{package}.{own} is in no layer"
            continue
        for name, _ in find_imports(module, tree):
            # A name that is no part, as in `from ingle import load`, comes from `__init__`.
            part = name.removeprefix(f"{package}.").partition(".")[0]
            if is_within(name, package) and part != own and depths.get(part, 0) <= depths[own]:
                yield name


def find_imports_of_torch(module, tree):
    if is_within(module, *WITHOUT_TORCH):
        yield from (name for name, _ in find_imports(module, tree) if is_within(name, "torch"))


def find_private_uses(tree):
    """The names with an underscore that the code reads or writes on objects other than its own."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr) and not is_of_self(node):
            yield node.attr
    for call in find_calls(tree, r"(get|has|set|del)attr|get_private|(operator\.)?attrgetter"):
        for name in call.args[:2]:
            if isinstance(name, ast.Constant) and is_private(str(name.value)):
                yield name.value


def find_definitions(tree):
    """The methods that the code defines, and the attributes that it sets on `self`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Attribute) and is_of_self(node):
            yield node.attr


@functools.cache
def list_names_in_compat():
    trees = (tree for module, tree in read_modules().items() if is_within(module, COMPAT))
    strings = (
        node.value
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    return set(filter(is_private, strings))


def find_private_names(module, tree):
    """Types are not known here, so a name counts as PyTorch's unless this module defines it."""
    if is_within(module, COMPAT):
        return
    for name, _ in find_imports(module, tree):
        is_hidden = is_within(name, "torch", COMPAT) and any(
            map(is_private, name.removeprefix(COMPAT).split("."))
        )
        if is_hidden or is_within(name, *UNSTABLE_MODULES, f"{COMPAT}.version"):
            yield name
    own = set(find_definitions(tree)) - list_names_in_compat()
    yield from set(find_private_uses(tree)) - own - NOT_PYTORCHS
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            # As in `length.node.expr`, where `length` is a SymInt.
            is_of_symbol = isinstance(node.value, ast.Attribute) and node.value.attr == "node"
            if is_of_symbol or node.attr in UNSTABLE_ATTRIBUTES:
                yield node.attr
        elif isinstance(node, ast.Constant) and node.value in list_names_in_compat():
            yield node.value


def find_patches(module, tree):
    if is_within(module, COMPAT):
        return
    imports = find_imports(module, tree)
    from_torch = {"torch"} | {bound for name, bound in imports if is_within(name, "torch", COMPAT)}
    calls = find_calls(tree, r"setattr|(mock\.)?patch(\.\w+|_for_this_thread)?")
    stores = (
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    for target in (*(call.args[0] for call in calls), *stores):
        if (name := ast.unparse(target).strip("'")).partition(".")[0] in from_torch:
            yield name


RULES = [find_imports_against_layers, find_imports_of_torch, find_private_names, find_patches]


@pytest.mark.parametrize("rule", RULES)
def test_the_package_keeps_the_rule(rule):
    modules = read_modules()
    assert {"ingle._model.model", f"{COMPAT}.ops"} <= modules.keys()
    assert not [f"{name}: {fault}" for name, tree in modules.items() for fault in rule(name, tree)]


@pytest.mark.parametrize(
    ("module", "source", "fault"),
    [
        ("_model.x", "from ingle._frontend.method import Method", "ingle._frontend.method.Method"),
        ("_model.x", "def f(): from .. import _compiler", "ingle._compiler"),
        ("_model.x", "import ingle", "ingle"),
        ("_frontend.importer", "from ingle import load", "ingle.load"),
        ("_tuning.x", "import ingle._torch_compile", "ingle._torch_compile"),
        ("_frontend.compat.x", "from ..mlir import text", "ingle._frontend.mlir.text"),
        ("_new", "", "ingle._new is in no layer"),
    ],
)
def test_an_import_against_the_layers_is_found(module, source, fault):
    assert [*find_imports_against_layers(f"ingle.{module}", ast.parse(source))] == [fault]


@pytest.mark.parametrize(
    "source",
    ["def f(): import torch", "from torch.utils import dlpack", "importlib.import_module('torch')"],
)
def test_an_import_of_torch_is_found(source):
    assert [*find_imports_of_torch("ingle._model.x", ast.parse(source))]
    assert not [*find_imports_of_torch("ingle._verify.x", ast.parse(source))]


@pytest.mark.parametrize(
    ("rule", "source"),
    [
        (find_private_names, "from torch._ops import OpOverload"),
        (find_private_names, "from torch.utils import _pytree as trees"),
        (find_private_names, "from torch.fx import experimental"),
        (find_private_names, "from ingle._frontend.compat.patches.export import _trace"),
        (find_private_names, "torch._C"),
        (find_private_names, "tensor._base"),
        (find_private_names, "getattr(op, '_overloadname')"),
        (find_private_names, "vars(module)['_modules']"),
        (find_private_names, "length.node.expr"),
        (find_private_names, "fake.fake_mode"),
        (find_private_names, "self._parameters = module._parameters"),
        (find_patches, "mock.patch('torch.export.export', f)"),
        (find_patches, "import torch.nn.functional as F; mock.patch.object(F, 'relu', f)"),
        (find_patches, "from torch import fx; setattr(fx, 'Graph', f)"),
        (find_patches, "torch.compile = f"),
    ],
)
def test_reaching_into_pytorch_is_found_outside_compat(rule, source):
    assert [*rule("ingle._verify.x", ast.parse(source))]
    assert not [*rule(f"{COMPAT}.x", ast.parse(source))]
