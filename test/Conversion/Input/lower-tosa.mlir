// RUN: ingle-opt %s --ingle-lower-tosa --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tosa.

// CHECK: ml_program.global {{.*}}mutable @total
tosa.variable @total = dense<0.0> : tensor<2xf32>

// CHECK-LABEL: @accumulate
// CHECK:       ml_program.global_load @total
// CHECK:       linalg.generic
// CHECK:       ml_program.global_store @total
func.func @accumulate(%x: tensor<2xf32>) {
  %old = tosa.variable_read @total : tensor<2xf32>
  %new = tosa.add %old, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  tosa.variable_write @total, %new : tensor<2xf32>
  return
}

// CHECK-LABEL: @infers_shapes
// CHECK-NOT:   tensor<*
// CHECK:       math.exp
// CHECK-NOT:   tensor<*
// CHECK:       return
func.func @infers_shapes(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = tosa.exp %x : (tensor<2xf32>) -> tensor<*xf32>
  %z = tosa.abs %y : (tensor<*xf32>) -> tensor<2xf32>
  return %z : tensor<2xf32>
}

// CHECK-LABEL: @not_canonicalized
// CHECK:       arith.addi
func.func @not_canonicalized(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %same = arith.addi %n, %zero : i32
  return %same : i32
}

// -----

func.func @custom(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{failed to legalize operation 'tosa.custom'}}
  %y = tosa.custom %x {operator_name = "f", domain_name = "mine", implementation_attrs = ""}
      : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @unsigned(%x: tensor<2xui8>, %v: tensor<2xf32>) {
  // expected-error @below {{cannot compile tosa.cast with 'tensor<2xui8>': TOSA does not define it for unsigned integers}}
  // expected-note @below {{convert to and from them with tosa.rescale}}
  %wide = tosa.cast %x : (tensor<2xui8>) -> tensor<2xi32>
  // expected-error @below {{cannot compile tosa.cast with 'tensor<2xui8>'}}
  // expected-note @below {{tosa.rescale}}
  %bytes = tosa.cast %v : (tensor<2xf32>) -> tensor<2xui8>
  // expected-error @below {{cannot compile tosa.clamp with 'tensor<2xui8>'}}
  // expected-note @below {{tosa.rescale}}
  %y = tosa.clamp %x {min_val = 3 : ui8, max_val = 200 : ui8} : (tensor<2xui8>) -> tensor<2xui8>
  return
}

// -----

// CHECK-LABEL: @slices_unsigned
// CHECK:       tensor.extract_slice {{.+}} to tensor<2xi8>
func.func @slices_unsigned(%x: tensor<3xui8>) -> tensor<2xui8> {
  %start = tosa.const_shape {values = dense<1> : tensor<1xindex>} : () -> !tosa.shape<1>
  %size = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !tosa.shape<1>
  %y = tosa.slice %x, %start, %size : (tensor<3xui8>, !tosa.shape<1>, !tosa.shape<1>) -> tensor<2xui8>
  return %y : tensor<2xui8>
}
