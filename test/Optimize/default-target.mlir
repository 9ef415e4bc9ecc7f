// RUN: ingle-opt %s --te-choose-layouts --te-outline-tasks --te-schedule | FileCheck %s

// With no target, the host is assumed, and the choice is left open.
// CHECK-NOT:     ingle.target
// CHECK-COUNT-2: attributes {ingle.task, {{.*}}te.schedule = 
// CHECK-NOT:     ingle.target

func.func @method(%v: f32) -> tensor<2xf32> {
  %y = te.compute (%i) : tensor<2xf32> { te.yield %v : f32 }
  return %y : tensor<2xf32>
}

func.func private @task(%v: f32) -> tensor<2xf32> attributes {ingle.task} {
  %y = te.compute (%i) : tensor<2xf32> { te.yield %v : f32 }
  return %y : tensor<2xf32>
}
