// RUN: ingle-opt %s --split-input-file --convert-te-to-loops --verify-diagnostics

// A GPU's tiles need a contraction, so their error shows why a compute is not one.

#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{it has no reduction}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    te.yield %v : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{its reduction is not a sum}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce max (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{its term has fewer than two loads}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %p = arith.mulf %a, %a : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{its two loads read the same element}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %c = te.load %x[%i, %k] : tensor<16x16xf32>
      %p = arith.mulf %a, %c : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{its term goes through math.exp}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %e = math.exp %a : f32
      %p = arith.mulf %e, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{its term is not a product, but the result of arith.subf}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %p = arith.subf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{no multiplication has one of its loads on each side}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %d = arith.subf %a, %b : f32
      %p = arith.mulf %d, %d : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{it multiplies by a mask}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %less = arith.cmpf olt, %b, %v : f32
      %mask = arith.uitofp %less : i1 to f32
      %p = arith.mulf %a, %mask : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{a scale of its floats is not loaded}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %q = arith.mulf %a, %b : f32
      %p = arith.mulf %q, %v : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{an operand of floats goes through arith.negf}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %n = arith.negf %a : f32
      %p = arith.mulf %n, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{the else value of a load is not a constant}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %c = te.load %x[%k + 1, %j] else %v : tensor<16x16xf32>
      %p = arith.mulf %a, %c : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{a subscript comes from te.choose}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %zero = arith.constant 0 : i64
      %chosen = te.choose %i of %zero, %zero : i64
      %row = arith.index_cast %chosen : i64 to index
      %c = te.load %x[%row, %k] : tensor<16x16xf32>
      %p = arith.mulf %c, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}

// -----
#tiles = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>
// expected-error @+1 {{tiles are for a matrix of float32 sums, whose operands are at most widened}}
func.func private @task(%x: tensor<16x16xf32>, %v: f32) -> tensor<16x16xf32>
    attributes {ingle.target = "cuda:sm_80", te.schedule = #tiles} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x16xf32>
      %b = te.load %x[%k, %j] : tensor<16x16xf32>
      %scale = te.load %x[%k floordiv 4, %j] : tensor<16x16xf32>
      %q = arith.mulf %a, %b : f32
      %p = arith.mulf %q, %scale : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<16x16xf32>
}
