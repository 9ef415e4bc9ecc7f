// DEFINE: %{schedule} = ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-schedule
// RUN: %{schedule} --te-explain-schedules --remarks-filter=schedule -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:
// RUN: %{schedule} | diff %t -
// RUN: %{schedule} --te-explain-schedules 2>&1 | diff %t -

!m = tensor<512x512xf32>
!row = tensor<512xf32>
!long = tensor<1048576xf32>

// This has a tile, vectors and threads.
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

// CHECK:      remark: [Missed] NoTile {{.*}}=unpacked {{.*}}its vectors run along the terms,
// CHECK-SAME: for about {{[0-9]+}} instructions; along the columns it would take {{[0-9]+}}"
func.func private @unpacked(%x: !m, %w: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %dot = te.reduce add (%k < 512) : f32 {
      %a = te.load %x[%i, %k] : !m
      %b = te.load %w[%j, %k] : !m
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoTile {{.*}}=by_hand {{.*}}its schedule has one row of one vector
// CHECK: remark: [Missed] NoVectors {{.*}}=by_hand {{.*}}its schedule has no lanes
// CHECK: remark: [Missed] NoThreads {{.*}}=by_hand {{.*}}the split of its schedule makes one item
func.func private @by_hand(%x: !m, %w: !m) -> !m attributes {ingle.task,
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1>]>} {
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

// Each call of a task stands for a layer, and those of one line are counted.
// CHECK:      model.py:4:0: remark: [Missed] NoVectors | Category:schedule | Function=transpose |
// CHECK-SAME: Count=2, Module=turn,
// CHECK-SAME: Reason="it loads tensor<512x512xf32> lane by lane, as the lanes are 512 elements apart"
// CHECK:      model.py:9:0: remark: [Missed] NoVectors {{.*}}=transpose | Module=other,
func.func private @transpose(%x: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %a = te.load %x[%j, (%i * 5) mod 512] : !m loc("model.py":4:0)
    te.yield %a : f32
  } loc("turn"("model.py":4:0))
  return %y : !m
}

// CHECK: model.py:14:0: remark: [Missed] NoVectors {{.*}} Module=d, {{.*}}the lanes are not evenly spaced
func.func private @two_stages(%x: !m) -> !m attributes {ingle.task} {
  %p = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 512) : f32 { %a = te.load %x[%i, %k] : !m te.yield %a : f32 }
    te.yield %sum : f32
  } loc("a"("model.py":11:0))
  %y = te.compute (%i, %j) : !m {
    %a = te.load %x[%i, (%j * 5) mod 512] : !m
    %b = te.load %p[%i] : !row
    %r = arith.divf %a, %b : f32
    te.yield %r : f32
  } loc("b"("model.py":12:0))
  return %y : !m
}

// These get no remark: one runs only in `prepare`, and the other is small.
func.func private @pack(%x: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m { %a = te.load %x[%j, 0] : !m te.yield %a : f32 }
  return %y : !m
}
func.func private @small(%x: !m) -> tensor<255x256xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<255x256xf32> { %a = te.load %x[%j, 0] : !m te.yield %a : f32 }
  return %y : tensor<255x256xf32>
}

func.func @forward(%x: !m) -> !m {
  %a = call @transpose(%x) : (!m) -> !m loc("turn"("model.py":4:0))
  %b = call @transpose(%a) : (!m) -> !m loc("again"("model.py":4:0))
  %c = call @transpose(%b) : (!m) -> !m loc("other"("model.py":9:0))
  %d = call @two_stages(%c) : (!m) -> !m loc(fused["c"("model.py":13:0), "d"("model.py":14:0)])
  return %d : !m
}
func.func @prepare(%x: !m) -> !m attributes {ingle.prepare} {
  %y = call @transpose(%x) : (!m) -> !m
  %z = call @pack(%y) : (!m) -> !m
  return %z : !m
}

// CHECK: remark: [Missed] NoVectors {{.*}}=gather {{.*}}as the lanes are not evenly spaced
func.func private @gather(%x: !m, %at: tensor<512xi8>) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %byte = te.load %at[%j] : tensor<512xi8>
    %k = arith.index_castui %byte : i8 to index
    %a = te.load %x[%i, %k] : !m
    te.yield %a : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoVectors {{.*}}=varying {{.*}}as the lanes are apart by a size that varies
func.func private @varying(%n: index, %in: tensor<2048x?xf32>) -> tensor<?x2048xf32>
    attributes {ingle.task} {
  %x = te.sized %in [%n] : tensor<2048x?xf32>
  %y = te.compute (%i, %j) [%n] : tensor<?x2048xf32> {
    %a = te.load %x[%j, 0] : tensor<2048x?xf32>
    te.yield %a : f32
  }
  return %y : tensor<?x2048xf32>
}

