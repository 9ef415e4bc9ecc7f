// RUN: ingle-opt %s --convert-te-to-linalg | mlir-opt --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=tensor.extract{{[^_]}} --implicit-check-not=scf.

// The unit axis gets its loop back, so that the maps are those of a product.
// CHECK-LABEL: @linear
// CHECK:       %[[ZEROS:.+]] = linalg.fill
// CHECK:       %[[SUM:.+]] = linalg.generic
// CHECK-SAME:    -> (d0, d2)>, {{.+}} -> (d1, d2)>, {{.+}} -> (d0, d1)>]
// CHECK-SAME:    ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : {{.+}}) outs(%[[ZEROS]] :
// CHECK:         arith.mulf
// CHECK-NEXT:    arith.addf
// CHECK:       linalg.generic {{.+}} ins(%[[SUM]], %arg2 :
func.func @linear(%x: tensor<1x4xf32>, %w: tensor<8x4xf32>, %b: tensor<8xf32>) -> tensor<1x8xf32> {
  %y = te.compute (%i, %j) : tensor<1x8xf32> {
    %sum = te.reduce add (%k < 4) : f32 {
      %a = te.load %x[0, %k] : tensor<1x4xf32>
      %v = te.load %w[%j, %k] : tensor<8x4xf32>
      %p = arith.mulf %a, %v : f32
      te.yield %p : f32
    }
    %bias = te.load %b[%j] : tensor<8xf32>
    %r = arith.addf %sum, %bias : f32
    te.yield %r : f32
  }
  return %y : tensor<1x8xf32>
}

