// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-choose-layouts -o %t
// RUN: FileCheck %s --check-prefix=LAYOUT < %t
// RUN: ingle-opt %t --te-choose-layouts | diff %t -
// RUN: ingle-opt %s --ingle-to-tasks=target=x86-64-v3 -o %t.tasks
// RUN: FileCheck %s --check-prefix=LIFTED < %t.tasks
// RUN: FileCheck %s --check-prefix=TILE < %t.tasks

// LAYOUT-LABEL: @integers
// LAYOUT:       %[[W:.+]] = te.compute {{.*}}tensor<3x70x16xi8>{{.*}}
// LAYOUT:       te.reduce add
// LAYOUT:         te.load %[[W]][%i1 floordiv 16, %k0, %i1 mod 16]
// LIFTED-LABEL: @integers
// LIFTED-SAME:  tensor<3x35x16xi16> {ingle.name = "a.w.packed"}
// TILE-LABEL:   func.func private @task(
// TILE-SAME:    lanes = 8, vectors = 2, rows = 6, unroll = 2, reduction_blocks = 1
func.func @integers(%x: tensor<23x70xi8>, %w: tensor<37x70xi8> {ingle.name = "a.w"})
    -> tensor<23x37xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<23x37xi32> {
    %sum = te.reduce add (%k < 70) : i32 {
      %a = te.load %x[%m, %k] : tensor<23x70xi8>
      %b = te.load %w[%n, %k] : tensor<37x70xi8>
      %left = arith.extui %a : i8 to i32
      %right = arith.extsi %b : i8 to i32
      %p = arith.muli %right, %left : i32
      te.yield %p : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<23x37xi32>
}

// A byte still holds two terms, and a group one scale, though the last is short.
// LAYOUT-LABEL: @nibbles_in_groups
// LAYOUT:       te.reduce add
// LAYOUT-DAG:     [%i1 floordiv 16, %k0 floordiv 2, %i1 mod 16] : tensor<3x35x16xi8>
// LAYOUT-DAG:     [%i1 floordiv 16, %k0 floordiv 32, %i1 mod 16] : tensor<3x3x16xi8>
// LAYOUT-DAG:     [%i1 floordiv 16, %k0 floordiv 32, %i1 mod 16] : tensor<3x3x16xf32>
// LIFTED-LABEL: @nibbles_in_groups
// LIFTED-SAME:  tensor<3x35x16xi8> {ingle.name = "b.w.packed"}
// LIFTED-SAME:  tensor<3x3x16xi8> {ingle.name = "b.zero.packed"}
// LIFTED-SAME:  tensor<3x3x16xf32> {ingle.name = "b.scale.packed"}
// TILE-LABEL:   func.func private @task_1(
// TILE-SAME:    lanes = 8, vectors = 2, rows = 6, unroll = 2, reduction_blocks = 1
func.func @nibbles_in_groups(%x: tensor<23x70xf32>, %w: tensor<37x35xi8> {ingle.name = "b.w"},
    %zeros: tensor<37x3xi8> {ingle.name = "b.zero"},
    %scales: tensor<3x37xf32> {ingle.name = "b.scale"})
    -> tensor<23x37xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<23x37xf32> {
    %sum = te.reduce add (%k < 70) : f32 {
      %byte = te.load %w[%n, %k floordiv 2] : tensor<37x35xi8>
      %zero = te.load %zeros[%n, %k floordiv 32] : tensor<37x3xi8>
      %scale = te.load %scales[%k floordiv 32, %n] : tensor<3x37xf32>
      %a = te.load %x[%m, %k] : tensor<23x70xf32>
      %c1 = arith.constant 1 : i8
      %c4 = arith.constant 4 : i8
      %c15 = arith.constant 15 : i8
      %term = arith.index_cast %k : index to i8
      %half = arith.andi %term, %c1 : i8
      %shift = arith.muli %half, %c4 : i8
      %shifted = arith.shrui %byte, %shift : i8
      %nibble = arith.andi %shifted, %c15 : i8
      %steps = arith.subi %nibble, %zero : i8
      %float = arith.sitofp %steps : i8 to f32
      %b = arith.mulf %float, %scale : f32
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<23x37xf32>
}

// The codes are packed, and the table stays as it is. One row takes two panels at once.
// LAYOUT-LABEL: @table_and_third_factor
// LAYOUT:       te.reduce add (%k0 < 3, %k1 < 32)
// LAYOUT-DAG:     [%i1 floordiv 16, %k0, %k1, %i1 mod 16] : tensor<3x3x32x16xi8>
// LAYOUT-DAG:     te.load %arg3[%{{.+}}] : tensor<256xf32>
// LAYOUT-DAG:     [%i1 floordiv 16, %k0, %i1 mod 16] : tensor<3x3x16xf32>
// LIFTED-LABEL: @table_and_third_factor
// LIFTED-SAME:  tensor<3x3x32x16xi8> {ingle.name = "c.w.packed"}
// LIFTED-SAME:  tensor<256xf32> {ingle.name = "c.table"}
// LIFTED-SAME:  tensor<3x3x16xf32> {ingle.name = "c.scale.packed"}
// TILE-LABEL:   func.func private @task_2(
// TILE-SAME:    lanes = 8, vectors = 4, unroll = 2, reduction_blocks = 1
func.func @table_and_third_factor(%x: tensor<1x96xf32>,
    %w: tensor<37x3x32xi8> {ingle.name = "c.w"}, %scales: tensor<37x3xf32> {ingle.name = "c.scale"},
    %table: tensor<256xf32> {ingle.name = "c.table"})
    -> tensor<1x37xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<1x37xf32> {
    %sum = te.reduce add (%g < 3, %j < 32) : f32 {
      %a = te.load %x[%m, %g * 32 + %j] : tensor<1x96xf32>
      %code = te.load %w[%n, %g, %j] : tensor<37x3x32xi8>
      %place = arith.index_castui %code : i8 to index
      %b = te.load %table[%place] : tensor<256xf32>
      %scale = te.load %scales[%n, %g] : tensor<37x3xf32>
      %p = arith.mulf %a, %b : f32
      %scaled = arith.mulf %scale, %p : f32
      te.yield %scaled : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<1x37xf32>
}

// LAYOUT-LABEL: @sum_of_groups
// LAYOUT:       te.reduce add (%[[G:.+]] < 3) : f32
// LAYOUT:         te.reduce add (%[[J:.+]] < 32) : i32
// LAYOUT:           [%i1 floordiv 16, %[[G]], %[[J]], %i1 mod 16] : tensor<3x3x32x16xi8>
// LAYOUT:         [%i1 floordiv 16, %[[G]], %i1 mod 16] : tensor<3x3x16xf32>
// LIFTED-LABEL: @sum_of_groups
// LIFTED-SAME:  tensor<3x3x16x16xi16> {ingle.name = "d.w.packed"}
// LIFTED-SAME:  tensor<3x3x16xf32> {ingle.name = "d.scale.packed"}
// TILE-LABEL:   func.func private @task_3(
// TILE-SAME:    lanes = 8, vectors = 2, rows = 6, reduction_blocks = 1
func.func @sum_of_groups(%x: tensor<23x96xi8>, %w: tensor<96x37xi8> {ingle.name = "d.w"},
    %scales: tensor<37x3xf32> {ingle.name = "d.scale"})
    -> tensor<23x37xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<23x37xf32> {
    %sum = te.reduce add (%g < 3) : f32 {
      %group = te.reduce add (%j < 32) : i32 {
        %a = te.load %x[%m, %g * 32 + %j] : tensor<23x96xi8>
        %b = te.load %w[%g * 32 + %j, %n] : tensor<96x37xi8>
        %left = arith.extsi %a : i8 to i32
        %right = arith.extsi %b : i8 to i32
        %p = arith.muli %left, %right : i32
        te.yield %p : i32
      }
      %float = arith.sitofp %group : i32 to f32
      %scale = te.load %scales[%n, %g] : tensor<37x3xf32>
      %scaled = arith.mulf %float, %scale : f32
      te.yield %scaled : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<23x37xf32>
}

// All experts are packed, and the index keeps its guard.
// LAYOUT-LABEL: @expert_for_each_batch
// LAYOUT:       %[[E:.+]] = arith.index_cast
// LAYOUT:       [%[[E]], %i2 floordiv 16, %k0, %i2 mod 16] else %{{.+}} : tensor<5x3x70x16xf32>
// LIFTED-LABEL: @expert_for_each_batch
// LIFTED-SAME:  tensor<5x3x70x16xf32> {ingle.name = "e.w.packed"}
// TILE-LABEL:   func.func private @task_4(
// TILE-SAME:    batch_axes = 1
// TILE-SAME:    lanes = 8, vectors = 2, rows = 6, unroll = 2, reduction_blocks = 1
func.func @expert_for_each_batch(%x: tensor<2x23x70xf32>, %choices: tensor<2xi64>,
    %w: tensor<5x37x70xf32> {ingle.name = "e.w"})
    -> tensor<2x23x37xf32> attributes {ingle.num_inputs = 2} {
  %y = te.compute (%b, %m, %n) : tensor<2x23x37xf32> {
    %choice = te.load %choices[%b] : tensor<2xi64>
    %expert = arith.index_cast %choice : i64 to index
    %sum = te.reduce add (%k < 70) : f32 {
      %zero = arith.constant 0.0 : f32
      %a = te.load %x[%b, %m, %k] : tensor<2x23x70xf32>
      %v = te.load %w[%expert, %n, %k] else %zero : tensor<5x37x70xf32>
      %p = arith.mulf %a, %v : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x23x37xf32>
}

// No axis of a copy could stand for this subscript, so the input is the panel.
// LAYOUT-LABEL: @window_that_data_moves
// LAYOUT:       te.reduce add
// LAYOUT:         tensor<2x70x16xf32>
// LAYOUT-NEXT:    te.load %arg2[
// LIFTED-LABEL: @window_that_data_moves
// LIFTED-SAME:  {ingle.name = "f.w"}
func.func @window_that_data_moves(%x: tensor<32x70xf32>, %starts: tensor<i64>,
    %w: tensor<370x99xf32> {ingle.name = "f.w"})
    -> tensor<32x370xf32> attributes {ingle.num_inputs = 2} {
  %first = te.load %starts[] : tensor<i64>
  %start = arith.index_cast %first : i64 to index
  %y = te.compute (%m, %n) : tensor<32x370xf32> {
    %sum = te.reduce add (%k < 70) : f32 {
      %a = te.load %x[%m, %k] : tensor<32x70xf32>
      %b = te.load %w[%n, %start + %k] : tensor<370x99xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<32x370xf32>
}

// A mark does not make a compute a copy, so the other reader keeps the weight.
// LAYOUT-LABEL: @marked_but_no_copy
// LAYOUT:       te.load %arg1[%i0]
// LAYOUT:       te.load %arg1[%i0]
// LIFTED-LABEL: @marked_but_no_copy
// LIFTED-SAME:  {ingle.name = "g.w"}
func.func @marked_but_no_copy(%x: tensor<8xf32>, %w: tensor<8xf32> {ingle.name = "g.w"})
    -> (tensor<8xf32>, tensor<8xf32>) attributes {ingle.num_inputs = 1} {
  %doubled = te.compute (%i) {te.packed} : tensor<8xf32> {
    %v = te.load %w[%i] : tensor<8xf32>
    %twice = arith.addf %v, %v : f32
    te.yield %twice : f32
  }
  %y = te.compute (%i) : tensor<8xf32> {
    %a = te.load %x[%i] : tensor<8xf32>
    %b = te.load %w[%i] : tensor<8xf32>
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  return %doubled, %y : tensor<8xf32>, tensor<8xf32>
}

// A loaded index gives each term its group. The scale is no operand, though it
// is loaded before the input and changes with every term.
// LAYOUT-LABEL: @groups_from_data
// LAYOUT:       te.reduce add
// LAYOUT:         [%i1 floordiv 16, %k0, %i1 mod 16] : tensor<3x70x16xi8>
// LAYOUT:         [%{{.+}}, %i1 floordiv 16, %i1 mod 16] : tensor<4x3x16xf32>
func.func @groups_from_data(%x: tensor<23x70xf32>, %groups: tensor<70xi32> {ingle.name = "h.groups"},
    %w: tensor<37x70xi8> {ingle.name = "h.w"}, %scales: tensor<37x4xf32> {ingle.name = "h.scale"})
    -> tensor<23x37xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<23x37xf32> {
    %sum = te.reduce add (%k < 70) : f32 {
      %steps = te.load %w[%n, %k] : tensor<37x70xi8>
      %float = arith.sitofp %steps : i8 to f32
      %number = te.load %groups[%k] : tensor<70xi32>
      %group = arith.index_cast %number : i32 to index
      %scale = te.load %scales[%n, %group] : tensor<37x4xf32>
      %b = arith.mulf %float, %scale : f32
      %a = te.load %x[%m, %k] : tensor<23x70xf32>
      %p = arith.mulf %b, %a : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<23x37xf32>
}
