// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-set-target --ingle-describe-functions

// expected-error @+3 {{cannot compile 'step': state 'h' is float32[2, 3] here, but starts as float32[3]}}
// expected-error @+2 {{cannot compile 'step': state 'count' has no first value}}
// expected-note @+1 {{return one from the function marked ingle.initializer}}
func.func @step(%h: tensor<2x3xf32> {ingle.name = "h", ingle.state},
                %n: tensor<i64> {ingle.name = "count", ingle.state}) {
  return
}
func.func @start(%w: tensor<3xf32> {ingle.name = "w"})
    -> (tensor<3xf32> {ingle.name = "h", ingle.state})
    attributes {ingle.initializer, ingle.num_inputs = 0} {
  return %w : tensor<3xf32>
}

// -----

// expected-error @+2 {{it changes state 'h' from float32[3] to int64[3]}}
// expected-error @+1 {{it has state 'h' twice}}
func.func @step(%x: tensor<3xi64>, %h: tensor<3xf32> {ingle.name = "h", ingle.state})
    -> (tensor<3xi64> {ingle.name = "h", ingle.state},
        tensor<3xi64> {ingle.name = "h", ingle.state}) {
  return %x, %x : tensor<3xi64>, tensor<3xi64>
}

// -----

// expected-error @+1 {{only a method takes state, and counts it in ingle.num_inputs}}
func.func @step(%h: tensor<3xf32> {ingle.name = "h", ingle.state})
    attributes {ingle.num_inputs = 0} {
  return
}

// -----

// expected-error @+1 {{it initializes state, so it cannot have inputs or outputs}}
func.func @start(%x: tensor<f32>) attributes {ingle.initializer} {
  return
}

// -----

// expected-error @+1 {{it prepares weights, so it cannot use state}}
func.func @prepare(%w: tensor<f32>) -> (tensor<f32> {ingle.name = "h", ingle.state})
    attributes {ingle.prepare} {
  return %w : tensor<f32>
}

// -----

func.func @start() attributes {ingle.initializer} {
  return
}
// expected-error @+1 {{only one function may initialize state}}
func.func @again() attributes {ingle.initializer} {
  return
}

// -----

// expected-error @+2 {{ingle.writes_back of output 'output0' must be the index of an input that is float32[3]}}
// expected-error @+1 {{ingle.writes_back of output 'output1' must be}}
func.func @forward(%x: tensor<3xf32>, %y: tensor<4xf32>, %w: tensor<3xf32>)
    -> (tensor<3xf32> {ingle.writes_back = 1}, tensor<3xf32> {ingle.writes_back = 2})
    attributes {ingle.num_inputs = 2} {
  return %x, %x : tensor<3xf32>, tensor<3xf32>
}

// -----

// expected-error @below {{ingle.writes_back of output 'output1' names an input that another output writes back to}}
func.func @twice(%x: tensor<4xf32>)
    -> (tensor<4xf32> {ingle.writes_back = 0}, tensor<4xf32> {ingle.writes_back = 0}) {
  return %x, %x : tensor<4xf32>, tensor<4xf32>
}
