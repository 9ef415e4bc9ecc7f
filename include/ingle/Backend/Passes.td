//===- Passes.td - Passes that know a machine --------------*- tablegen -*-===//

#ifndef INGLE_BACKEND_PASSES_TD
#define INGLE_BACKEND_PASSES_TD

include "mlir/Pass/PassBase.td"

def ScheduleTasks : Pass<"te-schedule", "mlir::func::FuncOp"> {
  let summary = "Give each task a schedule";
  let description = [{
    Sets `te.schedule` on each task that has none, by a rule over the kind of
    its computes, their extents and its `ingle.target`, or else the host. A scan
    gets none.

    ```mlir
    func.func private @task(%x: tensor<4x96xf32>) -> tensor<4x96xf32>
        attributes {ingle.target = "x86-64-v3", ingle.task} {
      %y = te.compute (%i, %j) : tensor<4x96xf32> {
        %v = te.load %x[%i, %j] : tensor<4x96xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4x96xf32>
    }
    ```

    becomes

    ```mlir
    func.func private @task(%x: tensor<4x96xf32>) -> tensor<4x96xf32>
        attributes {ingle.target = "x86-64-v3", ingle.task,
          te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
            [<column_axes = 2, lanes = 8, vectors = 4>]>} {
      %y = te.compute (%i, %j) : tensor<4x96xf32> {
        %v = te.load %x[%i, %j] : tensor<4x96xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4x96xf32>
    }
    ```
  }];
  let options = [
    Option<"records", "records", "std::string", "\"\"",
           "A file from `ingle.tune`. A task's best record comes before the "
           "rule; one that does not fit gets a warning.">
  ];
  let dependentDialects = ["ingle::te::TEDialect"];
}

def ExtractTasks : Pass<"te-extract-tasks", "mlir::ModuleOp"> {
  let summary = "List the distinct tasks";
  let description = [{
    Prints a line of JSON to standard error for each distinct task, and changes
    nothing. Its `name` is the first symbol with that structure, and its `count`
    the number of calls in the text. Its `hash` covers the types and the body,
    but no name, location, target or schedule.
  }];
}

def ExportTasks : Pass<"te-export-tasks", "mlir::ModuleOp"> {
  let summary = "Print what a tuner needs to run each task";
  let description = [{
    Prints a line of JSON to standard output for each task that has a schedule
    and that a method calls, and changes nothing. Beside its `name`, `hash` and
    the `count` of those calls, it has the `target`, the `schedule`, an estimate
    of its `terms`, the types of its `inputs` and `results`, which inputs are
    weights, and its `text` under the name `@task`.
  }];
}

def SetTarget : Pass<"ingle-set-target", "mlir::ModuleOp"> {
  let summary = "Say which machine each function runs on";
  let description = [{
    Gives an `ingle.target` to each function that has none. The targets are
    `x86-64`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4`, `x86-64-v4+bf16` and `aarch64`;
    `host` and LLVM's names of CPUs stand for the highest that the CPU runs. A
    public function with no `ingle.num_inputs` and no source takes all its
    arguments as inputs, unless it is `prepare`.

    With `target=haswell`,

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      return %x : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32>
        attributes {ingle.num_inputs = 1 : i64, ingle.target = "x86-64-v3"} {
      return %x : tensor<4xf32>
    }
    ```
  }];
  let options = [
    Option<"target", "target", "std::string", "\"host\"",
           "The CPU to compile for">
  ];
}

def EmitLoops : Pass<"ingle-emit-loops", "mlir::ModuleOp"> {
  let summary = "Turn each kernel into loops or a launch";
  let description = [{
    Hands each `te.kernel` and each `memref.copy` to the back end of its
    function's `ingle.target`, or else the host's. Sizes become arithmetic. A
    function that has not been through `--ingle-bufferize` is left alone.

    On a CPU, the kernel of a task with a `te.schedule` becomes tiled vector
    code under `scf.parallel`. Any other compute becomes plain scalar loops,
    which every schedule is tested against. On a GPU, each kernel and each copy
    becomes a `gpu.launch`, and a sort is refused. So is a schedule that does
    not fit its task.

    ```mlir
    func.func @negate(%x: memref<4xf32>, %y: memref<4xf32>) {
      te.kernel ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) {
      ^body(%input: tensor<4xf32>):
        %negated = te.compute (%i) : tensor<4xf32> {
          %v = te.load %input[%i] : tensor<4xf32>
          %r = arith.negf %v : f32
          te.yield %r : f32
        }
        te.return %negated : tensor<4xf32>
      }
      return
    }
    ```

    becomes

    ```mlir
    func.func @negate(%x: memref<4xf32>, %y: memref<4xf32>) {
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %c4 step %c1 {
        %v = memref.load %x[%i] : memref<4xf32>
        %r = arith.negf %v : f32
        memref.store %r, %y[%i] : memref<4xf32>
      }
      return
    }
    ```
  }];
  let dependentDialects = [
    "mlir::LLVM::LLVMDialect", "mlir::NVVM::NVVMDialect",
    "mlir::arith::ArithDialect", "mlir::gpu::GPUDialect",
    "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
    "mlir::nvgpu::NVGPUDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect", "mlir::x86vector::X86VectorDialect"
  ];
}

