// RUN: not ingle-opt %s --te-choose-layouts 2>&1 | FileCheck %s -DNAME=method
// RUN: not ingle-opt %s --te-outline-tasks 2>&1 | FileCheck %s -DNAME=method
// RUN: not ingle-opt %s --te-schedule 2>&1 | FileCheck %s -DNAME=task
// CHECK: error: @[[NAME]] has no ingle.target string
// CHECK: note: --ingle-set-target gives each function one

func.func @method(%v: f32) -> tensor<2xf32> {
  %y = te.compute (%i) : tensor<2xf32> { te.yield %v : f32 }
  return %y : tensor<2xf32>
}

func.func private @task(%v: f32) -> tensor<2xf32> attributes {ingle.task} {
  %y = te.compute (%i) : tensor<2xf32> { te.yield %v : f32 }
  return %y : tensor<2xf32>
}
