// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @kernel_c1_count(%x: memref<4xf32>) {
  // expected-error @below {{has 1 inputs for 0 tensors}}
  te.kernel ins(%x : memref<4xf32>) {
    te.return
  }
  return
}

// -----

func.func @kernel_c1_shape(%v: f32, %out: memref<5xf32>) {
  // expected-error @below {{output 'memref<5xf32>' cannot hold 'tensor<4xf32>'}}
  te.kernel outs(%out : memref<5xf32>) {
    %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
    te.return %y : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_c1_bool(%x: memref<4xi1>) {
  // expected-error @below {{input 'memref<4xi1>' cannot hold 'tensor<4xi1>'}}
  te.kernel ins(%x : memref<4xi1>) {
  ^body(%input: tensor<4xi1>):
    te.return
  }
  return
}

// -----

func.func @kernel_c1_gaps(%x: memref<4xf32, strided<[2]>>) {
  // expected-error @below {{cannot hold}}
  te.kernel ins(%x : memref<4xf32, strided<[2]>>) {
  ^body(%input: tensor<4xf32>):
    te.return
  }
  return
}

// -----

func.func @kernel_c1_terminator() {
  // expected-error @below {{body must end with a te.return}}
  te.kernel {
    llvm.unreachable
  }
  return
}

// -----

func.func @kernel_c2_op() {
  te.kernel {
    // expected-error @below {{cannot be in a te.kernel}}
    %one = arith.constant 1 : index
    te.return
  }
  return
}

// -----

func.func @kernel_c2_outer(%x: tensor<4xf32>) {
  // expected-error @below {{body must not use a tensor from outside}}
  te.kernel {
    %y = te.compute () : tensor<f32> {
      %v = te.load %x[0] : tensor<4xf32>
      te.yield %v : f32
    }
    te.return
  }
  return
}

// -----

func.func @kernel_c3_input(%x: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{must compute each tensor that it returns, and return it once}}
  te.kernel ins(%x : memref<4xf32>) outs(%out : memref<4xf32>) {
  ^body(%input: tensor<4xf32>):
    te.return %input : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_c3_twice(%v: f32, %a: memref<4xf32>, %b: memref<4xf32>) {
  // expected-error @below {{and return it once}}
  te.kernel outs(%a, %b : memref<4xf32>, memref<4xf32>) {
    %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
    te.return %y, %y : tensor<4xf32>, tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_c4_dropped(%v: f32, %x: memref<4xf32>) {
  // expected-error @below {{must return the result of a scatter}}
  te.kernel ins(%x : memref<4xf32>) {
  ^body(%old: tensor<4xf32>):
    %new = te.scatter () into %old : tensor<4xf32> {
      te.put %v at [1] : f32
    }
    te.return
  }
  return
}

// -----

func.func @kernel_c4_elsewhere(%v: f32, %x: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{must return a scatter to the buffer of its destination}}
  te.kernel ins(%x : memref<4xf32>) outs(%out : memref<4xf32>) {
  ^body(%old: tensor<4xf32>):
    %new = te.scatter () into %old : tensor<4xf32> {
      te.put %v at [1] : f32
    }
    te.return %new : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_c4_read(%x: memref<4xf32>) {
  // expected-error @below {{which nothing else may read}}
  te.kernel ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^body(%old: tensor<4xf32>):
    %new = te.scatter () into %old : tensor<4xf32> {
      %v = te.load %old[0] : tensor<4xf32>
      te.put %v at [1] : f32
    }
    te.return %new : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_c4_overlap(%v: f32, %x: memref<4xf32>) {
  // expected-error @below {{has an output that is also another operand}}
  te.kernel ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^body(%input: tensor<4xf32>):
    %y = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
    te.return %y : tensor<4xf32>
  }
  return
}
