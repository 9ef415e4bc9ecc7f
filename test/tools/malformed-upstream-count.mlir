// With a wrong count of workgroup buffers, MLIR's verifiers read past a block's arguments. That
// crashes only now and then, so the tools check the count first.

// RUN: sed 's/LAUNCH/-2/; s/KERNEL/0/' %s | not ingle-opt 2>&1 | FileCheck %s -DOP=gpu.launch
// RUN: sed 's/LAUNCH/4294967294/; s/KERNEL/0/' %s | not ingle-compile - -o %t 2>&1 | FileCheck %s -DOP=gpu.launch
// RUN: sed 's/LAUNCH/0/; s/KERNEL/-1/' %s | not ingle-opt 2>&1 | FileCheck %s -DOP=gpu.func
// RUN: sed 's/LAUNCH/0/; s/KERNEL/1/' %s | ingle-opt

// CHECK: error: cannot read '<stdin>': 'workgroup_attributions' of the [[OP]] at <stdin>:{{[0-9]+}} must be a signless integer from 0 to the number of its block's arguments

func.func @f(%n: index) {
  "gpu.launch"(%n, %n, %n, %n, %n, %n) <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}> ({
  ^bb0(%a: index, %b: index, %c: index, %d: index, %e: index, %f: index,
       %g: index, %h: index, %i: index, %j: index, %k: index, %l: index):
    gpu.terminator
  }) {workgroup_attributions = LAUNCH} : (index, index, index, index, index, index) -> ()
  return
}

gpu.module @kernels {
  "gpu.func"() <{function_type = (f32) -> ()}> ({
  ^bb0(%x: f32, %shared: memref<4xf32, #gpu.address_space<workgroup>>):
    gpu.return
  }) {sym_name = "kernel", workgroup_attributions = KERNEL} : () -> ()
}
