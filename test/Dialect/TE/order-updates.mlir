// RUN: ingle-opt %s --ingle-set-target --te-choose-layouts --te-fuse --te-order-updates | FileCheck %s

!big = tensor<99xi64>

// CHECK-LABEL: @checks
// CHECK:       te.check %{{.+}}, "first"
// CHECK:       te.scatter {{.*}} tensor<2xi64>
// CHECK:       te.check %{{.+}}, "on a small state"
// CHECK:       te.scatter {{.*}} tensor<99xi64>
// CHECK:       te.check %{{.+}}, "on what was written"
func.func @checks(%ok: i1, %v: i64, %big: !big {ingle.name = "big", ingle.state},
                  %small: tensor<2xi64> {ingle.name = "small", ingle.state})
    -> (!big {ingle.name = "big", ingle.state}, tensor<2xi64> {ingle.name = "small", ingle.state}) {
  %a = te.scatter () into %big : !big {
    te.put %v at [0] : i64
  }
  %p = te.load %a[1] : !big
  %fine = arith.cmpi eq, %p, %v : i64
  te.check %fine, "on what was written"
  te.check %ok, "first"
  %b = te.scatter () into %small : tensor<2xi64> {
    te.put %v at [0] : i64
  }
  %q = te.load %b[1] : tensor<2xi64>
  %good = arith.cmpi eq, %q, %v : i64
  te.check %good, "on a small state"
  return %a, %b : !big, tensor<2xi64>
}

// The small view is not folded into its reader, which needs the new value too.
// CHECK-LABEL: @keeps_a_part_of_the_old_value
// CHECK-SAME:  %[[OLD:[^ ]+]]: tensor<99xi64>
// CHECK:       %[[PART:.+]] = te.compute
// CHECK-NEXT:    te.load %[[OLD]]
// CHECK:       %[[NEW:.+]] = te.scatter
// CHECK:       te.load %[[PART]]
// CHECK-NEXT:  te.load %[[NEW]]
func.func @keeps_a_part_of_the_old_value(%v: i64, %old: !big {ingle.name = "s", ingle.state})
    -> (tensor<4xi64>, !big {ingle.name = "s", ingle.state}) {
  %part = te.compute (%i) : tensor<4xi64> {
    %e = te.load %old[%i + 1] : !big
    te.yield %e : i64
  }
  %new = te.scatter () into %old : !big {
    te.put %v at [2] : i64
  }
  %y = te.compute (%i) : tensor<4xi64> {
    %a = te.load %part[%i] : tensor<4xi64>
    %b = te.load %new[%i] : !big
    %sum = arith.addi %a, %b : i64
    te.yield %sum : i64
  }
  return %y, %new : tensor<4xi64>, !big
}

// CHECK-LABEL: @regions
// CHECK:       te.load %{{.+}}[7]
// CHECK-NEXT:  te.check %{{.+}}, "outer"
// CHECK-NEXT:  scf.if
// CHECK-NEXT:    te.check %{{.+}}, "inner"
// CHECK-NEXT:    te.scatter
func.func @regions(%ok: i1, %v: i64, %old: !big {ingle.name = "s", ingle.state})
    -> (i64, !big {ingle.name = "s", ingle.state}) {
  %new = scf.if %ok -> !big {
    %a = te.scatter () into %old : !big {
      te.put %v at [7] : i64
    }
    te.check %ok, "inner"
    scf.yield %a : !big
  } else {
    scf.yield %old : !big
  }
  %before = te.load %old[7] : !big
  te.check %ok, "outer"
  return %before, %new : i64, !big
}

// CHECK-LABEL: @a_write_of_varying_size_waits_for_its_check
// CHECK:       te.check %{{.+}}, "there is room"
// CHECK:       te.scatter (%{{.+}} < %{{.+}})
func.func @a_write_of_varying_size_waits_for_its_check(
    %n: index, %v: i64, %x: !big, %old: !big {ingle.name = "s", ingle.state})
    -> (!big, !big {ingle.name = "s", ingle.state}) {
  %new = te.scatter () into %old : !big {
    te.put %v at [2] : i64
  }
  %room = te.load %new[1] : !big
  %count = arith.index_cast %n : index to i64
  %fits = arith.cmpi sle, %count, %room : i64
  te.check %fits, "there is room"
  %y = te.scatter (%i < %n) into %x : !big {
    te.put %v at [%i] : i64
  }
  %first = te.load %y[0] : !big
  %written = arith.cmpi eq, %first, %v : i64
  te.check %written, "something was written"
  return %y, %new : !big, !big
}

// CHECK-LABEL: @work_on_weights_stays_with_its_late_reader
// CHECK:       te.check
// CHECK:       te.scatter
// CHECK:       arith.extsi
// CHECK:       arith.muli
func.func @work_on_weights_stays_with_its_late_reader(%ok: i1, %v: i64,
    %old: !big {ingle.name = "s", ingle.state}, %w: tensor<8xi8> {ingle.name = "w"})
    -> (tensor<8xi64>, !big {ingle.name = "s", ingle.state}) attributes {ingle.num_inputs = 3} {
  %new = te.scatter () into %old : !big {
    te.put %v at [2] : i64
  }
  %wide = te.compute (%i) : tensor<8xi64> {
    %a = te.load %w[%i] : tensor<8xi8>
    %b = arith.extsi %a : i8 to i64
    te.yield %b : i64
  }
  %y = te.compute (%i) : tensor<8xi64> {
    %a = te.load %wide[%i] : tensor<8xi64>
    %b = te.load %new[%i] : !big
    %p = arith.muli %a, %b : i64
    te.yield %p : i64
  }
  te.check %ok, "late"
  return %y, %new : tensor<8xi64>, !big
}