// CHECK-LABEL: @grouped_convolution
// CHECK:       %[[PADDED:.+]] = tensor.pad %arg0 low[0, 1] high[0, 1]
// CHECK:       %[[X:.+]] = tensor.expand_shape %[[PADDED]] {{.+}} into tensor<2x2x11xf32>
// CHECK:       %[[W:.+]] = tensor.expand_shape %arg1 {{.+}} into tensor<2x3x2x3xf32>
// CHECK:       %[[Y:.+]] = linalg.generic
// CHECK-SAME:    -> (d0, d3, d2 * 2 + d4)>, {{.+}} -> (d0, d1, d3, d4)>, {{.+}} ins(%[[X]], %[[W]] :
// CHECK:       tensor.collapse_shape %[[Y]] {{.+}} into tensor<6x5xf32>
func.func @grouped_convolution(%x: tensor<4x9xf32>, %w: tensor<6x2x3xf32>) -> tensor<6x5xf32> {
  %y = te.compute (%o, %i) : tensor<6x5xf32> {
    %sum = te.reduce add (%c < 2, %k < 3) : f32 {
      %zero = arith.constant 0.0 : f32
      %a = te.load %x[%o floordiv 3 * 2 + %c, %i * 2 + %k - 1] else %zero : tensor<4x9xf32>
      %v = te.load %w[%o, %c, %k] : tensor<6x2x3xf32>
      %p = arith.mulf %a, %v : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<6x5xf32>
}

// CHECK-LABEL: @pool
// CHECK:       %[[WINDOW:.+]] = tensor.empty() : tensor<3xi8>
// CHECK:       linalg.generic {{.+}} -> (d0 + d1)>, {{.+}} -> (d1)>, {{.+}} ins(%arg0, %[[WINDOW]] :
// CHECK:         arith.maximumf
func.func @pool(%x: tensor<9xf32>) -> tensor<7xf32> {
  %y = te.compute (%i) : tensor<7xf32> {
    %peak = te.reduce max (%k < 3) : f32 {
      %v = te.load %x[%i + %k] : tensor<9xf32>
      te.yield %v : f32
    }
    te.yield %peak : f32
  }
  return %y : tensor<7xf32>
}

// A slice that is returned is copied, so that it bufferizes to a dense memref.
// CHECK-LABEL: @views
// CHECK-NEXT:  %[[FLAT:.+]] = tensor.collapse_shape %arg0 {{.+}} into tensor<?x24xf32>
// CHECK-NEXT:  %[[PART:.+]] = tensor.extract_slice %[[FLAT]][%arg2, 1] [1, 8] [1, 3]
// CHECK:       %[[COPY:.+]] = linalg.copy ins(%[[PART]] :
// CHECK-NEXT:  return %[[COPY]]
func.func @views(%x: tensor<?x2x3x4xf32>, %n: index, %row: index) -> tensor<1x8xf32> {
  %sized = te.sized %x [%n] : tensor<?x2x3x4xf32>
  %flat = te.compute (%i, %j) [%n] : tensor<?x24xf32> {
    %v = te.load %sized[%i, %j floordiv 12, %j floordiv 4 mod 3, %j mod 4] : tensor<?x2x3x4xf32>
    te.yield %v : f32
  }
  %part = te.compute (%i, %j) : tensor<1x8xf32> {
    %v = te.load %flat[%row, %j * 3 + 1] : tensor<?x24xf32>
    te.yield %v : f32
  }
  return %part : tensor<1x8xf32>
}

// Tiling would misread a map that runs backwards, and that pad would be huge.
// CHECK-LABEL: @not_operands
// CHECK:       linalg.generic {{.+}} ins(%arg1 : tensor<4xi64>) outs
// CHECK:         tensor.extract %arg0
// CHECK:         scf.if
// CHECK-NEXT:      tensor.extract %arg0
// CHECK-NEXT:      scf.yield
// CHECK:           scf.yield
// CHECK:         tensor.extract %arg0
func.func @not_operands(%x: tensor<4xf32>, %ids: tensor<4xi64>) -> tensor<4xf32> {
  %one = arith.constant 1.0 : f32
  %y = te.compute (%i) : tensor<4xf32> {
    %flipped = te.load %x[3 - %i] : tensor<4xf32>
    %far = te.load %x[%i * 1000000] else %one : tensor<4xf32>
    %id = te.load %ids[%i] : tensor<4xi64>
    %at = arith.index_cast %id : i64 to index
    %picked = te.load %x[%at] : tensor<4xf32>
    %r = math.fma %flipped, %far, %picked : f32
    te.yield %r : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @triangle
// CHECK:       linalg.generic {{.+}} ["parallel"]
// CHECK:         %[[I:.+]] = linalg.index 0
// CHECK:         scf.for %{{.+}} to %[[I]]
// CHECK-NEXT:      tensor.extract %arg0
// CHECK-NEXT:      arith.muli
// CHECK-NEXT:      scf.yield
func.func @triangle(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = te.compute (%i) : tensor<4xi32> {
    %product = te.reduce mul (%k < %i) : i32 {
      %v = te.load %x[%k] : tensor<4xi32>
      te.yield %v : i32
    }
    te.yield %product : i32
  }
  return %y : tensor<4xi32>
}

// CHECK-LABEL: @choices
// CHECK:       %[[CHOSEN:.+]] = arith.select %{{.+}}, %arg0, %arg1
// CHECK-NEXT:  scf.if %arg2
// CHECK-NEXT:    scf.yield %[[CHOSEN]]
// CHECK:         math.exp %[[CHOSEN]]
// CHECK-NEXT:    scf.yield
func.func @choices(%a: f32, %b: f32, %ok: i1) -> tensor<4xf32> {
  %y = te.compute (%i) : tensor<4xf32> {
    %chosen = te.choose %i of %a, %b : f32
    %r = te.fallback %ok, %chosen : f32 {
      %other = math.exp %chosen : f32
      te.yield %other : f32
    }
    te.yield %r : f32
  }
  return %y : tensor<4xf32>
}

// Ingle's kernels would keep this sum in f32, and add its terms in a cascade.
// CHECK-LABEL: @long_sum
// CHECK:       linalg.generic {{.+}} ["reduction"]} ins(%arg0 : {{.+}}) outs(%{{.+}} : tensor<f64>)
// CHECK:       arith.truncf
func.func @long_sum(%x: tensor<5000xf32>) -> tensor<f32> {
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 5000) : f32 {
      %v = te.load %x[%k] : tensor<5000xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<f32>
}
