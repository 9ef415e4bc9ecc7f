// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-schedule --te-explain-schedules \
// RUN:   --remarks-filter=schedule -o /dev/null 2>&1 | FileCheck %s --implicit-check-not=remark:

!m = tensor<512x512xf32>
!long = tensor<1048576xf32>

// This has a tile, and many blocks.
func.func private @product(%x: !m, %w: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %dot = te.reduce add (%k < 512) : f32 {
      %a = te.load %x[%i, %k] : !m
      %b = te.load %w[%k, %j] : !m
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoTile {{.*}}=distances {{.*}}it is no contraction: {{.+}}
func.func private @distances(%x: !m, %w: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %most = te.reduce max (%k < 512) : f32 {
      %a = te.load %x[%i, %k] : !m
      %b = te.load %w[%k, %j] : !m
      %r = arith.subf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %most : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoTile {{.*}}=doubles {{.*}}tiles are for sums in f32, and its sums are in f64
!d = tensor<512x512xf64>
func.func private @doubles(%x: !d, %w: !d) -> !d attributes {ingle.task} {
  %y = te.compute (%i, %j) : !d {
    %dot = te.reduce add (%k < 512) : f64 {
      %a = te.load %x[%i, %k] : !d
      %b = te.load %w[%k, %j] : !d
      %r = arith.mulf %a, %b : f64
      te.yield %r : f64
    }
    te.yield %dot : f64
  }
  return %y : !d
}

// CHECK: remark: [Missed] NoTile {{.*}}=expert {{.*}}it decodes, scales or gathers one
func.func private @expert(%x: !m, %w: tensor<256x512x512xf32>, %byte: i8) -> !m
    attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %e = arith.index_castui %byte : i8 to index
    %dot = te.reduce add (%k < 512) : f32 {
      %a = te.load %x[%i, %k] : !m
      %b = te.load %w[%e, %k, %j] : tensor<256x512x512xf32>
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoTile {{.*}}=groups {{.*}}the 16 columns of the least tile would not multiply the same rows
func.func private @groups(%x: !m, %w: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %dot = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%i, (%j floordiv 8) * 8 + %k] : !m
      %b = te.load %w[%k, %j] : !m
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoTile {{.*}}=few_rows {{.*}}none for a product of 2 by 512, with 512 terms; the least tile is 16 by 16
func.func private @few_rows(%x: !m, %w: !m) -> tensor<2x512xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<2x512xf32> {
    %dot = te.reduce add (%k < 512) : f32 {
      %a = te.load %x[%i, %k] : !m
      %b = te.load %w[%k, %j] : !m
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<2x512xf32>
}

// CHECK: remark: [Missed] NoThreads {{.*}}=total {{.*}}one block of 512 threads takes all its results
func.func private @total(%x: !long) -> tensor<f32> attributes {ingle.task} {
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 1048576) : f32 { %a = te.load %x[%k] : !long te.yield %a : f32 }
    te.yield %sum : f32
  }
  return %y : tensor<f32>
}

// CHECK: remark: [Missed] NoThreads {{.*}}=scan {{.*}}a scan has one thread for each row, which makes 1"
func.func private @scan(%v: f32) -> !long attributes {ingle.task} {
  %y = te.scan (%i) along 0 from(%v) : !long {
    te.yield %v : f32
  } combine (%a: f32, %b: f32) { te.yield %b : f32 }
  return %y : !long
}

// The stages of a task are one kernel, and get one remark.
// CHECK: remark: [Missed] NoThreads {{.*}}=one_row | Reason="one block of
func.func private @one_row(%x: !long) -> !long attributes {ingle.task} {
  %p = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 1048576) : f32 { %a = te.load %x[%k] : !long te.yield %a : f32 }
    te.yield %sum : f32
  }
  %y = te.compute (%i) : !long { %a = te.load %p[] : tensor<f32> te.yield %a : f32 }
  return %y : !long
}

// CHECK: remark: [Missed] NoThreads {{.*}}=one_tile {{.*}}blocks do not share the 65536 terms of a tile
func.func private @one_tile(%x: tensor<16x65536xf32>, %w: tensor<65536x16xf32>) -> tensor<16x16xf32>
    attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<16x16xf32> {
    %dot = te.reduce add (%k < 65536) : f32 {
      %a = te.load %x[%i, %k] : tensor<16x65536xf32>
      %b = te.load %w[%k, %j] : tensor<65536x16xf32>
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<16x16xf32>
}

// The first scatter has a thread for each element.
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}may hit the same element, which makes 1"
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}one thread for each result, which makes 4"
func.func @plain(%x: !long, %bins: tensor<1048576xi8>, %v: f32) {
  %fill = te.scatter (%i < 1048576) into %x : !long { te.put %v at [%i] : f32 }
  %marks = te.scatter (%i < 1048576) into %x : !long {
    %byte = te.load %bins[%i] : tensor<1048576xi8>
    %bin = arith.index_castui %byte : i8 to index
    te.put %v at [%bin] : f32
  }
  %ragged = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < %i, %l < 262144) : f32 {
      %a = te.load %x[%k * 262144 + %l] else %v : !long
      te.yield %a : f32
    }
    te.yield %sum : f32
  }
  return
}
