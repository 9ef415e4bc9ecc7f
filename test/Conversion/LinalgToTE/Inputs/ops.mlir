// Each kind of op that the conversion takes, for the fuzzer to start from.

func.func @matmul(%a: tensor<5x8xf32>, %b: tensor<8x16xf32>) -> tensor<5x16xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<5x16xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<5x16xf32>) -> tensor<5x16xf32>
  %y = linalg.matmul ins(%a, %b : tensor<5x8xf32>, tensor<8x16xf32>)
      outs(%zeros : tensor<5x16xf32>) -> tensor<5x16xf32>
  return %y : tensor<5x16xf32>
}

func.func @pool(%x: tensor<1x6x6x3xf32>, %first: tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32> {
  %window = tensor.empty() : tensor<2x2xf32>
  %y = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%x, %window : tensor<1x6x6x3xf32>, tensor<2x2xf32>)
      outs(%first : tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32>
  return %y : tensor<1x3x3x3xf32>
}

func.func @gather(%table: tensor<9x4xf32>, %ids: tensor<3xi64>) -> tensor<3x4xf32> {
  %empty = tensor.empty() : tensor<3x4xf32>
  %y = linalg.generic {iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}
      ins(%ids : tensor<3xi64>) outs(%empty : tensor<3x4xf32>) {
  ^bb0(%id: i64, %old: f32):
    %rows = arith.constant 9 : i64
    %ok = arith.cmpi ult, %id, %rows : i64
    cf.assert %ok, "no such row"
    %row = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%row, %j] : tensor<9x4xf32>
    linalg.yield %v : f32
  } -> tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}

func.func @views(%x: tensor<4x6xi32>, %first: tensor<8x3xi32>) -> tensor<8x3xi32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<4x6xi32> into tensor<24xi32>
  %rows = tensor.expand_shape %flat [[0, 1]] output_shape [3, 8]
      : tensor<24xi32> into tensor<3x8xi32>
  %y = linalg.transpose ins(%rows : tensor<3x8xi32>) outs(%first : tensor<8x3xi32>)
      permutation = [1, 0]
  return %y : tensor<8x3xi32>
}

func.func @parts(%x: tensor<4x6xf32>) -> tensor<8x6xf32> {
  %v = arith.constant 0.5 : f32
  %weight = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %row = tensor.extract_slice %x[1, 0] [1, 3] [1, 2] : tensor<4x6xf32> to tensor<3xf32>
  %sum = linalg.add ins(%row, %weight : tensor<3xf32>, tensor<3xf32>)
      outs(%row : tensor<3xf32>) -> tensor<3xf32>
  %same = tensor.splat %v : tensor<4x6xf32>
  %both = tensor.concat dim(0) %x, %same : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
  %y = tensor.insert_slice %sum into %both[2, 1] [3, 1] [2, 1] : tensor<3xf32> into tensor<8x6xf32>
  return %y : tensor<8x6xf32>
}
