// RUN: mlir-opt %s --load-dialect-plugin=%plugin --load-pass-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(ingle-to-tasks)' | FileCheck %s
// RUN: mlir-opt %s --load-dialect-plugin=%plugin --pass-pipeline='builtin.module(ingle-to-llvm)' \
// RUN:   | ingle-compile - -o %t
// RUN: ingle-c-frontend %s | FileCheck %s --check-prefixes=HANDLES,CHECK

// HANDLES:      ingle
// HANDLES-NEXT: lazy
// HANDLES-NEXT: te
// HANDLES-NEXT: torch

// CHECK: func.func private @task({{.*}} te.schedule = #te.schedule<
func.func @forward(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = te.compute (%i) : tensor<64xf32> {
    %v = te.load %x[%i] : tensor<64xf32>
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  return %y : tensor<64xf32>
}
