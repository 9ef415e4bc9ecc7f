// RUN: ingle-opt %s --ingle-set-target=target=haswell | FileCheck %s
// RUN: ingle-opt %s --ingle-set-target=target=znver4 | FileCheck %s --check-prefix=BF16
// RUN: ingle-opt %s --ingle-set-target=target=cooperlake | FileCheck %s --check-prefix=BF16
// RUN: ingle-opt %s --ingle-set-target=target=sapphirerapids | FileCheck %s --check-prefix=BF16
// RUN: ingle-opt %s --ingle-set-target=target=icelake-server | FileCheck %s --check-prefix=V4VNNI
// RUN: ingle-opt %s --ingle-set-target=target=alderlake | FileCheck %s --check-prefix=V3VNNI
// RUN: ingle-opt %s --ingle-set-target=target=skylake-avx512 | FileCheck %s --check-prefix=V4
// RUN: ingle-opt %s --ingle-set-target=target=nehalem | FileCheck %s --check-prefix=V2
// RUN: ingle-opt %s --ingle-set-target=target=cortex-a57 | FileCheck %s --check-prefix=ARM
// RUN: ingle-opt %s --ingle-set-target=target=neoverse-n1 | FileCheck %s --check-prefix=DOTPROD
// RUN: ingle-opt %s --ingle-set-target=target=neoverse-v2 | FileCheck %s --check-prefix=I8MM
// RUN: ingle-opt %s --ingle-set-target | FileCheck %s --check-prefix=HOST
// RUN: not ingle-opt %s --ingle-set-target=target=i686 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: unknown target 'i686'
// UNKNOWN: note: use host, x86-64, x86-64-v2, x86-64-v3, x86-64-v3+vnni, x86-64-v4, x86-64-v4+vnni, x86-64-v4+bf16, aarch64, aarch64+dotprod, aarch64+i8mm, or LLVM's name

// CHECK: @bare({{.*}} {ingle.num_inputs = 2 : i64, ingle.target = "x86-64-v3"}
// V4:    @bare({{.*}} ingle.target = "x86-64-v4"}
// BF16:  @bare({{.*}} ingle.target = "x86-64-v4+bf16"}
// V2:    @bare({{.*}} ingle.target = "x86-64-v2"}
// ARM:   @bare({{.*}} ingle.target = "aarch64"}
// V3VNNI:  @bare({{.*}} ingle.target = "x86-64-v3+vnni"}
// V4VNNI:  @bare({{.*}} ingle.target = "x86-64-v4+vnni"}
// DOTPROD: @bare({{.*}} ingle.target = "aarch64+dotprod"}
// I8MM:    @bare({{.*}} ingle.target = "aarch64+i8mm"}
// HOST:  @bare({{.*}} ingle.target = "x86-64{{(-v[234])?(\+vnni|\+bf16)?}}"}
func.func @bare(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  return
}

// CHECK: @decided({{.*}} {ingle.num_inputs = 0 : i64, ingle.target = "x86-64"}
func.func @decided(%w: tensor<4xf32>)
    attributes {ingle.num_inputs = 0, ingle.target = "x86-64"} {
  return
}

// CHECK: @prepare({{.*}} {ingle.num_inputs = 0 : i64, ingle.prepare, ingle.target
func.func @prepare(%w: tensor<4xf32>) attributes {ingle.prepare} {
  return
}

// CHECK: @task({{.*}} attributes {ingle.target = "x86-64-v3"}
func.func private @task(%x: tensor<4xf32>) {
  return
}

// CHECK: @already_lazy({{.*}} attributes {ingle.target = "x86-64-v3"}
func.func @already_lazy(%x: tensor<4xf32>, %source: !lazy.source) {
  return
}

// CHECK: @only_a_sink({{.*}} {ingle.num_inputs = 1 : i64,
func.func @only_a_sink(%x: memref<4xf32>, %sink: !lazy.sink) {
  return
}
