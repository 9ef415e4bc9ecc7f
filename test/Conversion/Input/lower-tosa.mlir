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
  // expected-error @below {{cannot compile tosa.custom of 'tensor<2xf32>': MLIR has no lowering for this form}}
  // expected-note @below {{zero points are constants}}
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

// -----

// Only the start that the lowering makes becomes infinite.
// CHECK-LABEL: @maximum_starts_at_infinity
// CHECK-DAG:   arith.constant -3.40282347E+38 : f32
// CHECK-DAG:   arith.constant 0xFF800000 : f32
func.func @maximum_starts_at_infinity(%x: tensor<2xf32>) -> (tensor<1xf32>, f32) {
  %lowest = arith.constant -3.40282347E+38 : f32
  %y = tosa.reduce_max %x {axis = 0 : i32} : (tensor<2xf32>) -> tensor<1xf32>
  return %y, %lowest : tensor<1xf32>, f32
}

// -----

func.func @undefined(%bools: tensor<2xi1>, %any: tensor<*xf32>, %x: tensor<?x?xf32>, %v: tensor<1xf32>) {
  // expected-error @below {{cannot compile tosa.maximum with 'tensor<2xi1>': TOSA does not define it for bools}}
  // expected-note @below {{convert them to integers with tosa.cast}}
  %most = tosa.maximum %bools, %bools : (tensor<2xi1>, tensor<2xi1>) -> tensor<2xi1>
  // expected-error @below {{cannot compile tosa.abs with 'tensor<*xf32>': its rank cannot be inferred}}
  // expected-note @below {{give the function's arguments a rank}}
  %size = tosa.abs %any : (tensor<*xf32>) -> tensor<*xf32>
  %shift = tosa.const_shape {values = dense<[-1, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  // expected-error @below {{cannot compile tosa.pad by -1: TOSA does not define negative padding}}
  // expected-note @below {{crop with tosa.slice}}
  %moved = tosa.pad %v, %shift, %v : (tensor<1xf32>, !tosa.shape<2>, tensor<1xf32>) -> tensor<1xf32>
  %times = tosa.const_shape {values = dense<2> : tensor<2xindex>} : () -> !tosa.shape<2>
  // expected-error @below {{cannot compile tosa.tile to 'tensor<?x?xf32>': at most one size may be dynamic}}
  // expected-note @below {{tosa.concat}}
  %tiles = tosa.tile %x, %times : (tensor<?x?xf32>, !tosa.shape<2>) -> tensor<?x?xf32>
  return
}

// -----

!s = tensor<1xi8>
!u = tensor<1xui8>
func.func @signs_of_rescale(%s: !s, %u: !u, %times: tensor<1xi32>) {
  // expected-error @below {{cannot compile tosa.rescale: input_unsigned is false, but the type is 'ui8'}}
  // expected-note @below {{set the attribute}}
  %a = tosa.rescale %u, %times, %s, %u, %s {scale32 = true, per_channel = false,
      rounding_mode = SINGLE_ROUND, input_unsigned = false, output_unsigned = false}
      : (!u, tensor<1xi32>, !s, !u, !s) -> !s
  // expected-error @below {{with output_unsigned, the zero point is a 'tensor<1xi8>' that may vary}}
  // expected-note @below {{make it a constant}}
  %b = tosa.rescale %s, %times, %s, %s, %s {scale32 = true, per_channel = false,
      rounding_mode = SINGLE_ROUND, input_unsigned = false, output_unsigned = true}
      : (!s, tensor<1xi32>, !s, !s, !s) -> !s
  return
}
