// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64-v2 | FileCheck %s -DCALL=x86.ssse3.pshuf.b.128
// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64-v3 | FileCheck %s -DCALL=x86.avx2.pshuf.b
// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64-v4 | FileCheck %s -DCALL=x86.avx512.pshuf.b.512
// RUN: ingle-opt %s --ingle-to-llvm=target=aarch64 | FileCheck %s -DCALL=aarch64.neon.tbl1
// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64 | FileCheck %s --check-prefix=PLAIN
// RUN: sed 's/, 4]$/]/' %s | not ingle-opt 2>&1 | FileCheck %s --check-prefix=C1

// CHECK:     llvm.call_intrinsic "llvm.[[CALL]]"
// PLAIN-NOT: pshuf
// PLAIN:     llvm.select {{.*}} vector<4xi32>
// PLAIN-NOT: pshuf
// C1:        'te.lookup' op attribute 'table' failed to satisfy constraint: {{.*}} exactly 16 elements
func.func @count_bits(%codes: tensor<64xi32>) -> tensor<64xi32> {
  %y = te.compute (%i) : tensor<64xi32> {
    %word = te.load %codes[%i] : tensor<64xi32>
    %counts = te.lookup %word in [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]
    te.yield %counts : i32
  }
  return %y : tensor<64xi32>
}
