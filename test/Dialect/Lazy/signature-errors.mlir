// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --split-input-file --verify-diagnostics
// RUN: ingle-opt %s --lazy-set-output --lazy-get-input --split-input-file --verify-diagnostics

// expected-error @+1 {{ingle.num_inputs of @negative is -1}}
func.func @negative(%x: tensor<4xf32>) attributes {ingle.num_inputs = -1} {
  return
}

// expected-error @+1 {{ingle.num_inputs of @too_large is 2}}
func.func @too_large(%x: tensor<4xf32>) attributes {ingle.num_inputs = 2} {
  return
}

// expected-error @+1 {{ingle.num_inputs of @no_number is "one"}}
func.func @no_number(%x: tensor<4xf32>) attributes {ingle.num_inputs = "one"} {
  return
}

// expected-error @+1 {{ingle.name of weight 0 of @numbered is 7 : i64, but must be a string}}
func.func @numbered(%w: tensor<4xf32> {ingle.name = 7}) {
  return
}

// expected-error @+1 {{weight 0 of @unranked has type 'tensor<*xf32>', but must be a ranked tensor}}
func.func @unranked(%w: tensor<*xf32>) {
  return
}

// expected-error @+1 {{weight 0 of @dynamic has type 'tensor<?xf32>', but must have a static shape}}
func.func @dynamic(%w: tensor<?xf32>) {
  return
}

// -----

// expected-error @+1 {{result 0 of @vector has type 'vector<4xf32>', but must be a ranked tensor}}
func.func @vector(%x: vector<4xf32>) -> vector<4xf32> attributes {ingle.num_inputs = 1} {
  return %x : vector<4xf32>
}
