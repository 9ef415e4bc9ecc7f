// RUN: ingle-opt %s --split-input-file --lift-weight-transforms --verify-diagnostics

// expected-error @+1 {{argument 0 of @unnamed is a weight, and needs an ingle.name to be fetched by}}
func.func @unnamed(%w: tensor<4xf32>) attributes {ingle.num_inputs = 0} {
  return
}

// -----
func.func @first(%w: tensor<4xf32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
  return
}
// expected-error @+1 {{weight 'w' is both 'tensor<4xf32>' and 'tensor<5xf32>'}}
func.func @second(%w: tensor<5xf32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
  return
}

// -----
// expected-error @+1 {{@callee takes weights, so it cannot be called; run --inline first}}
func.func @callee(%w: tensor<4xf32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
  return
}
func.func @caller(%x: tensor<4xf32>) {
  call @callee(%x) : (tensor<4xf32>) -> ()
  return
}

// -----
// expected-error @+1 {{must be an integer from 0 to its 0 arguments}}
func.func @too_many_inputs() attributes {ingle.num_inputs = 1} {
  return
}
