// RUN: ingle-opt %s --split-input-file --lift-weight-transforms -o %t && FileCheck %s < %t
// RUN: ingle-opt %t --split-input-file -o %t.once
// RUN: ingle-opt %t --split-input-file --lift-weight-transforms | diff %t.once -

// Methods share what they make alike, and an unused weight is dropped.
// CHECK-LABEL: @first(%w.folded: tensor<4xf32> {ingle.name = "w.folded"})
// CHECK-NEXT:    return %w.folded
// CHECK-LABEL: @second(
// CHECK-NEXT:    return %w.folded, %w.folded.1, %w :
// CHECK-LABEL: @prepare(%arg0: tensor<4xf32> {ingle.name = "w"})
// CHECK-SAME:    "w.folded"}, {{.*}}"w"}, {{.*}}"w.folded.1"})
// CHECK-SAME:    ingle.prepare
// CHECK:         math.exp
// CHECK-NOT:     math.exp
// CHECK:         math.sqrt
// CHECK:         return %0, %arg0, %1
func.func @first(%w: tensor<4xf32> {ingle.name = "w"}, %unused: tensor<4xf32> {ingle.name = "u"})
    -> tensor<4xf32> attributes {ingle.num_inputs = 0} {
  %e = te.compute (%i) : tensor<4xf32> {
    %v = te.load %w[%i] : tensor<4xf32>
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  return %e : tensor<4xf32>
}
func.func @second(%w: tensor<4xf32> {ingle.name = "w"})
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) attributes {ingle.num_inputs = 0} {
  %e = te.compute (%i) : tensor<4xf32> {
    %v = te.load %w[%i] : tensor<4xf32>
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %s = te.compute (%i) : tensor<4xf32> {
    %v = te.load %w[%i] : tensor<4xf32>
    %r = math.sqrt %v : f32
    te.yield %r : f32
  }
  return %e, %s, %w : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: @what_grows_or_varies_stays(
// CHECK-SAME:    %arg0: i8,
// CHECK-SAME:    %w: tensor<3xi8> {ingle.name = "w"},
// CHECK-SAME:    %w.packed: tensor<4xi8> {ingle.name = "w.packed"})
// CHECK:         te.compute {{.*}} : tensor<2x3xi8>
// CHECK:         arith.sitofp
// CHECK:         arith.addi
// CHECK-LABEL: @prepare
// CHECK:         te.compute (%i0) {te.packed}
// CHECK-NOT:     te.compute
func.func @what_grows_or_varies_stays(%x: i8, %w: tensor<3xi8> {ingle.name = "w"})
    -> (tensor<2x3xi8>, tensor<3xf32>, tensor<3xi8>, tensor<4xi8>)
    attributes {ingle.num_inputs = 1} {
  %broadcast = te.compute (%i, %j) : tensor<2x3xi8> {
    %v = te.load %w[%j] : tensor<3xi8>
    te.yield %v : i8
  }
  %wide = te.compute (%i) : tensor<3xf32> {
    %v = te.load %w[%i] : tensor<3xi8>
    %r = arith.sitofp %v : i8 to f32
    te.yield %r : f32
  }
  %sum = te.compute (%i) : tensor<3xi8> {
    %v = te.load %w[%i] : tensor<3xi8>
    %r = arith.addi %v, %x : i8
    te.yield %r : i8
  }
  %zero = arith.constant 0 : i8
  %padded = te.compute (%i) {te.packed} : tensor<4xi8> {
    %v = te.load %w[%i] else %zero : tensor<3xi8>
    te.yield %v : i8
  }
  return %broadcast, %wide, %sum, %padded : tensor<2x3xi8>, tensor<3xf32>, tensor<3xi8>, tensor<4xi8>
}

// -----

// CHECK-LABEL: @work_leaves_a_branch(
// CHECK-SAME:    %w.folded: tensor<f32> {ingle.name = "w.folded"})
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      scf.yield %w.folded
// CHECK-LABEL: @prepare_0(
// CHECK:         math.exp
func.func private @prepare()
func.func @work_leaves_a_branch(%c: i1, %x: tensor<f32>, %w: tensor<f32> {ingle.name = "w"})
    -> tensor<f32> attributes {ingle.num_inputs = 2} {
  %y = scf.if %c -> tensor<f32> {
    %e = te.compute () : tensor<f32> {
      %v = te.load %w[] : tensor<f32>
      %r = math.exp %v : f32
      te.yield %r : f32
    }
    scf.yield %e : tensor<f32>
  } else {
    scf.yield %x : tensor<f32>
  }
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: @no_weights
// CHECK-NOT:   @prepare
func.func @no_weights(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
