// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-choose-layouts -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %t --te-choose-layouts | diff %t -

// Vectors run along the pixels of a transposed copy, which has each pixel once.
// CHECK-LABEL: @few_output_channels
// CHECK:       %[[COPY:.+]] = te.compute {{.+}} tensor<32x526xf32>
// CHECK:       te.compute {{.+}} tensor<2x512xf32>
// CHECK:       te.load %[[COPY]][%k0, %i1 + %k1]
func.func @few_output_channels(%x: tensor<526x32xf32>, %w: tensor<2x32x15xf32>)
    -> tensor<2x512xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%o, %t) : tensor<2x512xf32> {
    %sum = te.reduce add (%c < 32, %k < 15) : f32 {
      %a = te.load %x[%t + %k, %c] : tensor<526x32xf32>
      %b = te.load %w[%o, %c, %k] : tensor<2x32x15xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x512xf32>
}

// The weight takes the input's order, and each result is one dot product.
// CHECK-LABEL: @one_output_channel
// CHECK:       te.compute {{.+}} {te.packed} : tensor<7x32xf32>
// CHECK:       te.reduce add (%k0 < 224)
// CHECK-NEXT:    te.load %arg0
func.func @one_output_channel(%x: tensor<518x32xf32>, %w: tensor<32x7xf32>)
    -> tensor<512xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%t) : tensor<512xf32> {
    %sum = te.reduce add (%c < 32, %k < 7) : f32 {
      %a = te.load %x[%t + %k, %c] : tensor<518x32xf32>
      %b = te.load %w[%c, %k] : tensor<32x7xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<512xf32>
}

// CHECK-LABEL: @terms_that_lie_far_apart
// CHECK:       %[[COPY:.+]] = te.compute {{.+}} tensor<100x64xf32>
// CHECK:       te.compute {{.+}} tensor<100x256xf32>
// CHECK:       te.load %[[COPY]][%i0, %k0]
func.func @terms_that_lie_far_apart(%x: tensor<64x100xf32>, %w: tensor<256x64xf32>)
    -> tensor<100x256xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%t, %o) : tensor<100x256xf32> {
    %sum = te.reduce add (%c < 64) : f32 {
      %a = te.load %x[%c, %t] : tensor<64x100xf32>
      %b = te.load %w[%o, %c] : tensor<256x64xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<100x256xf32>
}

// Tokens become an image. Its guards need a copy, whose channels stay last.
// CHECK-LABEL: @a_padded_reshape_keeps_its_layout
// CHECK:       %[[IMAGE:.+]] = te.compute {{.+}} tensor<8x8x32xf32>
// CHECK:       te.load %[[IMAGE]][%i0, %i1 - 1, %i2] else
func.func @a_padded_reshape_keeps_its_layout(%x: tensor<64x32xf32>, %pad: f32)
    -> tensor<32x8x8xf32> {
  %image = te.compute (%c, %h, %w) : tensor<32x8x8xf32> {
    %v = te.load %x[%h * 8 + %w, %c] : tensor<64x32xf32>
    te.yield %v : f32
  }
  %y = te.compute (%c, %h, %w) : tensor<32x8x8xf32> {
    %v = te.load %image[%c, %h, %w - 1] else %pad : tensor<32x8x8xf32>
    te.yield %v : f32
  }
  return %y : tensor<32x8x8xf32>
}

// The guard of an axis of 1 stops at any transpose, so another is of no use.
// CHECK-LABEL: @a_padded_transpose_of_one_row
// CHECK-NEXT:  %[[IMAGE:.+]] = te.compute {{.+}} tensor<32x1x8xf32>
// CHECK:       te.load %[[IMAGE]][%i0, %i1 - 1, %i2] else
func.func @a_padded_transpose_of_one_row(%x: tensor<1x8x32xf32>, %pad: f32)
    -> tensor<32x3x8xf32> {
  %image = te.compute (%c, %h, %w) : tensor<32x1x8xf32> {
    %v = te.load %x[%h, %w, %c] : tensor<1x8x32xf32>
    te.yield %v : f32
  }
  %y = te.compute (%c, %h, %w) : tensor<32x3x8xf32> {
    %v = te.load %image[%c, %h - 1, %w] else %pad : tensor<32x1x8xf32>
    te.yield %v : f32
  }
  return %y : tensor<32x3x8xf32>
}
