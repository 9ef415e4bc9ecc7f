// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-drop-calculations | FileCheck %s
// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-to-te | FileCheck %s --check-prefix=TE

!v = !torch.vtensor<[2],f32>

// CHECK-LABEL: @nested
// CHECK-NEXT:    %[[Y:.+]] = torch.aten.tanh %arg0
// CHECK-NEXT:    %[[CAST:.+]] = torch.tensor_static_info_cast %[[Y]]
// CHECK-NEXT:    return %[[CAST]]
// TE-LABEL: @nested
// TE:         math.tanh
// TE-NOT:   @shape_of
func.func @nested(%x: !v) -> !v {
  %0 = torch.shape.calculate {
    %1 = torch.dtype.calculate {
      %2 = torch.aten.tanh %x : !v -> !torch.vtensor
      torch.dtype.calculate.yield %2 : !torch.vtensor
    } dtypes {
      %ranks = torch.prim.ListConstruct : () -> !torch.list<optional<int>>
      %dtypes = torch.prim.ListConstruct : () -> !torch.list<int>
      %2 = torch.promote_dtypes %ranks, %dtypes : (!torch.list<optional<int>>, !torch.list<int>) -> !torch.int
      torch.dtype.calculate.yield.dtypes %2 : !torch.int
    } : !torch.vtensor
    torch.shape.calculate.yield %1 : !torch.vtensor
  } shapes {
    %1 = func.call @shape_of(%x) : (!v) -> !torch.list<int>
    torch.shape.calculate.yield.shapes %1 : !torch.list<int>
  } : !v
  return %0 : !v
}

func.func private @shape_of(%x: !v) -> !torch.list<int> {
  %0 = torch.aten.frob %x : !v -> !torch.list<int>
  return %0 : !torch.list<int>
}

// -----

func.func @other_type(%n: !torch.int) {
  // expected-error @below {{yields '!torch.int', which does not fit '!torch.vtensor'}}
  %0 = torch.dtype.calculate {
    torch.dtype.calculate.yield %n : !torch.int
  } dtypes {
    torch.dtype.calculate.yield.dtypes %n : !torch.int
  } : !torch.vtensor
  return
}

// -----

func.func @no_shape(%x: !torch.vtensor) {
  // expected-error @below {{needs region 2 to end with torch.shape.calculate.yield.shapes of 1 values}}
  %0 = torch.shape.calculate {
    torch.shape.calculate.yield %x : !torch.vtensor
  } shapes {
    torch.shape.calculate.yield.shapes
  } : !torch.vtensor
  return
}
