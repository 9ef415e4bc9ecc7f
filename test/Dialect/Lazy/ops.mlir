// RUN: ingle-opt %s | ingle-opt | FileCheck %s
// RUN: ingle-opt %s --canonicalize --cse --loop-invariant-code-motion | FileCheck %s

// CHECK-LABEL: @tensors(
// CHECK-SAME:    %[[SOURCE:.+]]: !lazy.source, %[[SINK:.+]]: !lazy.sink)
// CHECK-NEXT:  %[[W:.+]] = lazy.get %[[SOURCE]][2] "fc.\22weight\22" : tensor<4xf32>
// CHECK-NEXT:  lazy.set %[[SINK]][1], %[[W]] : tensor<4xf32>
// CHECK-NEXT:  lazy.release %[[SOURCE]][2], %[[W]] : tensor<4xf32>
func.func @tensors(%source: !lazy.source, %sink: !lazy.sink) {
  %w = lazy.get %source[2] "fc.\"weight\"" : tensor<4xf32>
  lazy.set %sink[1], %w : tensor<4xf32>
  lazy.release %source[2], %w : tensor<4xf32>
  return
}

// CHECK-LABEL: @unused_and_repeated_requests_stay
// CHECK-NEXT:  lazy.get %{{.+}}[0] "w" : memref<4xf32>
// CHECK-NEXT:  lazy.get %{{.+}}[0] "w" : memref<4xf32>
// CHECK-NEXT:  lazy.reserve %{{.+}}[0] : memref<4xf32>
// CHECK-NEXT:  %[[Y:.+]] = lazy.reserve %{{.+}}[0] : memref<4xf32>
// CHECK-NEXT:  lazy.set %{{.+}}[0], %[[Y]]
// CHECK-NEXT:  lazy.set %{{.+}}[0], %[[Y]]
func.func @unused_and_repeated_requests_stay(%source: !lazy.source, %sink: !lazy.sink) {
  %a = lazy.get %source[0] "w" : memref<4xf32>
  %b = lazy.get %source[0] "w" : memref<4xf32>
  %x = lazy.reserve %sink[0] : memref<4xf32>
  %y = lazy.reserve %sink[0] : memref<4xf32>
  lazy.set %sink[0], %y : memref<4xf32>
  lazy.set %sink[0], %y : memref<4xf32>
  return
}

// CHECK-LABEL: @requests_stay_in_their_loop
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    lazy.get
// CHECK-NEXT:    lazy.release
func.func @requests_stay_in_their_loop(%n: index, %m: index, %source: !lazy.source) {
  scf.for %i = %n to %m step %n {
    %w = lazy.get %source[0] "w" : tensor<4xf32>
    lazy.release %source[0], %w : tensor<4xf32>
  }
  return
}
