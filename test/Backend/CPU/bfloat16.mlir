// DEFINE: %{opt} = ingle-opt --split-input-file --ingle-to-llvm=target=x86-64-v4+bf16
// RUN: %{opt} %s --verify-diagnostics | FileCheck %s

// LLVM sees the bits of a bfloat16, and arithmetic on floats.
// CHECK: llvm.mlir.constant({{.*}}) : vector<5xi16>
// CHECK: llvm.intr.masked.load {{.*}} -> vector<5xi16>
// CHECK: llvm.fmul {{.*}} : vector<5xf32>
// CHECK: llvm.trunc {{.*}} : vector<5xi32> to vector<5xi16>
// CHECK: llvm.store {{.*}} : vector<5xi16>
func.func @square(%x: memref<3xbf16>, %sink: !lazy.sink) {
  %y = lazy.reserve %sink[0] : memref<5xbf16>
  %c0 = arith.constant 0 : index
  %mask = vector.constant_mask [3] : vector<5xi1>
  %ones = arith.constant dense<1.0> : vector<5xbf16>
  %v = vector.maskedload %x[%c0], %mask, %ones
      : memref<3xbf16>, vector<5xi1>, vector<5xbf16> into vector<5xbf16>
  %square = arith.mulf %v, %v : vector<5xbf16>
  vector.store %square, %y[%c0] : memref<5xbf16>, vector<5xbf16>
  lazy.set %sink[0], %y : memref<5xbf16>
  return
}

// -----

func.func @rounding_modes(%x: memref<f32>, %sink: !lazy.sink) {
  %y = lazy.reserve %sink[0] : memref<bf16>
  %v = memref.load %x[] : memref<f32>
  %nearest = arith.truncf %v to_nearest_even : f32 to bf16
  // expected-error @below {{cannot compile arith.truncf: no pass lowers it}}
  %lower = arith.truncf %v toward_zero : f32 to bf16
  %sum = arith.addf %nearest, %lower : bf16
  memref.store %sum, %y[] : memref<bf16>
  lazy.set %sink[0], %y : memref<bf16>
  return
}
