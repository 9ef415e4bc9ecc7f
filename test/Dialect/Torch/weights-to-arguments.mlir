// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-weights-to-arguments | FileCheck %s

// One argument for each weight, in order of first use. Splats stay.

// CHECK-LABEL: func.func @order(
// CHECK-SAME:    %x: !torch.int {ingle.name = "x"}, %arg1: !torch.int {ingle.name = "arg1"},
// CHECK-SAME:    %b: !torch.vtensor<[2],f32> {ingle.name = "b"}, %a: !torch.vtensor<[2],f32> {ingle.name = "a"})
// CHECK-SAME:    attributes {ingle.num_inputs = 2 : i64}
// CHECK-NEXT:    %[[ONES:.+]] = torch.vtensor.literal(dense<1.0
// CHECK-NEXT:    torch.aten.frob %b, %a, %a, %[[ONES]] :
// CHECK-NEXT:    return
!v = !torch.vtensor<[2],f32>
func.func @order(%x: !torch.int loc("x"), %y: !torch.int) {
  %0 = torch.vtensor.literal(dense_resource<unused> : tensor<2xf32>) : !v
  %1 = torch.vtensor.literal(dense_resource<a> : tensor<2xf32>) : !v
  %2 = torch.vtensor.literal(dense_resource<b> : tensor<2xf32>) : !v
  %3 = torch.vtensor.literal(dense_resource<a> : tensor<2xf32>) : !v
  %4 = torch.vtensor.literal(dense<1.0> : tensor<2xf32>) : !v
  torch.aten.frob %2, %1, %3, %4 : !v, !v, !v, !v
  return
}

// CHECK-LABEL: func.func @has_weights(%a: !torch.vtensor<[2],f32> {ingle.name = "a"}, %c: !torch.vtensor<[2],f32> {ingle.name = "c"})
// CHECK-SAME:    ingle.num_inputs = 0
// CHECK:         %[[CAST:.+]] = torch.tensor_static_info_cast %c
// CHECK-NEXT:    torch.copy.to_tensor %[[CAST]] : !torch.tensor
// CHECK-NEXT:    torch.aten.frob %a :
func.func @has_weights(%w: !v {ingle.name = "a"}) attributes {ingle.num_inputs = 0 : i64} {
  %0 = torch.vtensor.literal(dense_resource<a> : tensor<2xf32>) : !v
  %c = torch.tensor.literal(dense_resource<c> : tensor<2xf32>) : !torch.tensor
  torch.aten.frob %0 : !v
  torch.aten.frob %c : !torch.tensor
  return
}

// -----

// Names of any bytes stay as they are, and an input may share one with a weight.

// CHECK-LABEL: func.func @names(
// CHECK-SAME:    %[[X:[^:]+]]: {{[^{]+}} {ingle.name = "ethos-u"},
// CHECK-SAME:    %[[A:[^:]+]]: {{[^{]+}} {ingle.name = ""},
// CHECK-SAME:    %[[B:[^:]+]]: {{[^{]+}} {ingle.name = "ethos-u"},
// CHECK-SAME:    %[[C:[^:]+]]: {{[^{]+}} {ingle.name = "0.\C3\A9\22\\\00\FF"})
// CHECK-NEXT:    torch.aten.frob %[[X]], %[[A]], %[[B]], %[[C]] :
!v = !torch.vtensor<[2],f32>
func.func @names(%x: !v {ingle.name = "ethos-u"}) {
  %0 = torch.vtensor.literal(dense_resource<""> : tensor<2xf32>) : !v
  %1 = torch.vtensor.literal(dense_resource<"ethos-u"> : tensor<2xf32>) : !v
  %2 = torch.vtensor.literal(dense_resource<"0.é\"\\\00\FF"> : tensor<2xf32>) : !v
  torch.aten.frob %x, %0, %1, %2 : !v, !v, !v, !v
  return
}

// -----

// Data moves to the module, under a name that no other weight has.

