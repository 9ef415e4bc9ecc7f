// RUN: ingle-opt %s --convert-linalg-to-te --split-input-file --verify-diagnostics

func.func @called() -> tensor<2xi32> {
  // expected-error @below {{@called takes it as a weight, so it cannot be called}}
  %weight = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %weight : tensor<2xi32>
}

func.func @caller() -> tensor<2xi32> {
  %y = call @called() : () -> tensor<2xi32>
  return %y : tensor<2xi32>
}

// -----

func.func @complex_elements(%x: tensor<4xcomplex<f32>>, %i: index) -> complex<f32> {
  // expected-error @below {{elements must be i1, i8, i16, i32, i64, f16, bf16, f32 or f64}}
  %v = tensor.extract %x[%i] : tensor<4xcomplex<f32>>
  return %v : complex<f32>
}

func.func @too_large() -> tensor<4294967296x4294967296xf32> {
  // expected-error @below {{the limit is 2^40 elements}}
  %y = tensor.empty() : tensor<4294967296x4294967296xf32>
  return %y : tensor<4294967296x4294967296xf32>
}

func.func @returns_indices(%i: index) -> tensor<1xindex> {
  %y = tensor.from_elements %i : tensor<1xindex>
  // expected-error @below {{cannot compile 'tensor<1xindex>': elements must be}}
  return %y : tensor<1xindex>
}

func.func @no_such_axis(%x: tensor<4x6xf32>) -> tensor<8x6xf32> {
  // expected-error @below {{cannot compile tensor.concat: it has no axis -9223372036854775808}}
  %y = "tensor.concat"(%x, %x) <{dim = -9223372036854775808 : i64}>
      : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
  return %y : tensor<8x6xf32>
}

// -----

#all = affine_map<(i) -> (i)>

func.func @bodies(%x: tensor<4xf32>, %table: tensor<4xindex>, %v: vector<2xf32>)
    -> (tensor<4xf32>, tensor<4xf32>) {
  // expected-error @below {{cannot compile linalg.generic: its body has vector.extract}}
  %y = linalg.generic {iterator_types = ["parallel"], indexing_maps = [#all]}
      outs(%x : tensor<4xf32>) {
  ^bb0(%old: f32):
    %first = vector.extract %v[0] : f32 from vector<2xf32>
    linalg.yield %first : f32
  } -> tensor<4xf32>
  %z = linalg.generic {iterator_types = ["parallel"], indexing_maps = [#all]}
      outs(%x : tensor<4xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    // expected-error @below {{cannot compile 'tensor<4xindex>': elements must be}}
    %j = tensor.extract %table[%i] : tensor<4xindex>
    %found = tensor.extract %x[%j] : tensor<4xf32>
    linalg.yield %found : f32
  } -> tensor<4xf32>
  return %y, %z : tensor<4xf32>, tensor<4xf32>
}

func.func @negative_divisor(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{cannot compile linalg.generic: subscripts must be affine}}
  %y = linalg.generic {iterator_types = ["parallel"],
      indexing_maps = [affine_map<(i) -> ((i - 3) floordiv -1)>, #all]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%v: f32, %old: f32):
    linalg.yield %v : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @chase(%next: tensor<4xi32>, %start: tensor<i32>) -> tensor<i32> {
  // expected-error @below {{cannot compile linalg.reduce: an index, a divisor or an assertion in its body depends on a partial result}}
  %end = linalg.reduce ins(%next : tensor<4xi32>) outs(%start : tensor<i32>) dimensions = [0]
    (%unused: i32, %at: i32) {
      %i = arith.index_cast %at : i32 to index
      %then = tensor.extract %next[%i] : tensor<4xi32>
      linalg.yield %then : i32
    }
  return %end : tensor<i32>
}
