// RUN: ingle-opt %s --convert-linalg-to-te | FileCheck %s

!m = tensor<?x?xf32>

// The checks come first, and then no load needs a guard.
// CHECK-LABEL: @arguments_agree
// CHECK:       te.check %{{.+}}, "linalg.matmul: sizes {} and {} must be equal"
// CHECK:       %[[ROWS:.+]] = te.bounded %{{.+}} from 0 to
// CHECK:       %[[DEPTH:.+]] = te.bounded %{{.+}} from 8 to 8
// CHECK:       te.sized %arg0 [%[[ROWS]], %[[DEPTH]]]
// CHECK:       te.sized %arg2 [%[[ROWS]]]
// CHECK-NOT:   te.check
// CHECK:       te.reduce add (%k0 < 8)
// CHECK-NOT:   else
func.func @arguments_agree(%a: !m, %b: tensor<8x6xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %y = linalg.matmul ins(%a, %b : !m, tensor<8x6xf32>) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  return %y : tensor<?x6xf32>
}

// This is how torch-mlir writes a view and a broadcast.
// CHECK-LABEL: @needless_care
// CHECK-NOT:   {{te.check|arith.select|arith.div|else}}
// CHECK:       te.load %{{.+}}[%i0 * 4 + %i1]
// CHECK-NOT:   {{te.check|arith.select|else}}
// CHECK:       te.load %{{.+}}[%i0, 3]
// CHECK-NOT:   else
func.func @needless_care(%x: tensor<?x4xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i64
  %four = arith.constant 4 : i64
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  %dim = tensor.dim %flat, %c0 : tensor<?xf32>
  %count = arith.index_cast %dim : index to i64
  %isNegative = arith.cmpi slt, %count, %zero : i64
  %quotient = arith.divsi %count, %four : i64
  %rows = arith.select %isNegative, %zero, %quotient : i64
  %shape = tensor.from_elements %rows, %four : tensor<2xi64>
  %view = tensor.reshape %flat(%shape) : (tensor<?xf32>, tensor<2xi64>) -> !m
  %n = arith.index_cast %rows : i64 to index
  %y = tensor.generate %n {
  ^bb0(%i: index):
    %isOne = arith.cmpi eq, %n, %c1 : index
    %at = arith.select %isOne, %c0, %i : index
    %v = tensor.extract %view[%at, %c3] : !m
    tensor.yield %v : f32
  } : tensor<?xf32>
  return %y : tensor<?xf32>
}

// Arithmetic that may wrap is left as it is.
// CHECK-LABEL: @hash
// CHECK:       arith.muli
// CHECK:       arith.cmpi slt
func.func @hash() -> tensor<8xi1> {
  %c0 = arith.constant 0 : index
  %odd = arith.constant 6364136223846793005 : index
  %y = tensor.generate {
  ^bb0(%i: index):
    %mixed = arith.muli %i, %odd : index
    %bit = arith.cmpi slt, %mixed, %c0 : index
    tensor.yield %bit : i1
  } : tensor<8xi1>
  return %y : tensor<8xi1>
}

// CHECK-LABEL: @cache
// CHECK:       te.check %[[FITS:.+]], "tensor.insert_slice: a slice of
// CHECK:       arith.select %[[FITS]]
// CHECK:       te.scatter (%i0 < 1, %i1 < 64) into %arg0
// CHECK-NOT:   te.compute
func.func @cache(%cache: tensor<512x64xf32>, %row: tensor<64xf32>, %at: index) -> tensor<512x64xf32> {
  %y = tensor.insert_slice %row into %cache[%at, 0] [1, 64] [1, 1] : tensor<64xf32> into tensor<512x64xf32>
  return %y : tensor<512x64xf32>
}

// What a branch requires holds only there.
// CHECK-LABEL: @in_a_branch
// CHECK-NOT:   te.check
// CHECK:       scf.if
// CHECK:         te.check
// CHECK:       scf.for
// CHECK:         te.check
// CHECK:       } {te.keeps_shapes}
func.func @in_a_branch(%a: !m, %b: !m, %flag: i1, %n: index) -> !m {
  %x = scf.if %flag -> !m {
    %sum = arith.addf %a, %b : !m
    scf.yield %sum : !m
  } else {
    scf.yield %a : !m
  }
  %y = scf.for %i = %n to %n step %n iter_args(%now = %x) -> !m {
    %sum = arith.addf %now, %b : !m
    scf.yield %sum : !m
  }
  return %y : !m
}
