// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @compute_c1_no_result(%v: f32) {
  // expected-error @+1 {{must have a result}}
  "te.compute"() ({
    te.yield %v : f32
  }) : () -> ()
  return
}

// -----
func.func @compute_c1_shapes(%v: f32) {
  // expected-error @+1 {{results must have one shape}}
  %y:2 = te.compute (%i) : tensor<2xf32>, tensor<3xf32> { te.yield %v, %v : f32, f32 }
  return
}

// -----
func.func @compute_c2(%v: f32, %n: index) {
  // expected-error @+1 {{has 1 extents for 2 dynamic axes}}
  %y = te.compute (%i, %j) [%n] : tensor<?x?xf32> { te.yield %v : f32 }
  return
}

// -----
func.func @compute_c3(%v: f32) {
  // expected-error @+1 {{body must take ('index', 'index')}}
  %y = te.compute (%i) : tensor<2x3xf32> { te.yield %v : f32 }
  return
}

// -----
func.func @compute_c4(%v: f64) {
  // expected-error @+1 {{body must yield ('f32')}}
  %y = te.compute (%i) : tensor<2xf32> { te.yield %v : f64 }
  return
}

// -----
func.func @compute_c5_side_effect(%v: f32, %ok: i1) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{cannot be in the body of 'te.compute', which is scalar code}}
    te.check %ok, "no"
    te.yield %v : f32
  }
  return
}

// -----
func.func @compute_c5_region(%v: f32, %ok: i1) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{cannot be in the body of 'te.compute'}}
    scf.if %ok {}
    te.yield %v : f32
  }
  return
}

// -----
func.func @compute_c5_tensor(%v: f32, %x: tensor<2xf32>) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{cannot be in the body of 'te.compute'}}
    %e = math.exp %x : tensor<2xf32>
    te.yield %v : f32
  }
  return
}

// -----
func.func @reduce_unknown_kind(%v: f32) {
  // expected-error @+1 {{expected add, mul, max, min, and or or}}
  %r = te.reduce mean (%k < 2) : f32 { te.yield %v : f32 }
  return
}

// -----
func.func @reduce_c1(%v: f32) {
  // expected-error @+1 {{must be inside a te.compute or a te.scan}}
  %r = te.reduce add (%k < 2) : f32 { te.yield %v : f32 }
  return
}

// -----
func.func @reduce_c2(%v: f32) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{must have a kind and one result, or identities and a combiner}}
    %r:2 = te.reduce add (%k < 2) : f32, f32 { te.yield %v, %v : f32, f32 }
    te.yield %v : f32
  }
  return
}

// -----
func.func @reduce_c3_negative(%v: f32) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{extents must be values, or constants of 0 or more}}
    %r = te.reduce add (%k < -1) : f32 { te.yield %v : f32 }
    te.yield %r : f32
  }
  return
}

// -----
func.func @reduce_c3_indices(%v: f32) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{body must take ('index')}}
    %r = "te.reduce"() <{kind = 0 : i32, staticExtents = array<i64: 2>,
                         operandSegmentSizes = array<i32: 0, 0>}> ({
      te.yield %v : f32
    }, {}) : () -> f32
    te.yield %r : f32
  }
  return
}

// -----
func.func @reduce_c4_term(%v: f32, %wide: f64) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{body must yield ('f32')}}
    %r = te.reduce add (%k < 2) : f32 { te.yield %wide : f64 }
    te.yield %r : f32
  }
  return
}

// -----
func.func @reduce_c4_identities(%v: f32) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{identities must have types ('f32')}}
    %r = te.reduce (%k < 2) from() : f32 { te.yield %v : f32 }
      combine (%a: f32, %b: f32) { te.yield %a : f32 }
    te.yield %r : f32
  }
  return
}

// -----
func.func @reduce_c4_combiner(%v: f32) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{combiner must take ('f32', 'f32')}}
    %r = te.reduce (%k < 2) from(%v) : f32 { te.yield %v : f32 }
      combine (%a: f32) { te.yield %a : f32 }
    te.yield %r : f32
  }
  return
}

// -----
func.func @reduce_c5(%v: f32) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{'and' takes integers, not 'f32'}}
    %r = te.reduce and (%k < 2) : f32 { te.yield %v : f32 }
    te.yield %r : f32
  }
  return
}

// -----
func.func @scan_c3(%v: f32) {
  // expected-error @+1 {{body must take ('index')}}
  %y = te.scan () along 0 from(%v) : tensor<2xf32> { te.yield %v : f32 }
    combine (%a: f32, %b: f32) { te.yield %a : f32 }
  return
}

// -----
func.func @scan_c6(%v: f32) {
  // expected-error @+1 {{has no axis -1}}
  %y = te.scan (%i) along -1 from(%v) : tensor<2xf32> { te.yield %v : f32 }
    combine (%a: f32, %b: f32) { te.yield %a : f32 }
  return
}

// -----
func.func @scan_c7(%narrow: f16, %v: f32) {
  // expected-error @+1 {{identities must have types ('f32')}}
  %y = te.scan (%i) along 0 from(%narrow : f16) : tensor<2xf32> { te.yield %v : f32 }
    combine (%a: f32, %b: f32) { te.yield %a : f32 }
  return
}

// -----
func.func @scan_c8(%v: f32, %wide: f64) {
  // expected-error @+1 {{combiner must yield ('f32')}}
  %y = te.scan (%i) along 0 from(%v) : tensor<2xf32> { te.yield %v : f32 }
    combine (%a: f32, %b: f32) { te.yield %wide : f64 }
  return
}

