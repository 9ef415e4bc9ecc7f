// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @counts(%x: tensor<4xf32>) {
  // expected-error @below {{must have 3 or 4 ins and 1 outs}}
  %y = tm_tensor.attention ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @elements(%x: tensor<4xf32>, %n: tensor<4xi8>) {
  // expected-error @below {{must have one element type for 'tensor<4xf32>' and 'tensor<4xi8>'}}
  %y = tm_tensor.attention ins(%x, %x, %x : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
      outs(%n : tensor<4xi8>) -> tensor<4xi8>
  return
}

// -----

func.func @axis(%x: tensor<4xf32>) {
  // expected-error @below {{must have tensors of one rank, with an axis -1}}
  %y = tm_tensor.sort dimension(-1) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    %holds = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<4xf32>
  return
}

// -----

func.func @takes(%x: tensor<4xf32>) {
  // expected-error @below {{must have a body that takes 'f32', 'f32'}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^body(%a: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @yields(%x: tensor<4xf32>) {
  // expected-error @below {{must have a body that yields 'i1'}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @positions(%x: tensor<4xf32>) {
  // expected-error @below {{must have positions of i32}}
  %y:2 = tm_tensor.topk dimension(0) ins(%x : tensor<4xf32>) outs(%x, %x : tensor<4xf32>, tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    %holds = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<4xf32>, tensor<4xf32>
  return
}

// -----

func.func @columns(%x: tensor<4xf32>, %u: tensor<4xf32>, %at: tensor<4x2xi64>) {
  // expected-error @below {{must have a matrix of integer indices, with a column for each of the 1 entries}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%u, %at : tensor<4xf32>, tensor<4x2xi64>) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @rank(%x: tensor<4xf32>, %u: tensor<f32>, %at: tensor<4x1xi64>) {
  // expected-error @below {{must have updates of rank 1 to 2}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%u, %at : tensor<f32>, tensor<4x1xi64>) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @map(%x: tensor<4xf32>, %u: tensor<4xf32>, %at: tensor<4x1xi64>) {
  // expected-error @below {{must list distinct axes of its destination}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 1>} unique_indices(false)
      ins(%u, %at : tensor<4xf32>, tensor<4x1xi64>) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @uncovered(%x: tensor<4x4xf32>, %u: tensor<4xf32>, %at: tensor<4x1xi64>) {
  // expected-error @below {{must have an index or an axis of the updates for axis 1}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%u, %at : tensor<4xf32>, tensor<4x1xi64>) outs(%x : tensor<4x4xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4x4xf32>
  return
}

// -----

func.func @uneven(%x: tensor<4xf32>, %z: tensor<5xf32>) {
  // expected-error @below {{must have outs of one shape}}
  %y:2 = tm_tensor.sort dimension(0) outs(%x, %z : tensor<4xf32>, tensor<5xf32>) {
  ^body(%a: f32, %b: f32, %c: f32, %d: f32):
    %holds = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<4xf32>, tensor<5xf32>
  return
}
