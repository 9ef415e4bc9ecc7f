// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-outline-tasks --te-schedule \
// RUN:   --convert-te-to-loops --ingle-outline-kernels | FileCheck %s --check-prefix=OUTLINED
// RUN: ingle-opt %s --ingle-to-nvvm=chip=sm_90a -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: mlir-opt %t.mlir --gpu-module-to-binary=format=isa | FileCheck %s --check-prefix=PTX
// RUN: ingle-compile %t.mlir -o %t.model
// RUN: ingle-run %t.model --describe | FileCheck %s --check-prefix=DESCRIBED

// Both copies share a kernel, and a size that varies is a word of its own.
// OUTLINED:     gpu.module @kernel_forward [#nvvm.target<O = 3, chip = "sm_80", features = "+ptx78">]
// OUTLINED-NOT: gpu.module
// OUTLINED-COUNT-2: gpu.launch_func @kernel_forward::@kernel_forward
// OUTLINED:     gpu.func @kernel_task(
// OUTLINED-SAME:  i64
// OUTLINED-SAME:  !llvm.ptr {llvm.noalias, llvm.readonly}
// OUTLINED-SAME:  kernel attributes {ingle.shared_bytes = 0 : i64, known_block_size = array<i32: 128, 1, 1>

// CHECK:     module attributes {gpu.container_module
// CHECK-SAME:  target = "cuda:sm_90a"
// CHECK:     gpu.module @kernel_task [#nvvm.target<O = 3, chip = "sm_90a", features = "+ptx80">]
// CHECK:       llvm.func @kernel_task({{.*}} nvvm.kernel
// CHECK:       nvvm.read.ptx.sreg.tid.x
// CHECK-NOT: gpu.launch
// CHECK:     llvm.mlir.global external constant @kernel_task.ptx()

// PTX:     gpu.binary @kernel_task {{.*}}.target sm_90a
// PTX-NOT: __nv_

// DESCRIBED: cuda:sm_90a
func.func @forward(%x: tensor<?xf32>, %same: tensor<4xf32>)
    -> (tensor<?xf32>, tensor<4xf32>, tensor<4xf32>) {
  %axis = arith.constant 0 : index
  %length = tensor.dim %x, %axis : tensor<?xf32>
  %y = te.compute (%i) [%length] : tensor<?xf32> {
    %v = te.load %x[%i] : tensor<?xf32>
    %root = math.sqrt %v : f32
    %r = math.sin %root : f32
    te.yield %r : f32
  }
  return %y, %same, %same : tensor<?xf32>, tensor<4xf32>, tensor<4xf32>
}
