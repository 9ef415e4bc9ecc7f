// RUN: ingle-opt %s --te-fold-dequantization | FileCheck %s

// The weight's sum undoes the input's zero point. The view is looked through.
// CHECK-LABEL: @linear
// CHECK-SAME:  %[[A:.+]]: tensor<2x8xi8>, %[[W:.+]]: tensor<4x8xi8> {{.*}}, %[[S:.+]]: tensor<4xf32>
// CHECK-NOT:   xf32> {
// CHECK:       %[[SUMS:.+]] = te.compute ({{.*}}) : tensor<4xi32>
// CHECK:         te.load %[[W]]
// CHECK:       te.compute (%[[M:.+]], %[[N:.+]]) : tensor<2x4xf32>
// CHECK:         %[[DOT:.+]] = te.reduce add (%[[K:.+]] < 8) : i32
// CHECK:           te.load %[[A]][%[[M]], %[[K]]]
// CHECK-NEXT:      arith.extui
// CHECK:           te.load %[[W]][%[[N]], %[[K]]]
// CHECK-NEXT:      arith.extsi
// CHECK:         te.load %[[SUMS]][%[[N]]]
// CHECK:         arith.constant 3 : i32
// CHECK:         %[[EXACT:.+]] = arith.subi %[[DOT]]
// CHECK:         arith.sitofp %[[EXACT]] : i32 to f32
// CHECK:         arith.divf
// CHECK:         te.load %[[S]][%[[N]]]
func.func @linear(%a: tensor<2x8xi8>, %w: tensor<4x8xi8> {ingle.name = "w"},
                  %s: tensor<4xf32> {ingle.name = "s"}) -> tensor<2x4xf32>
    attributes {ingle.num_inputs = 1 : i64} {
  %three = arith.constant 3.0 : f32
  %x = te.compute (%m, %k) : tensor<2x8xf32> {
    %q = te.load %a[%m, %k] : tensor<2x8xi8>
    %f = arith.uitofp %q : i8 to f32
    %d = arith.subf %f, %three : f32
    %v = arith.divf %d, %three : f32
    te.yield %v : f32
  }
  %floats = te.compute (%n, %k) : tensor<4x8xf32> {
    %q = te.load %w[%n, %k] : tensor<4x8xi8>
    %f = arith.sitofp %q : i8 to f32
    %scale = te.load %s[%n] : tensor<4xf32>
    %v = arith.mulf %scale, %f : f32
    te.yield %v : f32
  }
  %t = te.compute (%k, %n) : tensor<8x4xf32> {
    %v = te.load %floats[%n, %k] : tensor<4x8xf32>
    te.yield %v : f32
  }
  %y = te.compute (%m, %n) : tensor<2x4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %l = te.load %x[%m, %k] : tensor<2x8xf32>
      %r = te.load %t[%k, %n] : tensor<8x4xf32>
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<2x4xf32>
}

