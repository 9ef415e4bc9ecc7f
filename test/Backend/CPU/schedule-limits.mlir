// RUN: ingle-opt %s --split-input-file --convert-te-to-loops --verify-diagnostics

#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>]>
// expected-error @+1 {{it must be on a function of computes alone}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %w = arith.negf %v : f32
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 2, split = [1, 1, 1], [<lanes = 4>]>
// expected-error @+1 {{batch_axes is 2, but must be from 0 to 1, the rank of stage 0}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 1, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{batch axis 0 has the extent 5 in stage 1, but 4 in stage 0}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<5xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 1, split = [1, 1, 2], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{batch_axes is 1, but stages that share out their columns must have 0}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 2], [<lanes = 4>, <lanes = 4>], item_terms = 8>
// expected-error @+1 {{item_terms is 8, but stages that share out their columns must have none}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [2], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{no later stage reads stage 0, so it has no part in a patch}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>, <reduction_blocks = 2>]>
// expected-error @+1 {{reduction_blocks is 2 in stage 1, but it can be at most 1 in a task of several stages}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < 8) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 2>]>
// expected-error @+1 {{reduction_blocks is 2 in stage 0, but it can be at most 1 where the number of terms varies}}
func.func private @task(%v: f32, %n: index) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < %n) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 1>]>
// expected-error @+1 {{reduction_blocks is 1 in stage 0, but that needs a reduction of 1 result, not 2}}
func.func private @task(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> {
    %both:2 = te.reduce (%k < 8) from(%v, %v) : f32, f32 {
      te.yield %v, %v : f32, f32
    } combine (%a: f32, %b: f32, %c: f32, %d: f32) {
      te.yield %a, %b : f32, f32
    }
    te.yield %both#0 : f32
  }
  return
}
