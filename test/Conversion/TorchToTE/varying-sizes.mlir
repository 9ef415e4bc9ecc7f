// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s

!x = !torch.vtensor<[?,?,4],f32>
!y = !torch.vtensor<[?],f32>

// CHECK-LABEL: @arguments_are_checked_and_share_their_sizes
// CHECK:      te.check {{.*}} "dimension 0 of 'x' has size {}, but 'batch' must be at least 1;
// CHECK:      %[[B:.+]] = te.bounded %{{.+}} from 1 to 1099511627776
// CHECK:      te.check {{.*}} "dimension 1 of 'x' has size {}, but 'n' must be from 1 to 512;
// CHECK:      %[[N:.+]] = te.bounded %{{.+}} from 1 to 512
// CHECK-DAG:  %[[ODD:.+]] = te.size [symbol(%[[N]]) * 2 + 1]
// CHECK-DAG:  %[[ROWS:.+]] = te.size [symbol(%[[B]]) * symbol(%[[N]])]
// CHECK:      te.check {{.*}} "dimension 0 of input 1 has size {}, but must have {} to agree with 'n'
// CHECK:      %[[X:.+]] = te.sized %arg0 [%[[B]], %[[N]]]
// CHECK-NOT:  te.check
// CHECK:      te.compute (%[[I:.+]], %[[J:.+]]) [%[[ROWS]]] : tensor<?x4xf32>
// CHECK-NEXT: te.load %[[X]][%[[I]] floordiv symbol(%[[N]]), %[[I]] mod symbol(%[[N]]), %[[J]]] :
func.func @arguments_are_checked_and_share_their_sizes(%x: !x {ingle.name = "x"}, %y: !y) -> (!torch.vtensor, !y) {
  %b = torch.symbolic_int "batch" {min_val = 1, max_val = 9223372036854775807} : !torch.int
  %n = torch.symbolic_int "n" {min_val = 1, max_val = 512} : !torch.int
  torch.bind_symbolic_shape %x, [%b, %n], affine_map<()[s0, s1] -> (s0, s1, 4)> : !x
  torch.bind_symbolic_shape %y, [%n], affine_map<()[s0] -> (s0 * 2 + 1)> : !y
  %open = torch.constant.int -1
  %four = torch.constant.int 4
  %shape = torch.prim.ListConstruct %open, %four : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.view %x, %shape : !x, !torch.list<int> -> !torch.vtensor
  return %0, %y : !torch.vtensor, !y
}

// CHECK-LABEL: @a_symbol_follows_from_a_multiple_of_it
// CHECK: te.check {{.*}} has size {}, but must be 3 * 'n' + 2, and 'n' must be from 0 to 8;
func.func @a_symbol_follows_from_a_multiple_of_it(%y: !y) -> !torch.int {
  %n = torch.symbolic_int "n" {min_val = 0, max_val = 8} : !torch.int
  torch.bind_symbolic_shape %y, [%n], affine_map<()[s0] -> (s0 * 3 + 2)> : !y
  return %n : !torch.int
}

// No load relies on a check.
// CHECK-LABEL: @unrelated_sizes_are_compared_at_run_time
// CHECK:      te.check {{.*}} "sizes {} and {} must be equal
// CHECK:      te.compute
// CHECK-NEXT: te.load %{{.+}}[%{{.+}}] :
// CHECK:      te.load %{{.+}}[%{{.+}}] else
func.func @unrelated_sizes_are_compared_at_run_time(%a: !y, %b: !y) -> !y {
  %0 = torch.aten.mul.Tensor %a, %b : !y, !y -> !y
  return %0 : !y
}

// CHECK-LABEL: @a_declared_size_is_checked
// CHECK-SAME: -> tensor<3xf32>
// CHECK:      te.check {{.*}} must be equal
func.func @a_declared_size_is_checked(%a: !y) -> !torch.vtensor<[3],f32> {
  %0 = torch.tensor_static_info_cast %a : !y to !torch.vtensor<[3],f32>
  return %0 : !torch.vtensor<[3],f32>
}

// CHECK-LABEL: @a_rounded_ratio_is_a_size
// CHECK:      %[[N:.+]] = te.bounded %{{.+}} from 1 to 512 {ingle.example_size = 100 : i64}
// CHECK:      te.size [(symbol(%[[N]]) + 2) floordiv 3]
// CHECK-NOT:  {{te.check|math.ceil}}
// CHECK:      return
func.func @a_rounded_ratio_is_a_size(%y: !y) -> !torch.int {
  %n = torch.symbolic_int "n" {min_val = 1, max_val = 512} {ingle.example_size = 100} : !torch.int
  torch.bind_symbolic_shape %y, [%n], affine_map<()[s0] -> (s0)> : !y
  %three = torch.constant.int 3
  %ratio = torch.aten.div.int %n, %three : !torch.int, !torch.int -> !torch.float
  %count = torch.aten.ceil.float %ratio : !torch.float -> !torch.int
  return %count : !torch.int
}
