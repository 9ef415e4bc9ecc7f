// RUN: ingle-opt %s --lazy-set-output -o %t
// RUN: FileCheck %s --implicit-check-not=lazy.set < %t
// RUN: ingle-opt %s --lazy-set-output --lazy-set-output | diff %t -

!t = tensor<4xf32>

// CHECK-LABEL: @as_soon_as_it_exists(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<4xf32>, %sink: !lazy.sink) {
// CHECK-NEXT:  lazy.set %sink[3], %[[X]]
// CHECK-NEXT:  %[[ONE:.+]] = arith.constant
// CHECK-NEXT:  lazy.set %sink[4], %[[ONE]]
// CHECK-NEXT:  %[[EXP:.+]] = math.exp
// CHECK-NEXT:  lazy.set %sink[1], %[[EXP]]
// CHECK-NEXT:  lazy.set %sink[2], %[[EXP]]
// CHECK-NEXT:  %[[TANH:.+]] = math.tanh
// CHECK-NEXT:  lazy.set %sink[0], %[[TANH]]
// CHECK-NEXT:  return{{$}}
func.func @as_soon_as_it_exists(%x: !t) -> (!t {ingle.name = "y"}, !t, !t, !t, !t) {
  %one = arith.constant dense<1.0> : !t
  %exp = math.exp %x : !t
  %tanh = math.tanh %exp : !t
  return %tanh, %exp, %exp, %x, %one : !t, !t, !t, !t, !t
}

// CHECK-LABEL: @no_results(%sink: !lazy.sink) {
func.func @no_results() {
  return
}

// CHECK-LABEL: @scalar
// CHECK-NEXT:  %[[BOX:.+]] = tensor.from_elements %{{.+}} : tensor<i32>
// CHECK-NEXT:  lazy.set %sink[0], %[[BOX]]
func.func @scalar(%x: i32) -> i32 {
  return %x : i32
}

// CHECK-LABEL: @memref_is_filled_first
// CHECK:       memref.store
// CHECK-NEXT:  lazy.set %sink[0]
func.func @memref_is_filled_first(%x: f32) -> memref<f32> {
  %0 = memref.alloc() : memref<f32>
  memref.store %x, %0[] : memref<f32>
  return %0 : memref<f32>
}

// CHECK-LABEL: @two_returns
// CHECK:       ^bb1:
// CHECK-NEXT:  lazy.set %sink[0], %arg1
// CHECK:       ^bb2:
// CHECK-NEXT:  %[[EXP:.+]] = math.exp
// CHECK-NEXT:  lazy.set %sink[0], %[[EXP]]
func.func @two_returns(%c: i1, %x: !t) -> !t {
  cf.cond_br %c, ^same, ^exp
^same:
  return %x : !t
^exp:
  %0 = math.exp %x : !t
  return %0 : !t
}

// CHECK-LABEL: func.func @callee(%{{.+}}, %sink: !lazy.sink) {
// CHECK-NEXT:  lazy.set %sink[0]
// CHECK:       func.func private @[[COPY:.+]](%{{[^:]+}}: tensor<4xf32>) -> tensor<4xf32>
// CHECK:       func.func private @caller(%{{[^:]+}}: tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:  call @[[COPY]](
func.func @callee(%x: !t) -> !t {
  return %x : !t
}
func.func private @caller(%x: !t) -> !t {
  %0 = call @callee(%x) : (!t) -> !t
  return %0 : !t
}
