// RUN: ingle-opt %s --ingle-to-tasks=target=x86-64-v3 --convert-te-to-loops | FileCheck %s

// Many small matrices are interleaved, and no step copies them.
// CHECK-LABEL: @many
// CHECK:       memref.alloc() : memref<4x4x100xf32>
// CHECK-NOT:   memref.copy {{.*}}4x4x100xf32
// CHECK:       return
func.func @many(%a: !torch.vtensor<[100,4,4],f32>) -> !torch.vtensor<[100,4,4],f32> {
  %x = torch.aten.linalg_inv %a : !torch.vtensor<[100,4,4],f32> -> !torch.vtensor<[100,4,4],f32>
  return %x : !torch.vtensor<[100,4,4],f32>
}

// A large one keeps its rows, and takes one loop however many they are.
// CHECK-LABEL: @large
// CHECK:       memref.alloc() : memref<2x200x200xf32>
// CHECK:       scf.for %{{.+}} = %c0 to %c200 step %c1
// CHECK-NOT:   memref.copy {{.*}}200x200xf32
// CHECK:       return
func.func @large(%a: !torch.vtensor<[2,200,200],f32>) -> !torch.vtensor<[2,200,200],f32> {
  %false = torch.constant.bool false
  %x = torch.aten.linalg_cholesky %a, %false : !torch.vtensor<[2,200,200],f32>, !torch.bool -> !torch.vtensor<[2,200,200],f32>
  return %x : !torch.vtensor<[2,200,200],f32>
}
