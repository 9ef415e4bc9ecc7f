// RUN: ingle-opt %s --ingle-insert-transfers --verify-diagnostics

func.func @gaps(%x: memref<4xf32, strided<[2]>>, %i: index) attributes {ingle.target = "cuda:sm_80"} {
  // expected-error @below {{cannot copy 'memref<4xf32, strided<[2]>>' to the host for memref.load: it must be row-major with no gaps}}
  %v = memref.load %x[%i] : memref<4xf32, strided<[2]>>
  return
}
