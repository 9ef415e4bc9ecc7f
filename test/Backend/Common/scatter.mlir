// RUN: ingle-opt %s --convert-te-to-loops --verify-diagnostics | FileCheck %s

!t = tensor<9x35xf32>

// CHECK-LABEL: @rows_are_vectors
// CHECK-NOT:   memref.{{alloc|copy}}
// CHECK:       lazy.mark_written
// CHECK:       vector.store {{.*}} vector<16xf32>
// CHECK:       vector.store {{.*}} vector<3xf32>
// CHECK-NOT:   memref.copy
// CHECK:       return
func.func @rows_are_vectors(%row: index, %x: tensor<35xf32>, %old: !t {ingle.name = "s", ingle.state})
    -> (!t {ingle.name = "s", ingle.state}) {
  %new = te.scatter (%j < 35) into %old : !t {
    %v = te.load %x[%j] : tensor<35xf32>
    te.put %v at [%row, %j] : f32
  }
  return %new : !t
}

// An input is copied, and the copy then serves both scatters.
// CHECK-LABEL: @temporaries
// CHECK-NEXT:  %[[COPY:.+]] = memref.alloc
// CHECK:       memref.copy %arg0, %[[COPY]]
// CHECK-NOT:   {{memref.alloc|memref.copy|vector}}
// CHECK:       return
func.func @temporaries(%x: !t, %v: f32) -> f32 {
  %a = te.scatter (%i < 9) into %x : !t {
    te.put %v at [%i, 0] : f32
  }
  %b = te.scatter () into %a : !t {
    te.put %v at [1, 1] : f32
  }
  %e = te.load %b[0, 0] : !t
  return %e : f32
}

// CHECK-LABEL: @old_value_is_still_needed
// CHECK:       memref.copy
// CHECK:       memref.store
// CHECK:       memref.load
// CHECK:       lazy.mark_written
// CHECK-NEXT:  memref.copy
func.func @old_value_is_still_needed(%v: f32, %old: !t {ingle.name = "s", ingle.state})
    -> (f32, !t {ingle.name = "s", ingle.state}) {
  // expected-remark @+2 {{this update copies all of state 's', whose old value is still needed}}
  // expected-note @+1 {{finish with the old value first}}
  %new = te.scatter () into %old : !t {
    te.put %v at [1, 1] : f32
  }
  %e = te.load %old[1, 1] : !t
  return %e, %new : f32, !t
}

// CHECK-LABEL: @small_state_waits_for_checks
// CHECK:       te.check
// CHECK-NEXT:  lazy.mark_written
func.func @small_state_waits_for_checks(%ok: i1, %v: f32, %old: tensor<64xf32> {ingle.name = "s", ingle.state})
    -> (tensor<64xf32> {ingle.name = "s", ingle.state}) {
  %new = te.scatter () into %old : tensor<64xf32> {
    te.put %v at [1] : f32
  }
  te.check %ok, "bad"
  return %new : tensor<64xf32>
}

// CHECK-LABEL: @branches_and_loops
// CHECK-NOT:   {{memref.alloc|memref.copy|lazy.mark_written}}
// CHECK:       scf.if
// CHECK-NEXT:  lazy.mark_written
// CHECK-NOT:   memref.{{alloc|copy}}
// CHECK:       scf.while
// CHECK-NOT:   memref.{{alloc|copy}}
// CHECK:       lazy.mark_written
// CHECK-NOT:   memref.{{alloc|copy}}
// CHECK:       return
func.func @branches_and_loops(%c: i1, %n: index, %v: f32, %old: !t {ingle.name = "s", ingle.state})
    -> (!t {ingle.name = "s", ingle.state}) {
  %a = scf.for %i = %n to %n step %n iter_args(%carried = %old) -> !t {
    %next = scf.if %c -> !t {
      %changed = te.scatter () into %carried : !t {
        te.put %v at [%i, 0] : f32
      }
      scf.yield %changed : !t
    } else {
      scf.yield %carried : !t
    }
    scf.yield %next : !t
  }
  %b = scf.while (%before = %a) : (!t) -> !t {
    scf.condition(%c) %before : !t
  } do {
  ^body(%after: !t):
    %changed = te.scatter () into %after : !t {
      te.put %v at [0, 0] : f32
    }
    scf.yield %changed : !t
  }
  return %b : !t
}
