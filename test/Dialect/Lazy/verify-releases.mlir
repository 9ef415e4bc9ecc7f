// RUN: ingle-opt %s --canonicalize --lazy-verify-releases --split-input-file --verify-diagnostics

func.func @view(%source: !lazy.source, %sink: !lazy.sink) {
  %w = lazy.get %source[0] "fc.weight" : memref<2x2xf32>
  %view = memref.collapse_shape %w [[0, 1]] : memref<2x2xf32> into memref<4xf32>
  // expected-note @+1 {{it is released here}}
  lazy.release %source[0], %w : memref<2x2xf32>
  // expected-error @+1 {{weight "fc.weight" may be read after its release}}
  lazy.set %sink[0], %view : memref<4xf32>
  return
}

// -----

// expected-error @+1 {{weight "w" may be read after its release}}
func.func @folded_to_the_weight(%source: !lazy.source) -> tensor<4xf32> {
  %w = lazy.get %source[0] "w" : tensor<4xf32>
  %same = arith.maximumf %w, %w : tensor<4xf32>
  // expected-note @+1 {{it is released here}}
  lazy.release %source[0], %w : tensor<4xf32>
  return %same : tensor<4xf32>
}
