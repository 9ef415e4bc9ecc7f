// RUN: ingle-opt %s --te-fuse -o %t && FileCheck %s < %t
// RUN: ingle-opt %t -o %t.once
// RUN: ingle-opt %t --te-fuse | diff %t.once -
// RUN: ingle-opt %s --te-fuse --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=NAME

!row = tensor<8xf32>
!rows = tensor<4x8xf32>

// CHECK-LABEL: @a_diamond_becomes_one_compute
// CHECK-NEXT:  te.compute
// CHECK-NEXT:    te.load %arg0[-%i0 + 7]
// CHECK-NEXT:    %[[E:.+]] = math.exp
// CHECK-NEXT:    %[[N:.+]] = arith.negf %[[E]]
// CHECK-NEXT:    arith.addf %[[E]], %[[N]]
func.func @a_diamond_becomes_one_compute(%x: !row) -> !row {
  %e = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %n = te.compute (%i) : !row {
    %v = te.load %e[%i] : !row
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  %y = te.compute (%i) : !row {
    %a = te.load %e[7 - %i] : !row
    %b = te.load %n[7 - %i] : !row
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  return %y : !row
}

// CHECK-LABEL: @no_work_is_repeated
// CHECK:       te.load %[[BROADCAST:[0-9]+]][%i1]
// CHECK-NEXT:  te.load %{{[0-9]+}}[%i0, %i1] else
// CHECK-NEXT:  te.load %{{[0-9]+}}[%i0, %i1]
// CHECK-NEXT:  te.load %[[TWICE:[0-9]+]][%i0, %i1]
// CHECK-NEXT:  te.load %[[TWICE]][%i0, -%i1 + 7]
func.func @no_work_is_repeated(%v: f32) -> (!rows, !rows) {
  %broadcast = te.compute (%i) : !row { te.yield %v : f32 }
  %guarded = te.compute (%i, %j) : tensor<3x8xf32> { %e = math.exp %v : f32 te.yield %e : f32 }
  %returned = te.compute (%i, %j) : !rows { te.yield %v : f32 }
  %twice = te.compute (%i, %j) : !rows { te.yield %v : f32 }
  %y = te.compute (%i, %j) : !rows {
    %a = te.load %broadcast[%j] : !row
    %b = te.load %guarded[%i, %j] else %a : tensor<3x8xf32>
    %c = te.load %returned[%i, %j] : !rows
    %d = te.load %twice[%i, %j] : !rows
    %e = te.load %twice[%i, 7 - %j] : !rows
    %f = math.fma %b, %c, %d : f32
    %r = arith.addf %e, %f : f32
    te.yield %r : f32
  }
  return %y, %returned : !rows, !rows
}

// The slice has elements where the padding is, so its own guard is not enough.
// CHECK-LABEL: @cheap_ops_enter_through_a_guard
// CHECK-NEXT:  te.compute
// CHECK:         %[[V:.+]] = te.load %arg0[%i0 - 2] else
// CHECK-NEXT:    %[[N:.+]] = arith.negf %[[V]]
// CHECK:         %[[INSIDE:.+]] = arith.cmpi ult, %{{.+}}, %c4
// CHECK-NEXT:    arith.select %[[INSIDE]], %[[N]], %arg1
func.func @cheap_ops_enter_through_a_guard(%x: !row, %pad: f32) -> !row {
  %slice = te.compute (%i) : tensor<4xf32> {
    %v = te.load %x[%i + 1] : !row
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  %y = te.compute (%i) : !row {
    %v = te.load %slice[%i - 3] else %pad : tensor<4xf32>
    te.yield %v : f32
  }
  return %y : !row
}

// Where %x is empty, no remainder is in bounds.
// CHECK-LABEL: @a_divisor_that_may_be_zero_stays_behind_its_guard
// CHECK:       %[[REPEATED:.+]] = te.compute
// CHECK:       te.compute
// CHECK-NEXT:    te.load %[[REPEATED]][%i0] else
func.func @a_divisor_that_may_be_zero_stays_behind_its_guard(%x: tensor<?xf32>, %pad: f32) -> !row {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %thrice = te.size [symbol(%n) * 3]
  %repeated = te.compute (%i) [%thrice] : tensor<?xf32> {
    %v = te.load %x[%i mod symbol(%n)] : tensor<?xf32>
    te.yield %v : f32
  }
  %y = te.compute (%i) : !row {
    %v = te.load %repeated[%i] else %pad : tensor<?xf32>
    te.yield %v : f32
  }
  return %y : !row
}

// CHECK-LABEL: @nothing_enters_a_loop
// CHECK-NEXT:  %[[OUTSIDE:.+]] = te.compute
// CHECK:       scf.for
// CHECK:         te.load %[[OUTSIDE]]
func.func @nothing_enters_a_loop(%x: !row, %v: f32, %n: index) -> !row {
  %outside = te.compute (%i) : !row { te.yield %v : f32 }
  %y = scf.for %t = %n to %n step %n iter_args(%carried = %x) -> !row {
    %next = te.compute (%i) : !row {
      %a = te.load %outside[%i] : !row
      te.yield %a : f32
    }
    scf.yield %next : !row
  }
  return %y : !row
}

// CHECK-LABEL: @nothing_enters_a_sum_of_products
// CHECK-NEXT:  %[[FACTOR:.+]] = te.compute
// CHECK:       te.reduce
// CHECK-NEXT:    te.load %[[FACTOR]]
func.func @nothing_enters_a_sum_of_products(%x: !row, %v: f32) -> tensor<f32> {
  %factor = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute () : tensor<f32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %a = te.load %factor[%k] : !row
      %b = te.load %x[%k] : !row
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<f32>
}

// CHECK-LABEL: @prologue_and_epilogue
// CHECK-NEXT:  te.compute
// CHECK-NEXT:    %[[SUM:.+]] = te.reduce add
// CHECK-NEXT:      te.load %arg0[%k0, %i0]
// CHECK-NEXT:      math.exp
// CHECK:         math.log %[[SUM]]
// CHECK-NOT:   te.compute

// NAME-LABEL: @prologue_and_epilogue
// NAME:       math.log
// NAME:       } loc("pool")
func.func @prologue_and_epilogue(%x: !rows) -> !row {
  %e = te.compute (%i, %j) : !rows {
    %v = te.load %x[%i, %j] : !rows
    %r = math.exp %v : f32
    te.yield %r : f32
  } loc("before")
  %sums = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 {
      %v = te.load %e[%k, %j] : !rows
      te.yield %v : f32
    }
    te.yield %sum : f32
  } loc("pool")
  %y = te.compute (%j) : !row {
    %v = te.load %sums[%j] : !row
    %r = math.log %v : f32
    te.yield %r : f32
  } loc("after")
  return %y : !row
}

// CHECK-LABEL: @a_reduction_enters_only_a_map_that_reads_in_order
// CHECK-COUNT-4: te.compute
func.func @a_reduction_enters_only_a_map_that_reads_in_order(%v: f32) -> (!row, tensor<f32>) {
  %first = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %flipped = te.compute (%j) : !row {
    %a = te.load %first[7 - %j] : !row
    te.yield %a : f32
  }
  %second = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %peak = te.compute () : tensor<f32> {
    %max = te.reduce max (%k < 8) : f32 {
      %a = te.load %second[%k] : !row
      te.yield %a : f32
    }
    te.yield %max : f32
  }
  return %flipped, %peak : !row, tensor<f32>
}

// CHECK-LABEL: @an_unused_compute_goes_and_a_check_stays
// CHECK-NEXT:  te.check
// CHECK-NEXT:  return
func.func @an_unused_compute_goes_and_a_check_stays(%v: f32, %ok: i1) {
  %unused = te.compute (%i) : !row { te.yield %v : f32 }
  te.check %ok, "no"
  return
}

// CHECK-LABEL: @a_task_is_left_alone
// CHECK-COUNT-2: te.compute
func.func private @a_task_is_left_alone(%v: f32) -> !row attributes {ingle.task} {
  %first = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row {
    %a = te.load %first[%i] : !row
    te.yield %a : f32
  }
  return %y : !row
}
