// RUN: ingle-opt %s --ingle-expand-math | FileCheck %s

// test/python/backend/test_math_functions.py checks the values.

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

// CHECK-LABEL: @python_numbers
// CHECK-NEXT:  math.exp
func.func @python_numbers(%x: f64) -> f64 attributes {ingle.target = "x86-64-v4"} {
  %y = math.exp %x : f64
  return %y : f64
}

// CHECK-LABEL: @in_a_kernel
// CHECK-NOT:   math.exp
// CHECK:       return
func.func private @in_a_kernel(%x: f64) -> f64 attributes {ingle.target = "x86-64-v4"} {
  %y = math.exp %x : f64
  return %y : f64
}

// CHECK-LABEL: @works_in_float32
// CHECK:       arith.extf {{.*}} to vector<8xf32>
// CHECK-NOT:   math.atan
// CHECK:       arith.truncf {{.*}} to vector<8xbf16>
func.func @works_in_float32(%x: vector<8xbf16>) -> vector<8xbf16>
    attributes {ingle.target = "x86-64-v3"} {
  %y = math.atan %x : vector<8xbf16>
  return %y : vector<8xbf16>
}

// CHECK-LABEL: @one_angle
// CHECK:       vector.reduction <or>
// CHECK:       scf.if
// CHECK-NOT:   {{scf.if|math.sin|math.cos}}
// CHECK:       return
func.func @one_angle(%x: vector<8xf32>) -> (vector<8xf32>, vector<8xf32>)
    attributes {ingle.target = "x86-64-v3"} {
  %a = math.sin %x : vector<8xf32>
  %b = math.cos %x : vector<8xf32>
  return %a, %b : vector<8xf32>, vector<8xf32>
}

// CHECK-LABEL: @unused_sine
// CHECK-NOT:   {{math.sin|math.cos}}
// CHECK:       return
func.func @unused_sine(%x: f32) -> f32 attributes {ingle.target = "x86-64-v3"} {
  %a = math.sin %x : f32
  %unused = arith.negf %a : f32
  %b = math.cos %x : f32
  return %b : f32
}

// The addition becomes part of the last multiplication.
// CHECK-LABEL: @one_plus_exp
// CHECK-NOT:   math.exp
// CHECK:       %[[POWER:.+]] = arith.bitcast {{.*}} : i32 to f32
// CHECK:       %[[SUM:.+]] = math.fma {{.*}}%[[POWER]]
// CHECK-NEXT:  return %[[SUM]]
func.func @one_plus_exp(%x: f32) -> f32 attributes {ingle.target = "x86-64-v3"} {
  %one = arith.constant 1.0 : f32
  %e = math.exp %x : f32
  %y = arith.addf %e, %one : f32
  return %y : f32
}

// The second load moves up, and the two formulas take turns. The third needs
// their results, and the fourth comes after a store.
// CHECK-LABEL: @take_turns
// CHECK:       %[[A:.+]] = vector.load
// CHECK-NEXT:  %[[B:.+]] = vector.load
// CHECK-NEXT:  math.absf %[[A]]
// CHECK-NEXT:  math.absf %[[B]]
// CHECK:       %[[Y:.+]] = math.copysign %{{.+}}, %[[A]]
// CHECK-NEXT:  %[[Z:.+]] = math.copysign %{{.+}}, %[[B]]
// CHECK-NEXT:  %[[SUM:.+]] = arith.addf %[[Y]], %[[Z]]
// CHECK-NEXT:  math.absf %[[SUM]]
// CHECK:       vector.store
// CHECK-NEXT:  %[[C:.+]] = vector.load
// CHECK-NEXT:  math.absf %[[C]]
func.func @take_turns(%x: memref<64xf32>, %i: index, %j: index) -> vector<8xf32>
    attributes {ingle.target = "x86-64-v3"} {
  %a = vector.load %x[%i] : memref<64xf32>, vector<8xf32>
  %y = math.tanh %a : vector<8xf32>
  %b = vector.load %x[%j] : memref<64xf32>, vector<8xf32>
  %z = math.tanh %b : vector<8xf32>
  %sum = arith.addf %y, %z : vector<8xf32>
  %third = math.tanh %sum : vector<8xf32>
  vector.store %third, %x[%i] : memref<64xf32>, vector<8xf32>
  %c = vector.load %x[%j] : memref<64xf32>, vector<8xf32>
  %fourth = math.tanh %c : vector<8xf32>
  return %fourth : vector<8xf32>
}

// CHECK-LABEL: @quotients
// CHECK:       arith.divf {{.*}} : vector<8xf64>
// CHECK:       arith.divsi %{{.+}}, %{{.+}} : vector<8xi32>
// CHECK-NEXT:  return
func.func @quotients(%a: vector<8xi32>, %b: vector<8xi32>) -> vector<8xi32>
    attributes {ingle.target = "x86-64-v3"} {
  %seven = arith.constant dense<7> : vector<8xi32>
  %q = arith.divsi %a, %b : vector<8xi32>
  %y = arith.divsi %q, %seven : vector<8xi32>
  return %y : vector<8xi32>
}

// CHECK-LABEL: @oldest_x86
// CHECK-NOT:   {{arith.extf|arith.truncf|math.floor}}
// CHECK:       return
func.func @oldest_x86(%x: vector<4xf16>) -> vector<4xf16> attributes {ingle.target = "x86-64"} {
  %y = math.floor %x : vector<4xf16>
  return %y : vector<4xf16>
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
