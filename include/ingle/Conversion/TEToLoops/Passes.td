//===- Passes.td - From tensor expressions to loops --------*- tablegen -*-===//

#ifndef INGLE_CONVERSION_TETOLOOPS_PASSES_TD
#define INGLE_CONVERSION_TETOLOOPS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTEToLoops : Pass<"convert-te-to-loops", "mlir::ModuleOp"> {
  let summary = "Give tensors buffers, and turn computes into loops";
  let description = [{
    Tensors become memrefs, with a byte for each bool. A function writes its
    tensor results to buffers that its caller appends to the arguments. A value
    that goes to a sink is computed right in the sink's memory; any other gets a
    `memref.alloc`, for the workspace planner to place.

    A state has one buffer for its old and its new value. The new one is copied
    there at the end, or computed there if the old one is dead and nothing can
    fail any more. `lazy.mark_written` comes before the first write.

    A scatter, and a branch or a loop of scatters, works in the buffer of the
    tensor that it updates, if that is a temporary or a state of more than 256
    bytes and nothing reads it afterwards. Otherwise it works on a copy, and a
    state that is copied gets a remark.

    A tensor of dynamic shape is copied at each edge of a region, since its
    `memref.alloc` lasts only until that runs again, but not by an `scf.for` that
    is marked `te.keeps_shapes`. A call's result must have a shape that follows
    from its arguments.

    A task with a `te.schedule` becomes tiled vector code under `scf.parallel`.
    Any other compute becomes plain scalar loops, which every schedule is tested
    against. The input must pass `--te-verify-supported`.

    In a function for a GPU, all buffers lie on the device, and each task,
    compute, scatter and copy becomes a `gpu.launch`. A lone `te.load` becomes a
    `gpu.memcpy` to the stack, and a task for the CPU gets copies of its
    operands and results.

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
  let dependentDialects = [
    "ingle::lazy::LazyDialect",
    "mlir::LLVM::LLVMDialect",
    "mlir::NVVM::NVVMDialect",
    "mlir::arith::ArithDialect",
    "mlir::gpu::GPUDialect",
    "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect",
    "mlir::nvgpu::NVGPUDialect",
    "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect",
  ];
}

#endif // INGLE_CONVERSION_TETOLOOPS_PASSES_TD
