// RUN: ingle-opt %s --split-input-file --ingle-set-target=target=x86-64-v3 --te-outline-tasks -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %t --split-input-file -o %t.once
// RUN: ingle-opt %t --split-input-file --te-outline-tasks | diff %t.once -

// CHECK-LABEL: @names
// CHECK-NEXT:  call @task(
// CHECK-NEXT:  call @task_1(
// CHECK-NEXT:  call @task.fc(
// CHECK-NEXT:  call @task.fc_1(
// CHECK-NEXT:  call @task.fc_1_1(
// CHECK-NEXT:  call @task.ethos_u(
// CHECK-NEXT:  call @task.ethos_u_1(
// CHECK-NEXT:  call @task.t__te.0(
// CHECK-NEXT:  call @task.a___b(
// CHECK-NEXT:  call @task.taken_1(
func.func private @task.taken()
func.func @names(%v: f32) {
  %0 = te.compute (%i) : tensor<1xf32> { te.yield %v : f32 } loc("")
  %1 = te.compute (%i) : tensor<2xf32> { te.yield %v : f32 }
  %2 = te.compute (%i) : tensor<3xf32> { te.yield %v : f32 } loc("fc")
  %3 = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 } loc("fc")
  %4 = te.compute (%i) : tensor<5xf32> { te.yield %v : f32 } loc("fc_1")
  %5 = te.compute (%i) : tensor<6xf32> { te.yield %v : f32 } loc("ethos-u")
  %6 = te.compute (%i) : tensor<7xf32> { te.yield %v : f32 } loc("ethos_u")
  %7 = te.compute (%i) : tensor<8xf32> { te.yield %v : f32 } loc("tête.0")
  %8 = te.compute (%i) : tensor<9xf32> { te.yield %v : f32 } loc("a\00\22\0Ab")
  %9 = te.compute (%i) : tensor<10xf32> { te.yield %v : f32 } loc("taken")
  return
}

// -----

// CHECK-LABEL: @only_equal_tasks_are_shared
// CHECK:       call @task.a(%arg0, %arg1)
// CHECK-NEXT:  call @task.a(%arg1, %arg0)
// CHECK-NEXT:  call @task.swapped(
// CHECK-NEXT:  call @task.zero()
// CHECK-NEXT:  call @task.minus_zero()
// CHECK:       func.func private @task.a({{.*}} {ingle.target = "x86-64-v3", ingle.task, no_inline}
// CHECK:       func.func private @task.zero()
// CHECK-NEXT:    arith.constant 0.0
func.func @only_equal_tasks_are_shared(%x: tensor<f32>, %y: tensor<f32>) {
  %zero = arith.constant 0.0 : f32
  %minus_zero = arith.constant -0.0 : f32
  %0 = te.compute () : tensor<f32> {
    %a = te.load %x[] : tensor<f32>
    %b = te.load %y[] : tensor<f32>
    %r = arith.subf %a, %b : f32
    te.yield %r : f32
  } loc("a")
  %1 = te.compute () : tensor<f32> {
    %a = te.load %y[] : tensor<f32>
    %b = te.load %x[] : tensor<f32>
    %r = arith.subf %a, %b : f32
    te.yield %r : f32
  } loc("b")
  %2 = te.compute () : tensor<f32> {
    %a = te.load %x[] : tensor<f32>
    %b = te.load %y[] : tensor<f32>
    %r = arith.subf %b, %a : f32
    te.yield %r : f32
  } loc("swapped")
  %3 = te.compute () : tensor<f32> { te.yield %zero : f32 } loc("zero")
  %4 = te.compute () : tensor<f32> { te.yield %minus_zero : f32 } loc("minus_zero")
  return
}

// -----

// The peaks stay inside the task, and a stage that reads another row starts a new one.
// CHECK-LABEL: @rows_share_a_task
// CHECK-NEXT:  %[[CENTRED:.+]] = call @task.norm(%arg0) : (tensor<400x640xf32>) -> tensor<400x640xf32>
// CHECK-NEXT:  call @task.flip(%[[CENTRED]])
// CHECK:       func.func private @task.norm
// CHECK:         te.reduce max
// CHECK:         arith.subf
// CHECK:       func.func private @task.flip
func.func @rows_share_a_task(%x: tensor<400x640xf32>) -> tensor<400x640xf32> {
  %peaks = te.compute (%i) : tensor<400xf32> {
    %max = te.reduce max (%k < 640) : f32 {
      %v = te.load %x[%i, %k] : tensor<400x640xf32>
      te.yield %v : f32
    }
    te.yield %max : f32
  } loc("norm")
  %centred = te.compute (%i, %j) : tensor<400x640xf32> {
    %v = te.load %x[%i, %j] : tensor<400x640xf32>
    %peak = te.load %peaks[%i] : tensor<400xf32>
    %r = arith.subf %v, %peak : f32
    te.yield %r : f32
  }
  %y = te.compute (%i, %j) : tensor<400x640xf32> {
    %v = te.load %centred[399 - %i, %j] : tensor<400x640xf32>
    te.yield %v : f32
  } loc("flip")
  return %y : tensor<400x640xf32>
}

// -----

// CHECK-LABEL: @a_scan_in_a_branch
// CHECK-NEXT:  scf.if
// CHECK-NEXT:    call @task(%arg1)
// CHECK:       func.func private @task(
// CHECK-NEXT:    te.scan
func.func @a_scan_in_a_branch(%c: i1, %v: f32) {
  scf.if %c {
    %y = te.scan (%i) along 0 from(%v) : tensor<2xf32> { te.yield %v : f32 }
      combine (%a: f32, %b: f32) { te.yield %b : f32 }
  }
  return
}
