// RUN: rm -rf %t && split-file %s %t && cd %t
// DEFINE: %{opt} = ingle-opt --keep-source-names

// Names last through a pipe, in each module of a split file.
// RUN: %{opt} named.mlir --split-input-file | %{opt} --split-input-file \
// RUN:   | FileCheck %s --check-prefix=PIPE
// PIPE:      @first(%x: f32, %arg1: index)
// PIPE-NEXT:   %c1 = arith.constant 1
// PIPE-NEXT:   %fc.weight = arith.negf %x
// PIPE-NEXT:   %0 = arith.negf %fc.weight
// PIPE-NEXT:   %low, %low_0 = arith.mului_extended
// PIPE-NEXT:   %sum = scf.for %step = {{.*}} iter_args(%partial = %0)
// PIPE:      @second(%image: tensor<4xf32>)
// PIPE-NEXT:   %copy = te.compute (%i0)
// PIPE-NEXT:     %pixel = te.load %image[%i0]

// A value's name is not a layer's, nor that of a decomposed op.
// RUN: not %{opt} unsupported.mlir --ingle-to-te 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ERROR --implicit-check-not='in module'
// ERROR: unsupported.mlir:2:8: error: cannot compile
// RUN: not %{opt} refused.mlir --ingle-to-te 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: cannot compile aten.mm:

// Only the layer's tensor has its name.
// RUN: %{opt} layer.mlir --ingle-to-tasks=target=x86-64-v3 --convert-te-to-loops \
// RUN:   | FileCheck %s --check-prefix=LOOPS --implicit-check-not='%fc{{[_0-9]*}} = arith.constant'
// LOOPS: @task.fc(
// LOOPS:   %c0{{.*}} = arith.constant 0 : index
// LOOPS:   scf.for %i{{[_0-9]*}} =

// RUN: ingle-compile layer.mlir -o out --mlir-print-ir-after=te-outline-tasks 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PRINT
// RUN: ingle-run out --describe
// PRINT: IR Dump After OutlineTasks
// PRINT: %fc = call @task.fc(

//--- named.mlir
func.func @first(%x: f32, %arg7: index) -> (f32, index) {
  %one = arith.constant 1 : index
  // This comment ends like a list: %x,
  %fc.weight = arith.negf %x : f32
  %5 = arith.negf %fc.weight : f32
  %low, %high =
      arith.mului_extended %arg7, %one : index
  %sum = scf.for %step = %low to %high step %one iter_args(%partial = %5) -> f32 {
    scf.yield %partial : f32
  }
  return %sum, %high : f32, index
}

// -----

func.func @second(%image: tensor<4xf32>) -> tensor<4xf32> {
  %copy = te.compute (%column) : tensor<4xf32> {
    %pixel = te.load %image[%column] : tensor<4xf32>
    te.yield %pixel : f32
  }
  return %copy : tensor<4xf32>
}

//--- unsupported.mlir
func.func @forward(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %y = torch.mine.frob %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

//--- refused.mlir
!m = !torch.vtensor<[2,3],f32>
func.func @forward(%x: !m) -> !m {
  %y = torch.aten.mm %x, %x : !m, !m -> !m
  return %y : !m
}

//--- layer.mlir
func.func @forward(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %y = te.compute (%i, %j) : tensor<64x64xf32> {
    %v = te.load %x[%i, %j] : tensor<64x64xf32>
    %r = arith.mulf %v, %v : f32
    te.yield %r : f32
  } loc("fc"("model.py":4:0))
  return %y : tensor<64x64xf32>
}
