// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v4+vnni --te-use-winograd=precision=int8 \
// RUN:   --te-lower-precision=precision=int8 | FileCheck %s --check-prefixes=CHECK,VNNI
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-use-winograd=precision=int8 \
// RUN:   --te-lower-precision=precision=int8 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: ingle-opt %s --ingle-to-tasks='target=x86-64-v4+vnni precision=int8 full-precision=square' \
// RUN:   --ingle-mark-steps | FileCheck %s --check-prefix=STEPS

// The quantized input has its padding, and each tap has the scale of its pixel.
// CHECK-LABEL: @taps
// CHECK:       %[[W:.+]] = te.compute {{.*}} : tensor<256x3x256xi8>
// CHECK:       %[[PLANS:.+]]:3 = te.compute {{.*}} : tensor<201xf32>
// CHECK:         te.reduce max (%k0 < 256)
// CHECK:           te.load %arg0[%k0, %i0 - 1] else
// CHECK:       %[[A:.+]] = te.compute {{.*}} : tensor<201x256xi8>
// CHECK:       te.reduce add (%[[TAP:.+]] < 3) : f32
// CHECK-NEXT:    te.reduce add (%[[C:.+]] < 256) : i32
// CHECK-NEXT:      te.load %[[A]][%i1 * 2 + %[[TAP]], %[[C]]] :
// CHECK-NEXT:      te.load %[[W]][%i0, %[[TAP]], %[[C]]] :
// CHECK-NEXT:      arith.extsi
// CHECK-NEXT:      arith.extsi
// CHECK:         arith.sitofp
// CHECK-NEXT:    te.load %[[PLANS]]#2[%i1 * 2 + %[[TAP]]] :
// STEPS-LABEL: func.func @taps
// STEPS:       "contraction" "100x256 over 3x64"
func.func @taps(%x: tensor<256x200xf32>, %w: tensor<256x256x3xf32> {ingle.name = "taps"})
    -> tensor<256x100xf32> attributes {ingle.num_inputs = 1} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%o, %p) : tensor<256x100xf32> {
    %sum = te.reduce add (%c < 256, %t < 3) : f32 {
      %a = te.load %x[%c, %p * 2 + %t - 1] else %zero : tensor<256x200xf32>
      %b = te.load %w[%o, %c, %t] : tensor<256x256x3xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<256x100xf32>
}

// A pooled ReLU is unsigned. Only the pixels that the stride meets are quantized.
// CHECK-LABEL: @one_tap_after_a_relu
// CHECK:       te.compute {{.*}} : tensor<50xf32>
// CHECK:         te.load %{{.+}}[%k0, %i0 * 2]
// CHECK:       te.compute {{.*}} : tensor<256x50xf32>
// VNNI-NEXT:     te.reduce add (%k0 < 256) : i32
// VNNI:            arith.extui
// AVX2-NEXT:     te.reduce add (%k0 < 64) : i32
// AVX2:            te.dot {{.*}} : ui7, i8
func.func @one_tap_after_a_relu(%x: tensor<256x100xf32>, %w: tensor<256x256x1xf32> {ingle.name = "one"})
    -> tensor<256x50xf32> attributes {ingle.num_inputs = 1} {
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %relu = te.compute (%c, %p) : tensor<256x100xf32> {
    %a = te.load %x[%c, %p] : tensor<256x100xf32>
    %negative = arith.cmpf olt, %a, %zero : f32
    %r = arith.select %negative, %zero, %a : f32
    te.yield %r : f32
  }
  %pooled = te.compute (%c, %p) : tensor<256x100xf32> {
    %most = te.reduce max (%t < 2) : f32 {
      %a = te.load %relu[%c, %p + %t] else %lowest : tensor<256x100xf32>
      te.yield %a : f32
    }
    te.yield %most : f32
  }
  %y = te.compute (%o, %p) : tensor<256x50xf32> {
    %sum = te.reduce add (%c < 256, %t < 1) : f32 {
      %a = te.load %pooled[%c, %p * 2] : tensor<256x100xf32>
      %b = te.load %w[%o, %c, 0] : tensor<256x256x1xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<256x50xf32>
}

// A bound of negative infinity says nothing of the sign.
// CHECK-LABEL: @clamped_to_no_bound
// CHECK:       te.reduce add (%k0 < 256) : i32
// CHECK-NOT:     arith.extui
// CHECK:       return
func.func @clamped_to_no_bound(%x: tensor<256x100xf32>, %w: tensor<256x256x1xf32> {ingle.name = "clamped"})
    -> tensor<256x100xf32> attributes {ingle.num_inputs = 1} {
  %lowest = arith.constant 0xFF800000 : f32
  %clamped = te.compute (%c, %p) : tensor<256x100xf32> {
    %a = te.load %x[%c, %p] : tensor<256x100xf32>
    %below = arith.cmpf olt, %a, %lowest : f32
    %r = arith.select %below, %lowest, %a : f32
    %m = arith.maximumf %r, %lowest : f32
    te.yield %m : f32
  }
  %y = te.compute (%o, %p) : tensor<256x100xf32> {
    %sum = te.reduce add (%c < 256, %t < 1) : f32 {
      %a = te.load %clamped[%c, %p] : tensor<256x100xf32>
      %b = te.load %w[%o, %c, 0] : tensor<256x256x1xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<256x100xf32>
}

// CHECK-LABEL: @few_channels_stay_in_float32
// CHECK-NOT:   i8
// CHECK:       return
func.func @few_channels_stay_in_float32(%x: tensor<3x1006xf32>, %w: tensor<64x3x7xf32> {ingle.name = "few"})
    -> tensor<64x1000xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%o, %p) : tensor<64x1000xf32> {
    %sum = te.reduce add (%c < 3, %t < 7) : f32 {
      %a = te.load %x[%c, %p + %t] : tensor<3x1006xf32>
      %b = te.load %w[%o, %c, %t] : tensor<64x3x7xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x1000xf32>
}

// Winograd's method beats integers only where they have no dot product.
// CHECK-LABEL: @three_by_three
// VNNI-NOT:    te.choose
// VNNI:        te.reduce add (%k0 < 3, %k1 < 3) : f32
// VNNI-NEXT:     te.reduce add (%{{.+}} < 128) : i32
// AVX2-NOT:    xi8>
// AVX2:        te.choose
// A layer that keeps its precision has no integers to compete with.
// STEPS-LABEL: func.func @three_by_three
// STEPS:       "contraction" "16x16x16x128 over 128"
func.func @three_by_three(%x: tensor<128x34x34xf32>, %w: tensor<128x128x3x3xf32> {ingle.name = "square"})
    -> tensor<128x32x32xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%o, %i, %j) : tensor<128x32x32xf32> {
    %sum = te.reduce add (%c < 128, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i + %r, %j + %s] : tensor<128x34x34xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<128x128x3x3xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<128x32x32xf32>
}
