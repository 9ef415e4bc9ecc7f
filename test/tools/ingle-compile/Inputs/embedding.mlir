// y[i] = 2 * table[tokens[i]] + bias, where prepare does the doubling.
module attributes {ingle.weight_data = {bias = dense<0.5> : tensor<4xf32>}} {
  func.func private @double(%from: memref<3x4xf32>, %to: memref<3x4xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %two = arith.constant dense<2.0> : vector<4xf32>
    %zero = arith.constant dense<0.0> : vector<4xf32>
    scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
      %row = vector.load %from[%i, %c0] : memref<3x4xf32>, vector<4xf32>
      %twice = vector.fma %row, %two, %zero : vector<4xf32>
      vector.store %twice, %to[%i, %c0] : memref<3x4xf32>, vector<4xf32>
      scf.reduce
    }
    return
  }

  func.func private @task.embed(%tokens: memref<2xi64>, %table: memref<3x4xf32>,
                                %bias: memref<4xf32>, %y: memref<2x4xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %flat = memref.reinterpret_cast %y to offset: [0], sizes: [8], strides: [1]
        : memref<2x4xf32> to memref<8xf32>
    scf.parallel (%i) = (%c0) to (%c2) step (%c1) {
      %token = memref.load %tokens[%i] : memref<2xi64>
      %index = arith.index_cast %token : i64 to index
      %row = vector.load %table[%index, %c0] : memref<3x4xf32>, vector<4xf32>
      %b = vector.load %bias[%c0] : memref<4xf32>, vector<4xf32>
      %sum = arith.addf %row, %b : vector<4xf32>
      %start = arith.muli %i, %c4 : index
      vector.store %sum, %flat[%start] : memref<8xf32>, vector<4xf32>
      scf.reduce
    }
    return
  }

  func.func @forward(%tokens: memref<2xi64> {ingle.name = "tokens"},
                     %source: !lazy.source, %sink: !lazy.sink) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %size = arith.constant 3 : i64
    scf.for %i = %c0 to %c2 step %c1 {
      %token = memref.load %tokens[%i] : memref<2xi64>
      %ok = arith.cmpi ult, %token, %size : i64
      te.check %ok, "index {} is out of range for size {}"(%token, %size)
          loc("text.embed"("/src/model.py":12:0))
    }
    %table = lazy.get %source[0] "doubled" : memref<3x4xf32>
    %bias = lazy.get %source[1] "bias" : memref<4xf32>
    %rows = memref.alloc() : memref<2x4xf32>
    call @task.embed(%tokens, %table, %bias, %rows)
        : (memref<2xi64>, memref<3x4xf32>, memref<4xf32>, memref<2x4xf32>) -> ()
    lazy.release %source[0], %table : memref<3x4xf32>
    lazy.release %source[1], %bias : memref<4xf32>
    %y = lazy.reserve %sink[0] : memref<2x4xf32>
    memref.copy %rows, %y : memref<2x4xf32> to memref<2x4xf32>
    lazy.set %sink[0], %y : memref<2x4xf32>
    return
  }

  func.func @prepare(%source: !lazy.source, %sink: !lazy.sink)
      attributes {ingle.prepare} {
    %table = lazy.get %source[0] "table" : memref<3x4xf32>
    %doubled = lazy.reserve %sink[0] : memref<3x4xf32>
    call @double(%table, %doubled) : (memref<3x4xf32>, memref<3x4xf32>) -> ()
    lazy.release %source[0], %table : memref<3x4xf32>
    lazy.set %sink[0], %doubled {ingle.name = "doubled"} : memref<3x4xf32>
    %bias = lazy.get %source[1] "bias" : memref<4xf32>
    lazy.set %sink[1], %bias {ingle.name = "bias"} : memref<4xf32>
    lazy.release %source[1], %bias : memref<4xf32>
    return
  }
}
