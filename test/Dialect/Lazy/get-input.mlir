// RUN: ingle-opt %s --lazy-get-input -o %t
// RUN: FileCheck %s --implicit-check-not=lazy.get --implicit-check-not=lazy.release < %t
// RUN: ingle-opt %s --lazy-get-input --lazy-get-input --lazy-verify-releases | diff %t -

!t = tensor<4xf32>

// CHECK-LABEL: @straight_line(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<4xf32> {ingle.name = "x"}, %source: !lazy.source) ->
// CHECK-NEXT:  math.exp %[[X]]
// CHECK-NEXT:  %fc.bias = lazy.get %source[2] "fc.bias" : tensor<4xf32>
// CHECK-NEXT:  arith.addf %{{.+}}, %fc.bias
// CHECK-NEXT:  math.exp
// CHECK-NEXT:  arith.mulf %{{.+}}, %fc.bias
// CHECK-NEXT:  lazy.release %source[2], %fc.bias
// CHECK-NEXT:  %fc.weight = lazy.get %source[0] "fc.weight"
// CHECK-NEXT:  arith.subf %{{.+}}, %fc.weight
// CHECK-NEXT:  lazy.release %source[0], %fc.weight
// CHECK-NEXT:  return
func.func @straight_line(%x: !t {ingle.name = "x"}, %w: !t {ingle.name = "fc.weight"},
                         %unused: !t {ingle.name = "unused"}, %b: !t {ingle.name = "fc.bias"})
    -> !t attributes {ingle.num_inputs = 1} {
  %0 = math.exp %x : !t
  %1 = arith.addf %0, %b : !t
  %2 = math.exp %1 : !t
  %3 = arith.mulf %2, %b : !t
  %4 = arith.subf %3, %w : !t
  return %4 : !t
}

// CHECK-LABEL: @all_are_weights_by_default(%source: !lazy.source)
// CHECK-NEXT:  lazy.get %source[0] ""
// CHECK-NEXT:  lazy.get %source[1] "a \22b\22\0A\C3\A9"
// CHECK-NEXT:  arith.addf
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  lazy.release %source[1]
func.func @all_are_weights_by_default(%a: !t, %b: !t {ingle.name = "a \"b\"\né"}) -> !t {
  %0 = arith.addf %b, %a : !t
  return %0 : !t
}

// CHECK-LABEL: @no_weights(%{{.+}}: tensor<4xf32>, %source: !lazy.source)
func.func @no_weights(%x: !t) -> !t attributes {ingle.num_inputs = 1} {
  return %x : !t
}

// CHECK-LABEL: @scalar(%source: !lazy.source)
// CHECK-NEXT:  %[[BOX:.+]] = lazy.get %source[0] "scale" : tensor<f32>
// CHECK-NEXT:  %[[SCALE:.+]] = tensor.extract %[[BOX]][]
// CHECK-NEXT:  lazy.release %source[0], %[[BOX]]
// CHECK-NEXT:  return %[[SCALE]]
func.func @scalar(%scale: f32 {ingle.name = "scale"}) -> f32 {
  return %scale : f32
}

// CHECK-LABEL: @returned_weight_is_kept
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  tensor.cast
// CHECK-NEXT:  return
func.func @returned_weight_is_kept(%w: !t) -> tensor<?xf32> {
  %0 = tensor.cast %w : !t to tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @private_is_skipped(%{{[^:]+}}: tensor<4xf32>) ->
func.func private @private_is_skipped(%w: !t) -> !t {
  return %w : !t
}

// CHECK-LABEL: llvm.func @llvm_is_skipped(%{{[^:]+}}: f32) ->
llvm.func @llvm_is_skipped(%w: f32) -> f32 {
  llvm.return %w : f32
}

// CHECK-LABEL: @views_and_casts
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  tensor.expand_shape
// CHECK-NEXT:  tensor.extract_slice
// CHECK-NEXT:  tensor.cast
// CHECK-NEXT:  arith.bitcast
// CHECK-NEXT:  arith.extsi
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  arith.muli
func.func @views_and_casts(%w: !t) -> tensor<?xi64> {
  %0 = tensor.expand_shape %w [[0, 1]] output_shape [2, 2] : !t into tensor<2x2xf32>
  %1 = tensor.extract_slice %0[1, 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>
  %2 = tensor.cast %1 : tensor<2xf32> to tensor<?xf32>
  %3 = arith.bitcast %2 : tensor<?xf32> to tensor<?xi32>
  %4 = arith.extsi %3 : tensor<?xi32> to tensor<?xi64>
  %5 = arith.muli %4, %4 : tensor<?xi64>
  return %5 : tensor<?xi64>
}

// CHECK-LABEL: @element_is_no_alias
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  tensor.extract
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  tensor.splat
func.func @element_is_no_alias(%w: tensor<f32>) -> !t {
  %0 = tensor.extract %w[] : tensor<f32>
  %1 = tensor.splat %0 : !t
  return %1 : !t
}

// CHECK-LABEL: @select
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  lazy.get %source[1]
// CHECK-NEXT:  arith.select
// CHECK-NEXT:  math.exp
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  lazy.release %source[1]
func.func @select(%c: i1, %a: !t, %b: !t) -> !t attributes {ingle.num_inputs = 1} {
  %0 = arith.select %c, %a, %b : !t
  %1 = math.exp %0 : !t
  return %1 : !t
}

func.func private @task(!t) -> !t attributes {ingle.task}

// CHECK-LABEL: @calls
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  call @private_is_skipped
// CHECK-NEXT:  lazy.get %source[1]
// CHECK-NEXT:  call @task
// CHECK-NEXT:  lazy.release %source[1]
// CHECK-NEXT:  arith.addf
// CHECK-NEXT:  lazy.release %source[0]
func.func @calls(%a: !t, %b: !t) -> !t {
  %0 = call @private_is_skipped(%a) : (!t) -> !t
  %1 = call @task(%b) : (!t) -> !t
  %2 = arith.addf %0, %1 : !t
  return %2 : !t
}

// CHECK-LABEL: func.func @recursive(%source: !lazy.source)
// CHECK-NEXT:  %[[W:.+]] = lazy.get %source[0]
// CHECK-NEXT:  call @[[COPY:.+]](%[[W]])
// CHECK-NEXT:  lazy.release %source[0]
// CHECK:       func.func private @[[COPY]](%[[ARG:[^:]+]]: tensor<4xf32>)
// CHECK-NEXT:  call @[[COPY]](%[[ARG]])
// CHECK:       func.func @takes_address(
// CHECK-NEXT:  constant @[[COPY]]
func.func @recursive(%w: !t) {
  call @recursive(%w) : (!t) -> ()
  return
}
func.func @takes_address() {
  %f = constant @recursive : (!t) -> ()
  return
}
