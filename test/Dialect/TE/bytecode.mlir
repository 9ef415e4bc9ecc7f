// Bytecode stores an op's properties by position, so an op that gains one can no
// longer read what was stored. This file has te.invoke with the properties that
// release 63e84ea gave it.

// RUN: ingle-opt %S/Inputs/invoke.mlirbc | FileCheck %s

// CHECK: te.invoke "f" [9, 9] ins(%{{.+}} : memref<4xf32>) outs(%{{.+}} : memref<4xf32>)
