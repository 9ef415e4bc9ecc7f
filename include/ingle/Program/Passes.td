//===- Passes.td - From methods to a library ---------------*- tablegen -*-===//

#ifndef INGLE_PROGRAM_PASSES_TD
#define INGLE_PROGRAM_PASSES_TD

include "mlir/Pass/PassBase.td"

def VerifyInput : Pass<"ingle-verify-input", "mlir::ModuleOp"> {
  let summary = "Report IR that no other pass could take";
  let description = [{
    Changes nothing, and comes first in every pipeline and in `ingle-opt`,
    unless that is given a `--pass-pipeline`. It refuses:

    - regions, types, attributes or locations that nest more than 512 deep;
    - a type or an attribute of more than 2^22 parts, which a few aliases make;
    - an attribute with a misspelt prefix, such as `ingel.state`, and one of
      Ingle's on a call's argument or result, since no dialect verifies those;
    - calls that nest more than 500 deep;
    - constants whose elements have no bits, which MLIR cannot print.
  }];
}

def DropCopiedWeights : Pass<"ingle-drop-copied-weights", "mlir::ModuleOp"> {
  let summary = "Leave it to the runtime to store weights that need no packing";
  let description = [{
    Removes each result of `prepare` that is an argument under its own name. The
    runtime copies a weight that `prepare` does not give, a piece at a time, so
    even a table larger than memory can be stored.

    ```mlir
    func.func @prepare(%table: tensor<9x4xf32> {ingle.name = "table"})
        -> (tensor<9x4xf32> {ingle.name = "table"}) attributes {ingle.prepare} {
      return %table : tensor<9x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @prepare() attributes {ingle.prepare} {
      return
    }
    ```
  }];
}

def DelayChecks : Pass<"ingle-delay-checks", "mlir::func::FuncOp"> {
  let summary = "Check a GPU's results as late as is safe";
  let description = [{
    The host has to wait for a GPU to read an element of a tensor. So in a
    function for one, each lone `te.load`, and the scalar ops and checks that
    follow from it, move down to the first op that needs one of them, may write
    state or holds a region. The kernels before that then run as one graph. That
    is safe since no load relies on such a check.

    ```mlir
    func.func @forward(%ok: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32>
        attributes {ingle.target = "cuda:sm_80"} {
      %v = te.load %ok[] : tensor<i1>
      te.check %v, "not ok"
      %y = te.compute (%i) : tensor<4xf32> {
        %element = te.load %x[%i] : tensor<4xf32>
        te.yield %element : f32
      }
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%ok: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32>
        attributes {ingle.target = "cuda:sm_80"} {
      %y = te.compute (%i) : tensor<4xf32> {
        %element = te.load %x[%i] : tensor<4xf32>
        te.yield %element : f32
      }
      %v = te.load %ok[] : tensor<i1>
      te.check %v, "not ok"
      return %y : tensor<4xf32>
    }
    ```
  }];
}

