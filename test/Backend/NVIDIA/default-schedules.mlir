// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-schedule --verify-diagnostics | FileCheck %s
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-lower-precision=precision=tf32 \
// RUN:   --te-schedule 2>/dev/null | FileCheck %s --check-prefix=TF32
// RUN: not ingle-opt %s --ingle-set-target --te-lower-precision=precision=tf32 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: not ingle-opt %s --ingle-to-nvvm=chip=sm_75 2>&1 | FileCheck %s --check-prefix=OLD

// CPU: error: only a GPU has the precision tf32; use bf16 or int8
// OLD: error: unknown target 'cuda:sm_75'
// OLD: note: for a GPU, use one of cuda:sm_80, cuda:sm_86

// CHECK-LABEL: @map
// CHECK-SAME:  #te.gpu_map<threads = 128, lanes = 8>
func.func private @map(%x: tensor<1048576xf16>) -> tensor<1048576xf16> attributes {ingle.task} {
  %y = te.compute (%i) : tensor<1048576xf16> {
    %v = te.load %x[%i] : tensor<1048576xf16>
    %r = arith.negf %v : f16
    te.yield %r : f16
  }
  return %y : tensor<1048576xf16>
}

// A product of one row has a warp for each result.
// CHECK-LABEL: @one_row
// CHECK-SAME:  #te.gpu_rows<threads = 128, team = 32, batch_axes = 1, lanes = 4>
func.func private @one_row(%x: tensor<512xf32>, %w: tensor<4096x512xf32>) -> tensor<4096xf32>
    attributes {ingle.task} {
  %y = te.compute (%j) : tensor<4096xf32> {
    %dot = te.reduce add (%k < 512) : f32 {
      %a = te.load %x[%k] : tensor<512xf32>
      %b = te.load %w[%j, %k] : tensor<4096x512xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<4096xf32>
}

// Few columns split their reduction, and still read side by side.
// CHECK-LABEL: @few_columns
// CHECK-SAME:  #te.gpu_map<threads = 512, team = 32>
func.func private @few_columns(%x: tensor<2000x64xf32>) -> tensor<64xf32> attributes {ingle.task} {
  %y = te.compute (%j) : tensor<64xf32> {
    %sum = te.reduce add (%k < 2000) : f32 {
      %v = te.load %x[%k, %j] : tensor<2000x64xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @product
// CHECK-SAME:  #te.gpu_tiles<threads = 256, rows = 128, columns = 128, terms = 32, stages = 2>
// TF32-LABEL:  @product
// TF32-SAME:   stages = 2, tensor_cores = true>
func.func private @product(%x: tensor<2048x2048xf32>) -> tensor<2048x2048xf32>
    attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<2048x2048xf32> {
    %dot = te.reduce add (%k < 2048) : f32 {
      %a = te.load %x[%i, %k] : tensor<2048x2048xf32>
      %b = te.load %x[%k, %j] : tensor<2048x2048xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<2048x2048xf32>
}

// CHECK-LABEL: @needs_a_cpu
// CHECK-SAME:  ingle.target = "{{x86-64-v2|aarch64}}", ingle.task, te.schedule = #te.schedule<
func.func private @needs_a_cpu(%x: tensor<8xi64>) -> tensor<8xi64> attributes {ingle.task} {
  %y = te.compute (%i) : tensor<8xi64> {
    %v = te.load %x[%i] : tensor<8xi64>
    // expected-remark @below {{this runs on the CPU, since a GPU has no math.ipowi of 'i64'}}
    // expected-note @below {{each call copies its operands there, and its results back}}
    %r = math.ipowi %v, %v : i64
    te.yield %r : i64
  }
  return %y : tensor<8xi64>
}