// CHECK-LABEL: @padding_is_the_zero_point
// CHECK:       te.compute ({{.*}}) : tensor<8xf32>
// CHECK:       te.reduce add ({{.*}} < 3) : i32
// CHECK:       %[[ZERO:.+]] = arith.constant -56 : i8
// CHECK:       te.load %{{.*}} else %[[ZERO]] : tensor<8xi8>
// CHECK:       arith.constant 200 : i32
func.func @padding_is_the_zero_point(%a: tensor<8xi8>, %w: tensor<3xi8>) -> tensor<8xf32> {
  %zero = arith.constant 200.0 : f32
  %pad = arith.constant 0.0 : f32
  %x = te.compute (%i) : tensor<8xf32> {
    %q = te.load %a[%i] : tensor<8xi8>
    %f = arith.uitofp %q : i8 to f32
    %d = arith.subf %f, %zero : f32
    te.yield %d : f32
  }
  %y = te.compute (%i) : tensor<8xf32> {
    %dot = te.reduce add (%k < 3) : f32 {
      %l = te.load %x[%i + %k - 1] else %pad : tensor<8xf32>
      %q = te.load %w[%k] : tensor<3xi8>
      %r = arith.sitofp %q : i8 to f32
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @unknown_zero_points_take_float64
// CHECK-COUNT-2: te.compute {{.*}} : tensor<{{[24]}}xi32>
// CHECK:       %[[DOT:.+]] = te.reduce add ({{.*}} < 8) : i32
// CHECK:       arith.sitofp %[[DOT]] : i32 to f64
// CHECK:       arith.truncf {{.*}} : f64 to f32
func.func @unknown_zero_points_take_float64(%a: tensor<2x8xi8>, %w: tensor<4x8xi8>, %zero: f32)
    -> tensor<2x4xf32> {
  %y = te.compute (%m, %n) : tensor<2x4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %qa = te.load %a[%m, %k] : tensor<2x8xi8>
      %fa = arith.sitofp %qa : i8 to f32
      %l = arith.subf %fa, %zero : f32
      %qw = te.load %w[%n, %k] : tensor<4x8xi8>
      %fw = arith.sitofp %qw : i8 to f32
      %r = arith.subf %fw, %zero : f32
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<2x4xf32>
}

// The form of linalg.quantized_matmul.
// CHECK-LABEL: @sum_of_int32
// CHECK:       te.compute {{.*}} : tensor<2x4xi32>
// CHECK:         te.reduce add
// CHECK-NOT:       arith.subi
// CHECK:           te.yield
// CHECK-NOT:     f64
// CHECK:         arith.subi
func.func @sum_of_int32(%a: tensor<2x8xi8>, %w: tensor<4x8xi8>, %zero: i32) -> tensor<2x4xi32> {
  %y = te.compute (%m, %n) : tensor<2x4xi32> {
    %dot = te.reduce add (%k < 8) : i32 {
      %qa = te.load %a[%m, %k] : tensor<2x8xi8>
      %wide = arith.extsi %qa : i8 to i32
      %l = arith.subi %wide, %zero : i32
      %qw = te.load %w[%n, %k] : tensor<4x8xi8>
      %r = arith.extsi %qw : i8 to i32
      %p = arith.muli %l, %r : i32
      te.yield %p : i32
    }
    te.yield %dot : i32
  }
  return %y : tensor<2x4xi32>
}

// 2^17 products of -128 and -128 would overflow.
// CHECK-LABEL: @long_sum_stays_in_floats
// CHECK:       te.reduce add ({{.*}} < 131072) : f32
func.func @long_sum_stays_in_floats(%a: tensor<131072xi8>, %w: tensor<4x131072xi8>) -> tensor<4xf32> {
  %y = te.compute (%n) : tensor<4xf32> {
    %dot = te.reduce add (%k < 131072) : f32 {
      %qa = te.load %a[%k] : tensor<131072xi8>
      %l = arith.sitofp %qa : i8 to f32
      %qw = te.load %w[%n, %k] : tensor<4x131072xi8>
      %r = arith.sitofp %qw : i8 to f32
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<4xf32>
}

// A scale stays in the sum, be it for a row or for a group.
// CHECK-LABEL: @weight_only
// CHECK-NOT:   tensor<4x8xf32>
// CHECK:       te.reduce add
// CHECK:         arith.sitofp
// CHECK-NEXT:    te.load {{.*}}, 0] : tensor<4x2xf32>
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    te.yield
// CHECK:       te.reduce add
// CHECK:         arith.sitofp
// CHECK-NEXT:    te.load {{.*}} floordiv 4]
// CHECK:       arith.index_cast
// CHECK-NEXT:  te.load {{.*}} : tensor<4x8xi8>
func.func @weight_only(%x: tensor<8xf32>, %id: tensor<i64>, %w: tensor<4x8xi8> {ingle.name = "w"},
                       %s: tensor<4x2xf32> {ingle.name = "s"})
    -> (tensor<4xf32>, tensor<4xf32>, tensor<8xf32>) attributes {ingle.num_inputs = 2 : i64} {
  %by_row = te.compute (%n, %k) : tensor<4x8xf32> {
    %q = te.load %w[%n, %k] : tensor<4x8xi8>
    %f = arith.sitofp %q : i8 to f32
    %scale = te.load %s[%n, 0] : tensor<4x2xf32>
    %v = arith.mulf %f, %scale : f32
    te.yield %v : f32
  }
  %by_group = te.compute (%n, %k) : tensor<4x8xf32> {
    %q = te.load %w[%n, %k] : tensor<4x8xi8>
    %f = arith.sitofp %q : i8 to f32
    %scale = te.load %s[%n, %k floordiv 4] : tensor<4x2xf32>
    %v = arith.mulf %f, %scale : f32
    te.yield %v : f32
  }
  %y = te.compute (%n) : tensor<4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %l = te.load %x[%k] : tensor<8xf32>
      %r = te.load %by_row[%n, %k] : tensor<4x8xf32>
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  %z = te.compute (%n) : tensor<4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %l = te.load %x[%k] : tensor<8xf32>
      %r = te.load %by_group[%n, %k] : tensor<4x8xf32>
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  %row = te.compute (%k) : tensor<8xf32> {
    %n = te.load %id[] : tensor<i64>
    %at = arith.index_cast %n : i64 to index
    %v = te.load %by_row[%at, %k] : tensor<4x8xf32>
    te.yield %v : f32
  }
  return %y, %z, %row : tensor<4xf32>, tensor<4xf32>, tensor<8xf32>
}

// CHECK-LABEL: @widened_weight
// CHECK-NOT:   tensor<4x8xf32>
// CHECK:       te.reduce add
// CHECK:         te.load {{.*}} : tensor<4x8xf16>
// CHECK-NEXT:    arith.extf
func.func @widened_weight(%x: tensor<8xf32>, %w: tensor<4x8xf16> {ingle.name = "w"}) -> tensor<4xf32>
    attributes {ingle.num_inputs = 1 : i64} {
  %wide = te.compute (%n, %k) : tensor<4x8xf32> {
    %half = te.load %w[%n, %k] : tensor<4x8xf16>
    %v = arith.extf %half : f16 to f32
    te.yield %v : f32
  }
  %y = te.compute (%n) : tensor<4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %l = te.load %x[%k] : tensor<8xf32>
      %r = te.load %wide[%n, %k] : tensor<4x8xf32>
      %p = arith.mulf %l, %r : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<4xf32>
}
