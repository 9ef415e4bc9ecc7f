// The public pass gives what its three parts give, each reading the last one's text.
// DEFINE: %{opt} = ingle-opt --mlir-use-nameloc-as-prefix=false
// RUN: %{opt} %s --ingle-describe-functions --lazy-get-input --lazy-set-output -o %t.lazy
// RUN: %{opt} %t.lazy --convert-te-to-loops -o %t.loops
// RUN: FileCheck %s --implicit-check-not=tensor < %t.loops
// RUN: %{opt} %t.lazy --pass-pipeline='builtin.module(convert-te-to-loops)' | diff %t.loops -
// RUN: %{opt} %t.lazy --ingle-bufferize -o %t.buffers
// RUN: %{opt} %t.buffers --ingle-insert-transfers | %{opt} --ingle-emit-loops | diff %t.loops -

// The whole pipeline goes on from between them.
// RUN: %{opt} %t.buffers --ingle-to-nvvm | FileCheck %s --check-prefix=LIBRARY

// CHECK-LABEL: func.func @forward
// CHECK:       gpu.memcpy
// CHECK:       gpu.launch
// CHECK:       gpu.launch
// CHECK:       lazy.set
// LIBRARY:     llvm.mlir.global {{.*}} @ingle_library
func.func @forward(%x: tensor<8xf32>) -> tensor<8xf32>
    attributes {ingle.num_inputs = 1, ingle.target = "cuda:sm_80"} {
  %first = te.load %x[0] : tensor<8xf32>
  %reversed = te.compute (%i) : tensor<8xf32> {
    %v = te.load %x[7 - %i] : tensor<8xf32>
    te.yield %v : f32
  }
  %y = te.scatter (%i < 2) into %reversed : tensor<8xf32> {
    %negated = arith.negf %first : f32
    te.put %negated at [%i] : f32
  }
  return %y : tensor<8xf32>
}
