// RUN: ingle-opt %s --ingle-to-llvm --mlir-print-ir-after=ingle-bufferize -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=memref.copy

!cache = tensor<512x64xf32>

func.func @initialize() -> (!cache {ingle.name = "cache", ingle.state}) attributes {ingle.initializer} {
  %zeros = arith.constant dense<0.0> : !cache
  return %zeros : !cache
}

// Both slices are checked before the cache is written.
// CHECK-LABEL: func.func @append
// CHECK-SAME:  %[[CACHE:[a-z0-9]+]]: memref<512x64xf32>
// CHECK:       te.check {{.+}} "tensor.insert_slice
// CHECK:       te.check {{.+}} "tensor.extract_slice
// CHECK:       lazy.mark_written
// CHECK:       te.kernel {{.+}} outs(%[[CACHE]] :
func.func @append(%rows: tensor<?x64xf32>, %at: tensor<i64>, %cache: !cache {ingle.name = "cache", ingle.state})
    -> (tensor<?x64xf32>, !cache {ingle.name = "cache", ingle.state}) {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %rows, %c0 : tensor<?x64xf32>
  %number = tensor.extract %at[] : tensor<i64>
  %i = arith.index_cast %number : i64 to index
  %new = tensor.insert_slice %rows into %cache[%i, 0] [%count, 64] [1, 1] : tensor<?x64xf32> into !cache
  %end = arith.addi %i, %count : index
  %filled = tensor.extract_slice %new[0, 0] [%end, 64] [1, 1] : !cache to tensor<?x64xf32>
  return %filled, %new : tensor<?x64xf32>, !cache
}
