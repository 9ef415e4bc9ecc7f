// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-split-reductions | FileCheck %s

// The terms that are left over, and the epilogue, stay with the result.
// CHECK-LABEL: @uneven
// CHECK:       %[[PARTS:.+]] = te.compute (%[[P:.+]]) : tensor<15xf32>
// CHECK-NEXT:    te.reduce add (%[[K:.+]] < 66624)
// CHECK-NEXT:      te.load %{{.+}}[%[[P]] * 66624 + %[[K]]]
// CHECK:       te.compute () : tensor<f32>
// CHECK-NEXT:    te.reduce add (%{{.+}} < 15)
// CHECK-NEXT:      te.load %[[PARTS]]
// CHECK:         te.reduce add (%[[K:.+]] < 643)
// CHECK-NEXT:      te.load %{{.+}}[%[[K]] + 999360]
// CHECK:         %[[SUM:.+]] = te.reduce add (%{{.+}} < 2)
// CHECK:         math.sqrt %[[SUM]]
func.func @uneven(%x: tensor<1000003xf32>) -> tensor<f32> {
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 1000003) : f32 {
      %v = te.load %x[%k] : tensor<1000003xf32>
      te.yield %v : f32
    }
    %root = math.sqrt %sum : f32
    te.yield %root : f32
  }
  return %y : tensor<f32>
}

// CHECK-LABEL: @varying
// CHECK:       te.compute (%{{.+}}, %{{.+}}) : tensor<32x4xf32>
// CHECK:       te.compute (%{{.+}}) : tensor<4xf32>
func.func @varying(%x: tensor<?x4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x4xf32>
  %y = te.compute (%i) : tensor<4xf32> {
    %peak = te.reduce max (%k < %n) : f32 {
      %v = te.load %x[%k, %i] : tensor<?x4xf32>
      te.yield %v : f32
    }
    te.yield %peak : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @enough_results
// CHECK:       te.compute
// CHECK-NOT:   te.compute
func.func @enough_results(%x: tensor<64x1000000xf32>) -> tensor<64xf32> {
  %y = te.compute (%i) : tensor<64xf32> {
    %sum = te.reduce add (%k < 1000000) : f32 {
      %v = te.load %x[%i, %k] : tensor<64x1000000xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @few_terms
// CHECK:       te.compute
// CHECK-NOT:   te.compute
func.func @few_terms(%x: tensor<4096xf32>) -> tensor<f32> {
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 4096) : f32 {
      %v = te.load %x[%k] : tensor<4096xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<f32>
}
