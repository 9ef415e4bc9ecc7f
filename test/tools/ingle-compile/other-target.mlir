// On a CPU without AVX, the weights for x86-64-v4 are packed by a second build of prepare.

// REQUIRES: qemu
// DEFINE: %{old} = sh -c 'qemu-x86_64 -cpu Nehalem "$(command -v "$0")" "$@"'
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %{old} ingle-compile %s -o host
// RUN: %{old} ingle-run host --describe | FileCheck %s --check-prefix=HOST
// HOST: x86-64-v2

// RUN: %{old} ingle-compile %s -o newer --target=x86-64-v4
// RUN: ls -A newer | count 2
// RUN: tail -c 72 newer/weights.safetensors | head -c 64 | od -An -v -tf4 | FileCheck %s
// CHECK-COUNT-4: 2.7182817 2.7182817 2.7182817 2.7182817
// RUN: llvm-objdump -d newer/model.so | grep zmm
// RUN: not %{old} ingle-run newer 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: compiled for x86-64-v4

// So are those for another architecture, whose libc need not be installed.
// RUN: ingle-compile %s -o arm --target=aarch64
// RUN: ls -A arm | count 2
// RUN: tail -c 72 arm/weights.safetensors | head -c 64 | od -An -v -tf4 | FileCheck %s
// RUN: not ingle-run arm 2>&1 | FileCheck %s --check-prefix=ARM
// ARM: model.so: compiled for aarch64, but this CPU is x86-64

module attributes {ingle.weight_data = {w = dense<1.0> : tensor<16xf32>}} {
  func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
    %e = lazy.get %source[0] "e" : memref<16xf32>
    lazy.set %sink[0], %e : memref<16xf32>
    lazy.release %source[0], %e : memref<16xf32>
    return
  }

  func.func @prepare(%source: !lazy.source, %sink: !lazy.sink) attributes {ingle.prepare} {
    %c0 = arith.constant 0 : index
    %w = lazy.get %source[0] "w" : memref<16xf32>
    %e = lazy.reserve %sink[0] : memref<16xf32>
    %v = vector.load %w[%c0] : memref<16xf32>, vector<16xf32>
    %exp = math.exp %v : vector<16xf32>
    vector.store %exp, %e[%c0] : memref<16xf32>, vector<16xf32>
    lazy.release %source[0], %w : memref<16xf32>
    lazy.set %sink[0], %e {ingle.name = "e"} : memref<16xf32>
    return
  }
}
