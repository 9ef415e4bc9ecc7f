// RUN: ingle-opt %s --split-input-file --ingle-emit-loops --verify-diagnostics

func.func @no_buffer(%v: f32) {
  te.kernel {
    // expected-error @below {{cannot compile te.compute: a result has no buffer; return it from its te.kernel, or give the function a te.schedule}}
    %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
    te.return
  }
  return
}

// -----

func.func @two_blocks() {
  cf.br ^next
^next:
  // expected-error @below {{cannot compile this te.kernel: it must be in scf ops or in the function itself, and each region around it must have one block}}
  te.kernel {
    te.return
  }
  return
}

// -----

func.func @sort(%x: memref<4xi32>, %y: memref<4xi32>, %z: memref<4xi64>)
    attributes {ingle.target = "cuda:sm_80"} {
  te.kernel ins(%x : memref<4xi32>) outs(%y, %z : memref<4xi32>, memref<4xi64>) {
  ^body(%keys: tensor<4xi32>):
    // expected-error @below {{cannot sort on a GPU: put te.sort in a task for the CPU}}
    %sorted, %positions = te.sort %keys : tensor<4xi32> -> tensor<4xi32>, tensor<4xi64>
    te.return %sorted, %positions : tensor<4xi32>, tensor<4xi64>
  }
  return
}

// -----

#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>]>
// expected-error @below {{the schedule of @nothing_to_schedule does not fit}}
func.func private @nothing_to_schedule() attributes {ingle.task, te.schedule = #schedule} {
  return
}

// -----

func.func @too_large(%v: f32, %y: memref<2199023255552xf32>) {
  te.kernel outs(%y : memref<2199023255552xf32>) {
    // expected-error @below {{the limit is 2^40 elements}}
    %all = te.compute (%i) : tensor<2199023255552xf32> { te.yield %v : f32 }
    te.return %all : tensor<2199023255552xf32>
  }
  return
}
