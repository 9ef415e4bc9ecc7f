// RUN: ingle-opt %s --split-input-file --ingle-set-target=target=x86-64-v4 --te-outline-tasks --te-schedule | FileCheck %s
// RUN: ingle-opt %s --split-input-file --ingle-to-llvm=target=x86-64-v4 | FileCheck %s --check-prefix=LLVM

// The squares are too many for the cache, so each patch makes those that it sums.
// CHECK-LABEL: @patches
// CHECK-NEXT:  call @task(%arg0) : (tensor<4096x2048xf32>) -> tensor<4094x2048xf32>
// CHECK-NEXT:  return
// CHECK:       patch = [{{[1-9][0-9]*}}, 0]
// They do not fit on the stack either.
// LLVM:     llvm.func internal @task.{{.*}}item(%{{.*}}: i64, %[[SCRATCH:[^:]+]]: !llvm.ptr {llvm.noalias})
// LLVM-NOT: llvm.alloca
// LLVM:     llvm.getelementptr %[[SCRATCH]]
func.func @patches(%x: tensor<4096x2048xf32>) -> tensor<4094x2048xf32> {
  %squares = te.compute (%i, %j) : tensor<4096x2048xf32> {
    %v = te.load %x[%i, %j] : tensor<4096x2048xf32>
    %square = arith.mulf %v, %v : f32
    te.yield %square : f32
  }
  %y = te.compute (%i, %j) : tensor<4094x2048xf32> {
    %sum = te.reduce add (%k < 3) : f32 {
      %v = te.load %squares[%i + %k, %j] : tensor<4096x2048xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<4094x2048xf32>
}

// -----

// Two products of one row share out their five panels, and read each in streams.
// CHECK-LABEL: @siblings
// CHECK-NEXT:  %{{.+}}:2 = call
// CHECK:       split = [1, 1, 5], [<{{.*}}unroll = 8{{.*}}spread = true>, <{{.*}}spread = true>]
func.func @siblings(%x: tensor<1024xf32>, %a: tensor<4x1024x64xf32>, %b: tensor<1024x64xf32>)
    -> (tensor<256xf32>, tensor<64xf32>) {
  %y = te.compute (%j) : tensor<256xf32> {
    %dot = te.reduce add (%k < 1024) : f32 {
      %v = te.load %x[%k] : tensor<1024xf32>
      %w = te.load %a[%j floordiv 64, %k, %j mod 64] : tensor<4x1024x64xf32>
      %p = arith.mulf %v, %w : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  %z = te.compute (%j) : tensor<64xf32> {
    %dot = te.reduce add (%k < 1024) : f32 {
      %v = te.load %x[%k] : tensor<1024xf32>
      %w = te.load %b[%k, %j] : tensor<1024x64xf32>
      %p = arith.mulf %v, %w : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y, %z : tensor<256xf32>, tensor<64xf32>
}