def ShortenLiveRanges : Pass<"ingle-shorten-live-ranges", "mlir::ModuleOp"> {
  let summary = "Hold less of each large weight, and for less time";
  let description = [{
    Lowers the memory that a method's weights take, in three ways. They apply to
    weights of 64 KiB or more, and cost next to nothing when they are resident.

    - A task that reads at most half of a weight's rows, as an embedding does,
      asks for just those. A small compute before it works out which they are.
    - A task that is empty if a size from data is 0, as an expert is that no token
      has picked, asks for all rows or for none. This does not apply to a size on
      which more than half of the weights depend.
    - A weight is given back after a use, and fetched again, if another weight is
      read before its next use.

    ```mlir
    func.func @forward(%source: !lazy.source) -> (f32, f32, f32) {
      %tied = lazy.get %source[0] "tied" : tensor<65536xf32>
      %a = te.load %tied[0] : tensor<65536xf32>
      %other = lazy.get %source[1] "other" : tensor<f32>
      %b = te.load %other[] : tensor<f32>
      lazy.release %source[1], %other : tensor<f32>
      %c = te.load %tied[1] : tensor<65536xf32>
      lazy.release %source[0], %tied : tensor<65536xf32>
      return %a, %b, %c : f32, f32, f32
    }
    ```

    becomes

    ```mlir
    func.func @forward(%source: !lazy.source) -> (f32, f32, f32) {
      %tied = lazy.get %source[0] "tied" : tensor<65536xf32>
      %a = te.load %tied[0] : tensor<65536xf32>
      lazy.release %source[0], %tied : tensor<65536xf32>
      %other = lazy.get %source[1] "other" : tensor<f32>
      %b = te.load %other[] : tensor<f32>
      lazy.release %source[1], %other : tensor<f32>
      %again = lazy.get %source[0] "tied" : tensor<65536xf32>
      %c = te.load %again[1] : tensor<65536xf32>
      lazy.release %source[0], %again : tensor<65536xf32>
      return %a, %b, %c : f32, f32, f32
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def MarkSteps : Pass<"ingle-mark-steps", "mlir::ModuleOp"> {
  let summary = "Mark the kernels of each method, with the work that they do";
  let description = [{
    Puts `lazy.begin_step` and `lazy.end_step` around each call of a task, and
    each compute, scan, scatter or sort that is in no task. This lets any library
    be profiled. Work that depends on sizes is worked out by each call. `prepare`,
    the initializer and a method that has marks are left alone.

    ```mlir
    func.func @forward(%x: tensor<8xf32>) -> tensor<4xf32> {
      %y = te.compute (%i) : tensor<4xf32> {
        %v = te.load %x[%i] : tensor<8xf32>
        %r = arith.mulf %v, %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: tensor<8xf32>) -> tensor<4xf32> {
      %flops = arith.constant 4 : index
      %bytes = arith.constant 32 : index
      lazy.begin_step "map" "4" flops %flops bytes %bytes
      %y = te.compute (%i) : tensor<4xf32> {
        %v = te.load %x[%i] : tensor<8xf32>
        %r = arith.mulf %v, %v : f32
        te.yield %r : f32
      }
      lazy.end_step
      return %y : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = [
    "ingle::lazy::LazyDialect", "mlir::arith::ArithDialect",
    "mlir::tensor::TensorDialect"
  ];
}

def DescribeFunctions : Pass<"ingle-describe-functions", "mlir::ModuleOp"> {
  let summary = "Record what each public function takes and gives";
  let description = [{
    Writes the module's `ingle.function_info`, from which the library describes
    itself, and refuses what a library cannot take or give. It is best run on
    tensors, before the lazy passes: later, an unused weight no longer shows. A
    function that has no sink and writes to an argument is refused, as one is
    whose results were bufferized. A module that has the attribute is left
    alone.

    The entry of `prepare` has a fingerprint of its code, which ties the weights
    that it packs to the libraries that can read them.

    ```mlir
    func.func @forward(%x: tensor<4xf32> {ingle.name = "x"}) -> tensor<4xf32>
        attributes {ingle.target = "x86-64-v3"} {
      return %x : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    module attributes {ingle.function_info = [ {
        input_bytes = 16 : i64,
        inputs = [ {dtype = "float32", name = "x", shape = array<i64: 4>} ],
        name = "forward",
        output_bytes = 16 : i64,
        outputs = [ {dtype = "float32", name = "output0", shape = array<i64: 4>} ],
        role = "method", state_bytes = 0 : i64, target = "x86-64-v3",
        weight_bytes = 0 : i64, weights = [], workspace_bytes = 0 : i64} ]} {
      func.func @forward(%x: tensor<4xf32> {ingle.name = "x"}) -> tensor<4xf32>
          attributes {ingle.target = "x86-64-v3"} {
        return %x : tensor<4xf32>
      }
    }
    ```
  }];
}

def ConvertTEToLoops : Pass<"convert-te-to-loops", "mlir::ModuleOp"> {
  let summary = "Give tensors buffers, and turn computes into loops";
  let description = [{
    Runs `--ingle-bufferize`, `--ingle-insert-transfers` and
    `--ingle-emit-loops`, whose descriptions have the details. The input must
    pass `--te-verify-supported`.

    Tensors become memrefs, and a function writes its tensor results to buffers
    that its caller appends to the arguments. A library gives its results to a
    sink instead, so run `--lazy-set-output` first to compile further.

    A state has one buffer, which is updated in place where that is safe. A task
    with a `te.schedule` becomes tiled vector code, and any other compute plain
    scalar loops. In a function for a GPU, each of them becomes a `gpu.launch`,
    and the host gets a copy of what it reads.

    ```mlir
    func.func @negate(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = te.compute (%i) : tensor<4xf32> {
        %v = te.load %x[%i] : tensor<4xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4xf32>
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
}

def Bufferize : Pass<"ingle-bufferize", "mlir::ModuleOp"> {
  let summary = "Choose the buffer that holds each tensor";
  let description = [{
    Tensors become memrefs, with a byte for each bool. Each compute, scan,
    scatter and sort moves into a `te.kernel` that names its buffers; the
    computes of a task with a `te.schedule` share one. A `te.load` outside them
    becomes a `memref.load`, and a `te.external` a `te.invoke` and a check. The
    result is the same for every target.

    A function writes its tensor results to buffers that its caller appends to
    the arguments. A value that goes to a sink is computed right in the sink's
    memory. Any other gets a `memref.alloc`, for the workspace planner to place.

    A state has one buffer for its old and its new value. The new one is copied
    there at the end, or computed there if the old one is dead and nothing can
    fail any more. `lazy.mark_written` comes before the first write.

    A scatter, and a branch or a loop of scatters, works in the buffer of the
    tensor that it updates, if that is a temporary or a state of more than 256
    bytes and nothing reads it afterwards. Otherwise it works on a copy, and a
    state that is copied gets a remark.

    A tensor of dynamic shape is copied at each edge of a region, since its
    `memref.alloc` lasts only until that runs again. An `scf.for` that is marked
    `te.keeps_shapes` keeps one buffer instead, and checks each extent that is
    not known to stay the same. A call's result must have a shape that follows
    from its arguments.

    ```mlir
    func.func @forward(%x: tensor<4xf32>, %sink: !lazy.sink) {
      %y = te.compute (%i) : tensor<4xf32> {
        %v = te.load %x[3 - %i] : tensor<4xf32>
        te.yield %v : f32
      }
      lazy.set %sink[0], %y : tensor<4xf32>
      return
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: memref<4xf32>, %sink: !lazy.sink) {
      %y = lazy.reserve %sink[0] : memref<4xf32>
      te.kernel ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) {
      ^body(%input: tensor<4xf32>):
        %reversed = te.compute (%i) : tensor<4xf32> {
          %v = te.load %input[3 - %i] : tensor<4xf32>
          te.yield %v : f32
        }
        te.return %reversed : tensor<4xf32>
      }
      lazy.set %sink[0], %y : memref<4xf32>
      return
    }
    ```
  }];
  let dependentDialects = [
    "ingle::lazy::LazyDialect", "ingle::te::TEDialect",
    "mlir::arith::ArithDialect", "mlir::memref::MemRefDialect"
  ];
}

def InsertTransfers : Pass<"ingle-insert-transfers", "mlir::ModuleOp"> {
  let summary = "Copy what the host works on from and to its device";
  let description = [{
    If a function's target has memory of its own, as a GPU has, the function's
    buffers lie there, while the function itself runs on the host. This pass
    adds a `gpu.memcpy` wherever the host touches such a buffer:

    - A `memref.load` downloads its one element to the stack.
    - A `te.invoke`, and a call of a function whose target has no such memory,
      get a host buffer for each operand. It is downloaded unless the callee
      overwrites it, and uploaded unless the callee only reads it. A `te.invoke`
      gets a remark.

    A host buffer is a `memref.alloc` with an `ingle.host_slot`, the number of
    one of the runtime's buffers. A function for a CPU is left alone, as is one
    that has not been through `--ingle-bufferize`.

    ```mlir
    func.func @forward(%x: memref<4xf32>, %y: memref<4xf32>)
        attributes {ingle.target = "cuda:sm_80"} {
      call @task(%x, %y) : (memref<4xf32>, memref<4xf32>) -> ()
      return
    }
    func.func private @task(%x: memref<4xf32>, %y: memref<4xf32>)
        attributes {ingle.target = "x86-64"} {
      memref.copy %x, %y : memref<4xf32> to memref<4xf32>
      return
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: memref<4xf32>, %y: memref<4xf32>)
        attributes {ingle.target = "cuda:sm_80"} {
      %host_x = memref.alloc() {ingle.host_slot = 0} : memref<4xf32>
      gpu.memcpy %host_x, %x : memref<4xf32>, memref<4xf32>
      %host_y = memref.alloc() {ingle.host_slot = 1} : memref<4xf32>
      call @task(%host_x, %host_y) : (memref<4xf32>, memref<4xf32>) -> ()
      gpu.memcpy %y, %host_y : memref<4xf32>, memref<4xf32>
      return
    }
    func.func private @task(%x: memref<4xf32>, %y: memref<4xf32>)
        attributes {ingle.target = "x86-64"} {
      memref.copy %x, %y : memref<4xf32> to memref<4xf32>
      return
    }
    ```
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::gpu::GPUDialect",
    "mlir::memref::MemRefDialect"
  ];
}

def PlanWorkspace : Pass<"ingle-plan-workspace", "mlir::ModuleOp"> {
  let summary = "Place a function's buffers in one workspace";
  let description = [{
    Turns each `memref.alloc` of a public function into a view of a new last
    argument, at a multiple of 64 bytes. Buffers share memory unless they are
    live at once. A buffer lives from the first use of any alias to the last, and
    for the whole of a loop or branch that uses it from outside. The largest are
    placed first, each as low as it fits. The function info gets the total.

    A buffer of dynamic shape stays. Its `ingle.slot` is the number of a dynamic
    buffer: one that the runtime enlarges as needed. These are shared in the
    same way. But if the function's arguments have static shapes, and each
    dynamic extent is an `arith.minui` with a constant, the buffer gets room in
    the workspace for its largest shape.

    ```mlir
    func.func @forward(%x: memref<4xf32>) {
      %a = memref.alloc() : memref<4xf32>
      memref.copy %x, %a : memref<4xf32> to memref<4xf32>
      return
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: memref<4xf32>,
                       %workspace: memref<64xi8> {ingle.workspace}) {
      %c0 = arith.constant 0 : index
      %a = memref.view %workspace[%c0][] : memref<64xi8> to memref<4xf32>
      memref.copy %x, %a : memref<4xf32> to memref<4xf32>
      return
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def OutlineWorkItems : Pass<"ingle-outline-work-items", "mlir::ModuleOp"> {
  let summary = "Make the body of each parallel loop a function";
  let description = [{
    Outlines the body of each outermost one-dimensional `scf.parallel` that
    counts up from 0, so that the runtime's threads can call it. Constants and
    views are repeated in the new function. Other parallel loops run on one
    thread, as do those of a function that only runs as part of a task.

    Scratch memory moves to the start of its function. More than the runtime
    promises is refused: 1 MiB in a work item, and 128 KiB of stack elsewhere.

    ```mlir
    func.func private @task.fill(%y: memref<8xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
        memref.store %i, %y[%i] : memref<8xindex>
        scf.reduce
      }
      return
    }
    ```

    becomes

    ```mlir
    func.func private @task.fill(%y: memref<8xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
        func.call @task.fill.item(%y, %i) : (memref<8xindex>, index) -> ()
        scf.reduce
      }
      return
    }
    func.func private @task.fill.item(%y: memref<8xindex>, %i: index)
        attributes {ingle.work_item} {
      memref.store %i, %y[%i] : memref<8xindex>
      return
    }
    ```
  }];
}

def LowerToABI : Pass<"ingle-lower-to-abi", "mlir::ModuleOp"> {
  let summary = "Give a module the entry points that the runtime calls";
  let description = [{
    Each public function becomes an entry point named `method.<name>`. Its
    `lazy` ops, checks and parallel loops become calls to the runtime, and a
    failure returns 1 at once. The symbol `ingle_library` holds the entry points
    and the description. Private functions get names that start with `task.`,
    and take plain pointers, which are `noalias` where the calls show it.

    A loop that may run a billion ops polls the runtime now and then, so that
    Ctrl-C can end it.

    A `te.invoke` becomes a call of a hidden function that is left for the files
    in the module's `ingle.external_modules` to define.

    For a GPU, launches and copies become calls to the runtime too, and the
    library lists its kernels. The PTX of `gpu.module @m` is the global `@m.ptx`,
    which is left for whoever compiles that module to define.

    A module that is not described, is still on tensors or is a library already
    is left alone, such as this one:

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      return %x : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
    "mlir::LLVM::LLVMDialect"
  ];
}

def VerifyLibrary : Pass<"ingle-verify-library", "mlir::ModuleOp"> {
  let summary = "Report what keeps a module from being a library";
  let description = [{
    Ends the pipeline. Each kind of op that is left outside the LLVM dialect is
    reported once, at its place in the model. Here that is `tensor.empty`:

    ```mlir
    func.func @forward() -> tensor<4xf32> {
      %y = tensor.empty() : tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```
  }];
}

#endif // INGLE_PROGRAM_PASSES_TD
