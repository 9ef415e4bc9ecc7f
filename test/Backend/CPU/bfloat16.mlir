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

// -----

// A cast leaves out the steps that its value cannot need.
// CHECK-LABEL: llvm.func internal @method.narrowings
func.func @narrowings(%x: memref<bf16>, %z: memref<f32>, %sink: !lazy.sink) {
  %y = lazy.reserve %sink[0] : memref<bf16>
  %v = memref.load %x[] : memref<bf16>
  %other = memref.load %z[] : memref<f32>

  // CHECK: llvm.xor {{.*}} : i16
  // CHECK-NOT: llvm.trunc
  // CHECK: llvm.store {{.*}} : i16
  %moved = arith.negf %v : bf16
  memref.store %moved, %y[] : memref<bf16>

  // CHECK: llvm.intr.floor
  // CHECK-NOT: llvm.add
  // CHECK: llvm.store {{.*}} : i16
  %exact = math.floor %v : bf16
  memref.store %exact, %y[] : memref<bf16>

  // CHECK: llvm.fmul
  // CHECK: llvm.add
  // CHECK-NOT: llvm.fcmp
  // CHECK: llvm.store {{.*}} : i16
  %rounded = arith.mulf %v, %v : bf16
  memref.store %rounded, %y[] : memref<bf16>

  // CHECK: llvm.fcmp "uno"
  %any = arith.truncf %other : f32 to bf16
  memref.store %any, %y[] : memref<bf16>
  lazy.set %sink[0], %y : memref<bf16>
  return
}
