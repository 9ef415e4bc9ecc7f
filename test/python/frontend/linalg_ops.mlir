// The functions that test_linalg.py calls.

!v = tensor<?xf32>
!m = tensor<?x?xf32>
!n = tensor<i64>
#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @matmul(%a: !m, %b: !m, %c: !m) -> !m {
  %y = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  return %y : !m
}

func.func @window(%x: !v, %w: !v, %first: !v) -> !v {
  %y = linalg.conv_1d ins(%x, %w : !v, !v) outs(%first : !v) -> !v
  return %y : !v
}

func.func @views(%x: !m, %shape: tensor<2xi64>) -> (tensor<?x2xf32>, !m, !m) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : !m into !v
  %count = tensor.dim %flat, %c0 : !v
  %half = arith.divui %count, %c2 : index
  %pairs = tensor.expand_shape %flat [[0, 1]] output_shape [%half, 2] : !v into tensor<?x2xf32>
  %any = tensor.reshape %x(%shape) : (!m, tensor<2xi64>) -> !m
  %open = tensor.cast %pairs : tensor<?x2xf32> to !m
  return %pairs, %any, %open : tensor<?x2xf32>, !m, !m
}

func.func @fixed(%x: !v) -> tensor<3xf32> {
  %y = tensor.cast %x : !v to tensor<3xf32>
  return %y : tensor<3xf32>
}

func.func @join(%a: !m, %b: !m) -> !m {
  %y = tensor.concat dim(1) %a, %b, %a : (!m, !m, !m) -> !m
  return %y : !m
}

func.func @pads(%x: !v, %amount: !n) -> (!v, !v) {
  %half = arith.constant 0.5 : f32
  %number = tensor.extract %amount[] : !n
  %low = arith.index_cast %number : i64 to index
  %plain = tensor.pad %x low[%low] high[1] {
  ^bb0(%i: index):
    tensor.yield %half : f32
  } : !v to !v
  %mirrored = tensor.pad %x low[%low] high[0] {
  ^bb0(%i: index):
    %from = arith.subi %low, %i : index
    %v = tensor.extract %x[%from] : !v
    tensor.yield %v : f32
  } : !v to !v
  return %plain, %mirrored : !v, !v
}

func.func @slices(%x: !v, %spec: tensor<3xi64>) -> (!v, !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %numbers = arith.index_cast %spec : tensor<3xi64> to tensor<3xindex>
  %offset = tensor.extract %numbers[%c0] : tensor<3xindex>
  %size = tensor.extract %numbers[%c1] : tensor<3xindex>
  %stride = tensor.extract %numbers[%c2] : tensor<3xindex>
  %part = tensor.extract_slice %x[%offset] [%size] [%stride] : !v to !v
  %negated = arith.negf %part : !v
  %y = tensor.insert_slice %negated into %x[%offset] [%size] [%stride] : !v into !v
  return %part, %y : !v, !v
}

func.func @initialize() -> (tensor<6x32xf32> {ingle.name = "cache", ingle.state})
    attributes {ingle.initializer} {
  %zeros = arith.constant dense<0.0> : tensor<6x32xf32>
  return %zeros : tensor<6x32xf32>
}

func.func @append(%row: tensor<32xf32>, %at: !n,
                  %cache: tensor<6x32xf32> {ingle.name = "cache", ingle.state})
    -> (tensor<?x32xf32>, tensor<6x32xf32> {ingle.name = "cache", ingle.state}) {
  %number = tensor.extract %at[] : !n
  %i = arith.index_cast %number : i64 to index
  %new = tensor.insert_slice %row into %cache[%i, 0] [1, 32] [1, 1]
      : tensor<32xf32> into tensor<6x32xf32>
  %count = affine.apply affine_map<(i) -> (i + 1)>(%i)
  %filled = tensor.extract_slice %new[0, 0] [%count, 32] [1, 1]
      : tensor<6x32xf32> to tensor<?x32xf32>
  return %filled, %new : tensor<?x32xf32>, tensor<6x32xf32>
}

func.func @elements(%x: !v, %at: !n) -> (!v, tensor<2x2xf32>, !v) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %number = tensor.extract %at[] : !n
  %i = arith.index_cast %number : i64 to index
  %set = tensor.insert %one into %x[%i] : !v
  %first = tensor.extract %x[%c0] : !v
  %own = tensor.extract %x[%i] : !v
  %list = tensor.from_elements %first, %one, %own, %own : tensor<2x2xf32>
  %same = tensor.splat %own[%i] : !v
  return %set, %list, %same : !v, tensor<2x2xf32>, !v
}

