// Each pass leaves alone the phases that are not its own.

// RUN: split-file %s %t

// A declaration shows its phase in its type alone, and has no body to rewrite.
// RUN: ingle-opt %t/torch.mlir --torch-simplify-values --torch-weights-to-arguments \
// RUN:   --ingle-set-target --ingle-describe-functions | FileCheck %s --check-prefix=TORCH
// TORCH-NOT: ingle.function_info
// TORCH:     func.func private @declared(!torch.vtensor)
// TORCH-NOT: ingle.num_inputs

// Fusion would move the read of the weight past its release.
// RUN: ingle-opt %t/lazy.mlir --te-fuse | FileCheck %s --check-prefix=LAZY
// RUN: grep -v lazy.release %t/lazy.mlir | ingle-opt --te-fuse | FileCheck %s --check-prefix=TENSORS
// LAZY-COUNT-2: te.compute
// TENSORS:      te.compute
// TENSORS-NOT:  te.compute

// The passes on tensors do not reach into a te.kernel.
// RUN: ingle-opt %t/buffers.mlir -o %t/before
// RUN: ingle-opt %t/buffers.mlir --te-collapse-scatters --te-merge-duplicates --te-fuse \
// RUN:   | diff %t/before -

// Only loops become a library.
// RUN: ingle-opt %t/lazy.mlir --ingle-set-target --ingle-describe-functions --ingle-lower-to-abi \
// RUN:   | FileCheck %s --check-prefix=LAZY --implicit-check-not=llvm.

//--- torch.mlir
func.func private @declared(!torch.vtensor)

//--- lazy.mlir
func.func @forward(%source: !lazy.source) -> tensor<4xf32> {
  %w = lazy.get %source[0] "w" : tensor<4xf32>
  %e = te.compute (%i) : tensor<4xf32> {
    %v = te.load %w[%i] : tensor<4xf32>
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  lazy.release %source[0], %w : tensor<4xf32>
  %y = te.compute (%i) : tensor<4xf32> {
    %v = te.load %e[%i] : tensor<4xf32>
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  return %y : tensor<4xf32>
}

//--- buffers.mlir
func.func @forward(%x: memref<4xf32>, %y: memref<2xf32>) {
  %one = arith.constant 1.0 : f32
  %same = arith.constant 1.0 : f32
  te.kernel ins(%x : memref<4xf32>) outs(%x, %y : memref<4xf32>, memref<2xf32>) {
  ^body(%old: tensor<4xf32>):
    %ones = te.compute (%i) : tensor<2xf32> { te.yield %same : f32 }
    %new = te.scatter (%i < 2) into %old : tensor<4xf32> {
      %v = te.load %ones[%i] : tensor<2xf32>
      %sum = arith.addf %v, %one : f32
      te.put %sum at [%i] : f32
    }
    te.return %new, %ones : tensor<4xf32>, tensor<2xf32>
  }
  return
}
