// RUN: ingle-opt %s --te-fuse --remarks-filter=fusion -o /dev/null 2>&1 | FileCheck %s

// CHECK: remark: {{.*}}it rounds rows that stay on the stack, and the reader does not go row by row
func.func @transposed(%x: tensor<4x16xf32>) -> tensor<16x4xi8> {
  %mixed = te.compute (%row, %strip, %place) : tensor<4x2x8xf32> {
    %a = te.load %x[%row, %place] : tensor<4x16xf32>
    %b = te.load %x[%row, %place + 8] : tensor<4x16xf32>
    %sum = arith.addf %a, %b : f32
    %difference = arith.subf %a, %b : f32
    %own = te.choose %strip of %sum, %difference : f32
    te.yield %own : f32
  }
  %steps = te.compute (%row, %k) : tensor<4x16xi8> {
    %term = te.load %mixed[%row, %k floordiv 8, %k mod 8] : tensor<4x2x8xf32>
    %count = arith.fptosi %term : f32 to i8
    te.yield %count : i8
  }
  %packed = te.compute (%k, %row) : tensor<16x4xi8> {
    %count = te.load %steps[%row, %k] : tensor<4x16xi8>
    te.yield %count : i8
  }
  return %packed : tensor<16x4xi8>
}
