// RUN: ingle-opt %s --lazy-get-input --lazy-verify-releases \
// RUN:   | FileCheck %s --implicit-check-not=lazy.get --implicit-check-not=lazy.release

!t = tensor<4xf32>
func.func private @use(!t)

// CHECK-LABEL: @each_branch_fetches_its_own
// CHECK-NEXT:  lazy.get %source[2]
// CHECK-NEXT:  scf.if
// CHECK-NEXT:    lazy.get %source[0]
// CHECK-NEXT:    arith.addf
// CHECK-NEXT:    lazy.release %source[0]
// CHECK-NEXT:    scf.yield
// CHECK-NEXT:  else
// CHECK-NEXT:    lazy.get %source[1]
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    lazy.release %source[1]
// CHECK-NEXT:    scf.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  lazy.release %source[2]
func.func @each_branch_fetches_its_own(%c: i1, %a: !t, %b: !t, %both: !t) -> !t
    attributes {ingle.num_inputs = 1} {
  %0 = scf.if %c -> !t {
    %1 = arith.addf %a, %both : !t
    scf.yield %1 : !t
  } else {
    %1 = arith.mulf %b, %both : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// CHECK-LABEL: @some_of_several_branches
// CHECK-NEXT:  scf.index_switch
// CHECK-NEXT:  case 0
// CHECK-NEXT:    %[[FIRST:.+]] = lazy.get %source[0]
// CHECK-NEXT:    call @use(%[[FIRST]])
// CHECK-NEXT:    lazy.release %source[0], %[[FIRST]]
// CHECK:       default
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      %[[SECOND:.+]] = lazy.get %source[0]
// CHECK-NEXT:      call @use(%[[SECOND]])
// CHECK-NEXT:      lazy.release %source[0], %[[SECOND]]
func.func @some_of_several_branches(%i: index, %c: i1, %w: !t) attributes {ingle.num_inputs = 2} {
  scf.index_switch %i
  case 0 {
    func.call @use(%w) : (!t) -> ()
    scf.yield
  }
  default {
    scf.if %c {
      func.call @use(%w) : (!t) -> ()
    }
  }
  return
}

// CHECK-LABEL: @once_for_a_branch_and_after_it
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  scf.if
// CHECK:       }
// CHECK-NEXT:  call @use
// CHECK-NEXT:  lazy.release %source[0]
func.func @once_for_a_branch_and_after_it(%c: i1, %w: !t) attributes {ingle.num_inputs = 1} {
  scf.if %c {
    func.call @use(%w) : (!t) -> ()
  }
  call @use(%w) : (!t) -> ()
  return
}

// CHECK-LABEL: @yielded
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  lazy.get %source[1]
// CHECK-NEXT:  scf.if
// CHECK:       else
// CHECK:       }
// CHECK-NEXT:  lazy.release %source[1]
// CHECK-NEXT:  call @use
// CHECK-NEXT:  lazy.release %source[0]
func.func @yielded(%c: i1, %x: !t, %read: !t, %ignored: !t) attributes {ingle.num_inputs = 2} {
  %0:2 = scf.if %c -> (!t, !t) {
    scf.yield %read, %ignored : !t, !t
  } else {
    scf.yield %x, %x : !t, !t
  }
  call @use(%0#0) : (!t) -> ()
  return
}

// CHECK-LABEL: @outside_loops
// CHECK-NEXT:  scf.if
// CHECK-NEXT:    lazy.get %source[0]
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      scf.if
// CHECK-NEXT:        call @use
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:    lazy.release %source[0]
func.func @outside_loops(%c: i1, %n: index, %w: !t) attributes {ingle.num_inputs = 2} {
  scf.if %c {
    scf.for %i = %n to %n step %n {
      scf.if %c {
        func.call @use(%w) : (!t) -> ()
      }
    }
  }
  return
}

// The weight reaches the first result only on the second trip.
// CHECK-LABEL: @carried_by_a_loop
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  scf.for
// CHECK:       call @use
// CHECK-NEXT:  lazy.release %source[0]
func.func @carried_by_a_loop(%n: index, %x: !t, %w: !t) attributes {ingle.num_inputs = 2} {
  %0:2 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %x) -> (!t, !t) {
    scf.yield %b, %w : !t, !t
  }
  call @use(%0#0) : (!t) -> ()
  return
}

// CHECK-LABEL: @carried_by_a_while
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  scf.while
// CHECK:       call @use
// CHECK-NEXT:  lazy.release %source[0]
func.func @carried_by_a_while(%c: i1, %w: !t) attributes {ingle.num_inputs = 1} {
  %0 = scf.while (%a = %w) : (!t) -> !t {
    scf.condition(%c) %a : !t
  } do {
  ^bb0(%b: !t):
    %1 = math.exp %b : !t
    scf.yield %1 : !t
  }
  call @use(%0) : (!t) -> ()
  return
}

// CHECK-LABEL: @region_that_is_no_control_flow
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  tensor.generate
// CHECK:       } : tensor<4xf32>
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  call @use
func.func @region_that_is_no_control_flow(%c: i1, %zero: f32, %w: !t)
    attributes {ingle.num_inputs = 2} {
  %0 = tensor.generate {
  ^bb0(%i: index):
    %1 = scf.if %c -> f32 {
      %2 = tensor.extract %w[%i] : !t
      scf.yield %2 : f32
    } else {
      scf.yield %zero : f32
    }
    tensor.yield %1 : f32
  } : !t
  call @use(%0) : (!t) -> ()
  return
}

// CHECK-LABEL: @blocks
// CHECK-NEXT:  lazy.get %source[1]
// CHECK-NEXT:  lazy.get %source[2]
// CHECK-NEXT:  cf.cond_br
// CHECK-NEXT:  ^bb1(
// CHECK-NEXT:    call @use
// CHECK-NEXT:    lazy.release %source[1]
// CHECK-NEXT:    lazy.release %source[2]
// CHECK-NEXT:    return
// CHECK-NEXT:  ^bb2:
// CHECK-NEXT:    lazy.get %source[0]
// CHECK-NEXT:    call @use
// CHECK-NEXT:    lazy.release %source[0]
// CHECK-NEXT:    cf.br
// CHECK-NEXT:  ^bb3:
// CHECK-NEXT:    call @use
// CHECK-NEXT:    cf.cond_br
// CHECK-NEXT:  ^bb4:
// CHECK-NEXT:    lazy.release %source[1]
// CHECK-NEXT:    lazy.release %source[2]
// CHECK-NEXT:    return
func.func @blocks(%c: i1, %local: !t, %passed: !t, %looped: !t) attributes {ingle.num_inputs = 1} {
  cf.cond_br %c, ^loop, ^branch
^reader(%alias: !t):
  call @use(%alias) : (!t) -> ()
  return
^branch:
  call @use(%local) : (!t) -> ()
  cf.br ^reader(%passed : !t)
^loop:
  call @use(%looped) : (!t) -> ()
  cf.cond_br %c, ^loop, ^exit
^exit:
  return
}

// CHECK-LABEL: @tensor_expression
// CHECK-NEXT:  lazy.get %source[0]
// CHECK-NEXT:  te.compute
// CHECK:       te.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  lazy.release %source[0]
// CHECK-NEXT:  call @use
func.func @tensor_expression(%w: !t) {
  %0 = te.compute (%i) : !t {
    %1 = te.load %w[%i] : !t
    te.yield %1 : f32
  }
  call @use(%0) : (!t) -> ()
  return
}
