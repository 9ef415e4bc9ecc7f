// A task knows the example's sizes, and how its own follow from them.
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-outline-tasks --te-schedule -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %t --ingle-mark-steps --convert-te-to-loops -o %t.loops

// A task divides the caller's size itself. So it knows that the shift of "same" padding is 0 or 1, and can go
// patch by patch.
// CHECK-LABEL: func.func private @task(
// CHECK-SAME:  %[[GIVEN:[^:]+]]: index, %{{[^:]+}}: tensor<?x64xf32>) {{.*}} patch = [{{[1-9][0-9]*}}, 0]
// CHECK:       %[[N:.+]] = te.bounded %[[GIVEN]] from 8 to 1000000 {ingle.example_size = 16000 : i64}
// CHECK-DAG:   te.size [(symbol(%[[N]]) + 1) floordiv 2]
// CHECK-DAG:   te.size [(symbol(%[[N]]) + 3) floordiv 4]
func.func @same_padding(%given: index, %in: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %n = te.bounded %given from 8 to 1000000 {ingle.example_size = 16000}
  %half = te.size [(symbol(%n) + 1) floordiv 2]
  %quarter = te.size [(symbol(%n) + 3) floordiv 4]
  %x = te.sized %in [%half] : tensor<?x64xf32>
  %squares = te.compute (%i, %j) [%half] : tensor<?x64xf32> {
    %v = te.load %x[%i, %j] : tensor<?x64xf32>
    %square = arith.mulf %v, %v : f32
    te.yield %square : f32
  }
  %y = te.compute (%i, %j) [%quarter] : tensor<?x64xf32> {
    %sum = te.reduce add (%k < 3) : f32 {
      %zero = arith.constant 0.0 : f32
      %v = te.load %squares[%i * 2 + %k + symbol(%half) - symbol(%quarter) * 2, %j] else %zero : tensor<?x64xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<?x64xf32>
}

// One step reads a slice, however long the sequence is. With one row, the product needs the threads for its
// columns, and so a task of its own.
// RUN: FileCheck %s --check-prefix=STEP < %t
// STEP-LABEL: func.func @step(
// STEP-COUNT-3: call @task
// STEP: return
func.func @step(%steps: index, %rows: index, %time: index, %all: tensor<?x?x1024xf32>, %state: tensor<?x256xf32>,
                %w: tensor<64x256x16xf32>) -> tensor<?x512xf32> {
  %t = te.bounded %steps from 1 to 1000000 {ingle.example_size = 100}
  %n = te.bounded %rows from 1 to 1000000 {ingle.example_size = 1}
  %x = te.sized %all [%t, %n] : tensor<?x?x1024xf32>
  %h = te.sized %state [%n] : tensor<?x256xf32>
  %now = te.compute (%i, %j) [%n] : tensor<?x1024xf32> {
    %v = te.load %x[%time, %i, %j] : tensor<?x?x1024xf32>
    te.yield %v : f32
  }
  %gates = te.compute (%i, %j) [%n] : tensor<?x1024xf32> {
    %sum = te.reduce add (%k < 256) : f32 {
      %a = te.load %h[%i, %k] : tensor<?x256xf32>
      %b = te.load %w[%j floordiv 16, %k, %j mod 16] : tensor<64x256x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  %y = te.compute (%i, %j) [%n] : tensor<?x512xf32> {
    %a = te.load %now[%i, %j] : tensor<?x1024xf32>
    %b = te.load %gates[%i, %j] : tensor<?x1024xf32>
    %c = te.load %gates[%i, %j + 512] : tensor<?x1024xf32>
    %s = arith.addf %a, %b : f32
    %p = arith.mulf %s, %c : f32
    te.yield %p : f32
  }
  return %y : tensor<?x512xf32>
}
