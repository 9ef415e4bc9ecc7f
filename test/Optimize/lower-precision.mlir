// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-lower-precision=precision=bf16 | FileCheck %s --check-prefix=BF16
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v4+bf16 --te-lower-precision=precision=bf16 | FileCheck %s --check-prefix=PAIRS
// RUN: ingle-opt %s --te-lower-precision=precision=int8 | FileCheck %s --check-prefix=INT8
// RUN: ingle-opt %s --te-lower-precision | FileCheck %s --check-prefix=NONE
// RUN: not ingle-opt %s --te-lower-precision=precision=int2 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// BF16:      %[[ROUNDED:.+]] = te.compute (%i0, %i1) : tensor<32x16xbf16>
// BF16:      te.reduce add (%k0 < 16) : f32
// BF16-NEXT:   te.load %arg0[%i0, %k0] : tensor<5x16xf32>
// BF16-NEXT:   te.load %[[ROUNDED]][%i1, %k0]
// BF16:      te.load %arg2[%i1] : tensor<32xf32>

// PAIRS:      %[[WEIGHT:.+]] = te.compute (%i0, %i1) : tensor<32x8xi32>
// PAIRS-DAG:    te.load %arg1[%i0, %i1]
// PAIRS-DAG:    te.load %arg1[%i0, %i1 + 8]
// PAIRS:      %[[INPUT:.+]] = te.compute (%i0, %i1) : tensor<5x8xi32>
// PAIRS:      te.reduce add (%k0 < 8) : f32
// PAIRS-NEXT:   %[[A:.+]] = te.load %[[INPUT]][%i0, %k0]
// PAIRS-NEXT:   %[[B:.+]] = te.load %[[WEIGHT]][%i1, %k0]
// PAIRS-NEXT:   te.dot %[[A]], %[[B]] : bf16, bf16 -> f32

// INT8:      %[[SCALES:.+]] = te.compute (%i0) : tensor<32xf32>
// INT8-NEXT:   te.reduce max (%k0 < 16)
// INT8:      %[[STEPS:.+]] = te.compute (%i0, %i1) : tensor<32x16xi8>
// INT8:      %[[SUM:.+]] = te.reduce add (%k0 < 16) : f32
// INT8:        te.load %[[STEPS]][%i1, %k0]
// INT8-NEXT:   arith.sitofp
// INT8:      %[[SCALE:.+]] = te.load %[[SCALES]][%i1]
// INT8-NEXT: arith.mulf %[[SUM]], %[[SCALE]]

// NONE-COUNT-1: te.compute
// NONE-NOT:     te.compute

// UNKNOWN: error: unknown precision 'int2'; use bf16, int8, int4 or tf32
func.func @linear(%x: tensor<5x16xf32>, %w: tensor<32x16xf32> {ingle.name = "w"},
                  %bias: tensor<32xf32> {ingle.name = "bias"})
    -> tensor<5x32xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%i, %j) : tensor<5x32xf32> {
    %dot = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<5x16xf32>
      %b = te.load %w[%j, %k] : tensor<32x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    %c = te.load %bias[%j] : tensor<32xf32>
    %sum = arith.addf %dot, %c : f32
    te.yield %sum : f32
  }
  return %y : tensor<5x32xf32>
}
