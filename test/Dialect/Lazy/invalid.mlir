// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @negative_index(%source: !lazy.source) {
  // expected-error @+1 {{'index' failed to satisfy constraint}}
  %w = lazy.get %source[-1] "w" : tensor<4xf32>
  return
}

// -----

func.func @release_of_another_index(%source: !lazy.source) {
  // expected-note @+1 {{the value was fetched here}}
  %w = lazy.get %source[0] "w" : tensor<4xf32>
  // expected-error @+1 {{must name the source and the index that gave its value}}
  lazy.release %source[1], %w : tensor<4xf32>
  return
}

// -----

func.func @release_to_another_source(%source: !lazy.source, %other: !lazy.source) {
  // expected-note @+1 {{the value was fetched here}}
  %w = lazy.get %source[0] "w" : tensor<4xf32>
  // expected-error @+1 {{must name the source and the index that gave its value}}
  lazy.release %other[0], %w : tensor<4xf32>
  return
}

// -----

func.func @reserve_of_unknown_size(%sink: !lazy.sink) {
  // expected-error @+1 {{must have an extent for each dynamic axis}}
  %y = lazy.reserve %sink[0] : memref<?xf32>
  return
}
