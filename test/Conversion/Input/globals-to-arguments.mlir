// RUN: ingle-opt %s --ingle-globals-to-arguments --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=ml_program --implicit-check-not=global_seed

// CHECK: ingle.checkpoint_names = {cache = ["cache"]}
// CHECK-SAME: ingle.weight_data = {bias = dense<[1, 2]> : tensor<2xi32>, count = dense<7> : tensor<i64>}
ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
ml_program.global private @bias(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @fc.weight(#ml_program.extern<tensor<2xi32>>) : tensor<2xi32>
ml_program.global private mutable @cache : tensor<2xi32>
ml_program.global private mutable @count(7 : index) : index

// State comes before the weights that the function has, and is returned only if it is stored.
// CHECK-LABEL: @order
// CHECK-SAME:  (%{{[^:]*}}: i1, %[[CACHE:[^:]*]]: tensor<2xi32> {ingle.name = "cache", ingle.state},
// CHECK-SAME:  {ingle.name = "own"}, %[[W:[^:]*]]: tensor<2xi32> {ingle.name = "fc.weight"},
// CHECK-SAME:  %[[BIAS:[^:]*]]: tensor<2xi32> {ingle.name = "bias"})
// CHECK-SAME:  -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) attributes {ingle.num_inputs = 2
// CHECK:       return %[[W]], %[[CACHE]], %[[BIAS]]
func.func @order(%x: i1, %own: tensor<1xf32> {ingle.name = "own"})
    -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) attributes {ingle.num_inputs = 1} {
  %w = ml_program.global_load_const @fc.weight : tensor<2xi32>
  %cache = ml_program.global_load @cache : tensor<2xi32>
  %bias = ml_program.global_load @bias : tensor<2xi32>
  return %w, %cache, %bias : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
}

// CHECK-LABEL: @branch
// CHECK-SAME:  %[[NEW:[^:]*]]: index, %[[OLD:[^:]*]]: index {ingle.name = "count", ingle.state}
// CHECK:       %[[LAST:.+]] = scf.if
// CHECK-NEXT:    scf.yield %[[NEW]]
// CHECK-NEXT:  else
// CHECK-NEXT:    scf.yield %[[OLD]]
// CHECK:       return %[[LAST]], %[[LAST]]
func.func @branch(%sets: i1, %new: index) -> index {
  scf.if %sets {
    ml_program.global_store @count = %new : index
  }
  %count = ml_program.global_load @count : index
  return %count : index
}

// CHECK-LABEL: @initialize
// CHECK-SAME:  (%[[COUNT:[^:]*]]: index {ingle.name = "count"})
// CHECK:       %[[ZEROS:.+]] = arith.constant dense<0>
// CHECK:       return %[[ZEROS]], %[[COUNT]]

// -----

ml_program.global private mutable @added(dense<1.0> : tensor<f32>) : tensor<f32>

// CHECK-LABEL: @first
// CHECK-SAME:  {ingle.name = "own", ingle.state}, tensor<f32> {ingle.name = "added", ingle.state})
func.func @first(%own: tensor<f32>) -> (tensor<f32> {ingle.name = "own", ingle.state})
    attributes {ingle.initializer, ingle.num_inputs = 0} {
  return %own : tensor<f32>
}

// CHECK-LABEL: @set
// CHECK-NOT:   func.func
func.func @set(%x: tensor<f32>) {
  ml_program.global_store @added = %x : tensor<f32>
  return
}

// -----

module attributes {ingle.weight_data = {taken = dense<1> : tensor<i32>}} {
  // expected-error @below {{cannot compile the global @grows: it is 'tensor<?xf32>'; give it a fixed size}}
  ml_program.global private mutable @grows : tensor<?xf32>
  // expected-error @below {{it is 'memref<2xf32>', not a number or a ranked tensor}}
  ml_program.global private mutable @buffer : memref<2xf32>
  // expected-error @below {{its value must be a number, dense, a dense_resource or #ml_program.extern}}
  ml_program.global private @sparse(sparse<[[0]], [1]> : tensor<2xi32>) : tensor<2xi32>
  // expected-error @below {{it is 'tensor<2xi32>', but its value is 'tensor<3xi32>'}}
  ml_program.global private @misfit(dense<1> : tensor<3xi32>) : tensor<2xi32>
  // expected-error @below {{ingle.weight_data has another weight of that name}}
  ml_program.global private @taken(2 : i32) : i32

  func.func @globals() {
    %0 = ml_program.global_load @grows : tensor<?xf32>
    %1 = ml_program.global_load @buffer : memref<2xf32>
    %2 = ml_program.global_load @sparse : tensor<2xi32>
    %3 = ml_program.global_load @misfit : tensor<2xi32>
    %4 = ml_program.global_load @taken : i32
    return
  }
}

// -----

ml_program.global private mutable @n(0 : i32) : i32

// expected-error @below {{cannot compile ml_program.func: of ml_program, Ingle takes only global,}}
ml_program.func @other() {
  ml_program.return
}

// expected-error @below {{it must be in a func.func}}
%outside = ml_program.global_load @n : i32

func.func private @hidden(%n: i32) {
  // expected-error @below {{@hidden must be public and not be called; inline it}}
  ml_program.global_store @n = %n : i32
  return
}

func.func @blocks(%n: i32) {
  // expected-error @below {{@blocks needs one block that ends with a return}}
  ml_program.global_store @n = %n : i32
  cf.br ^end
^end:
  return
}

func.func @region(%n: i32) {
  scf.execute_region {
    // expected-error @below {{it is inside scf.execute_region; use scf.if, scf.for or scf.while}}
    ml_program.global_store @n = %n : i32
    scf.yield
  }
  return
}
