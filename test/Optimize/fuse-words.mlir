// RUN: ingle-opt %s --te-fuse | FileCheck %s

// CHECK-LABEL: @map_enters_its_words
// CHECK-NOT:   xi8>
// CHECK-COUNT-2: arith.fptosi
// CHECK-NOT:   xi8>
// CHECK:       return
func.func @map_enters_its_words(%x: tensor<64xf32>) -> tensor<32xi16> {
  %bytes = te.compute (%i) : tensor<64xi8> {
    %v = te.load %x[%i] : tensor<64xf32>
    %byte = arith.fptosi %v : f32 to i8
    te.yield %byte : i8
  }
  %c8 = arith.constant 8 : i16
  %words = te.compute (%i) : tensor<32xi16> {
    %a = te.load %bytes[%i] : tensor<64xi8>
    %b = te.load %bytes[%i + 32] : tensor<64xi8>
    %low = arith.extui %a : i8 to i16
    %wide = arith.extui %b : i8 to i16
    %high = arith.shli %wide, %c8 : i16
    %word = arith.ori %low, %high : i16
    te.yield %word : i16
  }
  return %words : tensor<32xi16>
}

// Bytes take less memory than the sums that they come from.
// CHECK-LABEL: @epilogue_comes_first
// CHECK:       te.compute {{.*}} : tensor<64xi8>
// CHECK-NEXT:    te.reduce
func.func @epilogue_comes_first(%x: tensor<64x9xi32>) -> tensor<32xi16> {
  %sums = te.compute (%i) : tensor<64xi32> {
    %sum = te.reduce add (%k < 9) : i32 {
      %v = te.load %x[%i, %k] : tensor<64x9xi32>
      te.yield %v : i32
    }
    te.yield %sum : i32
  }
  %bytes = te.compute (%i) : tensor<64xi8> {
    %v = te.load %sums[%i] : tensor<64xi32>
    %byte = arith.trunci %v : i32 to i8
    te.yield %byte : i8
  }
  %words = te.compute (%i) : tensor<32xi16> {
    %a = te.load %bytes[%i] : tensor<64xi8>
    %b = te.load %bytes[%i + 32] : tensor<64xi8>
    %low = arith.extui %a : i8 to i16
    %high = arith.extui %b : i8 to i16
    %word = arith.addi %low, %high : i16
    te.yield %word : i16
  }
  return %words : tensor<32xi16>
}

// Each byte would be worked out twice.
// CHECK-LABEL: @overlapping_reads
// CHECK:       te.compute {{.*}} : tensor<64xi8>
func.func @overlapping_reads(%x: tensor<64xf32>) -> tensor<63xi16> {
  %bytes = te.compute (%i) : tensor<64xi8> {
    %v = te.load %x[%i] : tensor<64xf32>
    %byte = arith.fptosi %v : f32 to i8
    te.yield %byte : i8
  }
  %pairs = te.compute (%i) : tensor<63xi16> {
    %a = te.load %bytes[%i] : tensor<64xi8>
    %b = te.load %bytes[%i + 1] : tensor<64xi8>
    %low = arith.extui %a : i8 to i16
    %high = arith.extui %b : i8 to i16
    %sum = arith.addi %low, %high : i16
    te.yield %sum : i16
  }
  return %pairs : tensor<63xi16>
}