// -----
func.func @load_in_combiner(%v: f32, %x: tensor<f32>) {
  %y = te.scan (%i) along 0 from(%v) : tensor<2xf32> { te.yield %v : f32 }
  combine (%a: f32, %b: f32) {
    // expected-error @+1 {{cannot be in the combiner of 'te.scan', which is scalar code}}
    %c = te.load %x[] : tensor<f32>
    te.yield %c : f32
  }
  return
}

// -----
func.func @load_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{has 1 subscripts for 2 axes}}
  %v = te.load %x[0] : tensor<2x3xf32>
  return
}

// -----
func.func @load_c2_divisor(%x: tensor<2xf32>, %i: index) {
  // expected-error @+1 {{subscripts must be affine in the index operands, with positive divisors}}
  %v = te.load %x[%i floordiv 0] : tensor<2xf32>
  return
}

// -----
func.func @load_c2_divisor(%x: tensor<2xf32>, %i: index, %n: index) {
  // expected-error @+1 {{subscripts must be affine}}
  %v = te.load %x[%i floordiv (symbol(%n) floordiv 2)] : tensor<2xf32>
  return
}

// -----
func.func @load_c2_operands(%x: tensor<2xf32>) {
  // expected-error @+1 {{subscripts must be affine in the index operands}}
  %v = "te.load"(%x) <{map = affine_map<(i) -> (i)>, operandSegmentSizes = array<i32: 1, 0, 0>}>
    : (tensor<2xf32>) -> f32
  return
}

// -----
func.func @load_c3(%x: tensor<f32>, %pad: f64) {
  // expected-error @+1 {{result and else value must have type 'f32'}}
  %v = "te.load"(%x, %pad) <{map = affine_map<() -> ()>, operandSegmentSizes = array<i32: 1, 0, 1>}>
    : (tensor<f32>, f64) -> f32
  return
}

// -----
func.func @check_c1(%ok: i1, %n: i64) {
  // expected-error @+1 {{has 1 values for 2 places in its message}}
  te.check %ok, "{} of {}"(%n)
  return
}

// -----
// expected-error @+1 {{lanes, vectors, rows and unroll must be 1 to 64}}
#no_lanes = #te.stage<lanes = 0>

// -----
// expected-error @+1 {{lanes, vectors, rows and unroll must be 1 to 64}}
#too_many_rows = #te.stage<rows = 65>

// -----
// expected-error @+1 {{vectors * rows * unroll must be at most 512}}
#huge_tile = #te.stage<vectors = 8, rows = 8, unroll = 9>

// -----
// expected-error @+1 {{column_axes, reduction_blocks and batch_axes cannot be negative}}
#negative_blocks = #te.stage<reduction_blocks = -1>

// -----
// expected-error @+1 {{vectors along the reduction leave no columns and no blocks}}
#both_ways = #te.stage<column_axes = 1, along_reduction = true>

// -----
// expected-error @+1 {{batch_axes and item_terms cannot be negative, and split must have three positive counts}}
#two_counts = #te.schedule<batch_axes = 0, split = [1, 1], [<lanes = 4>]>

// -----
// expected-error @+1 {{split must have three positive counts}}
#no_parts = #te.schedule<batch_axes = 0, split = [1, 0, 1], [<lanes = 4>]>

// -----
// expected-error @+1 {{a stage has batch_axes only within a patch}}
#own_batch = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<batch_axes = 1>]>

// -----
// expected-error @+1 {{a patch has no negative length and no batch_axes, and only the first count of split cuts patches}}
#split_patch = #te.schedule<batch_axes = 0, split = [1, 2, 1], patch = [4], [<lanes = 4>]>

// -----
func.func @choose_c1(%i: index, %a: f32, %b: f64) {
  // expected-error @+1 {{must have options, all of type 'f32'}}
  %v = "te.choose"(%i, %a, %b) : (index, f32, f64) -> f32
  return
}

// -----
func.func @fallback_c1(%ok: i1, %a: f32, %b: f64) {
  %y = te.compute () : tensor<f32> {
    // expected-error @+1 {{body must yield ('f32')}}
    %v = te.fallback %ok, %a : f32 { te.yield %b : f64 }
    te.yield %v : f32
  }
  return
}

// -----
func.func @fallback_outside(%ok: i1, %a: f32) {
  // expected-error @+1 {{expects parent op 'te.compute'}}
  %v = te.fallback %ok, %a : f32 { te.yield %a : f32 }
  return
}

// -----
func.func @bounded_c1(%n: index) {
  // expected-error @+1 {{min must be from 0 to max}}
  %b = te.bounded %n from 3 to 2
  return
}

// -----
func.func @size_c1(%n: index) {
  // expected-error @+1 {{must have one expression, of symbols alone}}
  %s = te.size [%n + 1]
  return
}

// -----
func.func @size_c2(%n: index) {
  // expected-error @+1 {{must be a polynomial, or the floordiv}}
  %s = te.size [(symbol(%n) - 1) floordiv 2]
  return
}

// -----
func.func @size_in_a_body(%n: index) {
  %y = te.compute () : tensor<i64> {
    // expected-error @+1 {{which is scalar code}}
    %s = te.size [symbol(%n) + 1]
    %v = arith.index_cast %s : index to i64
    te.yield %v : i64
  }
  return
}

// -----
func.func @sized_c1(%x: tensor<?xf32>, %n: index) {
  %y = te.sized %x [%n] : tensor<?xf32>
  // expected-error @+1 {{must take an argument of the function}}
  %z = te.sized %y [%n] : tensor<?xf32>
  return
}

// -----
func.func @sized_c2(%x: tensor<?x?xf32>, %n: index) {
  // expected-error @+1 {{has 1 extents for 2 dynamic axes}}
  %y = te.sized %x [%n] : tensor<?x?xf32>
  return
}
