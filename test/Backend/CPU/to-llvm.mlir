// DEFINE: %{opt} = ingle-opt --mlir-use-nameloc-as-prefix=false --ingle-to-llvm=target=x86-64-v4
// RUN: %{opt} %s -o %t.mlir
// RUN: %{opt} %t.mlir | diff - %t.mlir
// RUN: mlir-translate --mlir-to-llvmir %t.mlir | FileCheck %s --implicit-check-not=" global "
// RUN: ingle-compile %t.mlir -o %t.model
// RUN: llvm-objdump --disassemble-symbols=task.fc.item %t.model/model.so | FileCheck %s --check-prefix=ASM
// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64-v4+bf16 | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=BF16

// BF16: "target-cpu"="x86-64-v4" "target-features"="+avx512bf16,+avx512vnni,+fast-dpwssd"

// CHECK: @ingle_library = constant { i32, ptr, ptr } { i32 1,

// CHECK: define internal void @task.fc(ptr noalias %{{.+}}, ptr noalias %{{.+}}, ptr %{{.+}}) #[[ATTRS:[0-9]+]]
// CHECK: define internal void @task.fc.item(ptr noalias %{{.+}}, ptr noalias %{{.+}}, i64 %{{.+}}) #[[ATTRS]]
// CHECK: call <16 x float> @llvm.fmuladd
// CHECK: define internal i32 @method.forward(
// CHECK: attributes #[[ATTRS]] = { noinline "prefer-vector-width"="512" "target-cpu"="x86-64-v4"

// An FMA is fused, and a product that is then added to is not.
// ASM-LABEL: <task.fc.item>:
// ASM-NOT:   {{call|vmul}}
// ASM:       vfmadd{{.*}}zmm
// ASM-NEXT:  vmulps
// ASM-NEXT:  vaddps
// ASM-NOT:   call
// ASM:       vmaxps
// ASM-NOT:   {{call|vcmp}}
// ASM:       retq
func.func private @task.fc(%x: memref<4x16xf32>, %y: memref<4x16xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant dense<0.0> : vector<16xf32>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %v = vector.load %x[%i, %c0] : memref<4x16xf32>, vector<16xf32>
    %fused = vector.fma %v, %v, %v : vector<16xf32>
    %product = arith.mulf %fused, %fused : vector<16xf32>
    %sum = arith.addf %product, %v : vector<16xf32>
    %erf = math.erf %sum : vector<16xf32>
    %relu = arith.maximumf %erf, %zero : vector<16xf32>
    vector.store %relu, %y[%i, %c0] : memref<4x16xf32>, vector<16xf32>
  }
  return
}

func.func @forward(%x: memref<4x16xf32>, %sink: !lazy.sink) {
  %y = lazy.reserve %sink[0] : memref<4x16xf32>
  call @task.fc(%x, %y) : (memref<4x16xf32>, memref<4x16xf32>) -> ()
  lazy.set %sink[0], %y : memref<4x16xf32>
  return
}
