// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @attention_c1_extent(%x: f32) {
  // expected-error @+1 {{extents must be values, or constants of 0 or more}}
  %y = te.attention (%i < 2, %e < 2, %j < -1, %d < 2) query_axis 0 product(%p: f32) : tensor<2x2xf32> {
    te.attend %x, %x, %x, %p : f32
  }
  return
}

// -----

func.func @attention_c1_shape(%x: f32) {
  // expected-error @+1 {{must have the result's extents, two or more, and then those of the keys and the depth}}
  %y = te.attention (%i < 2, %e < 3, %j < 2, %d < 2) query_axis 0 product(%p: f32) : tensor<2x2xf32> {
    te.attend %x, %x, %x, %p : f32
  }
  return
}

// -----

func.func @attention_c2(%x: f32) {
  // expected-error @+1 {{cannot have its queries along axis 1}}
  %y = te.attention (%i < 2, %e < 2, %j < 2, %d < 2) query_axis 1 product(%p: f32) : tensor<2x2xf32> {
    te.attend %x, %x, %x, %p : f32
  }
  return
}

// -----

func.func @attention_c3(%x: f32) {
  // expected-error @+1 {{body must take}}
  %y = te.attention (%i < 2, %e < 2, %j < 2, %d < 2) query_axis 0 product(%p: f64) : tensor<2x2xf32> {
    te.attend %x, %x, %x, %x : f32
  }
  return
}

// -----

func.func @attention_c4(%x: f64) {
  // expected-error @+1 {{body must end with a te.attend of 'f32'}}
  %y = te.attention (%i < 2, %e < 2, %j < 2, %d < 2) query_axis 0 product(%p: f32) : tensor<2x2xf32> {
    te.attend %x, %x, %x, %x : f64
  }
  return
}

// -----

func.func @attention_c5_key(%t: tensor<2x2xf32>, %x: f32) {
  // expected-error @+1 {{key must not depend on the query's index}}
  %y = te.attention (%i < 2, %e < 2, %j < 2, %d < 2) query_axis 0 product(%p: f32) : tensor<2x2xf32> {
    %v = te.load %t[%i, %d] : tensor<2x2xf32>
    te.attend %v, %v, %x, %p : f32
  }
  return
}

// -----

func.func @attention_c5_bound(%x: f32) {
  // expected-error @+1 {{end of the keys must not depend on the key's index}}
  %y = te.attention (%i < 2, %e < 2, %j < 2, %d < 2) query_axis 0 product(%p: f32) : tensor<2x2xf32> {
    %end = arith.index_cast %j : index to i64
    te.attend %x, %x, %x, %p to %end : f32
  }
  return
}
