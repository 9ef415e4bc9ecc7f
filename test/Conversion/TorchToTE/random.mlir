// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s
// RUN: ingle-opt %s --ingle-to-te | FileCheck %s --check-prefix=STATE

!row = !torch.vtensor<[4],f32>

// CHECK: ingle.checkpoint_names = {ingle.generator = []}
// CHECK: ml_program.global private mutable @ingle.generator : tensor<2xi64>

// CHECK-LABEL: @each_draw_advances_the_generator
// CHECK:       ml_program.global_load @ingle.generator
// CHECK:       %[[FIRST:.+]]:2 = te.compute
// CHECK:       ml_program.global_store @ingle.generator = %[[FIRST]]#1
// CHECK:       te.load %[[FIRST]]#0[0]
// CHECK:       ml_program.global_load @ingle.generator
// CHECK:       %[[SECOND:.+]]:2 = te.compute
// CHECK:       ml_program.global_store @ingle.generator = %[[SECOND]]#1
// CHECK:       te.load %[[SECOND]]#0[0]
// STATE-LABEL: @each_draw_advances_the_generator
// STATE-SAME:  tensor<2xi64> {ingle.name = "ingle.generator", ingle.state})
// STATE-SAME:  -> ({{.*}} {ingle.name = "ingle.generator", ingle.state})
func.func @each_draw_advances_the_generator(%x: !row) -> (!row, !row) {
  %none = torch.constant.none
  %0 = torch.aten.random %x, %none : !row, !torch.none -> !row
  %1 = torch.aten.random %x, %none : !row, !torch.none -> !row
  return %0, %1 : !row, !row
}

// CHECK-LABEL: @idle_dropout_draws_nothing
// CHECK-NEXT:  return
// STATE-LABEL: @idle_dropout_draws_nothing
// STATE-NOT:   ingle.generator
// STATE:       return
func.func @idle_dropout_draws_nothing(%x: !row) -> !row {
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  %zero = torch.constant.float 0.0
  %half = torch.constant.float 0.5
  %0 = torch.aten.dropout %x, %half, %false : !row, !torch.float, !torch.bool -> !row
  %1 = torch.aten.dropout %0, %zero, %true : !row, !torch.float, !torch.bool -> !row
  return %1 : !row
}
