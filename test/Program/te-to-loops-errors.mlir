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
// expected-error @+1 {{the schedule of @for_a_gpu does not fit: it must be a #te.schedule, not #te.gpu_map<threads = 128, lanes = 4>}}
func.func @for_a_gpu(%v: f32) attributes {te.schedule = #te.gpu_map<threads = 128, lanes = 4>} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{it has 2 stages, but needs 1, one for each compute}}
func.func @stage_count(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 1, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
// expected-error @+1 {{stage 1 reads stage 0 at another index of the batch than its own}}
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
// expected-error @+1 {{the stages pass on 65540 bytes for each index of the batch, but at most 65536 fit}}
func.func @large_intermediate(%v: f32) attributes {te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<16385xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>]>
// expected-error @+1 {{stage 0 is empty, and takes no schedule}}
func.func @empty(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<0xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 1, split = [1, 1, 1], [<column_axes = 1>]>
// expected-error @+1 {{stage 0 has 1 batch_axes and 1 column_axes, but its compute has rank 1}}
func.func @axes(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 2], [<column_axes = 1, lanes = 4>]>
// expected-error @+1 {{split cuts the tiles of columns into 2 parts, but there can be at most 1}}
func.func @parts(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 1>]>
// expected-error @+1 {{reduction_blocks is 1 in stage 0, but its compute has no reduction}}
func.func @blocks_of_a_map(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 2>]>
// expected-error @+1 {{reduction_blocks is 2 in stage 0, but the reduction's extents [7] do not fall into so many equal blocks}}
func.func @uneven_blocks(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < 7) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<reduction_blocks = 2>]>
// expected-error @+1 {{an item of stage 0 keeps the sums of 16385 tiles, but only those of 16384 fit in 65536 bytes}}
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
// expected-error @+1 {{a result of stage 0 may not fit on the stack, so the task must return it}}
func.func private @task(%n: index) attributes {
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1>], item_terms = 8>} {
  %true = arith.constant true
  %y = te.compute (%i) [%n] : tensor<?xi1> {
    te.yield %true : i1
  }
  return
}

// -----
// expected-error @+1 {{the reductions of stage 0 must have the same extents for every element}}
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
// expected-error @+1 {{split cuts the rows into 2 parts, but several stages must have 1}}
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
// expected-error @+1 {{stages that share out their columns must be returned and not read, which stage 0 is not}}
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
// expected-error @+1 {{the patch has 2 lengths, but the last stage has rank 1}}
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
// expected-error @+1 {{the stages pass on 1600000 bytes in each patch, but at most 786432 fit}}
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
// expected-error @+1 {{stage 0 is returned, but the patches would not compute each of its elements once}}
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
// expected-error @+1 {{column_axes is 2 in stage 0, but can be at most 1, as a patch may cut only the first of them}}
func.func @patch_cuts_columns(%v: f32) attributes {te.schedule = #schedule} {
  %y = te.compute (%i, %j) : tensor<4x4xf32> { te.yield %v : f32 }
  return
}

// -----
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], patch = [2], [<reduction_blocks = 2>]>
// expected-error @+1 {{reduction_blocks is 2 in stage 0, but it can be at most 1 in a patch}}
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

// -----

func.func private @task(%x: tensor<4xf32>) {
  return
}

func.func @not_lowered_yet(%n: !torch.int, %x: tensor<4xf32>) {
  // expected-error @below {{cannot compile the call of @task: both it and its caller must be a func.func with no torch op or type; run --ingle-to-te first}}
  call @task(%x) : (tensor<4xf32>) -> ()
  return
}
