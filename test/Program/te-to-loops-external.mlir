// RUN: ingle-opt %s --convert-te-to-loops --split-input-file --verify-diagnostics | FileCheck %s

// The call may fail, so its result is not computed in the state's buffer.
// CHECK-LABEL: @state_waits_for_the_status
// CHECK:       %[[FLAG:.+]] = arith.extui %{{.+}} : i1 to i8
// CHECK:       %[[NEW:.+]] = memref.alloc
// CHECK:       te.invoke "f" [1, 0, 2] ins(%[[FLAG]] : i8) outs(%[[NEW]] : memref<512xi8>)
// CHECK:       te.check %{{.+}}, "mine.{ } failed: its function f returned {}"
// CHECK:       lazy.mark_written
// CHECK:       memref.copy %[[NEW]]
func.func @state_waits_for_the_status(%flag: i1) -> (tensor<512xi8> {ingle.name = "s", ingle.state}) {
  %y = te.external "f"(%flag) for "mine.{}" {nones = array<i64: 1>, uint8s = array<i64: 2>}
      : (i1) -> tensor<512xi8>
  return %y : tensor<512xi8>
}

// -----

// CHECK-LABEL: @on_a_gpu
// CHECK:       %[[IN:.+]] = memref.alloc() {ingle.host_slot = 0
// CHECK:       gpu.memcpy %[[IN]],
// CHECK:       %[[OUT:.+]] = memref.alloc() {ingle.host_slot = 1
// CHECK:       te.invoke "f" [9, 9] ins(%[[IN]] : memref<4xf32>) outs(%[[OUT]] :
// CHECK:       te.check
// CHECK:       gpu.memcpy %{{.+}}, %[[OUT]]
func.func @on_a_gpu(%x: tensor<4xf32>) -> tensor<4xf32> attributes {ingle.target = "cuda:sm_80"} {
  // expected-remark @below {{this runs on the CPU, since mine.f is a C function}}
  // expected-note @below {{each call copies its operands there}}
  %y = te.external "f"(%x) for "mine.f" : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @prepare() -> tensor<4xf32> attributes {ingle.prepare} {
  // expected-error @below {{cannot compile mine.f: a te.external must be in a public function other than prepare}}
  %y = te.external "f"() for "mine.f" : () -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func private @helper() -> tensor<4xf32> {
  // expected-error @below {{must be in a public function}}
  %y = te.external "f"() for "mine.f" : () -> tensor<4xf32>
  return %y : tensor<4xf32>
}
