// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-choose-layouts --cse --lift-weight-transforms \
// RUN:   | FileCheck %s

!w = tensor<50x8xf32>

// CHECK-LABEL: @embed
// CHECK-SAME:  {ingle.name = "w.packed"})
func.func @embed(%row: index, %w: !w {ingle.name = "w"}) -> tensor<8xf32>
    attributes {ingle.num_inputs = 1} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%j) : tensor<8xf32> {
    %v = te.load %w[%row, %j] : !w
    %r = arith.maximumf %v, %zero : f32
    te.yield %r : f32
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @one_row
// CHECK-SAME:  {ingle.name = "w.packed"})
func.func @one_row(%x: tensor<8xf32>, %w: !w {ingle.name = "w"}) -> tensor<50xf32>
    attributes {ingle.num_inputs = 1} {
  %y = te.compute (%j) : tensor<50xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%k] : tensor<8xf32>
      %b = te.load %w[%j, %k] : !w
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<50xf32>
}

// CHECK-LABEL: @many_rows
// CHECK-SAME:  {ingle.name = "w.packed"})
func.func @many_rows(%x: tensor<7x8xf32>, %w: !w {ingle.name = "w"}) -> tensor<7x50xf32>
    attributes {ingle.num_inputs = 1} {
  %y = te.compute (%i, %j) : tensor<7x50xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%i, %k] : tensor<7x8xf32>
      %b = te.load %w[%j, %k] : !w
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<7x50xf32>
}

// CHECK-LABEL: @prepare
// CHECK-SAME:  -> (tensor<4x8x16xf32> {ingle.name = "w.packed"})
