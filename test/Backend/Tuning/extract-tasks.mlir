// RUN: ingle-opt %s --te-extract-tasks 2> %t.list > %t && FileCheck %s --match-full-lines < %t.list
// RUN: ingle-opt %s | diff %t -
// RUN: ingle-opt %s --te-schedule --te-extract-tasks --mlir-print-debuginfo \
// RUN:   --mlir-use-nameloc-as-prefix -o /dev/null 2>&1 | diff %t.list -
// RUN: ingle-opt %s --te-extract-tasks --mlir-print-skip-regions -o /dev/null 2>&1 | diff %t.list -
// RUN: ingle-opt %s --te-extract-tasks --mlir-print-value-users -o /dev/null 2>&1 | diff %t.list -

!row = tensor<96xf32>

// The hash is spelt out, since users may have stored it.
// CHECK: {"count":3,"hash":"fe8d27812172f82e","name":"task.first"}
func.func private @task.first(%x: !row) -> !row attributes {ingle.task} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = arith.negf %v : f32 loc("first")
    te.yield %r : f32
  }
  return %y : !row
}

func.func private @task.renamed(%x: !row {ingle.name = "x"}) -> !row
    attributes {ingle.target = "x86-64", ingle.task} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = arith.negf %v : f32 loc("second")
    te.yield %r : f32
  }
  return %y : !row
}

// CHECK-NEXT: {"count":1,"hash":"{{[0-9a-f]+}}","name":"task.reversed"}
// CHECK-EMPTY:
func.func private @task.reversed(%x: !row) -> !row attributes {ingle.task} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[95 - %i] : !row
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  return %y : !row
}

func.func @forward(%x: !row) -> !row {
  %a = call @task.first(%x) : (!row) -> !row
  %b = call @task.first(%a) : (!row) -> !row
  %c = call @task.renamed(%b) : (!row) -> !row
  %d = call @task.reversed(%c) : (!row) -> !row
  return %d : !row
}
