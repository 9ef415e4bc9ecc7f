// RUN: ingle-opt %s --convert-te-to-loops | FileCheck %s

// The four sums of the tile share the loop over the groups, and the one within a group.
// CHECK-LABEL: @task
// CHECK:       scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>)
// CHECK-NOT:   vector.load
// CHECK:         scf.for {{.*}} -> (vector<8xi32>, vector<8xi32>, vector<8xi32>, vector<8xi32>)
// CHECK-COUNT-4: math.fma {{.*}} : vector<8xf32>
func.func private @task(%x: tensor<2x96xi8>, %w: tensor<3x32x16xi8>, %scales: tensor<3x16xf32>)
    -> tensor<2x16xf32> attributes {
    ingle.target = "x86-64-v3", ingle.task,
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
        [<column_axes = 1, lanes = 8, vectors = 2, rows = 2>]>} {
  %y = te.compute (%m, %n) : tensor<2x16xf32> {
    %sum = te.reduce add (%g < 3) : f32 {
      %group = te.reduce add (%j < 32) : i32 {
        %a = te.load %x[%m, %g * 32 + %j] : tensor<2x96xi8>
        %b = te.load %w[%g, %j, %n] : tensor<3x32x16xi8>
        %left = arith.extsi %a : i8 to i32
        %right = arith.extsi %b : i8 to i32
        %p = arith.muli %left, %right : i32
        te.yield %p : i32
      }
      %float = arith.sitofp %group : i32 to f32
      %scale = te.load %scales[%g, %n] : tensor<3x16xf32>
      %scaled = arith.mulf %float, %scale : f32
      te.yield %scaled : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x16xf32>
}
