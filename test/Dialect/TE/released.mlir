// Sorts, scans and scatters as an earlier release wrote them: below in the generic form, and as
// bytecode in Inputs. Neither may ever be written again.

// RUN: ingle-opt %s | FileCheck %s
// RUN: ingle-opt %S/Inputs/released.mlirbc | FileCheck %s

// CHECK: te.sort %arg2 : tensor<8xi64> -> tensor<3xi64>, tensor<3xi64>
// CHECK: te.sort %arg0 [%arg1] : tensor<?xi32> -> tensor<?xi32>, tensor<?xi64>
// CHECK: te.scan (%i0) along 0 from(%arg3) : tensor<8xi64> {
// CHECK: te.scatter (%i0 < 3) into %arg2 : tensor<8xi64> {
#map = affine_map<(d0) -> (d0 + 5)>
"builtin.module"() ({
  "func.func"() <{function_type = (tensor<?xi32>, index, tensor<8xi64>, i64) -> (), sym_name = "released"}> ({
  ^bb0(%arg0: tensor<?xi32>, %arg1: index, %arg2: tensor<8xi64>, %arg3: i64):
    %0:2 = "te.sort"(%arg2) : (tensor<8xi64>) -> (tensor<3xi64>, tensor<3xi64>)
    %1:2 = "te.sort"(%arg0, %arg1) : (tensor<?xi32>, index) -> (tensor<?xi32>, tensor<?xi64>)
    %2 = "te.scan"(%arg3) <{axis = 0 : i64, operandSegmentSizes = array<i32: 0, 1>}> ({
    ^bb0(%arg7: index):
      "te.yield"(%arg3) : (i64) -> ()
    }, {
    ^bb0(%arg5: i64, %arg6: i64):
      "te.yield"(%arg6) : (i64) -> ()
    }) : (i64) -> tensor<8xi64>
    %3 = "te.scatter"(%arg2) <{staticExtents = array<i64: 3>}> ({
    ^bb0(%arg4: index):
      "te.put"(%arg3, %arg4) <{map = #map}> : (i64, index) -> ()
    }, {
    }) : (tensor<8xi64>) -> tensor<8xi64>
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
