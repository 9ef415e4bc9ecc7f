// RUN: ingle-opt %s --keep-source-names --ingle-to-te | FileCheck %s

// The input has the name that ingle-compile would give it.
// CHECK: @f(%x: tensor<2xf32> {ingle.name = "arg0"})
func.func @f(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  return %x : !torch.vtensor<[2],f32>
}
