// RUN: ingle-opt %s --inline --convert-linalg-to-te --te-recognize-attention | FileCheck %s
// RUN: ingle-opt %s --inline --convert-linalg-to-te --ingle-set-target=target=cuda:sm_80 \
// RUN:   --te-recognize-attention | FileCheck %s --check-prefix=GPU

// GPU-NOT: te.attention

!square = tensor<8x8xf32>
#each = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func private @product(%a: !square, %b: !square) -> !square {
  %zero = arith.constant dense<0.0> : !square
  %y = linalg.matmul ins(%a, %b : !square, !square) outs(%zero : !square) -> !square
  return %y : !square
}

func.func private @softmax(%x: !square) -> !square {
  // As from TOSA, the peaks start at a finite number.
  %lowest = arith.constant dense<-3.40282347E+38> : tensor<8xf32>
  %zero = arith.constant dense<0.0> : tensor<8xf32>
  %peaks = linalg.reduce ins(%x : !square) outs(%lowest : tensor<8xf32>) dimensions = [1]
    (%score: f32, %peak: f32) {
      %higher = arith.maximumf %score, %peak : f32
      linalg.yield %higher : f32
    }
  %powers = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %peaks : !square, tensor<8xf32>) outs(%x : !square) {
  ^body(%score: f32, %peak: f32, %unused: f32):
    %less = arith.subf %score, %peak : f32
    %power = math.exp %less : f32
    linalg.yield %power : f32
  } -> !square
  %totals = linalg.reduce { arith.addf } ins(%powers : !square) outs(%zero : tensor<8xf32>) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%powers, %totals : !square, tensor<8xf32>) outs(%powers : !square) {
  ^body(%power: f32, %total: f32, %unused: f32):
    %weight = arith.divf %power, %total : f32
    linalg.yield %weight : f32
  } -> !square
  return %y : !square
}

