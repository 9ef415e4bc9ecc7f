// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-use-dot-products | FileCheck %s
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-use-dot-products | FileCheck %s --check-prefix=NONE
// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64 | FileCheck %s --check-prefix=SSE
// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64-v4 | FileCheck %s --check-prefix=AVX512

// NONE-NOT: te.dot
// SSE:      llvm.x86.sse2.pmadd.wd
// AVX512:   llvm.x86.avx512.pmaddw.d.512

// CHECK-LABEL: @both_become_words
// CHECK-DAG:   te.compute {{.*}} : tensor<4x8xi32>
// CHECK-DAG:   te.compute {{.*}} : tensor<32x8xi32>
// CHECK:       te.reduce add (%{{.*}} < 8)
// CHECK-NEXT:    te.load {{.*}} : tensor<4x8xi32>
// CHECK-NEXT:    te.load {{.*}} : tensor<32x8xi32>
// CHECK-NEXT:    te.dot {{.*}} : i16, i16 -> i32
func.func @both_become_words(%x: tensor<4x16xi16>, %w: tensor<32x16xi16> {ingle.name = "w"})
    -> tensor<4x32xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<4x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<4x16xi16>
      %b = te.load %w[%n, %k] : tensor<32x16xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<4x32xi32>
}

// The input loses half its range, and the weight's sums put that right.
// CHECK-LABEL: @offset
// CHECK:       %[[EXCESS:.+]] = te.compute (%{{.*}}) : tensor<32xi32>
// CHECK:         te.dot %c-2147450880_i32
// CHECK:       arith.xori
// CHECK:       te.compute
// CHECK:         %[[SUM:.+]] = te.reduce add (%{{.*}} < 8)
// CHECK:         %[[OWN:.+]] = te.load %[[EXCESS]][%i1]
// CHECK:         arith.subi %[[SUM]], %[[OWN]]
func.func @offset(%x: tensor<4x16xi16>, %w: tensor<32x16xi16> {ingle.name = "w"})
    -> tensor<4x32xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<4x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<4x16xi16>
      %b = te.load %w[%n, %k] : tensor<32x16xi16>
      %left = arith.extui %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<4x32xi32>
}

// CHECK-LABEL: @odd_length
// CHECK:       te.compute {{.*}} {te.packed} : tensor<32x8xi32>
// CHECK:         te.load %{{.*}}[%i0, %i1 + 8] else
// CHECK:       te.reduce add (%{{.*}} < 8)
func.func @odd_length(%x: tensor<4x15xi16>, %w: tensor<32x15xi16> {ingle.name = "v"})
    -> tensor<4x32xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<4x32xi32> {
    %sum = te.reduce add (%k < 15) : i32 {
      %a = te.load %x[%m, %k] : tensor<4x15xi16>
      %b = te.load %w[%n, %k] : tensor<32x15xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<4x32xi32>
}

// CHECK-LABEL: @input_used_too_seldom
// CHECK-NOT:   te.dot
func.func @input_used_too_seldom(%x: tensor<4x16xi16>, %w: tensor<32x16xi16>) -> tensor<4x32xi32> {
  %y = te.compute (%m, %n) : tensor<4x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<4x16xi16>
      %b = te.load %w[%n, %k] : tensor<32x16xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<4x32xi32>
}

// A dot product would lose the factor.
// CHECK-LABEL: @scaled_terms
// CHECK-NOT:   te.dot
func.func @scaled_terms(%x: tensor<8x16xi16>, %w: tensor<32x16xi16>) -> tensor<8x32xi32> {
  %y = te.compute (%m, %n) : tensor<8x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<8x16xi16>
      %b = te.load %w[%n, %k] : tensor<32x16xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %product = arith.muli %left, %right : i32
      %factor = arith.index_cast %k : index to i32
      %term = arith.muli %product, %factor : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<8x32xi32>
}

// These products wrap around before they are added.
// CHECK-LABEL: @narrow_products
// CHECK-NOT:   te.dot
func.func @narrow_products(%x: tensor<8x16xi16>, %w: tensor<32x16xi16>) -> tensor<8x32xi32> {
  %y = te.compute (%m, %n) : tensor<8x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<8x16xi16>
      %b = te.load %w[%n, %k] : tensor<32x16xi16>
      %left = arith.extsi %a : i16 to i24
      %right = arith.extsi %b : i16 to i24
      %product = arith.muli %left, %right : i24
      %term = arith.extsi %product : i24 to i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<8x32xi32>
}

// Bytes that are widened in two ways give two tensors of words.
// CHECK-LABEL: @signed_and_unsigned
// CHECK:       %[[UNSIGNED:.+]] = te.compute {{.*}} : tensor<4x8xi32>
// CHECK:         arith.extui
// CHECK:       %[[SIGNED:.+]] = te.compute {{.*}} : tensor<4x8xi32>
// CHECK:         arith.extsi
// CHECK:       te.load %[[SIGNED]]
// CHECK:       te.load %[[UNSIGNED]]
func.func @signed_and_unsigned(%x: tensor<4x16xi8>, %w: tensor<32x16xi8> {ingle.name = "bytes"})
    -> (tensor<4x32xi32>, tensor<4x32xi32>) attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<4x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<4x16xi8>
      %b = te.load %w[%n, %k] : tensor<32x16xi8>
      %left = arith.extsi %a : i8 to i32
      %right = arith.extsi %b : i8 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  %z = te.compute (%m, %n) : tensor<4x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<4x16xi8>
      %b = te.load %w[%n, %k] : tensor<32x16xi8>
      %left = arith.extui %a : i8 to i32
      %right = arith.extsi %b : i8 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y, %z : tensor<4x32xi32>, tensor<4x32xi32>
}
