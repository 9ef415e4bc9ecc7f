// RUN: sed s/ROWS/64/g %s | ingle-opt --ingle-to-tasks='target=x86-64-v3 precision=int4' \
// RUN:   | FileCheck %s --check-prefix=FEW
// RUN: sed s/ROWS/512/g %s | ingle-opt --ingle-to-tasks='target=x86-64-v3 precision=int4' \
// RUN:   | FileCheck %s --check-prefix=MANY

// A few rows run over each part of the weight as it is unpacked. For many, a
// task of its own unpacks it all, so that the product is free to cut the rows.

// FEW: patch = [0, {{[1-9][0-9]*}}], {{.*}}reduction_blocks
// MANY-NOT: patch = {{.*}}reduction_blocks
// MANY:     reduction_blocks
// MANY-NOT: patch = {{.*}}reduction_blocks
func.func @forward(%x: tensor<ROWSx576xf32>, %w: tensor<1536x576xf32> {ingle.name = "w"})
    -> tensor<ROWSx1536xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%i, %j) : tensor<ROWSx1536xf32> {
    %sum = te.reduce add (%k < 576) : f32 {
      %a = te.load %x[%i, %k] : tensor<ROWSx576xf32>
      %b = te.load %w[%j, %k] : tensor<1536x576xf32>
      %term = arith.mulf %a, %b : f32
      te.yield %term : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<ROWSx1536xf32>
}
