// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-set-target=target=cuda:sm_80 \
// RUN:   --ingle-describe-functions --convert-te-to-loops --ingle-outline-kernels \
// RUN:   --ingle-lower-to-abi --ingle-convert-kernels-to-nvvm

func.func @forward(%x: tensor<4xi32>) {
  // expected-error @below {{cannot sort on a GPU: put te.sort in a task for the CPU}}
  %sorted, %positions = te.sort %x : tensor<4xi32> -> tensor<4xi32>, tensor<4xi64>
  return
}

// -----

func.func @forward(%x: tensor<4xi32>, %sink: !lazy.sink) {
  // expected-error @below {{cannot compile math.ipowi of 'i32' for a GPU: put it in a task}}
  %y = te.compute (%i) : tensor<4xi32> {
    %v = te.load %x[%i] : tensor<4xi32>
    %r = math.ipowi %v, %v : i32
    te.yield %r : i32
  }
  lazy.set %sink[0], %y : tensor<4xi32>
  return
}

// -----

func.func @forward() {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  // expected-error @below {{cannot compile this gpu.launch: it must be in a function for a GPU, have one dimension}}
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %two, %f = %one)
             threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
    gpu.terminator
  }
  return
}

// -----

func.func @forward(%x: memref<4xf32>) {
  %one = arith.constant 1 : index
  %pair = vector.load %x[%one] : memref<4xf32>, vector<2xf32>
  // expected-error @below {{cannot pass 'vector<2xf32>' to a kernel}}
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
             threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
    %twice = arith.addf %pair, %pair : vector<2xf32>
    gpu.terminator
  }
  return
}

// -----

module attributes {gpu.container_module} {
  gpu.module @foreign {
    gpu.func @kernel() kernel {
      gpu.return
    }
  }
  func.func @forward() {
    %one = arith.constant 1 : index
    // expected-error @below {{a kernel must come from --ingle-outline-kernels}}
    gpu.launch_func @foreign::@kernel blocks in (%one, %one, %one) threads in (%one, %one, %one)
    return
  }
}

// -----

func.func @forward() {
  return
}
// expected-error @below {{@other is for x86-64, but the library is for cuda:sm_80}}
func.func @other() attributes {ingle.target = "x86-64"} {
  return
}

// -----

func.func @prepare() attributes {ingle.prepare} {
  call @task() : () -> ()
  return
}
// expected-error @below {{@task is for cuda:sm_80, but prepare and what the CPU calls must be for a CPU}}
func.func private @task() {
  return
}

// -----

func.func @forward(%x: memref<4xf32>, %y: memref<4xf32>, %sink: !lazy.sink) {
  // expected-error @below {{gpu.memcpy must copy a dense buffer between a function's GPU and its host}}
  gpu.memcpy %x, %y : memref<4xf32>, memref<4xf32>
  return
}

// -----

func.func @forward(%x: memref<4xf32>, %sink: !lazy.sink) {
  // expected-error @below {{on a GPU, lazy.set needs a lazy.reserve}}
  lazy.set %sink[0], %x : memref<4xf32>
  return
}

// -----

func.func private @helper() {
  return
}

func.func @forward() {
  %one = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
      threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
    // expected-error @below {{cannot call @helper from a kernel}}
    func.call @helper() : () -> ()
    gpu.terminator
  }
  return
}