// CHECK-LABEL: ingle.weight_data = {
// CHECK-SAME:    _1 = dense<[5.0
// CHECK-SAME:    blob = dense_resource<blob> : tensor<2xf32>
// CHECK-SAME:    constant_1 = dense<[1.0
// CHECK-SAME:    constant_2 = dense<[3.0
// CHECK-SAME:    fc.bias = dense<[1.0
// CHECK:       func.func @data(
// CHECK-NEXT:    torch.aten.frob %constant_1, %constant_2, %constant_1, %fc.bias, %_1, %blob, %constant :
!v = !torch.vtensor<[2],f32>
func.func @data() {
  %0 = torch.vtensor.literal(dense<[1.0, 2.0]> : tensor<2xf32>) : !v
  %1 = torch.vtensor.literal(dense<[3.0, 4.0]> : tensor<2xf32>) : !v
  %2 = torch.vtensor.literal(dense<[1.0, 2.0]> : tensor<2xf32>) : !v
  %3 = torch.vtensor.literal(dense<[1.0, 2.0]> : tensor<2xf32>) {ingle.name = "fc.bias"} : !v
  %4 = torch.vtensor.literal(dense<[5.0, 6.0]> : tensor<2xf32>) {ingle.name = ""} : !v
  %5 = torch.vtensor.literal(dense_resource<blob> : tensor<2xf32>) : !v
  %6 = torch.vtensor.literal(dense_resource<constant> : tensor<2xf32>) : !v
  torch.aten.frob %0, %1, %2, %3, %4, %5, %6 : !v, !v, !v, !v, !v, !v, !v
  return
}
{-# dialect_resources: {builtin: {blob: "0x040000000000803F00000040"}} #-}

// -----

!v = !torch.vtensor<[2],f32>
func.func @f() {
  // expected-error@+1 {{this weight was elided}}
  %0 = torch.vtensor.literal(dense_resource<__elided__> : tensor<2xf32>) : !v
  // expected-error@+1 {{weight 'short' has 4 bytes of data, but a 'tensor<2xf32>' takes 8}}
  %1 = torch.vtensor.literal(dense_resource<short> : tensor<2xf32>) : !v
  // expected-error@+1 {{a weight must be dense or a dense_resource}}
  %2 = torch.vtensor.literal(sparse<[[0]], [1.0]> : tensor<2xf32>) : !v
  torch.aten.frob %0, %1, %2 : !v, !v, !v
  return
}
{-# dialect_resources: {builtin: {short: "0x040000000000803F"}} #-}

// -----

func.func @f() {
  // expected-error@+1 {{cannot read a weight of dtype '!torch.qint8'}}
  %0 = torch.vtensor.literal(dense_resource<q> : tensor<4x!torch.qint8>) : !torch.vtensor<[4],!torch.qint8>
  torch.aten.frob %0 : !torch.vtensor<[4],!torch.qint8>
  return
}
{-# dialect_resources: {builtin: {q: "0x0400000000000000"}} #-}

// -----

!v = !torch.vtensor<[2],f32>
func.func @f() {
  // expected-note@+1 {{but a '!torch.vtensor<[2],f32>' here}}
  %0 = torch.vtensor.literal(dense_resource<w> : tensor<2xf32>) : !v
  torch.aten.frob %0 : !v
  return
}
func.func @g() {
  // expected-error@+1 {{weight 'w' is a '!torch.vtensor<[3],f32>' here}}
  %0 = torch.vtensor.literal(dense_resource<w> : tensor<3xf32>) : !torch.vtensor<[3],f32>
  torch.aten.frob %0 : !torch.vtensor<[3],f32>
  return
}

// -----

!v = !torch.vtensor<[2],f32>
func.func @f() {
  call @g() : () -> ()
  return
}
func.func private @g() {
  // expected-error@+1 {{a function that is called cannot get weight arguments}}
  %0 = torch.vtensor.literal(dense_resource<w> : tensor<2xf32>) : !v
  torch.aten.frob %0 : !v
  return
}

// -----

// expected-error@+1 {{ingle.num_inputs of @f is 2}}
func.func @f(%n: !torch.int) attributes {ingle.num_inputs = 2} {
  return
}
