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

def ExplainSchedules : Pass<"te-explain-schedules", "mlir::ModuleOp"> {
  let summary = "Say which large work has no tile, no vectors or no threads";
  let description = [{
    Changes nothing, and does nothing unless `--remarks-filter` matches
    `schedule`. Then each compute, scan, scatter or sort of 65,536 terms or more
    gets a remark for what it lacks, with the reason:

    - `NoTile`: a reduction loads the same elements for several of its results,
      but has no tile that would share those loads.
    - `NoVectors`: all or a part of it works on one element at a time.
    - `NoThreads`: it runs on one thread of a CPU, or in one block of a GPU.

    Work that runs once, in `prepare` or the initializer, gets no remark.
  }];
}

def ExportTasks : Pass<"te-export-tasks", "mlir::ModuleOp"> {
  let summary = "Print what a tuner needs to run each task";
  let description = [{
    Prints a line of JSON to standard output for each task that has a schedule
    and that a method calls, and changes nothing.

    | Key | Value |
    |---|---|
    | `name`, `hash`, `schedule` | The task's own |
    | `target` | The task's own, as tuning records spell it |
    | `count` | The number of those calls |
    | `terms` | An estimate of its work |
    | `varies` | Whether it takes a size or a position at run time |
    | `floats` | The types of float that it works in |
    | `inputs`, `results` | Of each tensor: its `shape`, with -1 for a size that varies; its `element` type; the type of `number` that an element holds; and `is_weight` |
    | `text` | Its IR, under the name `@task` |
  }];
}

def ListNeighbours : Pass<"te-list-neighbours", "mlir::ModuleOp"> {
  let summary = "Print the schedules that a tuner could try next";
  let description = [{
    Asks the back end of each task that has a schedule for the schedules that
    are one step from it, and that fit the task. A step changes a tile, the
    unrolling, the cache blocks, prefetch, the patch or the split among threads.
    Prints a line of JSON to standard output for each, with the task's `name`
    and the `schedule`, and changes nothing.
  }];
  let options = [
    Option<"schedule", "schedule", "std::string", "\"\"",
           "The schedule to start from, in place of the task's own">
  ];
  let dependentDialects = ["ingle::te::TEDialect"];
}

def BuildBenchmark : Pass<"te-build-benchmark", "mlir::ModuleOp"> {
  let summary = "Make methods that run one task under several schedules";
  let description = [{
    Takes a module of one task. For the first schedule it makes a copy `@task0`,
    a method `@compute0` that returns its results, and a method `@time0` that
    leaves them in the workspace; and so on for the others. The methods take the
    task's tensors, and give 1 for each scalar. With
    `schedules={{#te.schedule<batch_axes=0,split=[1,1,1],[<column_axes=1>]>}}`:

    ```mlir
    func.func private @task(%s: f32) -> tensor<8xf32> attributes {ingle.task} {
      %y = te.compute (%i) : tensor<8xf32> {
        te.yield %s : f32
      }
      return %y : tensor<8xf32>
    }
    ```

    becomes

    ```mlir
    func.func private @task0(%s: f32) -> tensor<8xf32> attributes {ingle.task,
        te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
                                   [<column_axes = 1>]>} {
      %y = te.compute (%i) : tensor<8xf32> {
        te.yield %s : f32
      }
      return %y : tensor<8xf32>
    }
    func.func @compute0() -> tensor<8xf32> {
      %one = arith.constant 1.0 : f32
      %y = call @task0(%one) : (f32) -> tensor<8xf32>
      return %y : tensor<8xf32>
    }
    func.func @time0() {
      %one = arith.constant 1.0 : f32
      %y = call @task0(%one) : (f32) -> tensor<8xf32>
      return
    }
    ```
  }];
  let options = [
    ListOption<"schedules", "schedules", "std::string",
               "The schedules, each in braces, as in `{{first},{second}}`">
  ];
  let dependentDialects = ["ingle::te::TEDialect", "mlir::arith::ArithDialect"];
}

def SetTarget : Pass<"ingle-set-target", "mlir::ModuleOp"> {
  let summary = "Say which machine each function runs on";
  let description = [{
    Gives an `ingle.target` to each function that has none. The targets are
    those of `Runtime/Targets.h`, such as `x86-64-v3` and `aarch64+dotprod`;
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
  let options = [
    Option<"scalar", "scalar", "bool", "false",
           "On a CPU, make scans, scatters and copies scalar code too, to test their kernels against">
  ];
  let dependentDialects = [
    "mlir::LLVM::LLVMDialect", "mlir::NVVM::NVVMDialect",
    "mlir::arith::ArithDialect", "mlir::gpu::GPUDialect",
    "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
    "mlir::nvgpu::NVGPUDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect", "mlir::x86vector::X86VectorDialect"
  ];
}

def ExpandMath : Pass<"ingle-expand-math", "mlir::func::FuncOp"> {
  let summary = "Turn math functions into inline arithmetic";
  let description = [{
    Expands the functions of the `math` dialect and `arith.remf`, on scalars and
    vectors of any float type, with FMAs if the target has them. Results are
    within 4 ulp (`erfc` within 5), denormal ones too, and NaN, the infinities
    and the zeros give what libm gives. `1 + exp(x)`, `log1p(exp(x))`, and the
    sine and the cosine of one value each get one shorter formula. The `f64`
    scalars of a method itself are Python's numbers, and are left for libm.

    On a CPU, up to four copies of a formula are interleaved, so that their
    latencies overlap. The pass also expands what a CPU would do lane by lane: a
    division of integers and, on the older x86 targets, rounding and the casts of
    `f16` and `i64`.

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
    "mlir::math::MathDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect"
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
