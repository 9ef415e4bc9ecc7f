// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-list-neighbours -o /dev/null \
// RUN:   | FileCheck %s --implicit-check-not=gpu_

!m = tensor<64x64xf32>

// A block has a warp at least, and a map has lanes or a team but not both.
// CHECK: gpu_map<threads = 64, lanes = 4>
// CHECK: gpu_map<threads = 32, lanes = 8>
// CHECK: gpu_map<threads = 32, lanes = 2>
func.func private @map(%v: f32) -> !m
    attributes {ingle.task, te.schedule = #te.gpu_map<threads = 32, lanes = 4>} {
  %y = te.compute (%i, %j) : !m { te.yield %v : f32 }
  return %y : !m
}

// CHECK: gpu_rows<threads = 64, team = 32, batch_axes = 1>
// CHECK: gpu_rows<threads = 32, team = 16, batch_axes = 1>
// CHECK: gpu_rows<threads = 32, team = 32, batch_axes = 1, lanes = 2>
func.func private @rows(%v: f32) -> !m attributes {
    ingle.task, te.schedule = #te.gpu_rows<threads = 32, team = 32, batch_axes = 1>} {
  %y = te.compute (%i, %j) : !m { te.yield %v : f32 }
  return %y : !m
}

// CHECK: gpu_tiles<threads = 64, rows = 16, columns = 16, terms = 16, stages = 2>
// CHECK: gpu_tiles<threads = 32, rows = 32, columns = 16, terms = 16, stages = 2>
// CHECK: gpu_tiles<threads = 32, rows = 16, columns = 32, terms = 16, stages = 2>
// CHECK: gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 32, stages = 2>
// CHECK: gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 3>
func.func private @tiles(%x: !m, %w: !m) -> !m attributes {ingle.task,
    te.schedule = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>} {
  %y = te.compute (%i, %j) : !m {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%i, %k] : !m
      %b = te.load %w[%k, %j] : !m
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : !m
}
