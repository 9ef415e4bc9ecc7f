// MLIR asks only a loaded dialect to verify its attributes. No op here loads one of Ingle's, and
// in bytecode an attribute's name does not either. Stock mlir-opt reads and keeps any of them.

// RUN: split-file %s %t
// RUN: mlir-opt %t/ingle.mlir --emit-bytecode -o %t/ingle.mlirbc
// RUN: mlir-opt %t/te.mlir --emit-bytecode -o %t/te.mlirbc

// RUN: not ingle-opt %t/ingle.mlir 2>&1 | FileCheck %s
// RUN: not ingle-opt %t/ingle.mlirbc 2>&1 | FileCheck %s
// RUN: not ingle-opt %t/ingle.mlirbc --cse 2>&1 | FileCheck %s
// RUN: not ingle-compile %t/ingle.mlirbc -o %t/out 2>&1 | FileCheck %s
// RUN: not mlir-opt %t/ingle.mlirbc --load-dialect-plugin=%plugin 2>&1 | FileCheck %s
// RUN: not ingle-c-frontend %t/ingle.mlir 2>&1 | FileCheck %s
// CHECK: unknown attribute ingle.weights_data on the module

// RUN: not ingle-opt %t/te.mlirbc 2>&1 | FileCheck %s --check-prefix=TE
// RUN: not mlir-opt %t/te.mlirbc --load-dialect-plugin=%plugin 2>&1 | FileCheck %s --check-prefix=TE
// TE: unknown attribute te.shedule on @f

//--- ingle.mlir
module attributes {ingle.weights_data = {}} {}

//--- te.mlir
func.func private @f() attributes {te.shedule}