func.func @gather(%x: tensor<4x?x3xf32>, %at: tensor<?x2xi32>) -> (!m, tensor<?x1x?x1xf32>) {
  %y = tensor.gather %x[%at] gather_dims([0, 2]) : (tensor<4x?x3xf32>, tensor<?x2xi32>) -> !m
  %z = tensor.gather %x[%at] gather_dims([0, 2])
      : (tensor<4x?x3xf32>, tensor<?x2xi32>) -> tensor<?x1x?x1xf32>
  return %y, %z : !m, tensor<?x1x?x1xf32>
}

func.func @generate(%x: !v) -> !m {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !v
  %rows = affine.apply affine_map<()[n] -> (n ceildiv 2)>()[%n]
  %y = tensor.generate %rows, %n {
  ^bb0(%i: index, %j: index):
    %far = affine.apply affine_map<(i, j) -> (i * 2 + (j - 1) floordiv 3 + j mod 2)>(%i, %j)
    %low = affine.max affine_map<(i) -> (i, 0)>(%far)
    %at = affine.min affine_map<(i)[n] -> (i, n - 1)>(%low)[%n]
    %v = tensor.extract %x[%at] : !v
    tensor.yield %v : f32
  } : !m
  return %y : !m
}

// A negative index picks a quotient instead, and -100 picks the index itself.
func.func @branches(%table: tensor<4xi32>, %ids: tensor<?xi32>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : i32
  %c100 = arith.constant 100 : i32
  %y = linalg.map ins(%ids : tensor<?xi32>) outs(%ids : tensor<?xi32>) (%id: i32, %old: i32) {
    %isIndex = arith.cmpi sge, %id, %c0 : i32
    %v = scf.if %isIndex -> i32 {
      %i = arith.index_cast %id : i32 to index
      %found = tensor.extract %table[%i] : tensor<4xi32>
      scf.yield %found : i32
    } else {
      %divisor = arith.addi %id, %c100 : i32
      %isZero = arith.cmpi eq, %divisor, %c0 : i32
      %w = scf.if %isZero -> i32 {
        scf.yield %id : i32
      } else {
        %quotient = arith.divsi %c100, %divisor : i32
        scf.yield %quotient : i32
      }
      scf.yield %w : i32
    }
    linalg.yield %v : i32
  }
  return %y : tensor<?xi32>
}

func.func @arithmetic(%a: !v, %b: !v, %flag: tensor<i1>) -> (!v, tensor<?xi1>) {
  %e = math.exp %a : !v
  %isLess = arith.cmpf olt, %e, %b : !v
  %least = arith.select %isLess, %e, %b : tensor<?xi1>, !v
  %c = tensor.extract %flag[] : tensor<i1>
  %y = arith.select %c, %least, %a : !v
  return %y, %isLess : !v, tensor<?xi1>
}

