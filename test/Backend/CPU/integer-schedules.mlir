// RUN: split-file %s %t
// RUN: ingle-opt %t/one-row.mlir --ingle-to-tasks=target=x86-64-v3 -o %t/tasks
// RUN: FileCheck %s --check-prefix=ONE < %t/tasks
// RUN: ingle-opt %t/tasks --convert-te-to-loops | FileCheck %s --check-prefix=LOOPS
// RUN: ingle-opt %t/few-panels.mlir --ingle-to-tasks=target=x86-64-v3 | FileCheck %s --check-prefix=FEW
// RUN: ingle-opt %t/temporaries.mlir --ingle-to-tasks=target=x86-64-v3 | FileCheck %s --check-prefix=ROWS
// RUN: ingle-opt %t/groups.mlir --ingle-to-tasks=target=x86-64-v4+vnni -o %t/tasks
// RUN: FileCheck %s --check-prefix=GROUPS < %t/tasks
// RUN: ingle-opt %t/tasks --convert-te-to-loops | FileCheck %s --check-prefix=INNER

//--- one-row.mlir
// A tile has four panels of 16 columns, which lie 1,024 columns apart.
// ONE:   lanes = 8, vectors = 8, reduction_blocks = 1, prefetch = true, spread = true
// LOOPS-COUNT-4: memref.prefetch
// LOOPS: arith.constant 3072 : index
func.func @f(%x: tensor<1x512xi32>, %w: tensor<4096x512xi16> {ingle.name = "w"})
    -> tensor<1x4096xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<1x4096xi32> {
    %sum = te.reduce add (%k < 512) : i32 {
      %a = te.load %x[%m, %k] : tensor<1x512xi32>
      %b = te.load %w[%n, %k] : tensor<4096x512xi16>
      %term = te.dot %a, %b : i16, i8 in i32, i16 -> i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<1x4096xi32>
}

//--- few-panels.mlir
// Threads could not share out wider tiles, so each panel is read in two parts.
// FEW: lanes = 8, vectors = 2, unroll = 2, reduction_blocks = 1, prefetch = true, spread = true
func.func @f(%x: tensor<1x512xi32>, %w: tensor<96x512xi16> {ingle.name = "w"})
    -> tensor<1x96xi32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<1x96xi32> {
    %sum = te.reduce add (%k < 512) : i32 {
      %a = te.load %x[%m, %k] : tensor<1x512xi32>
      %b = te.load %w[%n, %k] : tensor<96x512xi16>
      %term = te.dot %a, %b : i16, i8 in i32, i16 -> i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<1x96xi32>
}

//--- temporaries.mlir
// pmaddubsw needs a register for its product and one for ones, which costs a row.
// ROWS: lanes = 8, vectors = 2, rows = 5,
func.func @f(%x: tensor<24x16xi32>, %w: tensor<16x64xi32>) -> tensor<24x64xi32> {
  %y = te.compute (%m, %n) : tensor<24x64xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<24x16xi32>
      %b = te.load %w[%k, %n] : tensor<16x64xi32>
      %term = te.dot %b, %a : ui7, i8 -> i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<24x64xi32>
}

//--- groups.mlir
// The offset is undone for each group, and the product keeps its tile.
// GROUPS: lanes = 16, vectors = 4, rows = 6, reduction_blocks = {{[0-9]+}}, prefetch = true
// GROUPS: %[[SUM:.+]] = te.reduce add (%{{.+}} < 64) : i32
// GROUPS: arith.subi %[[SUM]]
// The loop over a group's terms fetches ahead.
// INNER:     memref.prefetch
// INNER-NOT: scf.for
// INNER:     vpdpbusd
func.func @f(%x: tensor<48x9x256xi8>, %scales: tensor<48x9xf32>,
    %w: tensor<512x9x256xi8> {ingle.name = "w"}) -> tensor<48x512xf32>
    attributes {ingle.num_inputs = 2} {
  %y = te.compute (%m, %n) : tensor<48x512xf32> {
    %sum = te.reduce add (%g < 9) : f32 {
      %group = te.reduce add (%k < 256) : i32 {
        %a = te.load %x[%m, %g, %k] : tensor<48x9x256xi8>
        %b = te.load %w[%n, %g, %k] : tensor<512x9x256xi8>
        %left = arith.extsi %a : i8 to i32
        %right = arith.extsi %b : i8 to i32
        %term = arith.muli %left, %right : i32
        te.yield %term : i32
      }
      %float = arith.sitofp %group : i32 to f32
      %scale = te.load %scales[%m, %g] : tensor<48x9xf32>
      %scaled = arith.mulf %float, %scale : f32
      te.yield %scaled : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<48x512xf32>
}
