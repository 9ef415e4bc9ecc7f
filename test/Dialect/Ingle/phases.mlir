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
