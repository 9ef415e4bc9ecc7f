// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --lazy-verify-releases -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %s --lazy-set-output --lazy-get-input | diff %t -
// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --lazy-get-input --lazy-set-output | diff %t -
// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --canonicalize --cse | diff %t -

!t = tensor<4xf32>

// CHECK-LABEL: @layer(%{{[^:]+}}: tensor<4xf32>, %source: !lazy.source, %sink: !lazy.sink) attr
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  arith.addf
// CHECK-NEXT:  lazy.set %sink[1]
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  lazy.get %source[1]
// CHECK-NEXT:  arith.mulf
// CHECK-NEXT:  lazy.set %sink[0]
// CHECK-NEXT:  lazy.release %source[1]
// CHECK-NEXT:  return
func.func @layer(%x: !t, %a: !t, %b: !t) -> (!t, !t) attributes {ingle.num_inputs = 1} {
  %0 = arith.addf %x, %a : !t
  %1 = arith.mulf %0, %b : !t
  return %1, %0 : !t, !t
}

// One weight is held at a time, so that `prepare` can stream.
// CHECK-LABEL: @returned_weights(%source: !lazy.source, %sink: !lazy.sink)
// CHECK-NEXT:  lazy.get %source[1]
// CHECK-NEXT:  lazy.set %sink[1]
// CHECK-NEXT:  lazy.release %source[1]
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  lazy.set %sink[2]
// CHECK-NEXT:  lazy.set %sink[3]
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  lazy.get %source[2]
// CHECK-NEXT:  tensor.collapse_shape
// CHECK-NEXT:  lazy.set %sink[0]
// CHECK-NEXT:  lazy.release %source[2]
// CHECK-NEXT:  return
func.func @returned_weights(%a: !t, %b: !t, %c: tensor<2x2xf32>) -> (!t, !t, !t, !t) {
  %0 = tensor.collapse_shape %c [[0, 1]] : tensor<2x2xf32> into !t
  return %0, %b, %a, %a : !t, !t, !t, !t
}
