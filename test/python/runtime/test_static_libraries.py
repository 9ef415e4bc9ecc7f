"""Models link into one C program, and are called through the headers written for them."""

import re
import shutil
import subprocess

import pytest
import torch
from conftest import BUILD, GPU, assert_close, run_llvm_tool, run_tool
from safetensors.torch import save_file
from torch import nn

import ingle

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
PRELUDE = r"""
#include "counter/counter.h"
#include "head/head.h"
#include <stdio.h>
#include <stdlib.h>

static void check(IngleError *error) {
  if (error) {
    fputs(ingleErrorMessage(error), stderr);
    exit(1);
  }
}

static void print(const float *values, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    printf("%.9g ", values[i]);
  puts("");
}

int main(void) {
  IngleProgram *programs[2];
  IngleInstance *head, *counter;
  check(head_load("head", NULL, &programs[0]));
  check(counter_load("counter", NULL, &programs[1]));
  check(ingleInstanceCreate(programs[0], 2, &head));
  check(ingleInstanceCreate(programs[1], 1, &counter));
  float x[HEAD_FORWARD_IN_X_COUNT], y[HEAD_FORWARD_OUT_RESULT_COUNT];
  for (int i = 0; i < HEAD_FORWARD_IN_X_COUNT; ++i)
    x[i] = (float)i / 8;
  check(head_forward(head, x, y));
  print(y, HEAD_FORWARD_OUT_RESULT_COUNT);
"""


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 5)

    def forward(self, x):
        return self.fc(x).softmax(-1)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        # The name of Head's layer, so that both libraries have a kernel of one name.
        self.fc = nn.Linear(4, 2)
        self.register_buffer("calls", torch.tensor(0))

    def load(self, rows, doubled):
        self.calls.add_(1)
        doubled.mul_(2)
        return self.fc(rows), self.calls * 10


def compile_statically(folder, name, module, *flags, **call):
    save_file(module.state_dict(), folder / f"{name}.safetensors")
    flags += (f"--weights={folder}/{name}.safetensors", f"--static-library={name}")
    run_tool("ingle-compile", "-", "-o", folder / name, *flags, text=ingle.to_mlir(module, **call))
    (folder / name / "model.so").unlink()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.manual_seed(0)
    folder, head, counter = tmp_path_factory.mktemp("static"), Head().eval(), Counter().eval()
    compile_statically(folder, "head", head, args=(torch.zeros(3, 4),))
    shapes = {"rows": {0: torch.export.Dim("n", max=8)}, "doubled": None}
    load = ingle.Method((torch.zeros(2, 4), torch.zeros(2)), dynamic_shapes=shapes)
    compile_statically(folder, "counter", counter, methods={"load": load})
    return folder, head, counter


def run_program(folder, body, compiler=("cc", "-std=c99"), runtime="-lingle-runtime"):
    (folder / "main.c").write_text(f"{PRELUDE}{body}\nreturn 0;\n}}\n")
    libraries = ["head/libhead.a", "counter/libcounter.a", f"-L{BUILD}/lib", runtime]
    libraries += [f"-Wl,-rpath,{BUILD}/lib", "-lstdc++", "-lm"]
    command = [*compiler, *WARNINGS, f"-I{BUILD}/include", "main.c", "-x", "none", *libraries]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], cwd=folder, capture_output=True, text=True)


def read_rows(process):
    assert process.returncode == 0, process.stderr
    return [torch.tensor(list(map(float, line.split()))) for line in process.stdout.splitlines()]


X = torch.arange(12).reshape(3, 4) / 8