func.func @softmax(%x: !m) -> (!m, tensor<?x?xbf16>) {
  %y = linalg.softmax dimension(0) ins(%x : !m) outs(%x : !m) -> !m
  %h = arith.truncf %x : !m to tensor<?x?xbf16>
  %z = linalg.softmax dimension(1) ins(%h : tensor<?x?xbf16>) outs(%h : tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %y, %z : !m, tensor<?x?xbf16>
}

func.func @pack(%x: !m, %tiles: tensor<?x?x?x2xf32>) -> (tensor<?x?x?x2xf32>, !m) {
  %c2 = arith.constant 2 : index
  %pad = arith.constant 9.0 : f32
  %tile = tensor.dim %tiles, %c2 : tensor<?x?x?x2xf32>
  %packed = linalg.pack %x padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
      inner_tiles = [%tile, 2] into %tiles : !m -> tensor<?x?x?x2xf32>
  %back = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
      inner_tiles = [%tile, 2] into %x : tensor<?x?x?x2xf32> -> !m
  return %packed, %back : tensor<?x?x?x2xf32>, !m
}

func.func @reductions(%x: !m, %first: !v) -> (!v, !v, !v, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %none = arith.constant -1 : i64
  %ordered = linalg.reduce { arith.subf } ins(%x : !m) outs(%first : !v) dimensions = [1]
  %number = linalg.reduce { arith.maxnumf } ins(%x : !m) outs(%first : !v) dimensions = [1]
  %rows = tensor.dim %x, %c0 : !m
  %nowhere = tensor.splat %none[%rows] : tensor<?xi64>
  %y:2 = linalg.generic {indexing_maps = [#ij, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%first, %nowhere : !v, tensor<?xi64>) {
  ^bb0(%v: f32, %best: f32, %place: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %peak = arith.maximumf %v, %best : f32
    %isBetter = arith.cmpf ogt, %v, %best : f32
    %next = arith.select %isBetter, %here, %place : i64
    linalg.yield %peak, %next : f32, i64
  } -> (!v, tensor<?xi64>)
  return %ordered, %number, %y#0, %y#1 : !v, !v, !v, tensor<?xi64>
}

func.func @overlap(%x: !m, %first: !v) -> !v {
  %y = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> (i * 2 + j)>],
      iterator_types = ["parallel", "parallel"]} ins(%x : !m) outs(%first : !v) {
  ^bb0(%v: f32, %old: f32):
    %sum = arith.addf %v, %old : f32
    linalg.yield %sum : f32
  } -> !v
  return %y : !v
}

// Squares the elements, four at a time.
func.func @tiled(%x: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %n = tensor.dim %x, %c0 : !v
  %y = scf.for %i = %c0 to %n step %c4 iter_args(%all = %x) -> !v {
    %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
    %part = tensor.extract_slice %all[%i] [%size] [1] : !v to !v
    %square = arith.mulf %part, %part : !v
    %next = tensor.insert_slice %square into %all[%i] [%size] [1] : !v into !v
    scf.yield %next : !v
  }
  return %y : !v
}

// Doubles a tensor until it has 5 elements. Only a longer one is added to `other`.
func.func @grow(%x: !v, %other: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %long = scf.while (%now = %x) : (!v) -> !v {
    %n = tensor.dim %now, %c0 : !v
    %isShort = arith.cmpi ult, %n, %c5 : index
    scf.condition(%isShort) %now : !v
  } do {
  ^bb0(%now: !v):
    %twice = tensor.concat dim(0) %now, %now : (!v, !v) -> !v
    scf.yield %twice : !v
  }
  %n = tensor.dim %x, %c0 : !v
  %wasLong = arith.cmpi ugt, %n, %c5 : index
  %y = scf.if %wasLong -> !v {
    %sum = arith.addf %x, %other : !v
    scf.yield %sum : !v
  } else {
    scf.yield %long : !v
  }
  return %y : !v
}

func.func @bits(%x: tensor<?xi8>, %first: tensor<i8>) -> (tensor<i8>, tensor<i8>, tensor<i8>) {
  %a = linalg.reduce { arith.xori } ins(%x : tensor<?xi8>) outs(%first : tensor<i8>) dimensions = [0]
  %b = linalg.reduce { arith.maxui } ins(%x : tensor<?xi8>) outs(%first : tensor<i8>) dimensions = [0]
  %c = linalg.reduce { arith.minui } ins(%x : tensor<?xi8>) outs(%first : tensor<i8>) dimensions = [0]
  return %a, %b, %c : tensor<i8>, tensor<i8>, tensor<i8>
}

func.func @sizes(%x: !m, %which: !n) -> tensor<5xi64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !m
  %columns = tensor.dim %x, %c1 : !m
  %isWide = arith.cmpi sgt, %columns, %rows : index
  cf.assert %isWide, "it must be {wide}"
  %number = tensor.extract %which[] : !n
  %axis = arith.index_cast %number : i64 to index
  %size = tensor.dim %x, %axis : !m
  %rank = tensor.rank %x : !m
  %flat = affine.linearize_index [%rows, %axis] by (%columns) : index
  %parts:2 = affine.delinearize_index %flat into (%rows) : index, index
  %list = tensor.from_elements %size, %rank, %flat, %parts#0, %parts#1 : tensor<5xindex>
  %y = arith.index_cast %list : tensor<5xindex> to tensor<5xi64>
  return %y : tensor<5xi64>
}

!scores = tensor<20x20xf32>
func.func @attention(%q: tensor<20x4xf32>, %k: tensor<4x20xf32>, %v: tensor<20x4xf32>, %bias: !scores)
    -> tensor<20x4xf32> {
  %start = arith.constant dense<0xFFC00000> : tensor<20xf32>
  %none = arith.constant dense<0.0> : tensor<20xf32>
  %zero = arith.constant dense<0.0> : tensor<20x4xf32>
  %scores = linalg.matmul ins(%q, %k : tensor<20x4xf32>, tensor<4x20xf32>) outs(%bias : !scores) -> !scores
  %peaks = linalg.reduce { arith.maxnumf } ins(%scores : !scores) outs(%start : tensor<20xf32>) dimensions = [1]
  %wide = linalg.broadcast ins(%peaks : tensor<20xf32>) outs(%bias : !scores) dimensions = [1]
  %less = arith.subf %scores, %wide : !scores
  %powers = math.exp %less : !scores
  %totals = linalg.reduce { arith.addf } ins(%powers : !scores) outs(%none : tensor<20xf32>) dimensions = [1]
  %divisors = linalg.broadcast ins(%totals : tensor<20xf32>) outs(%bias : !scores) dimensions = [1]
  %weights = arith.divf %powers, %divisors : !scores
  %y = linalg.matmul ins(%weights, %v : !scores, tensor<20x4xf32>) outs(%zero : tensor<20x4xf32>) -> tensor<20x4xf32>
  return %y : tensor<20x4xf32>
}
