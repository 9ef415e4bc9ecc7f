// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @sort_c1(%x: tensor<4xi32>) {
  // expected-error @+1 {{results must have one shape}}
  %y:2 = te.sort %x : tensor<4xi32> -> tensor<4xi32>, tensor<3xi64>
  return
}

// -----

func.func @sort_c1_extents(%x: tensor<?xi32>) {
  // expected-error @+1 {{extent}}
  %y:2 = te.sort %x : tensor<?xi32> -> tensor<?xi32>, tensor<?xi64>
  return
}

// -----

func.func @sort_c2(%x: tensor<4xi32>) {
  // expected-error @+1 {{results must have the shape of the keys, or fewer elements in each row}}
  %y:2 = te.sort %x : tensor<4xi32> -> tensor<5xi32>, tensor<5xi64>
  return
}

// -----

func.func @sort_c3(%x: tensor<4xi32>, %ranks: tensor<2xi64>) {
  // expected-error @+1 {{ranks and results must have one element for each row}}
  %y:2 = te.sort %x at(%ranks : tensor<2xi64>) : tensor<4xi32> -> tensor<2xi32>, tensor<2xi64>
  return
}

// -----

func.func @sort_c3_order(%x: tensor<?x4xi32>, %ranks: tensor<?x1xi64>) {
  // expected-error @+1 {{must have only extents after its keys and ranks}}
  %y:2 = "te.sort"(%x, %ranks, %ranks) : (tensor<?x4xi32>, tensor<?x1xi64>, tensor<?x1xi64>) -> (tensor<?x1xi32>, tensor<?x1xi64>)
  return
}
