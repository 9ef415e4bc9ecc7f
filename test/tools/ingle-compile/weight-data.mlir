// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: ingle-compile %s -o model
// RUN: ingle-run model --output=bits.npy --output=blob.npy --output=empty.npy
// RUN: tail -c 3 bits.npy | od -An -tu1 | FileCheck %s --check-prefix=BITS
// RUN: tail -c 8 blob.npy | FileCheck %s --check-prefix=BLOB
// RUN: head -c 100 empty.npy | grep -a '(2, 0'
// RUN: not grep PAYLOAD model/model.so
// BITS: 1 0 1
// BLOB: PAYLOAD!

// RUN: sed 's/: tensor<2xi32>/: tensor<2xf32>/' %s | not ingle-compile - -o model 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISMATCH
// RUN: sed 's/4421"/"/' %s | not ingle-compile - -o model 2>&1 | FileCheck %s --check-prefix=MISMATCH
// MISMATCH: error: the data of weight 'blob' in ingle.weight_data is not int32 of shape [2]

// RUN: sed 's/dense_resource<blob>/dense_resource<absent>/' %s | ingle-compile - -o alone 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT
// ABSENT: there is no data for weight 'blob'

module attributes {ingle.weight_data = {
    bits = dense<[true, false, true]> : tensor<3xi1>,
    blob = dense_resource<blob> : tensor<2xi32>,
    empty = dense<> : tensor<2x0xf32>}} {
  func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
    %bits = lazy.get %source[0] "bits" : memref<3xi1>
    %blob = lazy.get %source[1] "blob" : memref<2xi32>
    %empty = lazy.get %source[2] "empty" : memref<2x0xf32>
    %copy = memref.alloc() : memref<2x0xf32>
    memref.copy %empty, %copy : memref<2x0xf32> to memref<2x0xf32>
    lazy.set %sink[0], %bits : memref<3xi1>
    lazy.set %sink[1], %blob : memref<2xi32>
    lazy.set %sink[2], %copy : memref<2x0xf32>
    lazy.release %source[0], %bits : memref<3xi1>
    lazy.release %source[1], %blob : memref<2xi32>
    lazy.release %source[2], %empty : memref<2x0xf32>
    return
  }

  func.func @prepare(%source: !lazy.source, %sink: !lazy.sink) attributes {ingle.prepare} {
    %bits = lazy.get %source[0] "bits" : memref<3xi1>
    %blob = lazy.get %source[1] "blob" : memref<2xi32>
    %empty = lazy.get %source[2] "empty" : memref<2x0xf32>
    lazy.set %sink[0], %bits {ingle.name = "bits"} : memref<3xi1>
    lazy.set %sink[1], %blob {ingle.name = "blob"} : memref<2xi32>
    lazy.set %sink[2], %empty {ingle.name = "empty"} : memref<2x0xf32>
    lazy.release %source[0], %bits : memref<3xi1>
    lazy.release %source[1], %blob : memref<2xi32>
    lazy.release %source[2], %empty : memref<2x0xf32>
    return
  }
}

{-#
  dialect_resources: {builtin: {blob: "0x040000005041594C4F414421"}}
#-}
