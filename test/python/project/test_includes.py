"""The C++ includes point one way. The preprocessor says what each part includes."""

import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from conftest import ROOT

# From the top down. A part may include itself and the rows below it, but not its neighbours.
COMPILER = [
    ["tools"],
    ["Driver"],
    ["Pipelines"],
    ["Conversion/Input", "Conversion/TEToLinalg", "Conversion/TMTensorToTE"],
    ["Conversion/LinalgToTE", "Conversion/TorchToTE", "Optimize", "Program"],
    ["Backend"],
    ["Backend/CPU", "Backend/NVIDIA", "Backend/Tuning"],
    ["Backend/Common"],
    ["Backend interface"],
    ["Dialect/Lazy", "Dialect/TE", "Dialect/TMTensor", "Dialect/Torch"],
    ["Dialect/Ingle"],
    ["Support"],
    ["Runtime interface"],
]
RUNTIME = [
    ["Runtime"],
    ["Runtime/Cuda", "Runtime/Profile"],
    ["Runtime/Execution"],
    ["Runtime/Weights"],
    ["Runtime/Formats"],
    ["Runtime/Platform"],
    ["Runtime interface"],
]
# Where the compiler's parts use the runtime's code, and not just its interface.
USES_THE_RUNTIME = {
    "tools": {part for row in RUNTIME for part in row},
    "Driver": {part for row in RUNTIME for part in row},
    "Backend/Tuning": {"Runtime/Formats"},
}
BACK_ENDS = {"Backend/CPU", "Backend/NVIDIA"}
# What the runtime may include beside C++'s own headers, which have no suffix.
PORTABLE_HEADERS = {
    "dlpack/dlpack.h",
    "nlohmann/json.hpp",
    "stdbool.h",
    "stddef.h",
    "stdint.h",
    "xxhash.h",
}


def find_part(file):
    """The part that a path from the root lies in."""
    if file.parts[0] == "tools" or file == Path("include/ingle-c/MLIR.h"):
        return "tools"
    if file.parts[:2] == ("include", "ingle-c"):
        return "Runtime interface"
    is_public = file.parts[0] == "include"
    folders = file.parent.parts[2 if is_public else 1 :]
    if is_public and folders in {("Backend",), ("Runtime",)}:
        return f"{folders[0]} interface"
    return "/".join(folders[:2])


def list_includes(root, files):
    """All that `files` include, directly or not. Others' headers are named, but not opened."""
    source = "".join(f'#include "{file}"\n' for file in files)
    folders = ["include", "lib/Runtime", "lib/Conversion/TorchToTE"]
    command = ["clang++-22", "-xc++", "-M", "-MG", "-nostdinc", *(f"-I{f}" for f in folders), "-"]
    rule = subprocess.run(command, input=source, cwd=root, capture_output=True, text=True)
    assert rule.returncode == 0, rule.stderr
    return shlex.split(rule.stdout.replace("\\\n", ""))[1:]


def find_allowed(part):
    allowed = {part} | USES_THE_RUNTIME.get(part, set())
    rows = RUNTIME if part.startswith("Runtime") else COMPILER
    places = [number for number, row in enumerate(rows) if part in row]
    assert places, f"{part} has no place in the order of includes"
    allowed |= {lower for row in rows[places[0] + 1 :] for lower in row}
    return allowed if part.startswith("Backend") else allowed - BACK_ENDS


def may_include_foreign(part, name):
    """Only the runtime is limited: it has no LLVM, and only Platform calls the operating system."""
    if not part.startswith("Runtime") or not Path(name).suffix or name in PORTABLE_HEADERS:
        return True
    return part == "Runtime/Platform" and not name.startswith(("llvm", "mlir"))


def find_violations(root):
    groups = defaultdict(list)
    for path in sorted(
        path for top in ("include", "lib", "tools") for path in root.glob(f"{top}/**/*")
    ):
        if path.suffix in {".cpp", ".h"}:
            file = path.relative_to(root)
            groups[find_part(file)].append(file)
    violations = set()
    for part, files in groups.items():
        allowed = find_allowed(part)
        for name in list_includes(root, files):
            if (root / name).is_file():
                header = (root / name).resolve().relative_to(root)
                if find_part(header) not in allowed:
                    violations.add(f"{part} includes {header}")
            elif not may_include_foreign(part, name):
                violations.add(f"{part} includes {name}")
    return sorted(violations)


def test_includes_point_one_way():
    assert find_violations(ROOT) == []


@pytest.mark.parametrize(
    ("file", "header", "expected"),
    [
        (
            "lib/Dialect/TE/IR/A.cpp",
            "ingle/Backend/B.h",
            "Dialect/TE includes include/ingle/Backend/B.h",
        ),
        ("lib/Optimize/A.cpp", "ingle/Program/B.h", "Optimize includes include/ingle/Program/B.h"),
        ("lib/Program/A.cpp", "../Backend/NVIDIA/B.h", "Program includes lib/Backend/NVIDIA/B.h"),
        ("lib/Runtime/Weights/A.cpp", "sys/mman.h", "Runtime/Weights includes sys/mman.h"),
        (
            "lib/Runtime/Platform/A.cpp",
            "llvm/ADT/Twine.h",
            "Runtime/Platform includes llvm/ADT/Twine.h",
        ),
    ],
)
def test_a_wrong_include_is_found(file, header, expected, tmp_path):
    included = Path(expected.split()[-1])
    for path, text in (file, f'#include "{header}"\n'), (included, ""):
        if Path(path).parts[0] in {"include", "lib"}:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
    assert find_violations(tmp_path.resolve()) == [expected]
