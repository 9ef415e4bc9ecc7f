// RUN: ingle-opt %s --ingle-to-tasks=target=x86-64-v3 --te-export-tasks -o /dev/null \
// RUN:   | FileCheck %s --implicit-check-not={{.}}

// The work on the weight alone runs once, in `prepare`, and a scan has no schedule.
// CHECK:      {"count":2,"floats":["f32"],"hash":"{{[0-9a-f]+}}",
// CHECK-SAME: "inputs":[{"element":"f32","is_weight":false,"number":"f32","shape":[96]},
// CHECK-SAME: {"element":"f32","is_weight":true,"number":"f32","shape":[96]}],
// CHECK-SAME: "name":"task.scale",
// CHECK-SAME: "results":[{"element":"f32","is_weight":false,"number":"f32","shape":[96]}],
// CHECK-SAME: "schedule":"[[SCHEDULE:#te.schedule<[^"]+>]]","target":"x86-64-v3","terms":96,
// CHECK-SAME: "text":"func.func private @task({{.*}}te.schedule = [[SCHEDULE]]{{.*}}arith.mulf{{.*}}","varies":false}

!row = tensor<96xf32>

func.func @forward(%x: !row, %z: !row, %w: !row {ingle.name = "w"}) -> (!row, !row, !row)
    attributes {ingle.num_inputs = 2 : i64} {
  %zero = arith.constant 0.0 : f32
  %e = te.compute (%i) : !row {
    %v = te.load %w[%i] : !row
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %a = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %s = te.load %e[%i] : !row
    %r = arith.mulf %v, %s : f32
    te.yield %r : f32
  } loc("scale")
  %b = te.compute (%i) : !row {
    %v = te.load %z[%i] : !row
    %s = te.load %e[%i] : !row
    %r = arith.mulf %v, %s : f32
    te.yield %r : f32
  }
  %c = te.scan (%i) along 0 from(%zero) : !row {
    %v = te.load %x[%i] : !row
    te.yield %v : f32
  } combine (%p: f32, %q: f32) {
    te.yield %q : f32
  }
  return %a, %b, %c : !row, !row, !row
}
