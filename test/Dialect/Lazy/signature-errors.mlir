// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --split-input-file --verify-diagnostics
// RUN: ingle-opt %s --lazy-set-output --lazy-get-input --split-input-file --verify-diagnostics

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
