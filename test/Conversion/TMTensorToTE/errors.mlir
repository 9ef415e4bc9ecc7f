// RUN: ingle-opt %s --convert-tm-tensor-to-te --verify-diagnostics

func.func @exclusive(%x: tensor<4xf32>, %out: tensor<4xf32>, %first: tensor<f32>) {
  // expected-error @below {{cannot compile tm_tensor.scan: it is not inclusive}}
  // expected-note @below {{state it as a te.scan}}
  %y:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<4xf32>)
      outs(%out, %first : tensor<4xf32>, tensor<f32>) {
  ^body(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tm_tensor.yield %sum : f32
  } -> tensor<4xf32>, tensor<f32>
  return
}

func.func @accumulator(%x: tensor<4xf32>, %out: tensor<4xf32>, %first: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{its accumulator is used}}
  // expected-note @below {{take the last slice}}
  %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<4xf32>)
      outs(%out, %first : tensor<4xf32>, tensor<f32>) {
  ^body(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tm_tensor.yield %sum : f32
  } -> tensor<4xf32>, tensor<f32>
  return %y#1 : tensor<f32>
}

func.func @doubles(%x: tensor<4xf32>, %out: tensor<4xf32>, %first: tensor<f32>) {
  // expected-error @below {{its body must be one sum, product, maximum or minimum}}
  // expected-note @below {{state it as a te.scan}}
  %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<4xf32>)
      outs(%out, %first : tensor<4xf32>, tensor<f32>) {
  ^body(%a: f32, %b: f32):
    %sum = arith.addf %a, %a : f32
    tm_tensor.yield %sum : f32
  } -> tensor<4xf32>, tensor<f32>
  return
}

func.func @longer(%x: tensor<4xf32>, %out: tensor<5xf32>, %first: tensor<f32>) {
  // expected-error @below {{it gives shape [4], but its outs have [5]}}
  %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<4xf32>)
      outs(%out, %first : tensor<5xf32>, tensor<f32>) {
  ^body(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tm_tensor.yield %sum : f32
  } -> tensor<5xf32>, tensor<f32>
  return
}

func.func @divides(%x: tensor<4xi32>, %u: tensor<4xi32>, %at: tensor<4x1xi64>) {
  // expected-error @below {{its body has arith.divsi}}
  // expected-note @below {{that cannot fail}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%u, %at : tensor<4xi32>, tensor<4x1xi64>) outs(%x : tensor<4xi32>) {
  ^body(%a: i32, %b: i32):
    %quotient = arith.divsi %b, %a : i32
    tm_tensor.yield %quotient : i32
  } -> tensor<4xi32>
  return
}

func.func @too_wide(%x: tensor<4xf32>, %u: tensor<1x5xf32>, %at: tensor<1x1xi64>) {
  // expected-error @below {{updates of shape [1, 5] with indices of shape [1, 1] do not fit shape [4]}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%u, %at : tensor<1x5xf32>, tensor<1x1xi64>) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

func.func @no_order(%x: tensor<4xf32>) {
  // expected-error @below {{its body must be one comparison that orders a pair of its arguments}}
  // expected-note @below {{compute a tensor of keys}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^body(%a: f32, %b: f32):
    %holds = arith.cmpf oeq, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<4xf32>
  return
}

func.func @uneven(%x: tensor<?xf32>, %v: f32) {
  %axis = arith.constant 0 : index
  %n = tensor.dim %x, %axis : tensor<?xf32>
  %more = te.size [symbol(%n) + 1]
  %z = te.compute (%i) [%more] : tensor<?xf32> {
    te.yield %v : f32
  }
  // expected-error @below {{cannot compile tm_tensor.sort: shapes}}
  %y:2 = tm_tensor.sort dimension(0) outs(%x, %z : tensor<?xf32>, tensor<?xf32>) {
  ^body(%a: f32, %b: f32, %c: f32, %d: f32):
    %holds = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<?xf32>, tensor<?xf32>
  return
}

func.func @given_positions(%x: tensor<4xf32>, %at: tensor<4xi32>) {
  // expected-error @below {{it takes the positions of its values}}
  // expected-note @below {{look them up}}
  %y:2 = tm_tensor.topk dimension(0) ins(%x, %at : tensor<4xf32>, tensor<4xi32>)
      outs(%x, %at : tensor<4xf32>, tensor<4xi32>) {
  ^body(%a: f32, %b: f32):
    %holds = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<4xf32>, tensor<4xi32>
  return
}

func.func @encoded(%x: tensor<4xf32, "mine">) {
  // expected-error @below {{but the limit is 32 axes and no encoding}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32, "mine">) {
  ^body(%a: f32, %b: f32):
    %holds = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %holds : i1
  } -> tensor<4xf32, "mine">
  return
}
