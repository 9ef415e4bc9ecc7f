// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-choose-layouts -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %t --te-choose-layouts | diff %t -

// CHECK-LABEL: @reads_through_views
// CHECK-NEXT:  te.compute
// CHECK-NEXT:    te.load %arg0[%i0 * 2 + 1, %i1]
// CHECK-NOT:   te.compute
func.func @reads_through_views(%x: tensor<6x8xf32>) -> tensor<3x8xf32> {
  %flat = te.compute (%i) : tensor<48xf32> {
    %v = te.load %x[%i floordiv 8, %i mod 8] : tensor<6x8xf32>
    te.yield %v : f32
  }
  %y = te.compute (%i, %j) : tensor<3x8xf32> {
    %v = te.load %flat[%i * 16 + %j + 8] : tensor<48xf32>
    %e = math.exp %v : f32
    te.yield %e : f32
  }
  return %y : tensor<3x8xf32>
}

// Past the end of a slice, its source has other data.
// CHECK-LABEL: @a_guard_carries_over_whole_axes_only
// CHECK:       %[[SLICE:.+]] = te.compute
// CHECK:       te.load %arg0[%i0 - 1, %i1] else
// CHECK-NEXT:  te.load %[[SLICE]][%i0, %i1 + 1] else
func.func @a_guard_carries_over_whole_axes_only(%x: tensor<4x9xf32>, %pad: f32) -> tensor<4x8xf32> {
  %slice = te.compute (%i, %j) : tensor<4x8xf32> {
    %v = te.load %x[%i, %j] : tensor<4x9xf32>
    te.yield %v : f32
  }
  %y = te.compute (%i, %j) : tensor<4x8xf32> {
    %above = te.load %slice[%i - 1, %j] else %pad : tensor<4x8xf32>
    %right = te.load %slice[%i, %j + 1] else %pad : tensor<4x8xf32>
    %r = arith.addf %above, %right : f32
    te.yield %r : f32
  }
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @no_division_enters_a_reduction
// CHECK:       %[[FLAT:.+]] = te.compute
// CHECK:       te.reduce
// CHECK-NEXT:    te.load %[[FLAT]][%k0]
func.func @no_division_enters_a_reduction(%x: tensor<6x8xf32>) -> tensor<f32> {
  %flat = te.compute (%i) : tensor<48xf32> {
    %v = te.load %x[%i mod 6, %i floordiv 6] : tensor<6x8xf32>
    te.yield %v : f32
  }
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 48) : f32 {
      %v = te.load %flat[%k] : tensor<48xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<f32>
}

// CHECK-LABEL: @a_range_is_recomputed
// CHECK-NEXT:  te.compute
// CHECK-NEXT:    arith.index_cast %i1
// CHECK-NOT:   te.load
func.func @a_range_is_recomputed() -> tensor<3x8xi64> {
  %range = te.compute (%i) : tensor<8xi64> {
    %v = arith.index_cast %i : index to i64
    te.yield %v : i64
  }
  %y = te.compute (%i, %j) : tensor<3x8xi64> {
    %v = te.load %range[%j] : tensor<8xi64>
    te.yield %v : i64
  }
  return %y : tensor<3x8xi64>
}

// CHECK-LABEL: @a_map_follows_what_it_reads
// CHECK-NEXT:  %[[MAP:.+]] = te.compute (%i0, %i1) : tensor<8x16xf32>
// CHECK-NEXT:    te.load %arg0[%i0, %i1]
// CHECK:       %[[VIEW:.+]] = te.compute (%i0, %i1) : tensor<16x8xf32>
// CHECK-NEXT:    te.load %[[MAP]][%i1, %i0]
// CHECK:       return %[[VIEW]]
func.func @a_map_follows_what_it_reads(%x: tensor<8x16xf32>) -> tensor<16x8xf32> {
  %y = te.compute (%i, %j) : tensor<16x8xf32> {
    %v = te.load %x[%j, %i] : tensor<8x16xf32>
    %e = math.exp %v : f32
    te.yield %e : f32
  }
  return %y : tensor<16x8xf32>
}

// CHECK-LABEL: @contiguous_terms_merge
// CHECK:       te.reduce add (%k0 < 35)
func.func @contiguous_terms_merge(%x: tensor<3x5x7xf32>) -> tensor<3xf32> {
  %y = te.compute (%i) : tensor<3xf32> {
    %sum = te.reduce add (%k < 5, %l < 7) : f32 {
      %v = te.load %x[%i, %k, %l] : tensor<3x5x7xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<3xf32>
}

// CHECK-LABEL: @convolution
// CHECK:       %[[PANELS:.+]] = te.compute {{.*}} {te.packed} : tensor<{{[0-9]+}}x4x3x{{[0-9]+}}xf32>
// CHECK-NEXT:    te.load %arg1
// CHECK:       %[[PADDED:.+]] = te.compute (%i0, %i1) : tensor<4x22xf32>
// CHECK:         te.load %arg0[%i0, %i1 - 1] else
// CHECK:       %[[Y:.+]] = te.compute (%i0, %i1) : tensor<20x32xf32>
// CHECK:         te.load %[[PADDED]][{{.*}}] : tensor
// CHECK-NEXT:    te.load %[[PANELS]][%i1 floordiv [[WIDTH:[0-9]+]], %k0, %k1, %i1 mod [[WIDTH]]]
// CHECK:       te.load %[[Y]][%i1, %i0]
func.func @convolution(%x: tensor<4x20xf32>, %w: tensor<32x4x3xf32>) -> tensor<32x20xf32>
    attributes {ingle.num_inputs = 1} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%o, %t) : tensor<32x20xf32> {
    %dot = te.reduce add (%tap < 3, %c < 4) : f32 {
      %a = te.load %x[%c, %t + %tap - 1] else %zero : tensor<4x20xf32>
      %b = te.load %w[%o, %c, %tap] : tensor<32x4x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<32x20xf32>
}

// CHECK-LABEL: @a_contiguous_input_is_not_packed
// CHECK-NEXT:  te.compute
// CHECK-NOT:   te.compute
func.func @a_contiguous_input_is_not_packed(%x: tensor<5x7xf32>, %z: tensor<7x32xf32>)
    -> tensor<5x32xf32> {
  %y = te.compute (%i, %j) : tensor<5x32xf32> {
    %dot = te.reduce add (%k < 7) : f32 {
      %a = te.load %x[%i, %k] : tensor<5x7xf32>
      %b = te.load %z[%k, %j] : tensor<7x32xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<5x32xf32>
}

// CHECK-LABEL: @a_tied_weight_is_read_through_its_panels
// CHECK-NEXT:  %[[PANELS:.+]] = te.compute {{.*}} {te.packed}
// CHECK:         te.load %arg1[{{.*}}] else
// CHECK-NOT:   %arg1
// CHECK:         te.load %[[PANELS]][%arg0 floordiv [[WIDTH:[0-9]+]], %i0, %arg0 mod [[WIDTH]]]
// CHECK-NOT:   %arg1
// CHECK:       return
func.func @a_tied_weight_is_read_through_its_panels(%token: index, %w: tensor<37x7xf32>)
    -> tensor<37xf32> attributes {ingle.num_inputs = 1} {
  %x = te.compute (%k) : tensor<7xf32> {
    %v = te.load %w[%token, %k] : tensor<37x7xf32>
    te.yield %v : f32
  }
  %y = te.compute (%j) : tensor<37xf32> {
    %dot = te.reduce add (%k < 7) : f32 {
      %a = te.load %x[%k] : tensor<7xf32>
      %b = te.load %w[%j, %k] : tensor<37x7xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<37xf32>
}

// CHECK-LABEL: @panels_of_a_diagonal_serve_no_other_reader
// CHECK:       te.packed
// CHECK:       te.load %arg2[%arg0, %i0, 0]
func.func @panels_of_a_diagonal_serve_no_other_reader(%row: index, %x: tensor<7xf32>,
    %w: tensor<32x32x7xf32>) -> (tensor<32xf32>, tensor<32xf32>) attributes {ingle.num_inputs = 2} {
  %y = te.compute (%j) : tensor<32xf32> {
    %dot = te.reduce add (%k < 7) : f32 {
      %a = te.load %x[%k] : tensor<7xf32>
      %b = te.load %w[%j, %j, %k] : tensor<32x32x7xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  %z = te.compute (%j) : tensor<32xf32> {
    %v = te.load %w[%row, %j, 0] : tensor<32x32x7xf32>
    te.yield %v : f32
  }
  return %y, %z : tensor<32xf32>, tensor<32xf32>
}

// CHECK-LABEL: @terms_follow_memory
// CHECK:       te.reduce max (%k0 < 3000)
func.func @terms_follow_memory(%x: tensor<1000x3xf32>) -> tensor<f32> {
  %y = te.compute () : tensor<f32> {
    %peak = te.reduce max (%k < 3, %l < 1000) : f32 {
      %v = te.load %x[%l, %k] : tensor<1000x3xf32>
      te.yield %v : f32
    }
    te.yield %peak : f32
  }
  return %y : tensor<f32>
}

// CHECK-LABEL: @rows_that_are_picked_often_are_transposed_first
// CHECK:       %[[ROWS:.+]] = te.compute (%i0, %i1) : tensor<8x16xf32>
// CHECK:       te.load %[[ROWS]][%{{.+}}, %i1]
func.func @rows_that_are_picked_often_are_transposed_first(%x: tensor<16x8xf32>,
    %picks: tensor<64xi64>) -> tensor<64x16xf32> {
  %rows = te.compute (%i, %j) : tensor<8x16xf32> {
    %v = te.load %x[%j, %i] : tensor<16x8xf32>
    te.yield %v : f32
  }
  %y = te.compute (%i, %j) : tensor<64x16xf32> {
    %pick = te.load %picks[%i] : tensor<64xi64>
    %row = arith.index_cast %pick : i64 to index
    %v = te.load %rows[%row, %j] : tensor<8x16xf32>
    te.yield %v : f32
  }
  return %y : tensor<64x16xf32>
}

// CHECK-LABEL: @a_private_function_is_left_alone
// CHECK-NEXT:  te.compute (%i0, %i1) : tensor<16x8xf32>
func.func private @a_private_function_is_left_alone(%x: tensor<8x16xf32>) -> tensor<16x8xf32> {
  %y = te.compute (%i, %j) : tensor<16x8xf32> {
    %v = te.load %x[%j, %i] : tensor<8x16xf32>
    %e = math.exp %v : f32
    te.yield %e : f32
  }
  return %y : tensor<16x8xf32>
}

// An upsampled image keeps its channels last for the convolution that reads it. For a result, the small image is
// transposed.
// CHECK-LABEL: @upsampling
// CHECK-NOT:   tensor<16x32x24xf32>
// CHECK:       te.compute {{.*}} : tensor<32x24x16xf32>
// CHECK-NOT:   tensor<40x24x16xf32>
// CHECK:       te.compute {{.*}} : tensor<16x40x24xf32>
func.func @upsampling(%x: tensor<8x24x16xf32>, %near: tensor<32xi64>, %far: tensor<40xi64>, %w: tensor<64x16xf32>)
    -> (tensor<64x32x24xf32>, tensor<16x40x24xf32>) attributes {ingle.num_inputs = 3 : i64} {
  %view = te.compute (%c, %p, %q) : tensor<16x8x24xf32> {
    %v = te.load %x[%p, %q, %c] : tensor<8x24x16xf32>
    te.yield %v : f32
  }
  %up = te.compute (%c, %p, %q) : tensor<16x32x24xf32> {
    %number = te.load %near[%p] : tensor<32xi64>
    %at = arith.index_cast %number : i64 to index
    %v = te.load %view[%c, %at, %q] : tensor<16x8x24xf32>
    te.yield %v : f32
  }
  %y = te.compute (%o, %p, %q) : tensor<64x32x24xf32> {
    %sum = te.reduce add (%c < 16) : f32 {
      %a = te.load %up[%c, %p, %q] : tensor<16x32x24xf32>
      %b = te.load %w[%o, %c] : tensor<64x16xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  %z = te.compute (%c, %p, %q) : tensor<16x40x24xf32> {
    %number = te.load %far[%p] : tensor<40xi64>
    %at = arith.index_cast %number : i64 to index
    %v = te.load %view[%c, %at, %q] : tensor<16x8x24xf32>
    te.yield %v : f32
  }
  return %y, %z : tensor<64x32x24xf32>, tensor<16x40x24xf32>
}
