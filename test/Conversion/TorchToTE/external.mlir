// RUN: ingle-opt %s --convert-torch-to-te --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @arguments_and_sizes
// CHECK:       te.check %{{.+}}, "mine.f cannot have a result of size {}"
// CHECK:       te.external "f"(%{{[^,]+}}, %{{[^,]+}}) [%{{[^,]+}}] for "mine.f"
// CHECK-SAME:  {nones = array<i64: 0>, uint8s = array<i64: 1, 4>}
// CHECK-SAME:  (tensor<4xi8>, f64) -> (tensor<3xi8>, tensor<?x2xi8>)
func.func @arguments_and_sizes(%x: !torch.vtensor<[4],ui8>, %scale: !torch.float, %n: !torch.int)
    -> (!torch.vtensor<[?],si8>, !torch.vtensor<[?,2],ui8>) {
  %none = torch.constant.none
  %three = torch.constant.int 3
  %y:2 = torch.external "f"(%none, %x, %scale) [%three, %n] for "mine.f"
      : (!torch.none, !torch.vtensor<[4],ui8>, !torch.float)
      -> (!torch.vtensor<[?],si8>, !torch.vtensor<[?,2],ui8>)
  return %y#0, %y#1 : !torch.vtensor<[?],si8>, !torch.vtensor<[?,2],ui8>
}

// -----

func.func @refusals(%x: !torch.vtensor<[4],f32>) {
  %negative = torch.constant.int -1
  // expected-error @below {{cannot compile mine.f: shape [-1] has a negative size}}
  %0 = torch.external "f"() [%negative] for "mine.f" : () -> !torch.vtensor<[?],f32>
  // expected-error @below {{cannot compile mine.f: dtype complex64 is not supported}}
  // expected-note @below {{.float()}}
  %1 = torch.external "f"() for "mine.f" : () -> !torch.vtensor<[2],complex<f32>>
  %least = torch.constant.int -9223372036854775808
  // expected-error @below {{has a negative size}}
  %5 = torch.external "f"() [%least] for "mine.f" : () -> !torch.vtensor<[?],f32>
  %unset = torch.prim.Uninitialized : !torch.int
  // expected-error @below {{cannot compile mine.f: a size of its result has no value}}
  %2 = torch.external "f"() [%unset] for "mine.f" : () -> !torch.vtensor<[?],f32>
  // expected-error @below {{it is a custom op that changes its arguments}}
  // expected-note @below {{have the op return new tensors}}
  %3 = torch.operator "torch.higher_order.auto_functionalized_v2"(%x) : (!torch.vtensor<[4],f32>) -> !torch.vtensor
  // expected-error @below {{cannot compile aten.frob: this op is not supported}}
  // expected-note @below {{outside the compiled module}}
  %4 = torch.operator "torch.aten.frob"(%x) : (!torch.vtensor<[4],f32>) -> !torch.vtensor
  return
}
