// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @scatter_c1(%x: tensor<4xf32>, %v: f32) {
  // expected-error @+1 {{extents must be values, or constants of 0 or more}}
  %y = te.scatter (%i < -1) into %x : tensor<4xf32> {
    te.put %v at [%i] : f32
  }
  return
}

// -----

func.func @scatter_c2(%x: tensor<4xf32>, %v: f32, %ok: i1) {
  %y = te.scatter () into %x : tensor<4xf32> {
    // expected-error @+1 {{cannot be in the body of 'te.scatter'}}
    te.check %ok, "no"
    te.put %v at [0] : f32
  }
  return
}

// -----

func.func @scatter_c3(%x: tensor<4xf32>, %v: f32) {
  // expected-error @+1 {{body must put 'f32'}}
  %y = te.scatter () into %x : tensor<4xf32> {
    te.yield %v : f32
  }
  return
}

// -----

func.func @scatter_c3(%x: tensor<4xf32>, %v: f32) {
  %y = te.scatter () into %x : tensor<4xf32> {
    // expected-error @+1 {{has 2 subscripts for 1 axes}}
    te.put %v at [0, 0] : f32
  }
  return
}

// -----

func.func @scatter_c4(%x: tensor<4xf32>, %v: f32) {
  // expected-error @+1 {{combiner must take ('f32', 'f32')}}
  %y = te.scatter () into %x : tensor<4xf32> {
    te.put %v at [0] : f32
  } combine (%a: f32) {
    te.yield %a : f32
  }
  return
}
