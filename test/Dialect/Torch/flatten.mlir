// DEFINE: %{flatten} = --torch-prepare-for-globalize-object-graph --torch-globalize-object-graph \
// DEFINE:   --torch-seal-global-slots --torch-inline-calls --torch-inline-global-slots \
// DEFINE:   --torch-erase-module-initializer --torch-functionalize --torch-simplify-values \
// DEFINE:   --torch-weights-to-arguments --torch-verify-flattened
// RUN: ingle-opt %s --split-input-file %{flatten} -o %t
// RUN: FileCheck %s --implicit-check-not=torch.global_slot --implicit-check-not='!torch.tensor' --implicit-check-not=torch.copy < %t

// A second run changes nothing.
// RUN: ingle-opt %t --split-input-file %{flatten} | diff %t -

// What Ingle's importer writes, with a tied weight and one that is not used.

// CHECK-LABEL: func.func @forward(
// CHECK-SAME:    %x: !torch.vtensor<[2],f32> {ingle.name = "x"},
// CHECK-SAME:    %embed.weight: !torch.vtensor<[2,2],f32> {ingle.name = "embed.weight"})
// CHECK-SAME:    -> (!torch.vtensor<[2],f32> {ingle.name = "y"}, !torch.vtensor<[2],f32> {ingle.name = "z"})
// CHECK-SAME:    attributes {ingle.metadata = "{}", ingle.num_inputs = 1 : i64, ingle.target = "host"}
// CHECK:         %[[Y:.+]] = torch.aten.linear %x, %embed.weight, %none
// CHECK-NEXT:    %[[Z:.+]] = torch.aten.linear %[[Y]], %embed.weight, %none
// CHECK-NEXT:    return %[[Y]], %[[Z]]
!v = !torch.vtensor<[2],f32>
!w = !torch.tensor<[2,2],f32>
!vw = !torch.vtensor<[2,2],f32>
torch.class_type @Linear {
  torch.attr private "weight" : !w
}
torch.class_type @Net {
  torch.attr private "embed" : !torch.nn.Module<"Linear">
  torch.attr private "head" : !torch.nn.Module<"Linear">
  torch.attr private "spare" : !torch.nn.Module<"Linear">
  torch.method "forward", @Net.forward
}
func.func private @Net.forward(%self: !torch.nn.Module<"Net">, %x: !v {ingle.name = "x"})
    -> (!v {ingle.name = "y"}, !v {ingle.name = "z"}) attributes {ingle.metadata = "{}", ingle.target = "host"} {
  %none = torch.constant.none
  %head = torch.prim.GetAttr %self["head"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Linear">
  %0 = torch.prim.GetAttr %head["weight"] : !torch.nn.Module<"Linear"> -> !w
  %1 = torch.copy.to_vtensor %0 : !vw
  %y = torch.aten.linear %x, %1, %none : !v, !vw, !torch.none -> !v
  %embed = torch.prim.GetAttr %self["embed"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Linear">
  %2 = torch.prim.GetAttr %embed["weight"] : !torch.nn.Module<"Linear"> -> !w
  %3 = torch.copy.to_vtensor %2 : !vw
  %z = torch.aten.linear %y, %3, %none : !v, !vw, !torch.none -> !v
  return %y, %z : !v, !v
}
%tied = torch.tensor.literal(dense_resource<"embed.weight"> : tensor<2x2xf32>) : !w
%other = torch.tensor.literal(dense_resource<"spare.weight"> : tensor<2x2xf32>) : !w
%embed = torch.nn_module { torch.slot "weight", %tied : !w } : !torch.nn.Module<"Linear">
%head = torch.nn_module { torch.slot "weight", %tied : !w } : !torch.nn.Module<"Linear">
%spare = torch.nn_module { torch.slot "weight", %other : !w } : !torch.nn.Module<"Linear">
%net = torch.nn_module {
  torch.slot "embed", %embed : !torch.nn.Module<"Linear">
  torch.slot "head", %head : !torch.nn.Module<"Linear">
  torch.slot "spare", %spare : !torch.nn.Module<"Linear">
} : !torch.nn.Module<"Net">

// -----

// TorchScript's style: public slots, mutable tensors, a method call, a tuple.

// CHECK-LABEL: module attributes {ingle.weight_data = {"ethos-u.weight" = dense<{{.+}}> : tensor<1x2xf32>}}
// CHECK-NEXT:  func.func @forward(
// CHECK-SAME:    %arg0: !torch.vtensor<[2],f32> {ingle.name = "arg0"},
// CHECK-SAME:    %ethos-u.weight: !torch.vtensor<[1,2],f32> {ingle.name = "ethos-u.weight"})
// CHECK-SAME:    -> (!torch.vtensor<[1],f32>, !torch.vtensor<[1,2],f32>)
// CHECK-NEXT:    torch.constant.none
// CHECK-NEXT:    %[[Y:.+]] = torch.aten.linear %arg0, %ethos-u.weight, %none
// CHECK-NEXT:    return %[[Y]], %ethos-u.weight
// CHECK-NOT:   func.func
!pair = !torch.tuple<tensor<[1],f32>, tensor>
torch.class_type @Linear {
  torch.attr "weight" : !torch.tensor
  torch.attr "bias" : !torch.optional<tensor>
  torch.method private "forward", @Linear.forward
}
torch.class_type @Net {
  torch.attr "ethos-u" : !torch.nn.Module<"Linear">
  torch.method "forward", @Net.forward
}
func.func private @Linear.forward(%self: !torch.nn.Module<"Linear">, %x: !torch.tensor) -> !pair {
  %w = torch.prim.GetAttr %self["weight"] : !torch.nn.Module<"Linear"> -> !torch.tensor
  %b = torch.prim.GetAttr %self["bias"] : !torch.nn.Module<"Linear"> -> !torch.optional<tensor>
  %y = torch.aten.linear %x, %w, %b : !torch.tensor, !torch.tensor, !torch.optional<tensor> -> !torch.tensor<[1],f32>
  %0 = torch.prim.TupleConstruct %y, %w : !torch.tensor<[1],f32>, !torch.tensor -> !pair
  return %0 : !pair
}
func.func private @Net.forward(%self: !torch.nn.Module<"Net">, %x: !torch.tensor {torch.type_bound = !torch.vtensor<[2],f32>}) -> !pair {
  %fc = torch.prim.GetAttr %self["ethos-u"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Linear">
  %0 = torch.prim.CallMethod %fc["forward"] (%x) : !torch.nn.Module<"Linear">, (!torch.tensor) -> !pair
  return %0 : !pair
}
%w = torch.tensor.literal(dense<[[1.0, 2.0]]> : tensor<1x2xf32>) : !torch.tensor
%none = torch.constant.none
%fc = torch.nn_module {
  torch.slot "weight", %w : !torch.tensor
  torch.slot "bias", %none : !torch.none
} : !torch.nn.Module<"Linear">
%net = torch.nn_module { torch.slot "ethos-u", %fc : !torch.nn.Module<"Linear"> } : !torch.nn.Module<"Net">

// -----

// State as Ingle's importer writes it: two methods, one weight, a buffer with
// two paths, and a buffer that is written but never read.

// CHECK-LABEL: func.func @peek(
// CHECK-SAME:    %total: !torch.vtensor<[2],f32> {ingle.name = "total", ingle.state},
// CHECK-SAME:    %gain: !torch.vtensor<[2],f32> {ingle.name = "gain"})
// CHECK-SAME:    -> !torch.vtensor<[2],f32> attributes {ingle.num_inputs = 1 : i64}
// CHECK-NEXT:    torch.aten.mul.Tensor %total, %gain
// CHECK:       func.func @step(%x: !torch.vtensor<[2],f32> {ingle.name = "x"},
// CHECK-SAME:    %total: !torch.vtensor<[2],f32> {ingle.name = "total", ingle.state})
// CHECK-SAME:    -> (!torch.vtensor<[2],f32> {ingle.name = "y"},
// CHECK-SAME:    !torch.vtensor<[2],f32> {ingle.name = "total", ingle.state},
// CHECK-SAME:    !torch.vtensor<[2],f32> {ingle.name = "last", ingle.state})
// CHECK-SAME:    attributes {ingle.num_inputs = 2 : i64}
// CHECK-NEXT:    %[[NEW:.+]] = torch.aten.mul.Tensor %total, %x
// CHECK-NEXT:    return %total, %[[NEW]], %x
// CHECK:       func.func @initialize(%last: !torch.vtensor<[2],f32> {ingle.name = "last"})
// CHECK-SAME:    -> (!torch.vtensor<[2],f32> {ingle.name = "total", ingle.state},
// CHECK-SAME:    !torch.vtensor<[2],f32> {ingle.name = "last", ingle.state})
// CHECK-SAME:    attributes {ingle.initializer, ingle.num_inputs = 0 : i64}
// CHECK-NEXT:    %[[ONES:.+]] = torch.vtensor.literal(dense<1.0
// CHECK-NEXT:    return %[[ONES]], %last
!v = !torch.vtensor<[2],f32>
!t = !torch.tensor<[2],f32>
!net = !torch.nn.Module<"Net">
torch.class_type @Net {
  torch.attr private "total" : !t
  torch.attr private "again" : !t
  torch.attr private "last" : !t
  torch.attr private "gain" : !t
  torch.method "peek", @Net.peek
  torch.method "step", @Net.step
}
func.func private @Net.peek(%self: !net) -> !v {
  %0 = torch.prim.GetAttr %self["total"] : !net -> !t
  %total = torch.copy.to_vtensor %0 : !v
  %1 = torch.prim.GetAttr %self["gain"] : !net -> !t
  %gain = torch.copy.to_vtensor %1 : !v
  %2 = torch.aten.mul.Tensor %total, %gain : !v, !v -> !v
  return %2 : !v
}
func.func private @Net.step(%self: !net, %x: !v {ingle.name = "x"}) -> (!v {ingle.name = "y"}) {
  %0 = torch.prim.GetAttr %self["again"] : !net -> !t
  %old = torch.copy.to_vtensor %0 : !v
  %new = torch.aten.mul.Tensor %old, %x : !v, !v -> !v
  torch.overwrite.tensor.contents %new overwrites %0 : !v, !t
  %1 = torch.prim.GetAttr %self["last"] : !net -> !t
  torch.overwrite.tensor.contents %x overwrites %1 : !v, !t
  return %old : !v
}
%total = torch.tensor.literal(dense<1.0> : tensor<2xf32>) : !t
%last = torch.tensor.literal(dense_resource<last> : tensor<2xf32>) : !t
%gain = torch.tensor.literal(dense_resource<gain> : tensor<2xf32>) : !t
%net = torch.nn_module {
  torch.slot "total", %total : !t
  torch.slot "again", %total : !t
  torch.slot "last", %last : !t
  torch.slot "gain", %gain : !t
} : !net

// -----

// What torch-mlir's FX importer writes. Unknown ops wait for the lowering.

// CHECK-LABEL: module attributes {ingle.weight_data = {torch_tensor_2_torch.float32 = dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>}}
// CHECK-NEXT:  func.func @main(%arg0: !torch.vtensor<[2],f32> {ingle.name = "arg0"}, %[[W:[^:]+]]:
// CHECK-SAME:    attributes {ingle.num_inputs = 1 : i64, torch.assume_strict_symbolic_shapes}
// CHECK:         torch.aten.frob %arg0, %[[W]], %{{.+}}
// CHECK:       torch_tensor_2_torch.float32: "0x040000000000803F00000040"
!v = !torch.vtensor<[2],f32>
func.func @main(%x: !v) -> !v attributes {torch.assume_strict_symbolic_shapes} {
  %w = torch.vtensor.literal(dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>) : !v
  %dims = torch.prim.ListConstruct : () -> !torch.list<int>
  %y = torch.aten.frob %x, %w, %dims : !v, !v, !torch.list<int> -> !v
  return %y : !v
}
{-# dialect_resources: {builtin: {torch_tensor_2_torch.float32: "0x040000000000803F00000040"}} #-}

// -----

// A later stage is left alone.

// CHECK-LABEL: func.func private @task(%arg0: f32) -> f32 {
// CHECK:       func.func @later(%arg0: f32) -> f32 {
// CHECK-NEXT:    constant @task
// CHECK-NEXT:    call_indirect
// CHECK-NEXT:    call @task
func.func private @task(%x: f32) -> f32 {
  return %x : f32
}
func.func @later(%x: f32) -> f32 {
  %f = constant @task : (f32) -> f32
  %0 = call_indirect %f(%x) : (f32) -> f32
  %1 = call @task(%0) : (f32) -> f32
  return %1 : f32
}
