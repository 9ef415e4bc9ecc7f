// Each x86 target multiplies integers with its own instruction.

// RUN: split-file %s %t
// DEFINE: %{check} = --convert-te-to-loops | FileCheck %s --implicit-check-not='arith.muli {{.*}}xi32>' --check-prefix
// RUN: ingle-opt %t/bytes.mlir --ingle-to-tasks=target=x86-64-v2 %{check}=SSE
// RUN: ingle-opt %t/bytes.mlir --ingle-to-tasks=target=x86-64-v3 %{check}=AVX2
// RUN: ingle-opt %t/bytes.mlir --ingle-to-tasks=target=x86-64-v4 %{check}=AVX512
// RUN: ingle-opt %t/bytes.mlir --ingle-to-tasks=target=x86-64-v3+vnni %{check}=VNNI256
// RUN: ingle-opt %t/bytes.mlir --ingle-to-tasks=target=x86-64-v4+vnni %{check}=VNNI512
// RUN: ingle-opt %t/shorts.mlir --ingle-to-tasks=target=x86-64-v4+vnni %{check}=SHORTS
// RUN: ingle-opt %t/narrow.mlir --ingle-to-tasks=target=x86-64-v4+vnni %{check}=NARROW
// RUN: ingle-opt %t/seven-bits.mlir --ingle-to-tasks=target=x86-64-v3 %{check}=SEVEN
// RUN: ingle-opt %t/seven-bits.mlir --ingle-to-tasks=target=x86-64-v4+vnni %{check}=VNNI512

//--- bytes.mlir
// SSE:     "llvm.x86.sse2.pmadd.wd"
// AVX2:    arith.extsi {{.*}} : vector<16xi8> to vector<16xi16>
// AVX2:    "llvm.x86.avx2.pmadd.wd"
// AVX512:  "llvm.x86.avx512.pmaddw.d.512"
// VNNI256: "llvm.x86.avx512.vpdpbusd.256"
// VNNI512: "llvm.x86.avx512.vpdpbusd.512"
func.func @bytes(%x: tensor<24x64xi8>, %w: tensor<64x64xi8> {ingle.name = "bytes"})
    -> tensor<24x64xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<24x64xi32> {
    %sum = te.reduce add (%k < 64) : i32 {
      %a = te.load %x[%m, %k] : tensor<24x64xi8>
      %b = te.load %w[%n, %k] : tensor<64x64xi8>
      %left = arith.extui %a : i8 to i32
      %right = arith.extsi %b : i8 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<24x64xi32>
}

//--- shorts.mlir
// SHORTS:      arith.shrsi {{.*}} : vector<32xi16>
// SHORTS:      "llvm.x86.avx512.vpdpwssd.512"
func.func @shorts(%x: tensor<1x64xi16>, %w: tensor<64x64xi8> {ingle.name = "shorts"})
    -> tensor<1x64xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<1x64xi32> {
    %sum = te.reduce add (%k < 64) : i32 {
      %a = te.load %x[%m, %k] : tensor<1x64xi16>
      %b = te.load %w[%n, %k] : tensor<64x64xi8>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i8 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<1x64xi32>
}

//--- narrow.mlir
// The last five columns fill no register.
// NARROW-DAG: "llvm.x86.avx512.vpdpbusd.512"
// NARROW-DAG: vector.shuffle {{.*}} [0, 1, 2, 3, 4, -1, -1, -1]
// NARROW-DAG: "llvm.x86.avx512.vpdpbusd.256"
func.func @narrow(%x: tensor<24x64xi8>, %w: tensor<53x64xi8> {ingle.name = "narrow"})
    -> tensor<24x53xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<24x53xi32> {
    %sum = te.reduce add (%k < 64) : i32 {
      %a = te.load %x[%m, %k] : tensor<24x64xi8>
      %b = te.load %w[%n, %k] : tensor<53x64xi8>
      %left = arith.extui %a : i8 to i32
      %right = arith.extsi %b : i8 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<24x53xi32>
}

//--- seven-bits.mlir
// SEVEN: "llvm.x86.avx2.pmadd.ub.sw"
func.func @seven_bits(%x: tensor<24x16xi32>, %w: tensor<16x64xi32>) -> tensor<24x64xi32> {
  %y = te.compute (%m, %n) : tensor<24x64xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<24x16xi32>
      %b = te.load %w[%k, %n] : tensor<16x64xi32>
      %term = te.dot %b, %a : i8, ui7 -> i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<24x64xi32>
}
