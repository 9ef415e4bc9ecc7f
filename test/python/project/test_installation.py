"""What `cmake --install` leaves serves other projects. scripts/check-wheel tests pip's part."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import torch
from conftest import BUILD, ROOT, assert_close, run_tool
from safetensors.torch import save_file
from torch import nn

import ingle


def run(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def install(prefix, *components):
    for component in components:
        run("cmake", "--install", BUILD, "--prefix", prefix, "--component", component)


def build_project(source, build, prefix, *flags):
    run("cmake", "-GNinja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    run("ninja", "-C", build)


@torch.library.custom_op("mine::squareplus", mutates_args=())
def squareplus(x: torch.Tensor, b: float) -> torch.Tensor:
    return (x + (x * x + b).sqrt()) / 2


squareplus.register_fake(lambda x, b: torch.empty_like(x))


class Block(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.fc, self.activation = nn.Linear(5, 9), activation

    def forward(self, x):
        return self.activation(squareplus(self.fc(x), 0.5) - 1)


def test_a_project_adds_a_lowering_and_a_pass(tmp_path):
    install(tmp_path / "first", "Runtime", "Compiler")
    prefix = (tmp_path / "first").rename(tmp_path / "moved prefix")
    source = shutil.copytree(ROOT / "examples/extension", tmp_path / "source")
    build_project(source, tmp_path / "build", prefix)

    module, x = Block(nn.Tanh()).eval(), 3 * torch.randn(4, 5)
    save_file(module.state_dict(), tmp_path / "weights")
    flags = ["--ingle-to-te", "--harden-tanh", "--mlir-print-debuginfo"]
    text = run_tool(tmp_path / "build/my-opt", *flags, text=ingle.to_mlir(module, (x,)))
    run_tool("ingle-compile", "-", f"--weights={tmp_path}/weights", "-o", tmp_path, text=text)
    module.activation = nn.Hardtanh()
    assert_close(ingle.load(tmp_path)(x), module(x))


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The package as it lies in a wheel."""
    folder = tmp_path_factory.mktemp("site") / "ingle"
    built = shutil.ignore_patterns("bin", "*.so", "__pycache__")
    shutil.copytree(ROOT / "python/ingle", folder, ignore=built)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    install(folder, *project["tool"]["scikit-build"]["install"]["components"])
    return folder, project["project"]["scripts"]


def test_the_package_has_its_commands_and_a_runtime_for_c(package, tmp_path):
    folder, scripts = package
    assert sorted(scripts) == sorted(os.listdir(folder / "bin"))

    def run_script(name, *arguments, **options):
        module, function = scripts[name].split(":")
        code = f"import {module} as m; assert {str(folder)!r} in m.__file__; m.{function}()"
        environment = os.environ | {"PYTHONPATH": str(folder.parent)}
        return run(sys.executable, "-c", code, *arguments, env=environment, **options)

    text = "func.func @forward(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
    run_script("ingle-compile", "-", "-o", tmp_path, input=run_script("ingle-opt", input=text))
    assert "forward" in run_script("ingle-run", tmp_path, "--describe")
    assert "MLIR LSP" in run_script("ingle-lsp-server", "--help")

    shutil.copy(ROOT / "examples/run_model.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(User C CXX)
        find_package(Ingle 0.1 REQUIRED COMPONENTS Runtime)
        foreach(runtime Runtime RuntimeStatic)
          add_executable(${runtime} run_model.c)
          target_link_libraries(${runtime} Ingle::${runtime})
        endforeach()""")
    build_project(tmp_path, tmp_path / "build", folder, "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON")
    for program in ("Runtime", "RuntimeStatic"):
        # These are the bytes of 2.
        assert run(tmp_path / "build" / program, tmp_path, input="\0\0\0@") == "2\n"