@pytest.mark.parametrize(
    ("compiler", "runtime"),
    [(("cc", "-std=c99"), "-l:libingle-runtime.a"), (("c++", "-x", "c++"), "-lingle-runtime")],
)
@torch.no_grad()
def test_two_models_in_one_program(models, compiler, runtime):
    folder, head, counter = models
    body = """
      float doubled[COUNTER_LOAD_2_IN_DOUBLED_COUNT] = {1, 2};
      for (int64_t rows = 3; rows > 1; --rows) {
        DLManagedTensor *result;
        int64_t calls;
        check(counter_load_2(counter, x, rows, doubled, &result, &calls));
        print((const float *)result->dl_tensor.data, result->dl_tensor.shape[0] * 2);
        printf("%d %g\\n", (int)calls, doubled[1]);
        result->deleter(result);
      }"""
    expected = [head(X), counter.fc(X), torch.tensor([10.0, 4])]
    expected += [counter.fc(X[:2]), torch.tensor([20.0, 8])]
    actual = read_rows(run_program(folder, body, compiler, runtime))
    assert_close(actual, [tensor.flatten() for tensor in expected])


def test_mistakes_are_errors(models):
    folder = models[0]
    mistakes = {
        "head_forward(counter, x, y)": "the instance is of another model",
        "head_forward(head, x, NULL)": "forward: output 0 is NULL",
        "head_forward(head, NULL, y)": "forward: input 0",
        "counter_load_2(counter, x, -1, y, &result, &calls)": "load: input 0",
        'head_load("counter", NULL, &programs[0])': "packed for another library",
        'head_load("nowhere", NULL, &programs[0])': "nowhere/weights.safetensors: cannot open",
        "ingleInstanceRunLinked(head, &head_linked, COUNTER_SIGNATURE, 0, NULL, NULL, NULL)": (
            "header and its static library were not written together"
        ),
    }
    body = "DLManagedTensor *result; int64_t calls;"
    body += "".join(f"puts(ingleErrorMessage({call}));" for call in mistakes)
    lines = run_program(folder, body).stdout.splitlines()[1:]
    for line, cause in zip(lines, mistakes.values(), strict=True):
        assert cause in line


@torch.no_grad()
def test_a_model_for_a_gpu(models, tmp_path, on_gpu):
    folder, head, _ = models
    shutil.copytree(folder / "counter", tmp_path / "counter")
    compile_statically(tmp_path, "head", head, f"--target={GPU}", args=(X,))
    assert_close(read_rows(run_program(tmp_path, "")), [head(X).flatten()])


def test_a_library_has_one_global_symbol(models):
    archive = models[0] / "head/libhead.a"
    symbols = run_llvm_tool("llvm-nm", "-g", "--defined-only", "-j", archive)
    assert symbols.split() == ["model.o:", "head_linked"]


def test_any_names_give_a_valid_header(tmp_path):
    names = ["", "x", "X", "x", "*/ #error\\0A", "\\C3\\A9", "x_size0", "a__b", "int"]
    types = ["?xf32", "i1", "2xf16", "0xbf16", "i8", "i16", "i32", "i64", "f64"]
    arguments = ", ".join(
        f'%a{index}: tensor<{type}> {{ingle.name = "{name}"}}'
        for index, (name, type) in enumerate(zip(names, types, strict=True))
    )
    text = "".join(
        f'func.func @"{name}"({arguments}) -> tensor<f64> {{ return %a8 : tensor<f64> }}\n'
        for name in ["signature", "a.b", "a-b", "\\0A", "linked"]
    )
    run_tool("ingle-compile", "-", "-o", tmp_path, "--static-library=m", text=text)
    header = (tmp_path / "m.h").read_text()
    functions = re.findall(r"^static inline IngleError \*(\w+)", header, re.MULTILINE)
    assert functions == ["m_load", "m_signature_2", "m_a_b", "m_a_b_2", "m_3", "m_linked_2"]
    for compiler in ("cc", "c++"):
        command = [compiler, *WARNINGS, f"-I{BUILD}/include", "-fsyntax-only", tmp_path / "m.h"]
        subprocess.run(command, check=True)


def test_the_runtime_is_under_a_megabyte(tmp_path):
    stripped = tmp_path / "runtime.so"
    run_llvm_tool("llvm-strip", BUILD / "lib/libingle-runtime.so", "-o", stripped)
    assert stripped.stat().st_size < 1_000_000
