// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s
// RUN: ingle-opt %s --convert-torch-to-te --convert-torch-to-te | FileCheck %s
// RUN: ingle-opt %s --convert-torch-to-te --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=LOC

// CHECK-LABEL: @signature
// CHECK-SAME:    tensor<4xi8> {ingle.name = "pixels", ingle.unsigned}
// CHECK-SAME:    tensor<i8> {ingle.name = "offset"}
// CHECK-SAME:    -> (tensor<4xi8> {ingle.unsigned}, tensor<i8>)
// CHECK-SAME:    ingle.num_inputs = 1
// CHECK-NEXT:    return %pixels, %arg1
// LOC-LABEL:   @signature
// LOC-SAME:      loc("pixels")
func.func @signature(
    %x: !torch.vtensor<[4],ui8> {ingle.name = "pixels"} loc("pixels"),
    %y: !torch.vtensor<[],si8> {ingle.name = "offset"})
    -> (!torch.vtensor, !torch.vtensor<[],si8>) attributes {ingle.num_inputs = 1} {
  %0 = torch.tensor_static_info_cast %x : !torch.vtensor<[4],ui8> to !torch.vtensor
  return %0, %y : !torch.vtensor, !torch.vtensor<[],si8>
}

// LOC-LABEL: @only_the_compute_has_the_layers_name
// LOC:         te.load {{.*}} loc("model.py":4:0)
// LOC:         } loc("block.act"("model.py":4:0))
func.func @only_the_compute_has_the_layers_name(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor {
  %0 = torch.aten.relu %x : !torch.vtensor<[4],f32> -> !torch.vtensor loc("block.act"("model.py":4:0))
  return %0 : !torch.vtensor
}

// CHECK-LABEL: @splats
// CHECK:         te.compute ({{.+}}) : tensor<2xi8>
// CHECK-NEXT:      arith.constant -56 : i8
// CHECK:         te.compute () : tensor<f64>
// CHECK-NEXT:      arith.constant 2.5{{0*}}e+00 : f64
func.func @splats() -> (!torch.vtensor<[2],ui8>, !torch.vtensor<[],f64>) {
  %0 = torch.vtensor.literal(dense<200> : tensor<2xui8>) : !torch.vtensor<[2],ui8>
  %1 = torch.vtensor.literal(dense<2.5> : tensor<f64>) : !torch.vtensor<[],f64>
  return %0, %1 : !torch.vtensor<[2],ui8>, !torch.vtensor<[],f64>
}

// CHECK-LABEL: @unused_parts_are_dropped
// CHECK-NEXT:    te.compute (%[[I:.+]]) : tensor<2xf32>
// CHECK-NEXT:      te.load %arg0[%[[I]] + 3]
// CHECK-NOT:     te.compute
func.func @unused_parts_are_dropped(%x: !torch.vtensor<[5],f32>) -> !torch.vtensor<[?],f32> {
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %parts = torch.aten.split.Tensor %x, %int3, %int0 : !torch.vtensor<[5],f32>, !torch.int, !torch.int -> !torch.list<vtensor>
  %a, %b = torch.prim.ListUnpack %parts : !torch.list<vtensor> -> !torch.vtensor, !torch.vtensor<[?],f32>
  return %b : !torch.vtensor<[?],f32>
}

// CHECK-LABEL: @no_torch
// CHECK-NEXT:    arith.constant 1 : i32
func.func @no_torch() {
  %unused = arith.constant 1 : i32
  return
}

// CHECK-LABEL: @not_flattened_yet
// CHECK-SAME:    !torch.vtensor
func.func private @not_flattened_yet(%x: !torch.vtensor) -> !torch.vtensor {
  return %x : !torch.vtensor
}
