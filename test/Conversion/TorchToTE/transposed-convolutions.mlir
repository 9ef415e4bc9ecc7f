// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s

// Each of 4 phases sums 2 of the 8 taps. If a weight is not finite, it does so
// again without the padding.
// CHECK-LABEL: @by_phases
// CHECK:       te.compute {{.+}} tensor<1x1x101x64xf32>
// CHECK-NEXT:    te.reduce add (%k0 < 32, %k1 < 2)
// CHECK:         te.fallback
// CHECK-NEXT:      te.reduce add (%k0 < 32, %k1 < 2)
// CHECK:             arith.select
// CHECK-NOT:   te.reduce
func.func @by_phases(%x: !torch.vtensor<[1,32,100],f32>, %w: !torch.vtensor<[32,16,8],f32>)
    -> !torch.vtensor<[1,16,404],f32> {
  %none = torch.constant.none
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %4 = torch.constant.int 4
  %zero = torch.prim.ListConstruct %0 : (!torch.int) -> !torch.list<int>
  %one = torch.prim.ListConstruct %1 : (!torch.int) -> !torch.list<int>
  %four = torch.prim.ListConstruct %4 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.conv_transpose1d %x, %w, %none, %four, %zero, %zero, %1, %one : !torch.vtensor<[1,32,100],f32>, !torch.vtensor<[32,16,8],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int, !torch.list<int> -> !torch.vtensor<[1,16,404],f32>
  return %y : !torch.vtensor<[1,16,404],f32>
}

// Each of 100 pixels meets each of 3 taps once.
// CHECK-LABEL: @overlap_add
// CHECK:       te.compute {{.+}} tensor<1x1x100x48xf32>
// CHECK-NEXT:    te.reduce add (%k0 < 32, %k1 < 1)
// CHECK:       te.compute {{.+}} tensor<1x201x16xf32>
// CHECK-NOT:     te.reduce
// CHECK:         te.choose
func.func @overlap_add(%x: !torch.vtensor<[1,32,100],f32>, %w: !torch.vtensor<[32,16,3],f32>)
    -> !torch.vtensor<[1,16,201],f32> {
  %none = torch.constant.none
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %2 = torch.constant.int 2
  %zero = torch.prim.ListConstruct %0 : (!torch.int) -> !torch.list<int>
  %one = torch.prim.ListConstruct %1 : (!torch.int) -> !torch.list<int>
  %two = torch.prim.ListConstruct %2 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.conv_transpose1d %x, %w, %none, %two, %zero, %zero, %1, %one : !torch.vtensor<[1,32,100],f32>, !torch.vtensor<[32,16,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int, !torch.list<int> -> !torch.vtensor<[1,16,201],f32>
  return %y : !torch.vtensor<[1,16,201],f32>
}