// CHECK-LABEL: @from_linalg
// CHECK-SAME:    (%[[Q:.+]]: tensor<8x8xf32>, %[[K:.+]]: tensor<8x8xf32>, %[[V:.+]]: tensor<8x8xf32>)
// CHECK-NOT:   te.reduce
// CHECK:       te.attention (%i0 < 8, %i1 < 8, %j < 8, %d < 8) query_axis 0
// CHECK-DAG:     %[[QUERY:.+]] = te.load %[[Q]][%i0, %d]
// CHECK-DAG:     %[[KEY:.+]] = te.load %[[K]][%d, %j]
// CHECK-DAG:     %[[VALUE:.+]] = te.load %[[V]][%j, %i1]
// CHECK:         te.attend %[[QUERY]], %[[KEY]], %[[VALUE]],
// CHECK-NOT:   te.reduce
func.func @from_linalg(%q: !square, %k: !square, %v: !square) -> !square {
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @softmax(%scores) : (!square) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @sum_along_the_queries
// CHECK-NOT:   te.attention
func.func @sum_along_the_queries(%q: !square, %k: !square, %v: !square) -> !square {
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @softmax(%scores) : (!square) -> !square
  %y = call @product(%v, %weights) : (!square, !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @scores_are_returned
// CHECK-NOT:   te.attention
func.func @scores_are_returned(%q: !square, %k: !square, %v: !square) -> (!square, !square) {
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @softmax(%scores) : (!square) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y, %scores : !square, !square
}

// CHECK-LABEL: @values_are_weights
// CHECK-NOT:   te.attention
func.func @values_are_weights(%q: !square, %k: !square, %v: !square {ingle.name = "v"}) -> !square
    attributes {ingle.num_inputs = 2} {
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @softmax(%scores) : (!square) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y : !square
}

func.func private @unless_all_are(%scores: !square, %hidden: f32) -> !square {
  %weights = call @softmax(%scores) : (!square) -> !square
  %true = arith.constant dense<true> : tensor<8xi1>
  %zero = arith.constant dense<0.0> : !square
  %same = tensor.splat %hidden : !square
  %isHidden = arith.cmpf oeq, %scores, %same : !square
  %all = linalg.reduce { arith.andi } ins(%isHidden : tensor<8x8xi1>) outs(%true : tensor<8xi1>) dimensions = [1]
  %empty = tensor.empty() : tensor<8x8xi1>
  %isBlank = linalg.broadcast ins(%all : tensor<8xi1>) outs(%empty : tensor<8x8xi1>) dimensions = [1]
  %y = arith.select %isBlank, %zero, %weights : tensor<8x8xi1>, !square
  return %y : !square
}

// CHECK-LABEL: @zeros_if_no_key_is_seen
// CHECK:       te.attention {{.+}} or_zero
func.func @zeros_if_no_key_is_seen(%q: !square, %k: !square, %v: !square) -> !square {
  %hidden = arith.constant 0xFF800000 : f32
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @unless_all_are(%scores, %hidden) : (!square, f32) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @zeros_for_another_reason
// CHECK-NOT:   te.attention
func.func @zeros_for_another_reason(%q: !square, %k: !square, %v: !square) -> !square {
  %hidden = arith.constant 1.0 : f32
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @unless_all_are(%scores, %hidden) : (!square, f32) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y : !square
}

// This is upstream's decomposition of linalg.softmax, which starts at NaN.
func.func private @skipping_nan(%x: !square, %start: f32, %floor: f32) -> !square {
  %starts = tensor.splat %start : tensor<8xf32>
  %zero = arith.constant dense<0.0> : tensor<8xf32>
  %peaks = linalg.reduce { arith.maxnumf } ins(%x : !square) outs(%starts : tensor<8xf32>) dimensions = [1]
  %wide = linalg.broadcast ins(%peaks : tensor<8xf32>) outs(%x : !square) dimensions = [1]
  %less = arith.subf %x, %wide : !square
  %floors = tensor.splat %floor : !square
  %raised = arith.maxnumf %less, %floors : !square
  %powers = math.exp %raised : !square
  %totals = linalg.reduce { arith.addf } ins(%powers : !square) outs(%zero : tensor<8xf32>) dimensions = [1]
  %divisors = linalg.broadcast ins(%totals : tensor<8xf32>) outs(%x : !square) dimensions = [1]
  %y = arith.divf %powers, %divisors : !square
  return %y : !square
}

// A floor of NaN does nothing.
// CHECK-LABEL: @peak_skips_nan
// CHECK-NOT:   te.reduce
// CHECK-COUNT-2: te.attention
// CHECK-NOT:   te.reduce
func.func @peak_skips_nan(%q: !square, %k: !square, %v: !square) -> !square {
  %nan = arith.constant 0xFFC00000 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @skipping_nan(%scores, %nan, %nan) : (!square, f32, f32) -> !square
  %x = call @product(%weights, %v) : (!square, !square) -> !square
  %again = call @product(%x, %k) : (!square, !square) -> !square
  %others = call @skipping_nan(%again, %lowest, %nan) : (!square, f32, f32) -> !square
  %y = call @product(%others, %v) : (!square, !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @exponent_skips_nan
// CHECK-NOT:   te.attention
func.func @exponent_skips_nan(%q: !square, %k: !square, %v: !square) -> !square {
  %lowest = arith.constant 0xFF800000 : f32
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @skipping_nan(%scores, %lowest, %lowest) : (!square, f32, f32) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @peak_starts_high
// CHECK-NOT:   te.attention
func.func @peak_starts_high(%q: !square, %k: !square, %v: !square) -> !square {
  %nan = arith.constant 0xFFC00000 : f32
  %high = arith.constant 1000.0 : f32
  %scores = call @product(%q, %k) : (!square, !square) -> !square
  %weights = call @skipping_nan(%scores, %high, %nan) : (!square, f32, f32) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y : !square
}

// The keys are scaled for the result too, so they are stored anyway.
// CHECK-LABEL: @scaled_factors
// CHECK-SAME:    (%[[Q:.+]]: tensor<8x8xf32>, %{{.+}}: tensor<8x8xf32>, %{{.+}}: tensor<8x8xf32>)
// CHECK:       %[[K:.+]] = te.compute
// CHECK:         arith.mulf
// CHECK:       te.attention
// CHECK:         %[[PLAIN:.+]] = te.load %[[Q]][%d, %i0]
// CHECK:         %[[QUERY:.+]] = arith.divf %[[PLAIN]],
// CHECK:         %[[KEY:.+]] = te.load %[[K]][%d, %j]
// CHECK:         te.attend %[[QUERY]], %[[KEY]],
func.func @scaled_factors(%q: !square, %k: !square, %v: !square) -> (!square, !square) {
  %scale = arith.constant dense<3.0> : !square
  %divided = arith.divf %q, %scale : !square
  %queries = linalg.transpose ins(%divided : !square) outs(%q : !square) permutation = [1, 0]
  %keys = arith.mulf %k, %scale : !square
  %scores = call @product(%queries, %keys) : (!square, !square) -> !square
  %weights = call @softmax(%scores) : (!square) -> !square
  %y = call @product(%weights, %v) : (!square, !square) -> !square
  return %y, %keys : !square, !square
}

!heads = tensor<6x8x8xf32>

// As from StableHLO for JAX's softmax, whose peak meets its start a second time.
// CHECK-LABEL: @heads_in_the_batch
// CHECK:       te.attention (%i0 < 2, %i1 < 3, %i2 < 8, %i3 < 8, %j < 8, %d < 8) query_axis 2
// CHECK:         te.load %arg0[%i0 * 3 + %i1, %i2, %d]
func.func @heads_in_the_batch(%q: !heads, %k: !heads, %v: !heads) -> tensor<2x3x8x8xf32> {
  %zero = arith.constant dense<0.0> : !heads
  %none = arith.constant dense<0.0> : tensor<6x8xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<6x8xf32>
  %scores = linalg.batch_matmul ins(%q, %k : !heads, !heads) outs(%zero : !heads) -> !heads
  %most = linalg.reduce { arith.maximumf } ins(%scores : !heads) outs(%lowest : tensor<6x8xf32>) dimensions = [2]
  %peaks = linalg.map { arith.maximumf } ins(%lowest, %most : tensor<6x8xf32>, tensor<6x8xf32>) outs(%none : tensor<6x8xf32>)
  %wide = linalg.broadcast ins(%peaks : tensor<6x8xf32>) outs(%zero : !heads) dimensions = [2]
  %less = arith.subf %scores, %wide : !heads
  %powers = math.exp %less : !heads
  %totals = linalg.reduce { arith.addf } ins(%powers : !heads) outs(%none : tensor<6x8xf32>) dimensions = [2]
  %divisors = linalg.broadcast ins(%totals : tensor<6x8xf32>) outs(%zero : !heads) dimensions = [2]
  %weights = arith.divf %powers, %divisors : !heads
  %mix = linalg.batch_matmul ins(%weights, %v : !heads, !heads) outs(%zero : !heads) -> !heads
  %y = tensor.expand_shape %mix [[0, 1], [2], [3]] output_shape [2, 3, 8, 8] : !heads into tensor<2x3x8x8xf32>
  return %y : tensor<2x3x8x8xf32>
}
