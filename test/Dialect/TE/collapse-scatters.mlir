// RUN: ingle-opt %s --te-collapse-scatters | FileCheck %s

!whole = tensor<4x6xf32>
!row = tensor<6xf32>

// CHECK-LABEL: @chain_at_a_run_time_row
// CHECK-SAME:  %[[X:[^:]+]]: tensor
// CHECK:       %[[ROW:.+]] = arith.index_cast
// CHECK:       %[[A:.+]] = te.scatter () into %[[X]]
// CHECK-NEXT:    te.put %{{.+}} at [%[[ROW]], 1]
// CHECK:       %[[B:.+]] = te.scatter (%[[I:.+]] < 2) into %[[A]]
// CHECK-NEXT:    te.put %{{.+}} at [%[[ROW]], %[[I]] + 4]
// CHECK:       %[[PART:.+]] = te.compute (%[[J:.+]]) : tensor<6xf32>
// CHECK-NEXT:    te.load %[[B]][%[[ROW]], %[[J]]]
// CHECK:       return %[[B]], %[[PART]]
func.func @chain_at_a_run_time_row(%x: !whole, %n: i64, %v: f32) -> (!whole, !row) {
  %row = te.compute (%j) : !row {
    %r = arith.index_cast %n : i64 to index
    %e = te.load %x[%r, %j] : !whole
    te.yield %e : f32
  }
  %a = te.scatter () into %row : !row {
    te.put %v at [1] : f32
  }
  %b = te.scatter (%i < 2) into %a : !row {
    te.put %v at [%i + 4] : f32
  }
  %y = te.scatter (%j < 6) into %x : !whole {
    %r = arith.index_cast %n : i64 to index
    %e = te.load %b[%j] : !row
    te.put %e at [%r, %j] : f32
  }
  return %y, %b : !whole, !row
}

// CHECK-LABEL: @inverse_view
// CHECK-NEXT:  %[[Y:.+]] = te.scatter () into %arg0
// CHECK-NEXT:    te.put %{{.+}} at [3, 1]
// CHECK-NEXT:  }
// CHECK-NEXT:  return %[[Y]]
func.func @inverse_view(%x: !whole, %v: f32) -> !whole {
  %flat = te.compute (%k) : tensor<24xf32> {
    %e = te.load %x[%k floordiv 6, %k mod 6] : !whole
    te.yield %e : f32
  }
  %a = te.scatter () into %flat : tensor<24xf32> {
    te.put %v at [19] : f32
  }
  %y = te.compute (%i, %j) : !whole {
    %e = te.load %a[%i * 6 + %j] : tensor<24xf32>
    te.yield %e : f32
  }
  return %y : !whole
}

// CHECK-LABEL: @not_put_back
// CHECK:       te.scatter () into %{{.+}} : tensor<6xf32>
// CHECK:       te.put %{{.+}} at [3,
// CHECK:       te.scatter (%{{.+}} < 5)
// CHECK:       } combine
func.func @not_put_back(%x: !whole, %v: f32) -> (!whole, !whole, !whole) {
  %row = te.compute (%j) : !row {
    %e = te.load %x[2, %j] : !whole
    te.yield %e : f32
  }
  %a = te.scatter () into %row : !row {
    te.put %v at [5] : f32
  }
  %elsewhere = te.scatter (%j < 6) into %x : !whole {
    %e = te.load %a[%j] : !row
    te.put %e at [3, %j] : f32
  }
  %in_part = te.scatter (%j < 5) into %x : !whole {
    %e = te.load %a[%j] : !row
    te.put %e at [2, %j] : f32
  }
  %added = te.scatter (%j < 6) into %x : !whole {
    %e = te.load %a[%j] : !row
    te.put %e at [2, %j] : f32
  } combine (%p: f32, %q: f32) {
    %sum = arith.addf %p, %q : f32
    te.yield %sum : f32
  }
  return %elsewhere, %in_part, %added : !whole, !whole, !whole
}
