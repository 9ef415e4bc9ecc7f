// RUN: ingle-opt %s --split-input-file --convert-te-to-loops --verify-diagnostics

func.func @op_on_tensors(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot compile math.exp on tensors: state it as a te.compute}}
  %y = math.exp %x : tensor<4xf32>
  return
}

// -----
// expected-error @+1 {{cannot compile @unranked: a function of tensors needs one block, tensors of known rank and weights of static shape}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----
func.func private @twice(%n: index) -> tensor<?xindex> attributes {ingle.task}
func.func @shape_unknown_to_the_caller(%n: index) {
  // expected-error @+1 {{cannot compile the call of @twice: the shapes of its results must follow from its arguments}}
  %y = call @twice(%n) : (index) -> tensor<?xindex>
  return
}

// -----
// expected-error @+1 {{a function of tensors needs one block}}
func.func private @declaration(tensor<4xf32>)

// -----
// expected-error @+1 {{the schedule of @for_a_gpu does not fit: it must be a #te.schedule}}
func.func @for_a_gpu(%v: f32) attributes {te.schedule = #te.gpu_map<threads = 128, lanes = 4>} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{with a stage for each compute, in a function of computes alone}}
func.func @stage_count(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 1, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{the stages do not share the batch axes}}
func.func @reads_another_row(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %a = te.load %x[3 - %i] : tensor<4xf32>
    te.yield %a : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{or pass on more than 64 KiB for each index}}
func.func @large_intermediate(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<16385xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>]>
// expected-error @+1 {{an empty compute needs none}}
func.func @empty(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<0xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 1, split = [1, 1, 1], [<column_axes = 1>]>
// expected-error @+1 {{it has more axes than the compute}}
func.func @axes(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 2], [<column_axes = 1, lanes = 4>]>
// expected-error @+1 {{it has more parts than tiles}}
func.func @parts(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 1>]>
// expected-error @+1 {{blocks need a reduction of one result}}
func.func @blocks_of_a_map(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 2>]>
// expected-error @+1 {{the blocks do not divide the reduction's indices}}
func.func @uneven_blocks(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < 7) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 2>]>
// expected-error @+1 {{an item's sums take more than 64 KiB}}
func.func @too_many_sums(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<16385xf32> {
    %sum = te.reduce add (%k < 8) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>]>
// expected-error @+2 {{unknown target 'z80'}}
// expected-note @+1 {{}}
func.func @no_target(%v: f32) attributes {te.schedule = #schedule, ingle.target = "z80"} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
// expected-error @+1 {{the schedule of @task does not fit: it needs item_terms, as its sizes vary}}
func.func private @task(%n: index) -> tensor<?xi1> attributes {
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1>]>} {
  %true = arith.constant true
  %y = te.compute (%i) [%n] : tensor<?xi1> {
    te.yield %true : i1
  }
  return %y : tensor<?xi1>
}

// -----
// expected-error @+1 {{it must return what may not fit on the stack}}
func.func private @task(%n: index) attributes {
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1>], item_terms = 8>} {
  %true = arith.constant true
  %y = te.compute (%i) [%n] : tensor<?xi1> {
    te.yield %true : i1
  }
  return
}

// -----
// expected-error @+1 {{its reductions must have the same extents for every element}}
func.func private @task() -> tensor<4xi1> attributes {
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1>]>} {
  %true = arith.constant true
  %y = te.compute (%i) : tensor<4xi1> {
    %any = te.reduce or (%k < %i) : i1 {
      te.yield %true : i1
    }
    te.yield %any : i1
  }
  return %y : tensor<4xi1>
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 2, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{several stages cannot be split by rows}}
func.func @split_rows(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %a = te.load %x[%i] else %v : tensor<4xf32>
    te.yield %a : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 2], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{stages that share out their columns must have static shapes and no batch, and be returned, not read}}
func.func @siblings_read(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %a = te.load %x[%i] else %v : tensor<4xf32>
    te.yield %a : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [2, 2], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{a patch must have the axes of the last stage}}
func.func @patch_axes(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %a = te.load %x[%i] else %v : tensor<4xf32>
    te.yield %a : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [200000], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{pass on at most 768 KiB}}
func.func @patch_too_large(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<400000xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<400000xf32> {
    %a = te.load %x[%i] else %v : tensor<400000xf32>
    te.yield %a : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [2], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{and compute each result once}}
func.func @patch_misses_a_result(%v: f32) -> tensor<4xf32> attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %a = te.load %x[%i + 1] else %v : tensor<4xf32>
    te.yield %a : f32
  }
  return %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{it must return each result of its last compute}}
func.func @nowhere_to_store(%v: f32)
    attributes {ingle.target = "cuda:sm_80", te.schedule = #te.gpu_map<threads = 128>} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [0, 2], [<column_axes = 2>]>
// expected-error @+1 {{a patch may cut only the first axis of the columns}}
func.func @patch_cuts_columns(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i, %j) : tensor<4x4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [2], [<reduction_blocks = 2>]>
// expected-error @+1 {{several blocks need a lone compute, and no patch}}
func.func @blocks_in_patch(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < 8) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}

// -----

func.func @step(%s: tensor<4xf32> {ingle.name = "s", ingle.state})
    -> (tensor<4xf32> {ingle.name = "s", ingle.state}) {
  return %s : tensor<4xf32>
}

func.func @caller(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{cannot compile the call of @step: it is a method that writes state}}
  %y = call @step(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// expected-error @below {{state 's' must have a static shape}}
func.func @grow(%s: tensor<?xf32> {ingle.name = "s", ingle.state})
    -> (tensor<?xf32> {ingle.name = "s", ingle.state}) {
  return %s : tensor<?xf32>
}
