// RUN: ingle-opt %s --ingle-expand-math | FileCheck %s

// test/python/program/test_target.py checks the values.

// CHECK-LABEL: @with_fma
// CHECK-NOT:   math.{{exp|log|tanh|erf}}
// CHECK:       math.fma {{.*}} : vector<16xf32>
// CHECK:       llvm.ldexp
// CHECK-NOT:   math.{{exp|log|tanh|erf}}
// CHECK:       return
func.func @with_fma(%x: vector<16xf32>) -> vector<16xf32>
    attributes {ingle.target = "x86-64-v4"} {
  %a = math.exp %x : vector<16xf32>
  %b = math.log %a : vector<16xf32>
  %c = math.tanh %b : vector<16xf32>
  %d = math.erf %c : vector<16xf32>
  return %d : vector<16xf32>
}

// CHECK-LABEL: @without_fma
// CHECK-NOT:   {{math|llvm}}.
// CHECK:       return
func.func @without_fma(%x: f32) -> f32 attributes {ingle.target = "x86-64-v2"} {
  %y = math.exp %x : f32
  return %y : f32
}

// CHECK-LABEL: @left_for_libm
// CHECK-NEXT:  math.sin
// CHECK-NEXT:  math.exp
func.func @left_for_libm(%x: f32, %wide: f64) -> (f32, f64)
    attributes {ingle.target = "x86-64-v4"} {
  %a = math.sin %x : f32
  %b = math.exp %wide : f64
  return %a, %b : f32, f64
}

// CHECK-LABEL: @minimum
// CHECK-SAME:  (%[[A:.+]]: f64, %[[B:.+]]: f64)
// CHECK:       %[[LESS:.+]] = arith.cmpf olt, %[[A]], %[[B]]
// CHECK:       %[[LOWER:.+]] = arith.select %[[LESS]], %[[A]], %[[B]]
// CHECK:       %[[NAN:.+]] = arith.cmpf uno, %[[A]], %[[A]]
// CHECK:       arith.select %[[NAN]], %[[A]], %[[LOWER]]
func.func @minimum(%a: f64, %b: f64) -> f64 attributes {ingle.target = "x86-64"} {
  %y = arith.minimumf %a, %b : f64
  return %y : f64
}

// CHECK-LABEL: @still_on_tensors
// CHECK:       math.exp
func.func @still_on_tensors(%x: tensor<f32>) -> f32 attributes {ingle.target = "x86-64"} {
  %v = tensor.extract %x[] : tensor<f32>
  %y = math.exp %v : f32
  return %y : f32
}
