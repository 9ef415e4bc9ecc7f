# ruff: noqa: F821 (lit provides `config`)
import os
from pathlib import Path

import lit.formats

build = Path(config.ingle_binary_dir)

config.name = "Ingle"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "python", "unit"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), str(build / "test/bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.substitutions.append(("%plugin", f'"{build}/lib/libingle-mlir.so"'))
# Arguments are then numbered, as in the tests of upstream MLIR, whatever an input calls them.
config.substitutions.append((r"\bingle-opt\b", "ingle-opt --keep-source-names=false"))

# lit pastes paths into commands unquoted.
if " " in config.test_source_root + config.test_exec_root:
    config.substitutions += [(rf"{path}\b", f'"{path}"') for path in ("%s", "%S", "%t")]
