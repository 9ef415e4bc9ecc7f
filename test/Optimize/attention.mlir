// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-expand-attention --te-choose-layouts \
// RUN:   --te-bound-attention --te-merge-duplicates | FileCheck %s --check-prefix=CPU
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-expand-attention \
// RUN:   | FileCheck %s --check-prefix=GPU --implicit-check-not=te.attention
// RUN: not ingle-opt %s --ingle-set-target=target=x86-64-v3 --convert-te-to-loops 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ERROR

// The mask is the same for all heads, and so are the bounds. A GPU gets two runs of queries, each
// with a number of keys that the mask decides.

// CPU-LABEL: @mask
// CPU:       %[[FIRSTS:.+]] = te.compute (%i0) : tensor<512xi64>
// CPU-NEXT:    te.reduce min (%k0 < 512)
// CPU:       %[[ENDS:.+]] = te.compute (%i0) : tensor<512xi64>
// CPU-NEXT:    te.reduce max (%k0 < 512)
// CPU:       te.attention
// CPU-DAG:     %[[FIRST:.+]] = te.load %[[FIRSTS]][%i1]
// CPU-DAG:     %[[END:.+]] = te.load %[[ENDS]][%i1]
// CPU:         te.attend {{.+}} from %[[FIRST]] to %[[END]] {hint}

// GPU-LABEL: @mask
// GPU:       te.bounded
// GPU:       te.compute {{.+}} : tensor<2x256x?xf32>
// GPU:       te.bounded
// GPU:       te.compute {{.+}} : tensor<2x256x?xf32>
// GPU:       te.compute {{.+}} : tensor<2x512x8xf32>
func.func @mask(%x: tensor<2x512x8xf32>, %mask: tensor<512x512xi1>) -> tensor<2x512x8xf32> {
  %hidden = arith.constant 0xFF800000 : f32
  %y = te.attention (%h < 2, %i < 512, %e < 8, %j < 512, %d < 8) query_axis 1 product(%p: f32) : tensor<2x512x8xf32> {
    %q = te.load %x[%h, %i, %d] : tensor<2x512x8xf32>
    %k = te.load %x[%h, %j, %d] : tensor<2x512x8xf32>
    %v = te.load %x[%h, %j, %e] : tensor<2x512x8xf32>
    %shown = te.load %mask[%i, %j] : tensor<512x512xi1>
    %score = arith.select %shown, %p, %hidden : f32
    te.attend %q, %k, %v, %score : f32
  }
  return %y : tensor<2x512x8xf32>
}

// A soft cap after the mask gives a hidden key some weight again.

// CPU-LABEL: @cap_after_mask
// CPU-NOT:   te.reduce
// CPU:       te.attend %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}} : f32
// GPU-LABEL: @cap_after_mask
// GPU-NOT:   te.bounded
func.func @cap_after_mask(%x: tensor<512x8xf32>, %mask: tensor<512xf32>) -> tensor<512x8xf32> {
  %y = te.attention (%i < 512, %e < 8, %j < 512, %d < 8) query_axis 0 product(%p: f32) : tensor<512x8xf32> {
    %q = te.load %x[%i, %d] : tensor<512x8xf32>
    %k = te.load %x[%j, %d] : tensor<512x8xf32>
    %v = te.load %x[%j, %e] : tensor<512x8xf32>
    %bias = te.load %mask[%j] : tensor<512xf32>
    %sum = arith.addf %p, %bias : f32
    %score = math.tanh %sum : f32
    te.attend %q, %k, %v, %score : f32
  }
  return %y : tensor<512x8xf32>
}

// The bias may hide the keys that the mask shows, and the bounds could not tell.

// CPU-LABEL: @bias_before_other_work
// CPU-NOT:   te.reduce
// CPU:       te.attend %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}} : f32
// GPU-LABEL: @bias_before_other_work
// GPU-NOT:   te.bounded
func.func @bias_before_other_work(%x: tensor<512x8xf32>, %masks: tensor<2x512xf32>) -> tensor<512x8xf32> {
  %y = te.attention (%i < 512, %e < 8, %j < 512, %d < 8) query_axis 0 product(%p: f32) : tensor<512x8xf32> {
    %q = te.load %x[%i, %d] : tensor<512x8xf32>
    %k = te.load %x[%j, %d] : tensor<512x8xf32>
    %v = te.load %x[%j, %e] : tensor<512x8xf32>
    %bias = te.load %masks[0, %j] : tensor<2x512xf32>
    %mask = te.load %masks[1, %j] : tensor<2x512xf32>
    %least = arith.minimumf %p, %bias : f32
    %score = arith.addf %least, %mask : f32
    te.attend %q, %k, %v, %score : f32
  }
  return %y : tensor<512x8xf32>
}

// CPU-LABEL: @heads_are_joined
// CPU:       %[[Y:.+]] = te.attention (%i0 < 9, %i1 < 2, %i2 < 8, %j < 9, %d < 8) query_axis 0 {{.+}} causal
// CPU-NEXT:    te.load %{{.+}}[%i1, %i0, %d]
// CPU:       te.compute (%i0, %i1, %i2) : tensor<9x2x8xf32>
// CPU-NEXT:    te.load %[[Y]][%i0, %i1, %i2]
// GPU-LABEL: @heads_are_joined
func.func @heads_are_joined(%x: tensor<2x9x8xf32>) -> tensor<9x2x8xf32> {
  %y = te.attention (%h < 2, %i < 9, %e < 8, %j < 9, %d < 8) query_axis 1 product(%p: f32) causal : tensor<2x9x8xf32> {
    %q = te.load %x[%h, %i, %d] : tensor<2x9x8xf32>
    %k = te.load %x[%h, %j, %d] : tensor<2x9x8xf32>
    %v = te.load %x[%h, %j, %e] : tensor<2x9x8xf32>
    te.attend %q, %k, %v, %p : f32
  }
  %joined = te.compute (%i, %h, %e) : tensor<9x2x8xf32> {
    %v = te.load %y[%h, %i, %e] : tensor<2x9x8xf32>
    te.yield %v : f32
  }
  return %joined : tensor<9x2x8xf32>
}

// CPU-LABEL: @huge_head
// CPU-NOT:   te.attention
// CPU:       math.exp
// ERROR:     error: cannot compile te.attention: x86-64-v3 has no kernel for this one; run --te-expand-attention first
func.func @huge_head(%x: tensor<9x600xf32>) -> tensor<9x600xf32> {
  %y = te.attention (%i < 9, %e < 600, %j < 9, %d < 600) query_axis 0 product(%p: f32) : tensor<9x600xf32> {
    %q = te.load %x[%i, %d] : tensor<9x600xf32>
    %k = te.load %x[%j, %d] : tensor<9x600xf32>
    %v = te.load %x[%j, %e] : tensor<9x600xf32>
    te.attend %q, %k, %v, %p : f32
  }
  return %y : tensor<9x600xf32>
}
