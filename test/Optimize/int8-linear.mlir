// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-lower-precision=precision=int8 | FileCheck %s
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-lower-precision=precision=int8 \
// RUN:   | FileCheck %s --check-prefix=GPU
// RUN: ingle-opt %s '--ingle-to-tasks=target=x86-64-v3 precision=int8' | FileCheck %s --check-prefix=TASKS

// GPU-NOT: te.choose
// GPU-NOT: arith.muli

!w = tensor<128x64xf32>

// CHECK-LABEL: @many_rows
// CHECK:      %[[MIXED:.+]] = te.compute (%i0, %i1, %i2) : tensor<9x8x8xf32>
// CHECK:        te.load %arg0[%i0, %i2 + 56]
// CHECK:        te.choose
// CHECK:      te.compute (%i0, %i1, %i2) : tensor<9x8x8xf32>
// CHECK-COUNT-8: te.load %[[MIXED]]
// CHECK:        te.choose
// CHECK:      %[[PEAKS:.+]]:3 = te.compute (%i0)
// CHECK-NEXT:   te.reduce max (%k0 < 64) : i32
// CHECK:      %[[INPUT:.+]] = te.compute (%i0, %i1) : tensor<9x64xi8>
// CHECK:      %[[WEIGHT:.+]] = te.compute (%i0, %i1) : tensor<128x64xi8>
// CHECK:      %[[SCALES:.+]] = te.compute (%i0) : tensor<128xf32>
// CHECK:      te.reduce add (%k0 < 64) : i32
// CHECK-NEXT:   te.load %[[INPUT]][%i0, %k0]
// CHECK-NEXT:   arith.extsi
// CHECK-NEXT:   te.load %[[WEIGHT]][%i1, %k0]
// CHECK-NEXT:   arith.extsi
// CHECK-NEXT:   arith.muli
// CHECK:      te.load %[[SCALES]][%i1]
// CHECK:      te.load %[[PEAKS]]#2[%i0]

// All methods read one stored copy.
// TASKS-LABEL: @many_rows
// TASKS-SAME:  {ingle.name = "w.packed"}
func.func @many_rows(%x: tensor<9x64xf32>, %w: !w {ingle.name = "w"}) -> tensor<9x128xf32>
    attributes {ingle.num_inputs = 1} {
  %y = te.compute (%i, %j) : tensor<9x128xf32> {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%i, %k] : tensor<9x64xf32>
      %b = te.load %w[%j, %k] : !w
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<9x128xf32>
}

// CHECK-LABEL: @one_row
// CHECK:       te.reduce add (%k0 < 64) : i32
// CHECK-NEXT:    te.load %{{.+}}[%k0] : tensor<64xi16>

// TASKS-LABEL: @one_row
// TASKS-SAME:  {ingle.name = "w.packed"}
func.func @one_row(%x: tensor<64xf32>, %w: !w {ingle.name = "w"}) -> tensor<128xf32>
    attributes {ingle.num_inputs = 1} {
  %y = te.compute (%j) : tensor<128xf32> {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%k] : tensor<64xf32>
      %b = te.load %w[%j, %k] : !w
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<128xf32>
}

// Only the rows that are taken are rotated back.
// CHECK-LABEL: @gather
// CHECK:       %[[WEIGHT:.+]] = te.compute (%i0, %i1) : tensor<128x64xi8>
// CHECK:       te.compute (%i0, %i1) : tensor<3x64xf32>
// CHECK:         te.load %[[WEIGHT]]
// CHECK-COUNT-2: te.compute (%i0, %i1, %i2) : tensor<3x8x8xf32>

// TASKS-LABEL: @gather
// TASKS-SAME:  {ingle.name = "w.packed"}
func.func @gather(%ids: tensor<3xi64>, %w: !w {ingle.name = "w"}) -> tensor<3x64xf32>
    attributes {ingle.num_inputs = 1} {
  %y = te.compute (%i, %j) : tensor<3x64xf32> {
    %id = te.load %ids[%i] : tensor<3xi64>
    %row = arith.index_cast %id : i64 to index
    %v = te.load %w[%row, %j] : !w
    te.yield %v : f32
  }
  return %y : tensor<3x64xf32>
}

// CHECK-LABEL: @logarithm
// CHECK-NOT:   te.choose
// CHECK:       te.reduce add (%k0 < 64) : f32
func.func @logarithm(%x: tensor<64xf32>, %w: !w {ingle.name = "filters"}) -> tensor<128xf32>
    attributes {ingle.num_inputs = 1} {
  %y = te.compute (%j) : tensor<128xf32> {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%k] : tensor<64xf32>
      %b = te.load %w[%j, %k] : !w
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    %log = math.log %dot : f32
    te.yield %log : f32
  }
  return %y : tensor<128xf32>
}

// The rotation follows the size that it needs.
// CHECK-LABEL: @after_a_branch
// CHECK:       %[[ROWS:.+]] = tensor.dim
// CHECK:       te.compute (%i0, %i1, %i2) [%[[ROWS]]] : tensor<?x8x8xf32>
func.func @after_a_branch(%x: tensor<?x64xf32>, %z: tensor<?x64xf32>, %first: i1, %w: !w {ingle.name = "w"})
    -> tensor<?x128xf32> attributes {ingle.num_inputs = 3} {
  %c0 = arith.constant 0 : index
  %picked = scf.if %first -> tensor<?x64xf32> {
    scf.yield %x : tensor<?x64xf32>
  } else {
    scf.yield %z : tensor<?x64xf32>
  }
  %rows = tensor.dim %picked, %c0 : tensor<?x64xf32>
  %y = te.compute (%i, %j) [%rows] : tensor<?x128xf32> {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %picked[%i, %k] : tensor<?x64xf32>
      %b = te.load %w[%j, %k] : !w
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<?x128xf32>
}
