// A public pass may be the first to run.
// DEFINE: %{opt} = ingle-opt %s --split-input-file --verify-diagnostics
// RUN: %{opt} --lift-weight-transforms
// RUN: %{opt} --te-fuse
// RUN: %{opt} --te-outline-tasks
// RUN: %{opt} --convert-te-to-loops
// RUN: sed 's/ingle.num_inputs = 0/ingle.task/' %s \
// RUN:   | ingle-opt --split-input-file --verify-diagnostics --te-schedule

// expected-error @below {{the limit is 2^40 elements}}
func.func @bytes_overflow(%w: tensor<4611686018427387904xf32> {ingle.name = "w"})
    attributes {ingle.num_inputs = 0} {
  return
}

// -----

func.func @odd_width(%w: tensor<48xtf32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
  // expected-error @below {{elements must be i1, i8, i16, i32, i64, f16, bf16, f32 or f64}}
  %v = te.load %w[0] : tensor<48xtf32>
  return
}

// -----

func.func @terms_overflow(%w: tensor<f32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
  %v = te.load %w[] : tensor<f32>
  %y = te.compute () : tensor<f32> {
    // expected-error @below {{cannot compile te.reduce: the limit is 2^40 elements}}
    %sum = te.reduce add (%k < 4294967296, %l < 4294967296) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}