def ExpandMath : Pass<"ingle-expand-math", "mlir::func::FuncOp"> {
  let summary = "Turn hot math functions into inline arithmetic";
  let description = [{
    Expands `exp`, `log`, `tanh` and `erf` of `f32` scalars and vectors, with
    FMAs if the target has them. Results are within 4 ulp, denormal ones too, and
    NaN, the infinities and the zeros give what libm gives. Other functions, and
    `f64`, are left for libm.

    Maxima and minima of floats become comparisons that x86 has one instruction
    for. They keep NaN but, as in PyTorch, may give either zero for +0 and -0.
    Functions on tensors are left alone.

    ```mlir
    func.func @relu(%x: f32) -> f32 attributes {ingle.target = "x86-64-v3"} {
      %zero = arith.constant 0.000000e+00 : f32
      %y = arith.maximumf %x, %zero : f32
      return %y : f32
    }
    ```

    becomes

    ```mlir
    func.func @relu(%x: f32) -> f32 attributes {ingle.target = "x86-64-v3"} {
      %zero = arith.constant 0.000000e+00 : f32
      %negative = arith.cmpf ogt, %zero, %x : f32
      %y = arith.select %negative, %zero, %x : f32
      return %y : f32
    }
    ```
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
    "mlir::math::MathDialect"
  ];
}

def OutlineKernels : Pass<"ingle-outline-kernels", "mlir::ModuleOp"> {
  let summary = "Make the body of each launch a kernel in a module of its own";
  let description = [{
    Each `gpu.launch` becomes a `gpu.launch_func` of a kernel whose arguments are
    pointers and `i64`, as the runtime passes them. Equal kernels are stored
    once. A `gpu.module` has the `#nvvm.target` of the function that launched it,
    and a launch must have one dimension, a constant block and a constant amount
    of shared memory. Upstream's outlining would pass whole descriptors, and
    cannot say which buffers are only read.
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::gpu::GPUDialect",
    "mlir::LLVM::LLVMDialect", "mlir::NVVM::NVVMDialect"
  ];
}

def ConvertKernelsToNVVM
    : Pass<"ingle-convert-kernels-to-nvvm", "mlir::ModuleOp"> {
  let summary = "Convert each `gpu.module` to the NVVM and LLVM dialects";
  let description = [{
    Applies upstream's conversions, but for those that call NVIDIA's libdevice.
    So the PTX needs no toolkit, and a function that only that library has is an
    error.
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
    "mlir::LLVM::LLVMDialect", "mlir::NVVM::NVVMDialect",
    "mlir::ub::UBDialect", "mlir::vector::VectorDialect"
  ];
}

def ConvertLibraryToLLVM
    : Pass<"ingle-convert-library-to-llvm", "mlir::ModuleOp"> {
  let summary = "Convert the rest of a library to the LLVM dialect";
  let description = [{
    Applies upstream's conversions to a module that `--ingle-lower-to-abi` has
    lowered. Each function becomes internal, is never inlined, so that profilers
    see its name, and gets the CPU of its `ingle.target`. The lanes of a
    `vector.reduction` may be added in any order; no other float op changes.

    On a CPU, `bf16` becomes `i16`. An op on it works in `f32`, and its result is
    rounded by integer ops: to nearest, ties to even, and with denormal numbers kept.

    A module with no `ingle_library` is left alone, such as this one:

    ```mlir
    func.func private @twice(%x: f32) -> f32 {
      %y = arith.addf %x, %x : f32
      return %y : f32
    }
    ```
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
    "mlir::func::FuncDialect", "mlir::LLVM::LLVMDialect",
    "mlir::math::MathDialect", "mlir::scf::SCFDialect", "mlir::ub::UBDialect",
    "mlir::vector::VectorDialect"
  ];
}

#endif // INGLE_BACKEND_PASSES_TD