// The line is that of the op at fault, not of the last one that was fused.
// CHECK:      model.py:20:0: remark: [Missed] NoVectors {{.*}}=fused {{.*}}lane by lane
// CHECK-SAME: Result=tensor<512x512xf32>
func.func private @fused(%x: !m) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %a = te.load %x[%i, (%j * 5) mod 511] : !m loc("model.py":20:0)
    %r = math.atan %a : f32
    te.yield %r : f32
  }
  return %y : !m
}

// CHECK: remark: [Missed] NoVectors {{.*}}=narrow {{.*}}its vectors have 8 lanes, but run along only 2 elements
func.func private @narrow(%x: !long) -> tensor<65536x2xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<65536x2xf32> {
    %a = te.load %x[%i * 16 + %j] : !long
    te.yield %a : f32
  }
  return %y : tensor<65536x2xf32>
}

// CHECK: remark: [Missed] NoThreads {{.*}}=total {{.*}}its result is one tile, and threads do not share the 1048576 terms
func.func private @total(%x: !long) -> tensor<f32> attributes {ingle.task} {
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 1048576) : f32 { %a = te.load %x[%k] : !long te.yield %a : f32 }
    te.yield %sum : f32
  }
  return %y : tensor<f32>
}

// CHECK: remark: [Missed] NoThreads {{.*}}=one_row {{.*}}its 2 computes go row by row, and there is one row
func.func private @one_row(%x: !long) -> !row attributes {ingle.task} {
  %p = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 1048576) : f32 { %a = te.load %x[%k] : !long te.yield %a : f32 }
    te.yield %sum : f32
  }
  %y = te.compute (%i) : !row { %a = te.load %p[] : tensor<f32> te.yield %a : f32 }
  return %y : !row
}

// CHECK: remark: [Missed] NoThreads {{.*}}=one_patch {{.*}}one patch covers its whole result
func.func private @one_patch(%v: f32) -> !long attributes {ingle.task,
    te.schedule = #te.schedule<batch_axes = 0, split = [8, 1, 1], patch = [0],
                               [<column_axes = 1, lanes = 8>]>} {
  %y = te.compute (%i) : !long { te.yield %v : f32 }
  return %y : !long
}

// CHECK: remark: [Missed] NoVectors {{.*}}=plain {{.*}}it has no schedule
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}it has no schedule
// CHECK: remark: [Missed] NoVectors {{.*}}=plain {{.*}}may not have the same number of terms
// CHECK: remark: [Missed] NoVectors {{.*}}=plain {{.*}}the scan must keep its order along the innermost axis
// CHECK: remark: [Missed] NoVectors {{.*}}=plain {{.*}}the scan must keep its order along the innermost axis
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}has too few rows to share
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}the scan has too few columns to share
// CHECK: remark: [Missed] NoVectors {{.*}}=plain {{.*}}are not known to be adjacent
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}one thread does all the writes that may hit the same element
// CHECK: remark: [Missed] NoThreads {{.*}}=plain {{.*}}when a heap finds so few keys, and there is one row
func.func @plain(%x: !m, %keys: tensor<65536xi32>, %v: f32) {
  %fill = te.compute (%i, %j) : !m { te.yield %v : f32 }
  %ragged = te.compute (%i, %j) : !m {
    %dot = te.reduce add (%k < %j) : f32 {
      %a = te.load %x[%i, %k] else %v : !m
      %b = te.load %x[%k, %j] else %v : !m
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  %scan = te.scan (%i, %j) along 1 from(%v) : !m {
    te.yield %v : f32
  } combine (%a: f32, %b: f32) { te.yield %b : f32 }
  %row = te.scan (%i) along 0 from(%v) : tensor<262144xf32> {
    te.yield %v : f32
  } combine (%a: f32, %b: f32) { te.yield %b : f32 }
  %narrow = te.scan (%i, %j) along 0 from(%v) : tensor<65536x4xf32> {
    te.yield %v : f32
  } combine (%a: f32, %b: f32) { te.yield %b : f32 }
  %scatter = te.scatter (%i < 512, %j < 512) into %x : !m { te.put %v at [%i, %j] : f32 }
  %turned = te.scatter (%i < 512, %j < 512) into %x : !m { te.put %v at [%j, %i] : f32 }
  %piled = te.scatter (%i < 65536, %j < 4) into %x : !m { te.put %v at [0, %j] : f32 }
  %sorted, %positions = te.sort %keys : tensor<65536xi32> -> tensor<3xi32>, tensor<3xi64>
  return
}
