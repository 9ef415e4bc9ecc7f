// RUN: ingle-opt %s --ingle-shorten-live-ranges > %t && FileCheck %s < %t
// RUN: ingle-opt %t --ingle-shorten-live-ranges | diff %t -

!table = tensor<1024x64xf32>
!rows = tensor<8x64xf32>

func.func private @look_up(%ids: tensor<8xi64>, %table: !table) -> !rows attributes {ingle.task} {
  %y = te.compute (%i, %j) : !rows {
    %id = te.load %ids[%i] : tensor<8xi64>
    %row = arith.index_cast %id : i64 to index
    %v = te.load %table[%row floordiv 4, %j] : !table
    te.yield %v : f32
  }
  return %y : !rows
}

func.func private @project(%x: !rows, %table: !table) -> !rows attributes {ingle.task} {
  %y = te.compute (%i, %j) : !rows {
    %sum = te.reduce add (%k < 1024) : f32 {
      %v = te.load %table[%k, %j] : !table
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : !rows
}

func.func private @follow(%table: !table) -> !rows attributes {ingle.task} {
  %y = te.compute (%i, %j) : !rows {
    %next = te.load %table[%i, 0] : !table
    %id = arith.fptosi %next : f32 to i64
    %row = arith.index_cast %id : i64 to index
    %v = te.load %table[%row, %j] : !table
    te.yield %v : f32
  }
  return %y : !rows
}

// CHECK-LABEL: @tied_table(
// CHECK-SAME:    %[[IDS:[^:]+]]: tensor<8xi64>
// CHECK-NEXT:  %[[ROWS:.+]] = te.compute (%{{.+}}) : tensor<8xi64>
// CHECK:         te.load %[[IDS]]
// CHECK:       %[[FEW:.+]] = lazy.get %{{.+}}[0] "table" rows(%[[ROWS]] : tensor<8xi64>)
// CHECK-NEXT:  call @look_up(%[[IDS]], %[[FEW]])
// CHECK-NEXT:  lazy.release %{{.+}}[0], %[[FEW]]
// CHECK-NEXT:  %[[ALL:.+]] = lazy.get %{{.+}}[0] "table" :
// CHECK-NEXT:  call @project(%{{.+}}, %[[ALL]])
// CHECK-NEXT:  lazy.release %{{.+}}[0], %[[ALL]]
// CHECK-NEXT:  return
func.func @tied_table(%ids: tensor<8xi64>, %source: !lazy.source) -> !rows {
  %table = lazy.get %source[0] "table" : !table
  %x = call @look_up(%ids, %table) : (tensor<8xi64>, !table) -> !rows
  %y = call @project(%x, %table) : (!rows, !table) -> !rows
  lazy.release %source[0], %table : !table
  return %y : !rows
}

// CHECK-LABEL: @only_far_uses_part
// CHECK-NEXT:  lazy.get %{{.+}}[0]
// CHECK-NEXT:  call
// CHECK-NEXT:  call
// CHECK-NEXT:  lazy.release %{{.+}}[0]
// CHECK-NEXT:  lazy.get %{{.+}}[1]
// CHECK-NEXT:  call
// CHECK-NEXT:  lazy.release %{{.+}}[1]
// CHECK-NEXT:  lazy.get %{{.+}}[0]
// CHECK-NEXT:  call
// CHECK-NEXT:  lazy.release %{{.+}}[0]
func.func @only_far_uses_part(%x: !rows, %source: !lazy.source) -> !rows {
  %shared = lazy.get %source[0] "shared" : !table
  %a = call @project(%x, %shared) : (!rows, !table) -> !rows
  %b = call @project(%a, %shared) : (!rows, !table) -> !rows
  %other = lazy.get %source[1] "other" : !table
  %c = call @project(%b, %other) : (!rows, !table) -> !rows
  lazy.release %source[1], %other : !table
  %d = call @project(%c, %shared) : (!rows, !table) -> !rows
  lazy.release %source[0], %shared : !table
  return %d : !rows
}

// CHECK-LABEL: @rows_that_the_weight_chooses
// CHECK-NEXT:  lazy.get %{{.+}}[0] "table" :
func.func @rows_that_the_weight_chooses(%source: !lazy.source) -> !rows {
  %table = lazy.get %source[0] "table" : !table
  %y = call @follow(%table) : (!table) -> !rows
  lazy.release %source[0], %table : !table
  return %y : !rows
}

// CHECK-LABEL: @an_alias_keeps_its_loan
// CHECK-NEXT:  lazy.get %{{.+}}[0] "table" :
// CHECK-NOT:   lazy.get
// CHECK:       call @project
// CHECK-NEXT:  lazy.release
func.func @an_alias_keeps_its_loan(%ids: tensor<8xi64>, %source: !lazy.source) -> !rows {
  %table = lazy.get %source[0] "table" : !table
  %alias = tensor.cast %table : !table to !table
  %x = call @look_up(%ids, %table) : (tensor<8xi64>, !table) -> !rows
  %y = call @project(%x, %alias) : (!rows, !table) -> !rows
  lazy.release %source[0], %table : !table
  return %y : !rows
}

func.func private @look_up_some(%ids: tensor<?xi64>, %table: !table) -> tensor<?x64xf32>
    attributes {ingle.task} {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %y = te.compute (%i, %j) [%n] : tensor<?x64xf32> {
    %id = te.load %ids[%i] : tensor<?xi64>
    %row = arith.index_cast %id : i64 to index
    %v = te.load %table[%row, %j] : !table
    te.yield %v : f32
  }
  return %y : tensor<?x64xf32>
}

// CHECK-LABEL: @a_number_of_rows_that_varies
// CHECK:       %[[ROWS:.+]] = te.compute (%{{.+}}) [%{{.+}}] : tensor<?xi64>
// CHECK:       lazy.get %{{.+}}[0] "table" rows(%[[ROWS]] : tensor<?xi64>)
func.func @a_number_of_rows_that_varies(%ids: tensor<?xi64>, %source: !lazy.source)
    -> tensor<?x64xf32> {
  %table = lazy.get %source[0] "table" : !table
  %y = call @look_up_some(%ids, %table) : (tensor<?xi64>, !table) -> tensor<?x64xf32>
  lazy.release %source[0], %table : !table
  return %y : tensor<?x64xf32>
}

func.func private @sum_rows(%ids: tensor<?xi64>, %table: !table) -> !rows
    attributes {ingle.task} {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %twice = arith.addi %n, %n : index
  %y = te.compute (%i, %j) : !rows {
    %sum = te.reduce add (%k < %twice) : f32 {
      %v = te.load %table[%k, %j] : !table
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : !rows
}

// CHECK-LABEL: @a_size_that_only_the_task_knows
// CHECK-NEXT:  lazy.get %{{.+}}[0] "table" : tensor
func.func @a_size_that_only_the_task_knows(%ids: tensor<?xi64>, %source: !lazy.source) -> !rows {
  %table = lazy.get %source[0] "table" : !table
  %y = call @sum_rows(%ids, %table) : (tensor<?xi64>, !table) -> !rows
  lazy.release %source[0], %table : !table
  return %y : !rows
}

func.func private @row_of_length(%ids: tensor<?xi64>, %table: !table)
    -> tensor<64xf32> attributes {ingle.task} {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %y = te.compute (%j) : tensor<64xf32> {
    %v = te.load %table[%n, %j] : !table
    te.yield %v : f32
  }
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @a_size_as_the_row
// CHECK:       %[[N:.+]] = tensor.dim
// CHECK:       te.compute
// CHECK-NEXT:    arith.index_cast %[[N]]
func.func @a_size_as_the_row(%ids: tensor<?xi64>, %source: !lazy.source) -> tensor<64xf32> {
  %table = lazy.get %source[0] "table" : !table
  %y = call @row_of_length(%ids, %table) : (tensor<?xi64>, !table) -> tensor<64xf32>
  lazy.release %source[0], %table : !table
  return %y : tensor<64xf32>
}

func.func private @bags(%ids: tensor<4x5xi64>, %count: tensor<i64>, %table: !table) -> !rows attributes {ingle.task} {
  %y = te.compute (%i, %j) : !rows {
    %stored = te.load %count[] : tensor<i64>
    %n = arith.index_cast %stored : i64 to index
    %sum = te.reduce add (%k < %n) : f32 {
      %id = te.load %ids[%k floordiv 5, %k mod 5] : tensor<4x5xi64>
      %row = arith.index_cast %id : i64 to index
      %v = te.load %table[%row, %j] : !table
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : !rows
}

// Only the data says which ids the segments cover, so all of them count.
// CHECK-LABEL: @rows_of_segments(
// CHECK:       %[[ROWS:.+]] = te.compute (%{{.+}}) : tensor<20xi64>
// CHECK:       lazy.get %{{.+}}[0] "table" rows(%[[ROWS]] : tensor<20xi64>)
func.func @rows_of_segments(%ids: tensor<4x5xi64>, %count: tensor<i64>, %source: !lazy.source) -> !rows {
  %table = lazy.get %source[0] "table" : !table
  %y = call @bags(%ids, %count, %table) : (tensor<4x5xi64>, tensor<i64>, !table) -> !rows
  lazy.release %source[0], %table : !table
  return %y : !rows
}
