// RUN: ingle-opt %s --split-input-file --verify-diagnostics --lazy-get-input --lazy-set-output \
// RUN:   --convert-te-to-loops --lazy-verify-releases | FileCheck %s

// CHECK-LABEL: @swaps_after_checks_and_deliveries
// CHECK-SAME:  %[[A:[^:]+]]: memref<4xf32> {ingle.name = "a", ingle.state}, %[[B:[^:]+]]: memref<4xf32>
// CHECK:       %[[OUT:.+]] = lazy.reserve %{{.+}}[0]
// CHECK-NEXT:  memref.copy %[[B]], %[[OUT]]
// CHECK-NEXT:  lazy.set
// CHECK-NEXT:  te.check
// CHECK-NEXT:  %[[SAVED:.+]] = memref.alloc
// CHECK-NEXT:  memref.copy %[[A]], %[[SAVED]]
// CHECK-NEXT:  lazy.mark_written
// CHECK-NEXT:  memref.copy %[[B]], %[[A]]
// CHECK-NEXT:  memref.copy %[[SAVED]], %[[B]]
// CHECK-NEXT:  return
func.func @swaps_after_checks_and_deliveries(%ok: i1,
    %a: tensor<4xf32> {ingle.name = "a", ingle.state},
    %b: tensor<4xf32> {ingle.name = "b", ingle.state})
    -> (tensor<4xf32> {ingle.name = "a", ingle.state}, tensor<4xf32>,
        tensor<4xf32> {ingle.name = "b", ingle.state}) attributes {ingle.num_inputs = 3} {
  te.check %ok, "bad"
  return %b, %b, %a : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// -----

func.func private @make() -> tensor<4xf32> attributes {ingle.task} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%i) : tensor<4xf32> {
    te.yield %zero : f32
  }
  return %y : tensor<4xf32>
}

// Only what comes after the last check is computed in the state's own memory.
// CHECK-LABEL: @writes_without_reading
// CHECK-SAME:  !lazy.sink, %[[A:[^:]+]]: memref<4xf32> {ingle.name = "a", ingle.state}, %[[B:[^:]+]]: memref
// CHECK-NEXT:  %[[NEW:.+]] = memref.alloc
// CHECK-NEXT:  call @make(%[[NEW]])
// CHECK-NEXT:  te.check
// CHECK-NEXT:  lazy.mark_written
// CHECK-NEXT:  call @make(%[[B]])
// CHECK-NEXT:  memref.copy %[[NEW]], %[[A]]
// CHECK-NEXT:  return
func.func @writes_without_reading(%ok: i1)
    -> (tensor<4xf32> {ingle.name = "a", ingle.state},
        tensor<4xf32> {ingle.name = "b", ingle.state}) attributes {ingle.num_inputs = 1} {
  %a = call @make() : () -> tensor<4xf32>
  te.check %ok, "bad"
  %b = call @make() : () -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @keeps_an_old_value_for_another_state
// CHECK-NEXT:  %[[NEW:.+]] = memref.alloc
// CHECK-NEXT:  call @make(%[[NEW]])
func.func @keeps_an_old_value_for_another_state(%old: tensor<4xf32> {ingle.name = "a", ingle.state})
    -> (tensor<4xf32> {ingle.name = "a", ingle.state},
        tensor<4xf32> {ingle.name = "b", ingle.state}) attributes {ingle.num_inputs = 1} {
  %a = call @make() : () -> tensor<4xf32>
  return %a, %old : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @starts_with_no_workspace
// CHECK-NOT:   memref.alloc
// CHECK:       %[[W:.+]] = lazy.get
// CHECK-NEXT:  memref.copy %[[W]]
// CHECK-NEXT:  lazy.release %{{.+}}[0], %[[W]]
func.func @starts_with_no_workspace(%w: tensor<4xf32> {ingle.name = "w"})
    -> (tensor<4xf32> {ingle.name = "a", ingle.state},
        tensor<4xf32> {ingle.name = "b", ingle.state}) attributes {ingle.initializer} {
  %a = call @make() : () -> tensor<4xf32>
  return %a, %w : tensor<4xf32>, tensor<4xf32>
}

// -----

// expected-error @+1 {{state 'a' is both 'tensor<3xf32>' and 'tensor<4xf32>'}}
func.func @grows(%x: tensor<4xf32>, %a: tensor<3xf32> {ingle.name = "a", ingle.state})
    -> (tensor<4xf32> {ingle.name = "a", ingle.state}) attributes {ingle.num_inputs = 2} {
  return %x : tensor<4xf32>
}
